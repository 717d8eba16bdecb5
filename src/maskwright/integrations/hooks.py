"""Finds the places where a plugin reaches into its host, so that a missing one stops the start."""

import inspect
import logging
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar, cast

_T = TypeVar("_T")


@dataclass(frozen=True)
class Seam:
    """An attribute of one of the host's modules or classes, and its value before any change."""

    owner: Any
    name: str
    original: Any

    def replace(self, replacement: object) -> None:
        """Puts `replacement` in the attribute's place."""
        setattr(self.owner, self.name, replacement)


@dataclass(frozen=True)
class Host:
    """An inference server. `tested` has the leading parts of its tested versions, oldest first."""

    name: str
    package: str
    tested: tuple[str, ...]

    @property
    def version(self) -> str:
        """The installed version."""
        return str(import_module(self.package.partition(".")[0]).__version__)

    @property
    def release(self) -> str | None:
        """The entry of `tested` that the installed version belongs to, if any."""
        parts = self.version.partition("+")[0] + "."
        return next((known for known in self.tested if parts.startswith(known + ".")), None)

    @property
    def supported(self) -> str:
        """The tested versions, in words."""
        return " to ".join(dict.fromkeys((self.tested[0], self.tested[-1])))

    def announce(self, log: logging.Logger, role: str) -> None:
        """Logs that the plugin is active, as a warning if this version is not a tested one."""
        line = f"Maskwright is {role} of {self.name} {self.version}"
        if self.release is None:
            log.warning("%s, but it is tested with %s only", line, self.supported)
        else:
            log.info(line)

    def find(self, path: str, *parameters: str) -> Seam:
        """The attribute at `module:name.name`, whose parameters must begin with those given.

        Raises `ImportError` if the host has no such attribute.
        """
        module, _, names = f"{self.package}.{path}".partition(":")
        try:
            found: Any = import_module(module)
            for name in names.split("."):
                owner, found = found, getattr(found, name)
        except (ImportError, AttributeError) as error:
            raise self.lacks(f"usable {module}.{names} ({error})") from error
        if parameters and (*inspect.signature(found).parameters,)[: len(parameters)] != parameters:
            raise self.lacks(f"{module}.{names}({', '.join(parameters)})")
        return Seam(owner, name, found)

    def derive(self, ours: type[_T], path: str, *unused: str) -> type[_T]:
        """A class that has the methods of `ours`, and the host's class at `path` as its base.

        Raises `ImportError` if the host can make a call that this class would not answer.
        `unused` names the methods that the host declares and never calls.
        """
        base = self.find(path).original
        for name, theirs in inspect.getmembers(base, inspect.isfunction):
            if name.startswith("__") or name in unused:
                continue
            parameters = inspect.signature(theirs).parameters
            if hasattr(ours, name):
                is_served = _takes(getattr(ours, name), [*parameters])
            else:
                is_abstract = getattr(theirs, "__isabstractmethod__", False)
                is_served = not is_abstract and theirs.__code__.co_names != ("NotImplementedError",)
            if not is_served:
                raise ImportError(
                    f"{self.name} {self.version} calls {base.__name__}.{name}"
                    f"({', '.join(parameters)}), which the plugin lacks; "
                    f"it supports {self.name} {self.supported}"
                )
        return cast(type[_T], type(ours.__name__, (ours, base), {"__module__": ours.__module__}))

    def lacks(self, what: str) -> ImportError:
        """The error for something that the plugin needs and this version does not have."""
        return ImportError(
            f"{self.name} {self.version} has no {what}; "
            f"the plugin supports {self.name} {self.supported}"
        )


def _takes(function: Any, names: list[str]) -> bool:
    """Whether a caller can pass these parameters, by position or by name."""
    own = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in own):
        return True
    given, others = [*own][: len(names)], [*own][len(names) :]
    has_defaults = all(parameter.default is not parameter.empty for parameter in others)
    return has_defaults and [parameter.name for parameter in given] == names
