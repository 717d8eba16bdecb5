"""Reads the fields of a structural tag, with errors that point at them."""

import json
import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from maskwright.constraints.json_text import pointer
from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.program.regular import UNBOUNDED

_REQUIRED: Any = object()
_SURROGATE = re.compile("[\ud800-\udfff]")


class Field:
    """A JSON value and its pointer."""

    __slots__ = ("location", "value")

    def __init__(self, value: Any, location: str) -> None:
        self.value = value
        self.location = location

    def error(self, reason: str) -> ConstraintError:
        """The error for something malformed here."""
        return ConstraintError(reason, self.location)

    def unsupported(self, reason: str) -> UnsupportedError:
        """The error for something here that cannot be enforced."""
        return UnsupportedError(reason, self.location)

    def get(self, name: str, default: Any = _REQUIRED) -> "Field":
        """A member of this object. A null counts as absent."""
        if not isinstance(self.value, dict):
            raise self._expected("an object")
        value = self.value.get(name)
        if value is None:
            if default is _REQUIRED:
                raise self.error(f'the field "{name}" is missing')
            value = default
        return Field(value, f"{self.location}/{name}")

    def only(self, names: Collection[str]) -> None:
        """Refuse every member of this object but "type" and these."""
        for name in self.value:
            if name not in names and name != "type":
                reason = f"the field {json.dumps(name)} is not supported{suggestion(name, names)}"
                raise UnsupportedError(reason, self.location + pointer(name))

    def items(self) -> list["Field"]:
        """The items of this list."""
        if not isinstance(self.value, list):
            raise self._expected("a list")
        return [Field(item, f"{self.location}/{at}") for at, item in enumerate(self.value)]

    def some_items(self) -> list["Field"]:
        """The items of this list, of which there must be one at least."""
        if items := self.items():
            return items
        raise self.error("this list must not be empty")

    def text(self) -> str:
        """This string."""
        if not isinstance(self.value, str):
            raise self._expected("a string")
        if not self.value.isascii() and _SURROGATE.search(self.value):
            raise self.error("this string holds a lone surrogate, which is not a character")
        return self.value

    def marker(self) -> str:
        """This string, which must not be empty."""
        if marker := self.text():
            return marker
        raise self.error("this string must not be empty")

    def markers(self) -> list[str]:
        """The strings of this list, none of which may be empty."""
        return [item.marker() for item in self.items()]

    def flag(self) -> bool:
        """This boolean."""
        if not isinstance(self.value, bool):
            raise self._expected("true or false")
        return self.value

    def count(self) -> int:
        """This whole number."""
        if type(self.value) is not int or not 0 <= self.value <= UNBOUNDED:
            raise self._expected(f"a whole number from 0 to {UNBOUNDED:,}")
        return self.value

    def _expected(self, what: str) -> ConstraintError:
        kinds: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
        found = kinds.get(type(self.value)) or json.dumps(self.value, default=float)
        return self.error(f"expected {what}, but found {found[:40]}")


def suggestion(name: str, known: Collection[str]) -> str:
    """A few words on the known name that was probably meant, if there is one."""
    similar = get_close_matches(name[:50], known, 1)
    return f' (did you mean "{similar[0]}"?)' if similar else ""
