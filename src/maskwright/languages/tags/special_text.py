"""Free text in which special tokens may stand, as they may in XGrammar's.

A special token counts as its spelling: it cannot stand where that would complete a marker. A marker
such as `<|channel|>final` goes on past a token, so the nodes track how much of one has been written
by the end of the last token. That is the `state` below, and it is nearly always empty.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from maskwright.languages.context import Context
from maskwright.program.nodes import Tokens
from maskwright.program.regular import (
    ANYTHING,
    Regular,
    complement,
    concat,
    intersection,
    text,
    union,
)

Narrow = Callable[[Regular], Regular]
"""Narrows a language of free text to the texts that complete no marker after the last token."""


class SpecialText:
    """The texts and special tokens that hold none of the `markers`. Stop tokens are left out."""

    def __init__(self, markers: Iterable[str], language: Regular, context: Context) -> None:
        """`language` is the ordinary text without the markers."""
        self._markers = sorted(set(markers))
        self._language = language
        self._graph = context.graph
        self._plain: list[int] = []
        self._inside_markers: dict[str, tuple[int, ...]] = {}
        if (tokens := context.tokens) is None:
            return
        spellings = tokens.free_special
        self._graph.spend(len(spellings) * (1 + len(self._markers)) // 256)
        for spelling, ids in spellings.items():
            usable = tuple(token for token in ids if token not in tokens.stop_ids)
            if not usable or any(marker in spelling for marker in self._markers):
                continue
            if any(spelling in marker for marker in self._markers):
                self._inside_markers[spelling] = usable
            else:
                self._plain += usable

    def then(self, ending: Callable[[Narrow], int]) -> int:
        """The node for the text up to its last special token, and then for the rest of it.

        `ending` gives the node for the ordinary text after that token, and for all that follows.
        """
        graph = self._graph
        moves = {"": self._moves("")}
        pending = list(moves[""])
        for state in pending:
            if state not in moves:
                moves[state] = self._moves(state)
                pending += moves[state]
        nodes = {state: graph.reserve() for state in moves} if len(moves) > 1 else {}
        for state, steps in moves.items():
            onward = [graph.series([step, nodes[to]]) for to, step in steps.items() if to != state]
            rest = graph.one_of([ending(self._narrow_after(state)), *onward])
            node = graph.series([graph.repeat(steps[state]), rest]) if state in steps else rest
            if not nodes:
                return node
            graph.define(nodes[state], node)
        return nodes[""]

    def _moves(self, state: str) -> dict[str, int]:
        """For each next state, the node for ordinary text and a special token that lead there."""
        graph, language = self._graph, self._narrow_after(state)(self._language)
        ways: dict[tuple[str, Regular], list[int]] = defaultdict(list)
        if self._plain:
            ways["", language] += self._plain
        for spelling, ids in self._inside_markers.items():
            graph.spend(len(self._markers))
            remaining = language
            for lead in self._leads_of(spelling):
                ends_in_lead = union(
                    concat(ANYTHING, text(lead)), *map(text, _remainders(state, lead))
                )
                if not any(marker in lead + spelling for marker in self._markers):
                    ways[lead + spelling, intersection(remaining, ends_in_lead)] += ids
                remaining = intersection(remaining, complement(ends_in_lead))
            starts_a_marker = any(marker.startswith(spelling) for marker in self._markers)
            ways[spelling if starts_a_marker else "", remaining] += ids
        steps = defaultdict(list)
        for (target, before), tokens in ways.items():
            token = graph.add(Tokens(tuple(sorted(tokens))))
            steps[target].append(graph.series([graph.text(before), token]))
        return {target: graph.one_of(options) for target, options in steps.items()}

    def _leads_of(self, spelling: str) -> list[str]:
        """What stands before the spelling in a marker, longest first."""
        leads = {
            marker[:at]
            for marker in self._markers
            for at in range(1, len(marker))
            if marker.startswith(spelling, at)
        }
        return sorted(leads, key=lambda lead: (-len(lead), lead))

    def _narrow_after(self, state: str) -> Narrow:
        remainders = sorted(
            {rest for marker in self._markers for rest in _remainders(state, marker)}
        )
        if not remainders:
            return lambda language: language
        allowed = complement(concat(union(*map(text, remainders)), ANYTHING))
        return lambda language: intersection(language, allowed)


def _remainders(state: str, whole: str) -> list[str]:
    """For each suffix of `state` that is a prefix of `whole`, what `whole` has after it."""
    return [whole[len(state) - at :] for at in range(len(state)) if whole.startswith(state[at:])]
