"""Asks the kernel how the terminals of a grammar overlap: see kernel/regex/overlaps.hpp.

Languages are named by their index, and a set of them is a bit mask.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from maskwright._kernel import Overlaps as KernelOverlaps
from maskwright.languages.grammar.lexer.algebra import any_of, chain
from maskwright.program.regular import EMPTY, Kind, Regular

SAME, LONGER, SHORTER = 1, 2, 4
"""What a rival can match, compared with a text of the terminal."""

NO_EXTENSIONS = 0

# The operators of kernel/regex/terms.hpp, in its order. The first and the last are not trees.
_TERM_KINDS = (
    None,
    Kind.CHARS,
    Kind.CONCAT,
    Kind.UNION,
    Kind.INTERSECTION,
    Kind.COMPLEMENT,
    Kind.REPEAT,
    Kind.AHEAD,
    Kind.BEHIND,
    None,
)


class Verdict(IntEnum):
    """Whether a terminal can be written right after another one, without extending that."""

    FREE = 0
    UNDECIDED = 1
    """Only the terminal after it would tell."""
    BLOCKED = 2


class Ending(NamedTuple):
    """Texts of a terminal after which the same things would make a longer match."""

    extensions: int
    """The kernel's name for those things, or `NO_EXTENSIONS`."""
    matching: list[list[int]]
    """Suffixes, as code points, that make a match of a rival from each of the texts."""
    not_matching: list[list[int]]
    words: list[int]
    """Instead of those two, for a terminal whose texts were listed: their indices."""


def members(mask: int) -> Iterator[int]:
    """The indices of the bits that are set."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Overlaps:
    """Its methods raise `_kernel.OutOfWork` once they have taken `work` steps in all."""

    def __init__(self, work: int) -> None:
        self._kernel = KernelOverlaps(work)
        self._trees: dict[int, Regular] = {}
        self._extensions: dict[int, Regular] = {}
        self._verdicts: dict[tuple[int, int], int] = {}

    def add(self, language: Regular) -> int:
        """The index of the language. They count up from zero."""
        return self._kernel.add(language.code)

    def pairs(self) -> list[list[int]]:
        """Each terminal and rival that overlap, with the sum of the ways in which they do."""
        return self._kernel.pairs()

    def endings(
        self, terminal: int, rivals: int, followers: int, words: Sequence[str] = ()
    ) -> list[Ending]:
        """The terminal's texts, or the `words`, grouped by the extensions that followers spell."""
        points = [list(map(ord, word)) for word in words]
        found = self._kernel.endings(terminal, _packed(rivals), _packed(followers), points)
        return list(map(Ending._make, found))

    def verdict(self, extensions: int, follower: int) -> int:
        """The `Verdict` on a follower."""
        key = extensions, follower
        if key not in self._verdicts:
            self._verdicts[key] = self._kernel.verdict(extensions, follower)
        return self._verdicts[key]

    def language_of(self, extensions: int) -> Regular:
        """Texts that are not empty. Every extension is one of them, or starts with one."""
        if extensions not in self._extensions:
            self._extensions[extensions] = any_of(
                [
                    chain([Regular(Kind.CHARS, (), tuple(bounds)), self._tree(rest)])
                    for rest, bounds in self._kernel.first_steps(extensions)
                ]
            )
        return self._extensions[extensions]

    def _tree(self, term: int) -> Regular:
        if term not in self._trees:
            number, parts, numbers = self._kernel.describe(term)
            items = []
            while _TERM_KINDS[number] is Kind.CONCAT:  # A long text is a long chain.
                items.append(self._tree(parts[0]))
                number, parts, numbers = self._kernel.describe(parts[1])
            if (kind := _TERM_KINDS[number]) is not None:
                items.append(Regular(kind, tuple(map(self._tree, parts)), tuple(numbers)))
            else:
                items.append(self._tree(parts[0]) if parts else EMPTY)
            self._trees[term] = chain(items)
        return self._trees[term]


def _packed(mask: int) -> bytes:
    return mask.to_bytes((mask.bit_length() + 7) // 8, "little")
