"""Describes the public names, their arguments, and the command line's flags, as plain data.

`tests/released.json` is this file's output for the last release. After a release, write it again:
    python tests/surface.py > tests/released.json
"""

import dataclasses
import inspect
import json
from importlib import import_module

from typer.main import get_command

MODULES = [
    "maskwright",
    "maskwright.decoding",
    "maskwright.engine",
    "maskwright.integrations.llama_cpp",
    "maskwright.integrations.mlx",
    "maskwright.integrations.transformers",
    "maskwright.integrations.vllm",
    "maskwright.model",
    "maskwright.server",
    "maskwright.tools",
]
MADE_BY_THE_LIBRARY = {"maskwright.tools.ReplyParser"}
"""Their constructors take private types, so callers only ever receive them."""


def parameters(function):
    """Each as a signature spells it, with `*` if it is keyword-only. Plain defaults are shown."""
    spelled = []
    for name, parameter in inspect.signature(function).parameters.items():
        stars = {parameter.KEYWORD_ONLY: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = parameter.default
        shown = repr(default) if isinstance(default, str | int | float | tuple | None) else "..."
        spelled.append(stars + name + ("" if default is parameter.empty else f"={shown}"))
    return spelled


def members(name, value):
    """The value and, for a class, its public attributes: with their parameters, or with None."""
    is_class = inspect.isclass(value)
    takes_arguments = inspect.isfunction(value.__init__ if is_class else value)
    yield name, parameters(value) if takes_arguments and name not in MADE_BY_THE_LIBRARY else None
    if is_class:
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        inherited = dir(Exception) + dir(tuple) * issubclass(value, tuple)
        for member in sorted({*dir(value), *(field.name for field in fields)}):
            if not member.startswith("_") and member not in inherited:
                method = getattr(value, member, None)
                is_method = inspect.isroutine(method) and callable(method)  # No cached property.
                yield f"{name}.{member}", parameters(method) if is_method else None


def library(modules=MODULES):
    found = {}
    for module in map(import_module, modules):
        for name in getattr(module, "__all__", ["register"]):
            found.update(members(f"{module.__name__}.{name}", getattr(module, name)))
    return found


def flags():
    from maskwright.cli.app import app

    return {
        name: sorted(
            flag for option in command.params for flag in option.opts + option.secondary_opts
        )
        for name, command in get_command(app).commands.items()
    }


if __name__ == "__main__":
    sections = {"library": library(), "flags": flags()}
    lines = {
        title: ",\n".join(
            f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items()
        )
        for title, rows in sections.items()
    }
    print("{" + ",\n".join(f'"{title}": {{\n{rows}\n}}' for title, rows in lines.items()) + "}")
