"""Regular languages over Unicode scalar values, closed under intersection and complement.

These are plain trees. The kernel turns them into automata, lazily, from their `code`.
"""

from array import array
from collections.abc import Iterable
from enum import IntEnum, IntFlag

UNBOUNDED = 0xFFFF_FFFF
"""In place of an upper bound on a count: there is none."""

LAST_CHARACTER = 0x10FFFF


class Kind(IntEnum):
    """The operators. kernel/regex/code.hpp has the same numbers."""

    CHARS = 0
    TEXT = 1
    CONCAT = 2
    UNION = 3
    INTERSECTION = 4
    COMPLEMENT = 5
    REPEAT = 6
    AHEAD = 7
    BEHIND = 8


class Before(IntFlag):
    """What can stand before a position."""

    START = 1
    WORD = 2
    LINE_END = 4
    OTHER = 8


class Regular:
    """A language. Equal trees are equal values; build them with the functions below."""

    __slots__ = ("_code", "_hash", "depth", "kind", "numbers", "parts")

    def __init__(
        self, kind: Kind, parts: tuple["Regular", ...] = (), numbers: tuple[int, ...] = ()
    ) -> None:
        self.kind = kind
        self.parts = parts
        self.numbers = numbers
        self.depth: int = 1 + max([part.depth for part in parts]) if parts else 1
        self._hash = hash((kind, parts, numbers))
        self._code: bytes | None = None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Regular) and self._hash == other._hash and self.code == other.code
        )

    @property
    def code(self) -> bytes:
        """Rows of 32-bit words, parts first: kind, two counts, the parts' rows, the numbers."""
        if self._code is None:
            words: list[int] = []
            self._write(words, {}, {})
            self._code = array("I", words).tobytes()
        return self._code

    def _write(
        self, words: list[int], written: dict[int, int], rows: dict[tuple[int, ...], int]
    ) -> int:
        row = written.get(id(self))
        if row is None:
            parts = [part._write(words, written, rows) for part in self.parts]
            fields = (self.kind, len(parts), len(self.numbers), *parts, *self.numbers)
            if fields not in rows:
                rows[fields] = len(rows)
                words += fields
            row = written[id(self)] = rows[fields]
        return row

    def __repr__(self) -> str:
        if self.kind is Kind.TEXT:
            return repr("".join(map(chr, self.numbers)))
        return f"{self.kind.name.lower()}({', '.join(map(repr, self.parts + self.numbers))})"


def chars(ranges: Iterable[tuple[int, int]]) -> Regular:
    """One character from any of the closed ranges of code points. Surrogates never match."""
    bounds: list[int] = []
    for low, high in sorted(ranges):
        if bounds and low <= bounds[-1] + 1:
            bounds[-1] = max(bounds[-1], high)
        else:
            bounds += (low, high)
    return Regular(Kind.CHARS, (), tuple(bounds))


def text(literal: str) -> Regular:
    """Exactly this text."""
    return Regular(Kind.TEXT, (), tuple(map(ord, literal)))


def concat(*parts: Regular) -> Regular:
    """One after the other."""
    return parts[0] if len(parts) == 1 else Regular(Kind.CONCAT, parts)


def union(*parts: Regular) -> Regular:
    """Any of them."""
    return parts[0] if len(parts) == 1 else Regular(Kind.UNION, parts)


def intersection(*parts: Regular) -> Regular:
    """All of them at once."""
    return parts[0] if len(parts) == 1 else Regular(Kind.INTERSECTION, parts)


def complement(part: Regular) -> Regular:
    """Every other text."""
    return Regular(Kind.COMPLEMENT, (part,))


def repeat(part: Regular, least: int = 0, most: int = UNBOUNDED) -> Regular:
    """From `least` to `most` times. Counts cost nothing: they are never unrolled."""
    return Regular(Kind.REPEAT, (part,), (least, most))


def ahead(rest: Regular) -> Regular:
    """The empty text, where all that remains of the text is in `rest`.

    `(?=a)` is `ahead(concat(a, ANYTHING))`, and `$` is `ahead(EMPTY)`. The text in question is
    that of the whole tree. An intersection or a complement that holds an assertion must therefore
    reach to the end of the text, as it does at the top of a tree or directly inside `ahead`.
    """
    return Regular(Kind.AHEAD, (rest,))


def behind(before: Before) -> Regular:
    """The empty text, after one of these. A word character is ASCII, as for ECMA-262's `\\b`."""
    return Regular(Kind.BEHIND, (), (int(before),))


NOTHING = chars([])
EMPTY = text("")
ANY_CHARACTER = chars([(0, LAST_CHARACTER)])
ANYTHING = repeat(ANY_CHARACTER)
