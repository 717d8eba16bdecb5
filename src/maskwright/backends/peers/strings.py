"""How JSON spells the strings of a regular language."""

import json
from functools import cache

from maskwright.backends.peers.terminals import SCALARS, either, join, ranges_within, times
from maskwright.program.regular import (
    LAST_CHARACTER,
    Kind,
    Regular,
    chars,
    complement,
    concat,
    intersection,
    repeat,
    text,
    union,
)

_QUOTE = text('"')
_UNESCAPED = [(0x20, 0x21), (0x23, 0x5B), (0x5D, 0xD7FF), (0xE000, LAST_CHARACTER)]
_ESCAPED = [(0, 0x1F), (0x22, 0x22), (0x5C, 0x5C)]


def one_character(options: str) -> Regular:
    """Any one of these characters."""
    return chars((ord(option), ord(option)) for option in options)


_HEX = one_character("0123456789abcdefABCDEF")
_D = one_character("dD")
_CODE_UNITS = union(
    concat(one_character("0123456789abcefABCEF"), _HEX, _HEX, _HEX),
    concat(_D, one_character("01234567"), _HEX, _HEX),
    concat(
        *(_D, one_character("89abAB"), _HEX, _HEX),
        *(text("\\u"), _D, one_character("cdefCDEF"), _HEX, _HEX),
    ),
)
_ANY_SPELLING = union(
    chars(_UNESCAPED),
    concat(text("\\"), union(one_character('"\\/bfnrt'), concat(text("u"), _CODE_UNITS))),
)


def free_string(least: int, most: int) -> Regular:
    """Any string of from `least` to `most` characters, with every escape."""
    return join(_QUOTE, times(_ANY_SPELLING, least, most), _QUOTE)


def literal_string(value: str) -> Regular:
    """The string with this value, in its one spelling."""
    return join(_QUOTE, text(_escape(value)), _QUOTE)


def string_in(language: Regular) -> Regular:
    """The strings whose value is in the language, each in its one spelling.

    No character's spelling starts another's, so spelling commutes with every operator.
    """

    @cache
    def spell(node: Regular) -> Regular:
        match node.kind:
            case Kind.TEXT:
                return text(_escape("".join(map(chr, node.numbers))))
            case Kind.CHARS:
                return _spell_class(node)
            case Kind.COMPLEMENT:
                return intersection(repeat(spell(chars(SCALARS))), complement(spell(node.parts[0])))
        return Regular(node.kind, tuple(map(spell, node.parts)), node.numbers)

    return join(_QUOTE, spell(language), _QUOTE)


def _spell_class(characters: Regular) -> Regular:
    endings: dict[str, str] = {}  # The last characters of the escapes, by what comes before them.
    for low, high in ranges_within(characters, _ESCAPED):
        for escape in map(_escape, map(chr, range(low, high + 1))):
            endings[escape[:-1]] = endings.get(escape[:-1], "") + escape[-1]
    escapes = [concat(text(start), one_character(last)) for start, last in endings.items()]
    return either([chars(ranges_within(characters, _UNESCAPED)), *escapes])


def _escape(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)[1:-1]
