"""The text to extract from: its parts, and the places of an excerpt in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from maskwright.languages.regex.excerpts import quote_units
from maskwright.model.extraction.result import Span

_OVERLAP = 8
"""Two parts share one in this many of their characters."""
_BREAKS = (
    re.compile(r"\n\s*\n"),
    re.compile(r"[\r\n]"),
    re.compile(r"[.!?。]\s|。"),
    re.compile(r"\s"),
)
"""Where a text is best cut, from the best down."""
_WORD = re.compile(r"[^\W\d_]{3,}")


@dataclass(frozen=True)
class Part:
    """A stretch of a text. Its spans count from the start of the whole."""

    whole: str
    start: int
    end: int
    own: Span
    """The items of a list that begin here belong to this part, and not to one that overlaps it."""

    @cached_property
    def shown(self) -> str:
        """What the model reads: the lines, without the runs of blanks that only lay them out."""
        lines = self.whole[self.start : self.end].splitlines()
        return "\n".join(filter(None, map(in_one_line, lines)))

    @cached_property
    def quoted(self) -> str:
        """What an excerpt is taken from."""
        return in_one_line(self.shown)

    @cached_property
    def _edges(self) -> tuple[set[int], set[int]]:
        units = quote_units(self.whole[self.start : self.end])
        return {self.start + unit[0] for unit in units}, {self.start + unit[1] for unit in units}

    def places(self, excerpt: str) -> list[Span]:
        """Where the excerpt stands as whole words. Failing that, where it does in another case."""
        if not excerpt.strip():
            return []
        starts, ends = self._edges
        pattern = r"(?=(" + r"\s+".join(map(re.escape, excerpt.split())) + "))"
        for flags in (0, re.IGNORECASE):
            found = re.compile(pattern, flags).finditer(self.whole, self.start, self.end)
            if spans := [m.span(1) for m in found if m.start(1) in starts and m.end(1) in ends]:
                return spans
        return []

    def nearest(self, text: str) -> Span | None:
        """The words that have the most in common with a text that is no excerpt."""
        own = self.whole[self.start : self.end]
        at, _, size = SequenceMatcher(None, own, text, autojunk=False).find_longest_match()
        units = quote_units(own)
        touched = [unit for unit in units if unit[0] < at + size and at < unit[1]] or units[:1]
        return (self.start + touched[0][0], self.start + touched[-1][1]) if touched else None


def in_one_line(text: str) -> str:
    """The text with one space for each line break or run of blanks."""
    return " ".join(text.split())


def parts_of(text: str, size: int) -> Iterator[Part]:
    """Overlapping parts of at most `size` characters, which cover the text."""
    start = owned = 0
    while len(text) - start > size:
        end = _break_in(text, start + size * 3 // 4, start + size)
        following = _break_in(text, end - 2 * size // _OVERLAP, end - size // _OVERLAP)
        middle = (following + end) // 2
        yield Part(text, start, end, (owned, middle))
        start, owned = following, middle
    yield Part(text, start, len(text), (owned, len(text)))


def around(text: str, span: Span, reach: int) -> Part:
    """The span with about `reach` characters on each side. A text that is short stays whole."""
    start, end = 0, len(text)
    if len(text) > 4 * reach and span[0] > 2 * reach:
        start = _break_in(text, span[0] - 2 * reach, span[0] - reach // 2)
    if len(text) > 4 * reach and span[1] + reach < len(text):
        end = _break_in(text, span[1] + reach // 4, span[1] + reach)
    return Part(text, start, end, span)


def by_cue(text: str, spans: Sequence[Span], name: str) -> list[Span]:
    """The spans, with those first that follow the name's words, as an amount follows "Total:"."""
    wanted = set(_words(name))

    def rank(span: Span) -> tuple[int, int]:
        before = text[max(span[0] - 80, 0) : span[0]].rstrip().rpartition("\n")[2]
        words = set(_words(before))
        shared = len(words & wanted)
        return -shared, len(words - wanted) if shared else 0

    return sorted(spans, key=rank)


def overlaps(first: Span, second: Span) -> bool:
    """Whether two spans share a character."""
    return first[0] < second[1] and second[0] < first[1]


def _words(text: str) -> list[str]:
    return _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _break_in(text: str, first: int, last: int) -> int:
    """The best place to cut between two offsets, and of those the last."""
    for pattern in _BREAKS:
        if found := list(pattern.finditer(text, first, last)):
            return found[-1].end()
    return last
