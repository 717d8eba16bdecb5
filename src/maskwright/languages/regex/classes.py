"""Sets of characters, as closed ranges of code points: the named ones, case, and negation."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from maskwright.program.regular import LAST_CHARACTER, Regular

Ranges = Sequence[tuple[int, int]]

WORD: Ranges = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
LINE_ENDS: Ranges = ((0x0A, 0x0A), (0x0D, 0x0D), (0x2028, 0x2029))

_ECMA_SHORTHANDS: dict[str, Ranges] = {
    "d": ((0x30, 0x39),),
    "w": WORD,
    "s": (
        (0x09, 0x0D),
        (0x20, 0x20),
        (0xA0, 0xA0),
        (0x1680, 0x1680),
        (0x2000, 0x200A),
        (0x2028, 0x2029),
        (0x202F, 0x202F),
        (0x205F, 0x205F),
        (0x3000, 0x3000),
        (0xFEFF, 0xFEFF),
    ),
}
# In each of these texts, two characters at a time are the ends of a range.
_POSIX_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}
_PROPERTY_NAME = re.compile(r"[A-Za-z][\w &-]{0,60}(=[\w &.-]{1,60})?", re.ASCII)
_LAST_CASED = 0x1FFFF
_LAST_LETTER = 0x3FFFF  # The later planes hold no letters, digits or spaces.


def ranges_of(characters: Regular) -> Ranges:
    """The ranges of a `chars` node."""
    return list(zip(characters.numbers[::2], characters.numbers[1::2], strict=True))


def negate(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Every other character."""
    gaps = []
    start = 0
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    if start <= LAST_CHARACTER:
        gaps.append((start, LAST_CHARACTER))
    return gaps


@cache
def shorthand(letter: str, flags: str) -> Ranges:
    """`\\d`, `\\s`, `\\w` or a capital: ECMA-262's, or Python's under the flag `a` or `u`."""
    if letter.isupper():
        return negate(shorthand(letter.lower(), flags))
    if flags == "u":
        return _spans(re.finditer(rf"\{letter}+", all_characters(_LAST_LETTER)))
    return _ECMA_SHORTHANDS[letter][:2] if flags + letter == "as" else _ECMA_SHORTHANDS[letter]


def posix_class(name: str) -> Ranges | None:
    """The characters of `[:name:]`, which are all ASCII, or None if there is no such class."""
    ends = _POSIX_CLASSES.get(name, "").encode()
    return list(zip(ends[::2], ends[1::2], strict=True)) or None


@lru_cache(maxsize=256)
def unicode_property(name: str) -> Ranges | None:
    """The characters of `\\p{name}`, or None if there is no such property."""
    # The standard library knows no scripts, and few patterns need any property.
    import regex

    if not _PROPERTY_NAME.fullmatch(name):
        return None
    try:
        pattern = regex.compile(rf"\p{{{name}}}+")
    except (regex.error, OverflowError):
        return None
    return _spans(pattern.finditer(all_characters()))


def ignoring_case(ranges: Ranges) -> Ranges:
    """The characters in every case. As in ECMA-262, ASCII letters pair with ASCII letters only."""
    found = list(ranges)
    for low, high in ranges:
        for first, last, shift in ((0x41, 0x5A, 0x20), (0x61, 0x7A, -0x20)):
            if low <= last and high >= first:
                found.append((max(low, first) + shift, min(high, last) + shift))
        if high > 0x7F:
            cased, variants = _cases()
            for point in cased[bisect_left(cased, low) : bisect_right(cased, high)]:
                found += [(other, other) for other in variants[point] if not low <= other <= high]
    return found


@cache
def _cases() -> tuple[list[int], dict[int, list[int]]]:
    """The characters beyond ASCII that have other cases, in order, and all the cases of each."""
    groups = defaultdict(list)
    for character in cased_characters():
        if not character.isascii():
            upper = character.upper()
            single = upper if len(upper) == 1 and not upper.isascii() else character
            folded = single.lower()
            groups[single if folded.isascii() else folded].append(ord(character))
    variants = {point: group for group in groups.values() if len(group) > 1 for point in group}
    return sorted(variants), variants


@cache
def cased_characters() -> str:
    """The characters that have another case."""
    characters = map(chr, range(_LAST_CASED + 1))
    return "".join([c for c in characters if c.upper() != c or c.lower() != c])


def all_characters(last: int = LAST_CHARACTER) -> str:
    """A text in which each character's offset is its code point."""
    points = np.arange(last + 1, dtype="<u4")
    points[0xD800:0xE000] = 0xD7FF  # Surrogates never match, so any stand-in does.
    return points.tobytes().decode("utf-32-le")


def _spans(matches: Iterator[Any]) -> Ranges:
    return tuple((match.start(), match.end() - 1) for match in matches)
