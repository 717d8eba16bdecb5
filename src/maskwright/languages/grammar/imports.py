"""Lark's `%import`, for the grammars that come with Lark.

Their terminals are built in. Their rules are read from the `lark` package, if that is installed.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.builtin_terminals import (
    BUILTIN_LITERALS,
    BUILTIN_REGEXES,
    PRIORITIES,
)
from maskwright.languages.grammar.syntax import Definition, Name, Pattern, Rules, Word
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.source import Source

_MODULES = ("common", "unicode", "python", "lark")


class Imports:
    """`read` parses the source of a Lark grammar."""

    def __init__(self, rules: Rules, read: Callable[[Source], Rules]) -> None:
        self._rules = rules
        self._read = read
        self._paths: dict[str, str] = {}
        self._modules: dict[str, Rules] = {}
        self._from_package: dict[str, tuple[str, int]] = {}

    def add(self, name: str, path: str, offset: int) -> None:
        """Import `path`, such as `common.INT`, under this name."""
        rules = self._rules
        if self._paths.get(name) == path:
            return
        if name in rules.definitions:
            raise rules.source.error(f"{name} is defined twice", offset)
        self._paths[name] = path
        if path in BUILTIN_LITERALS:
            rules.definitions[name] = Definition(
                name, offset, Word(BUILTIN_LITERALS[path], offset), True
            )
        elif path in BUILTIN_REGEXES:
            regex, length = BUILTIN_REGEXES[path]
            language = parse_dialect(Source(regex, rules.source.budget), Dialect.LARK)
            body, priority = Pattern(language, offset, length=length), PRIORITIES.get(path, 0)
            rules.definitions[name] = Definition(name, offset, body, True, priority=priority)
        else:
            module, _, member = path.rpartition(".")
            if member not in self._module(module, path, offset).definitions:
                raise rules.source.error(f"cannot import {path}: there is no such name", offset)
            rules.definitions[name] = Definition(name, offset, Word(""))
            self._from_package[path] = name, offset

    def finish(self) -> None:
        """Define the imported rules. What they use is named as Lark does it: `python__stmt`."""
        names = {path: name for name, path in self._paths.items()}
        pending = [(path, offset) for path, (_, offset) in self._from_package.items()]
        for path, offset in pending:
            module, _, member = path.rpartition(".")
            rule = self._modules[module].definitions[member]

            def rename(used: str) -> str:
                if used in rule.parameters:  # noqa: B023
                    return used
                if (full := f"{module}.{used}") not in names:  # noqa: B023
                    names[full] = full.replace(".", "__")
                    pending.append((full, offset))  # noqa: B023
                return names[full]

            body = _moved(rule.body, offset, rename)
            self._rules.definitions[names[path]] = replace(
                rule, name=names[path], offset=offset, body=body
            )

    def _module(self, module: str, path: str, offset: int) -> Rules:
        source = self._rules.source
        if module not in _MODULES:
            reason = f"cannot import {path}: only from Lark's own {', '.join(_MODULES)}"
            raise source.unsupported(reason, offset)
        if module not in self._modules:
            package = find_spec("lark")
            if package is None or package.origin is None:
                reason = f"cannot import {path}: it is not built in, and lark is not installed"
                raise source.unsupported(reason, offset)
            text = (Path(package.origin).parent / "grammars" / f"{module}.lark").read_text("utf-8")
            self._modules[module] = self._read(Source(text, source.budget, f"{module}.lark"))
        return self._modules[module]


def _moved(node: Any, offset: int, rename: Callable[[str], str]) -> Any:
    """A copy of an expression, which points at the `%import` and uses the importer's names."""
    if isinstance(node, tuple):
        return tuple(_moved(item, offset, rename) for item in node)
    if not isinstance(node, syntax.Expression):
        return node
    changes = {f.name: _moved(getattr(node, f.name), offset, rename) for f in fields(node)}
    if "offset" in changes:
        changes["offset"] = offset
    if isinstance(node, Name):
        changes["name"] = rename(node.name)
    return replace(node, **changes)
