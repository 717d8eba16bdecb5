"""Reads the value in the start of a JSON text: an output that is still growing, or was cut off."""

import json
import re
from dataclasses import dataclass
from typing import Any

_STRING_BODY = r'[^"\\]*(?:\\(?:u[0-9a-fA-F]{4}|[^u])[^"\\]*)*'
# A number or a constant is whole only once something follows it: 12 may become 125.
_TOKEN = re.compile(rf'\s*("{_STRING_BODY}"|[][{{}},:]|[^][{{}},:"\s]+(?=[]}},\s]))')
_OPEN_STRING = re.compile(rf'\s*"{_STRING_BODY}')
_HALF_A_PAIR = re.compile(r"(?<!\\)((?:\\\\)*)\\u[dD][89abAB]..\Z")

Path = tuple[str | int, ...]


@dataclass
class _Container:
    """An array or an object that is still open."""

    closer: str
    end: int
    """Where its last whole member ends, or its opening bracket if it has none."""
    key: str | int | None
    """The index or the key of the value that comes next. None if a key comes next."""


class PartialJson:
    """Takes a JSON text piece by piece, and scans each piece once."""

    def __init__(self, text: str = "") -> None:
        self.text = ""
        self.places: dict[Path, tuple[int, int]] = {}
        """Where each whole string, number and constant is in the text."""
        self.members = 0
        """How many whole members or items the outermost value has."""
        self._scanned = 0
        self._open: list[_Container] = []
        self.add(text)

    def add(self, piece: str) -> None:
        """Append to the text."""
        self.text += piece
        while found := _TOKEN.match(self.text, self._scanned):
            token, self._scanned = found[1], found.end()
            if token in "[{":
                closer, key = ("]", 0) if token == "[" else ("}", None)
                self._open.append(_Container(closer, self._scanned, key))
            elif token in "]}":
                del self._open[-1:]
                self._end_member()
            elif token in ",:":
                continue
            elif self._open and self._open[-1].key is None:
                self._open[-1].key = json.loads(token)
            else:
                path = tuple(level.key for level in self._open if level.key is not None)
                self.places[path] = found.span(1)
                self._end_member()

    def so_far(self) -> Any:
        """The value with all that is open closed, a string too. None if nothing has begun."""
        takes_a_value = not self._open or self._open[-1].key is not None
        if takes_a_value and (string := _OPEN_STRING.match(self.text, self._scanned)):
            start = self.text[: self._scanned] + _HALF_A_PAIR.sub(r"\1", string[0])
            return _closed(start + '"', self._open)
        return self._up_to(len(self._open))

    def finished(self) -> Any:
        """The value without the item that is being written, or in an object the member."""
        arrays = (depth for depth, level in enumerate(self._open, 1) if level.closer == "]")
        return self._up_to(next(arrays, len(self._open)))

    def _end_member(self) -> None:
        if self._open:
            top = self._open[-1]
            self.members += len(self._open) == 1
            top.end, top.key = self._scanned, top.key + 1 if isinstance(top.key, int) else None

    def _up_to(self, depth: int) -> Any:
        end = self._open[depth - 1].end if depth else self._scanned
        return _closed(self.text[:end], self._open[:depth]) if end else None


def _closed(start: str, containers: list[_Container]) -> Any:
    return json.loads(start + "".join(level.closer for level in reversed(containers)))
