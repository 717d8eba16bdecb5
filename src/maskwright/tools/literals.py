"""Reads JSON as it stands, and quoted strings with escapes."""

import re
from collections.abc import Sequence

from maskwright.languages.tags.patterns import Pattern, Wildcard
from maskwright.tools.scanner import Emit, Mismatch, Scanner, Step

_STRUCTURE = re.compile(r'["{}\[\]]')
_STRING_STOP = re.compile(r'["\\]')
_HEX = Wildcard("[0-9a-fA-F]", 0, 1 << 30)
_SHORT_ESCAPES = dict(zip("abfnrtv/\\\"'", "\a\b\f\n\r\t\v/\\\"'", strict=True))
_HEX_ESCAPES = {"x": 2, "u": 4}
_LETTERS = ("", *_SHORT_ESCAPES, *_HEX_ESCAPES)
_ESCAPES: list[Pattern] = [("\\" + letter,) for letter in _LETTERS]


def copy_json(scanner: Scanner, emit: Emit) -> Step[str]:
    """Emit the JSON array or object that starts here, up to its last bracket, and return that.

    Brackets and markers inside its strings are only text.
    """
    depth, in_string = 0, False
    while True:
        text = scanner.text
        found = (_STRING_STOP if in_string else _STRUCTURE).search(text, scanner.position)
        if found is None or (found[0] == "\\" and found.end() == len(text)):
            scanner.skip((found.start() if found else len(text)) - scanner.position, emit)
            if scanner.is_final:
                raise Mismatch
            yield
            continue
        in_string ^= found[0] == '"'
        depth += (found[0] in "{[") - (found[0] in "}]")
        if depth == 0:
            scanner.skip(found.start() - scanner.position, emit)
            scanner.position += 1
            return found[0]
        scanner.skip(found.end() + (found[0] == "\\") - scanner.position, emit)


def read_escaped(scanner: Scanner, ends: Sequence[Pattern], emit: Emit) -> Step[None]:
    """Emit the value of a string whose opening quote has been read, up to one of its `ends`."""
    while True:
        stop = yield from scanner.until([*ends, ("\\",)], emit)
        if stop is None:
            raise Mismatch
        if stop.which < len(ends):
            return
        character = yield from _escape(scanner)
        if "\ud800" <= character < "\udc00":
            pair = character + (yield from _escape(scanner))
            character = pair.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        emit(character)


def _escape(scanner: Scanner) -> Step[str]:
    letter = _LETTERS[(yield from scanner.expect(_ESCAPES)).which]
    if not letter:  # Python keeps a backslash that starts no escape.
        return "\\"
    if letter in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[letter]
    length = _HEX_ESCAPES[letter]
    digits = yield from scanner.peek([(_HEX,)])
    if digits is None or len(digits.captured) < length:
        raise Mismatch
    scanner.position += length
    return chr(int(digits.captured[:length], 16))
