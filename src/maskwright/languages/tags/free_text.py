"""Text in which certain markers never occur."""

from collections import defaultdict
from collections.abc import Iterable

from maskwright.languages.regex.classes import negate
from maskwright.languages.simplify import GrammarGraph
from maskwright.program.regular import (
    ANYTHING,
    Regular,
    chars,
    complement,
    concat,
    repeat,
    text,
    union,
)

_SHORT = 100


class FreeText:
    """The texts that hold none of the `markers`, none of which is empty."""

    def __init__(self, markers: Iterable[str], graph: GrammarGraph) -> None:
        self._markers = sorted(set(markers))
        self._graph = graph
        graph.spend(sum(map(len, self._markers)))
        openers = {marker[0] for marker in self._markers}
        self._can_overlap = not all(openers.isdisjoint(marker[1:]) for marker in self._markers)
        if not self._markers:
            self.language = ANYTHING
        elif self._can_overlap or max(map(len, self._markers)) > _SHORT:
            self.language = complement(self._holding_a_marker())
        else:
            self.language = self._spelled_out(openers)

    def before(self, trigger: str) -> Regular:
        """The texts that, with the trigger after them, have no marker that starts before it."""
        if not self._can_overlap:
            return self.language
        overlaps = set()
        for marker in self._markers:
            self._graph.spend(1 + len(marker) * min(len(marker), len(trigger)) // 1024)
            cuts = range(max(1, len(marker) - len(trigger)), len(marker))
            overlaps |= {marker[:cut] for cut in cuts if trigger.startswith(marker[cut:])}
        if not overlaps:
            return self.language
        self._graph.spend(sum(map(len, overlaps)) + sum(map(len, self._markers)))
        ending_in_an_overlap = concat(ANYTHING, union(*map(text, sorted(overlaps))))
        return complement(union(self._holding_a_marker(), ending_in_an_overlap))

    def _holding_a_marker(self) -> Regular:
        return concat(ANYTHING, union(*map(text, self._markers)), ANYTHING)

    def _spelled_out(self, openers: set[str]) -> Regular:
        """The language without a complement, which spares the kernel a search for dead ends.

        `openers` are the markers' first characters, and occur nowhere else in a marker. So a text
        is plain characters and unfinished markers, such as the `<to` of `<tool>`. Each of those is
        followed by an opener, by the end, or by a character with which no marker goes on.
        """
        markers = set(self._markers)
        onward: dict[str, set[str]] = defaultdict(set)
        for marker in self._markers:
            for length in range(1, len(marker)):
                if marker[:length] in markers:
                    break
                onward[marker[:length]].add(marker[length])
        plain = repeat(_other_than(openers))
        false_starts = [
            concat(text(start), repeat(concat(_other_than(openers | following), plain), 0, 1))
            for start, following in onward.items()
        ]
        return concat(plain, repeat(union(*false_starts))) if false_starts else plain


def _other_than(characters: set[str]) -> Regular:
    return chars(negate((ord(character), ord(character)) for character in characters))
