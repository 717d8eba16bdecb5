"""Regular languages over Unicode scalar values, closed under intersection and complement.

These are plain trees. The kernel turns them into automata, lazily, from their `code`.
"""

from array import array
from collections.abc import Iterable, Sequence
from enum import IntEnum, IntFlag

from maskwright.program.marked_text import MarkedText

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
    EXCERPTS = 9
    INDENTATION = 10


_KINDS = {int(kind): kind for kind in Kind}


class Before(IntFlag):
    """What can stand before a position."""

    START = 1
    WORD = 2
    LINE_END = 4
    OTHER = 8


class _CodeWithTexts(bytes):
    """Code that has EXCERPTS rows, with the text of each, in order. Many codes can share a text."""

    texts: tuple[MarkedText, ...]


class Regular:
    """A language. Equal trees are equal values; build them with the functions below."""

    __slots__ = ("_code", "_hash", "depth", "kind", "kinds", "numbers", "parts")

    def __init__(
        self, kind: Kind, parts: tuple["Regular", ...] = (), numbers: tuple[int, ...] = ()
    ) -> None:
        self.kind = kind
        self.parts = parts
        self.numbers = numbers
        depth, kinds, digest = 0, 1 << kind, hash((kind, numbers))
        for part in parts:
            depth = depth if depth > part.depth else part.depth
            kinds |= part.kinds
            digest = hash((digest, part._hash))
        self.depth: int = depth + 1
        self.kinds: int = kinds
        """Has the bit `1 << kind` for each operator in the tree."""
        self._hash: int = digest
        self._code: bytes | None = None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Regular) and self._hash == other._hash and self.code == other.code
        )

    @property
    def code(self) -> bytes:
        """The tree as the kernel reads it: a row of 32-bit words for each node, children first.

        A row has the kind, how many parts and numbers there are, the parts' rows, and the numbers.
        """
        if self._code is None and self.kinds <= 1 << Kind.TEXT:  # One class or one text.
            self._code = array("I", (self.kind, 0, len(self.numbers), *self.numbers)).tobytes()
        if self._code is None:
            words: list[int] = []
            texts: list[MarkedText] = []
            self._write(words, texts, {}, {})
            self._code = array("I", words).tobytes()
            if texts:
                self._code = _CodeWithTexts(self._code)
                self._code.texts = tuple(texts)
        return self._code

    def _write(
        self,
        words: list[int],
        texts: list[MarkedText],
        written: dict[int, int],
        rows: dict[tuple[int, ...], int],
    ) -> int:
        row = written.get(id(self))
        if row is None:
            parts = [part._write(words, texts, written, rows) for part in self.parts]
            fields = (self.kind, len(parts), len(self.numbers), *parts, *self.numbers)
            if fields not in rows:
                rows[fields] = len(rows)
                words += fields
                if isinstance(self, Excerpts):
                    texts.append(self.source)
            row = written[id(self)] = rows[fields]
        return row

    def __repr__(self) -> str:
        if self.kind is Kind.TEXT:
            return repr("".join(map(chr, self.numbers)))
        return f"{self.kind.name.lower()}({', '.join(map(repr, self.parts + self.numbers))})"


class Excerpts(Regular):
    """The node that `excerpts` makes.

    Its `numbers` are only a hash of the text, so the languages that contain it stay small.
    """

    __slots__ = ("__weakref__", "source")

    def __init__(self, source: MarkedText) -> None:
        super().__init__(Kind.EXCERPTS, (), source.digest())
        self.source = source

    @property
    def text(self) -> str:
        """The text that the excerpts come from."""
        return str(self.source)

    def __reduce__(self) -> tuple[type["Excerpts"], tuple[MarkedText]]:
        return Excerpts, (self.source,)

    def __repr__(self) -> str:
        whole = self.text
        return f"excerpts({whole[:40]!r}{'...' if len(whole) > 40 else ''})"


def from_code(code: bytes) -> Regular:
    """The language that has this `code`, which must have no excerpts."""
    words, at = array("I", code), 0
    rows: list[Regular] = []
    while at < len(words):
        numbers = at + 3 + words[at + 1]
        kind, parts, at = _KINDS[words[at]], words[at + 3 : numbers], numbers + words[at + 2]
        rows.append(Regular(kind, tuple(map(rows.__getitem__, parts)), tuple(words[numbers:at])))
    return rows[-1]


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


def excerpts(whole: str, spans: Sequence[tuple[int, int]]) -> Regular:
    """Every part of `whole` that runs from the start of a span to the end of that or a later one.

    The spans are `(start, end)` offsets, in order, and none is empty. The kernel matches with a
    suffix automaton, whose size is linear in the text.
    """
    return Excerpts(MarkedText.of(whole, spans)) if spans else NOTHING


def indentation(margin: int, per_level: int) -> Regular:
    """Up to `margin` spaces or tabs, and `per_level` more for each JSON container that is open.

    It is for the texts of a `Punctuation`. The kernel rounds the count up to 2, 4, 8 and so on.
    """
    return Regular(Kind.INDENTATION, (), (margin, per_level))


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


def ahead(remainder: Regular) -> Regular:
    """The empty text, at a position where the whole rest of the text is in `remainder`.

    `(?=a)` is `ahead(concat(a, ANYTHING))`, and `$` is `ahead(EMPTY)`. The text in question is
    that of the whole tree. An intersection or a complement that holds an assertion must therefore
    reach to the end of the text, as it does at the top of a tree or directly inside `ahead`.
    """
    return Regular(Kind.AHEAD, (remainder,))


def behind(before: Before) -> Regular:
    """The empty text, where what comes before is of these kinds. `WORD` is ASCII only."""
    return Regular(Kind.BEHIND, (), (int(before),))


NOTHING = chars([])
EMPTY = text("")
ANY_CHARACTER = chars([(0, LAST_CHARACTER)])
ANYTHING = repeat(ANY_CHARACTER)
