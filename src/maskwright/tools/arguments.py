"""Finds where a call's arguments end, and gives them as JSON text.

A reader serves one call. Each time it is shown all the text since the arguments began, and
answers None until they are whole and the call's end marker has followed them.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from maskwright.tools.fit import Fit
from maskwright.tools.formats import pattern_of

_SPACE = "[ \t\r\n]*"
_STRUCTURE = re.compile(r'["{}]')
_STRING_STOP = re.compile(r'["\\]')
_PARAMETER = re.compile(_SPACE + "<parameter=([^>]*)>")
_PARAMETER_END = "</parameter>"
_JSON_VALUE_END = re.compile(_SPACE + _PARAMETER_END)
_JSON_SPACE = " \t\r\n"

_SPARE_READINGS = 256
"""How many readings may lead nowhere. Keywords such as `oneOf` can rule one out only later."""


class ArgumentReader(Protocol):
    def read(self, text: str) -> tuple[str, int] | None:
        """The arguments as JSON text, and the position after the call's end marker."""


class JsonReader:
    """Arguments that are a JSON object. Braces and markers inside its strings are only text."""

    def __init__(self, ends: Sequence[str], fit: Fit | None = None) -> None:
        """With `fit`, an object that does not fit is never whole."""
        self._end = re.compile(_SPACE + pattern_of(ends))
        self._fit = fit
        self._position = 0
        self._depth = 0
        self._in_string = False
        self._closed = False

    def read(self, text: str) -> tuple[str, int] | None:
        self._scan(text)
        end = self._end.match(text, self._position) if self._closed else None
        if end is None:
            return None
        arguments = text[: self._position].strip(_JSON_SPACE)
        if self._fit is not None and self._fit.extended(arguments) is None:
            return None
        return arguments, end.end()

    def _scan(self, text: str) -> None:
        while not self._closed:
            found = (_STRING_STOP if self._in_string else _STRUCTURE).search(text, self._position)
            if found is None:
                self._position = max(self._position, len(text))
                return
            self._position = found.end()
            match found.group():
                case "\\":
                    self._position += 1  # Past the escaped character, which may be yet to come.
                case '"':
                    self._in_string = not self._in_string
                case "{":
                    self._depth += 1
                case "}":
                    self._depth -= 1
                    self._closed = self._depth == 0


class XmlReader:
    """Arguments that are written `<parameter=KEY>VALUE</parameter>`, with strings unquoted.

    The text alone does not tell the number 3 from the string "3", nor a marker from a part of a
    value. So this takes the first reading of all the values that fits the schema.
    """

    def __init__(self, ends: Sequence[str], fit: Fit) -> None:
        self._marker = ends[0].strip()  # They differ in whitespace only.
        self._end = re.compile(_SPACE + re.escape(self._marker))
        self._fit = fit
        self._searched = 0

    def read(self, text: str) -> tuple[str, int] | None:
        has_new_marker = self._marker in text[self._searched :]
        self._searched = max(0, len(text) - len(self._marker) + 1)
        opened = self._fit.extended("{") if has_new_marker else None
        if opened is None:
            return None

        stack: list[Iterator[_Reading]] = [iter([_Reading(opened, frozenset(), 0)])]
        dead_ends = 0
        while stack and dead_ends <= _SPARE_READINGS:
            reading = next(stack[-1], None)
            if reading is None:
                stack.pop()
                dead_ends += 1
                continue
            end = self._end.match(text, reading.position)
            if end and (closed := reading.fit.extended("}")):
                return closed.text, end.end()
            stack.append(_with_next_parameter(reading, text))
        return None


class _Reading(NamedTuple):
    """The parameters up to a position in the text, as an object that is still open."""

    fit: Fit
    keys: frozenset[str]
    position: int


def _with_next_parameter(reading: _Reading, text: str) -> Iterator[_Reading]:
    """Each way to read one more parameter that can still fit."""
    parameter = _PARAMETER.match(text, reading.position)
    if parameter is None:
        return
    key, comma = parameter[1], ", " if reading.keys else ""
    for value, after in _values(text, parameter.end()):
        if key in reading.keys:  # The constraint cannot keep an undeclared key from repeating.
            yield reading._replace(position=after)
        elif longer := reading.fit.extended(f"{comma}{_quoted(key)}: {value}"):
            yield _Reading(longer, reading.keys | {key}, after)


def _values(text: str, start: int) -> Iterator[tuple[str, int]]:
    """What the value at `start` may mean, likeliest first: its JSON text, and where it ends."""
    rest = text[start:].lstrip(_JSON_SPACE)
    if not rest.startswith('"'):  # Strings are never quoted, so a quote is a part of one.
        try:
            _, length = json.JSONDecoder().raw_decode(rest)
        except (ValueError, RecursionError):
            pass
        else:
            if end := _JSON_VALUE_END.match(text, len(text) - len(rest) + length):
                yield rest[:length], end.end()

    stop = text.find(_PARAMETER_END, start)
    if stop < 0:
        return
    raw = text[start:stop]
    # The chat template puts each value on lines of its own, between two line ends.
    unwrapped = raw.removeprefix("\n").removesuffix("\n")
    halves = raw.removeprefix("\n"), raw.removesuffix("\n")
    for string in dict.fromkeys((unwrapped, raw.strip(_JSON_SPACE), *halves, raw)):
        yield _quoted(string), stop + len(_PARAMETER_END)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
