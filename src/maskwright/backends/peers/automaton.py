"""Deterministic automata, for the peers whose regexes lack intersection and complement.

They are built from derivatives: a state is the term for the rest of the text.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any

from maskwright.backends.peers.terminals import Ranges, clip, either, join, times
from maskwright.languages.budget import Budget
from maskwright.program.regular import (
    EMPTY,
    LAST_CHARACTER,
    NOTHING,
    UNBOUNDED,
    Kind,
    Regular,
    chars,
)

_DEAD, _DONE = 0, 1
"""The terms for no text at all, and for the empty text."""

_Moves = tuple[list[int], list[int]]
"""A step function over the code points: where each step starts, and the term that it leads to."""


@dataclass(frozen=True)
class Automaton:
    """State 0 is the start. `edges[s]` maps each next state to the `CHARS` that lead there.

    An accepting state can be reached from every state that an edge leads to.
    """

    edges: dict[int, dict[int, Regular]]
    accepting: frozenset[int]


def determinize(language: Regular, work: Budget, most_states: int = UNBOUNDED) -> Automaton | None:
    """The automaton of a language that has no assertions, unless it has too many states."""
    terms = _Terms(work)
    states = [terms.of(language)]
    numbers = {states[0]: 0}
    edges: dict[int, dict[int, Regular]] = {}
    for number, term in enumerate(states):
        starts, targets = terms.moves(term)
        ranges: dict[int, Ranges] = defaultdict(list)
        for low, end, target in zip(
            starts, [*starts[1:], LAST_CHARACTER + 1], targets, strict=True
        ):
            if target != _DEAD and (scalars := clip([(low, end - 1)])):
                if numbers.setdefault(target, len(states)) == len(states):
                    states.append(target)
                ranges[numbers[target]] += scalars
        if len(states) > most_states:
            return None
        edges[number] = {target: chars(some) for target, some in ranges.items()}
    accepting = frozenset(numbers[term] for term in states if terms.nullable[term])
    return _trimmed(edges, accepting)


def as_expression(automaton: Automaton, work: Budget) -> Regular:
    """The automaton's language without boolean operators, found by removing state after state."""
    first, last = -1, -2
    out = {state: dict(edges) for state, edges in automaton.edges.items()} | {first: {0: EMPTY}}
    for state in automaton.accepting:
        out[state][last] = EMPTY
    into: dict[int, set[int]] = defaultdict(set)
    for state, edges in out.items():
        for target in edges:
            into[target].add(state)

    def cost(state: int) -> int:
        return len(into[state]) * len(out[state])

    queue = sorted((cost(state), -state) for state in automaton.edges)
    while queue:
        known, state = heappop(queue)
        state = -state
        if cost(state) > known:
            heappush(queue, (cost(state), -state))
            continue
        work.spend(cost(state))
        exits = out.pop(state)
        loop = times(exits.pop(state, NOTHING))
        for source in sorted(into.pop(state) - {state}):
            entry = out[source].pop(state)
            for target, leaving in exits.items():
                direct = out[source].get(target, NOTHING)
                out[source][target] = either([direct, join(entry, loop, leaving)])
                into[target].add(source)
        for target in exits:
            into[target].discard(state)
    return out[first].get(last, NOTHING)


def _trimmed(edges: dict[int, dict[int, Regular]], accepting: frozenset[int]) -> Automaton:
    sources = defaultdict(list)
    for state, targets in edges.items():
        for target in targets:
            sources[target].append(state)
    alive, pending = set(), list(accepting)
    while pending:
        if (state := pending.pop()) not in alive:
            alive.add(state)
            pending += sources[state]
    kept = {
        state: {target: label for target, label in targets.items() if target in alive}
        for state, targets in edges.items()
        if state in alive or state == 0
    }
    return Automaton(kept, accepting)


class _Terms:
    """Numbered terms. Unions and intersections are sets, which keeps their derivatives finite."""

    def __init__(self, work: Budget) -> None:
        self._work = work
        self._terms: list[tuple[Kind, Any]] = [(Kind.CHARS, ()), (Kind.TEXT, ())]
        self._numbers = {term: number for number, term in enumerate(self._terms)}
        self._read: dict[Regular, int] = {}
        self._moves: dict[int, _Moves] = {}
        self.nullable = [False, True]

    def of(self, language: Regular) -> int:
        if language not in self._read:
            self._read[language] = self._convert(language)
        return self._read[language]

    def moves(self, term: int) -> _Moves:
        if term not in self._moves:
            self._moves[term] = self._derive(term)
        return self._moves[term]

    def _convert(self, language: Regular) -> int:
        parts = list(map(self.of, language.parts))
        match language.kind:
            case Kind.CHARS:
                return self._add(Kind.CHARS, language.numbers, False)
            case Kind.TEXT:
                parts = [self._add(Kind.CHARS, (point, point), False) for point in language.numbers]
            case Kind.UNION:
                return self._any(parts)
            case Kind.INTERSECTION:
                return self._all(parts)
            case Kind.COMPLEMENT:
                return self._not(parts[0])
            case Kind.REPEAT:
                return self._repeat(parts[0], *language.numbers)
        term = _DONE
        for part in reversed(parts):
            term = self._then(part, term)
        return term

    def _derive(self, term: int) -> _Moves:
        kind, operands = self._terms[term]
        match kind:
            case Kind.CHARS | Kind.TEXT:
                steps = {0: _DEAD}
                for low, high in zip(operands[::2], operands[1::2], strict=True):
                    steps |= {low: _DONE, high + 1: _DEAD}
                steps.pop(LAST_CHARACTER + 1, None)
                return list(steps), list(steps.values())
            case Kind.UNION | Kind.INTERSECTION:
                merge = self._any if kind is Kind.UNION else self._all
                return self._combine(list(map(self.moves, operands)), merge)
            case Kind.COMPLEMENT:
                return self._combine([self.moves(operands)], lambda only: self._not(only[0]))
            case Kind.REPEAT:
                head, least, most = operands
                rest = self._repeat(head, max(least - 1, 0), most - (most != UNBOUNDED))
                return self._combine([self.moves(head)], lambda only: self._then(only[0], rest))
        head, rest = operands
        onward = self._combine([self.moves(head)], lambda only: self._then(only[0], rest))
        return (
            self._combine([onward, self.moves(rest)], self._any) if self.nullable[head] else onward
        )

    def _combine(self, ways: list[_Moves], merge: Callable[[Sequence[int]], int]) -> _Moves:
        """The moves that lead, on each character, to the merger of where the `ways` lead."""
        points, columns = ways[0][0], [ways[0][1]]
        if len(ways) > 1:
            points = sorted({start for starts, _ in ways for start in starts})
            columns = [[to[bisect_right(starts, at) - 1] for at in points] for starts, to in ways]
        self._work.spend(1 + len(points) * len(ways) // 16)
        rows = list(zip(*columns, strict=True))
        merged = {row: merge(row) for row in dict.fromkeys(rows)}
        steps: _Moves = ([], [])
        for point, row in zip(points, rows, strict=True):
            if not steps[1] or steps[1][-1] != merged[row]:
                steps[0].append(point)
                steps[1].append(merged[row])
        return steps

    def _add(self, kind: Kind, operands: Any, nullable: bool) -> int:
        number = self._numbers.setdefault((kind, operands), len(self._terms))
        if number == len(self._terms):
            self._terms.append((kind, operands))
            self.nullable.append(nullable)
        return number

    def _then(self, head: int, rest: int) -> int:
        if head == _DEAD or rest == _DONE:
            return head
        if head == _DONE or rest == _DEAD:
            return rest
        return self._add(Kind.CONCAT, (head, rest), self.nullable[head] and self.nullable[rest])

    def _any(self, options: Sequence[int]) -> int:
        members = self._members(Kind.UNION, options) - {_DEAD}
        if len(members) < 2:
            return next(iter(members), _DEAD)
        return self._add(Kind.UNION, members, any(self.nullable[term] for term in members))

    def _all(self, conditions: Sequence[int]) -> int:
        members = self._members(Kind.INTERSECTION, conditions)
        if _DEAD in members or len(members) == 1:
            return min(members)
        return self._add(Kind.INTERSECTION, members, all(self.nullable[term] for term in members))

    def _not(self, term: int) -> int:
        return self._add(Kind.COMPLEMENT, term, not self.nullable[term])

    def _repeat(self, body: int, least: int, most: int) -> int:
        if not most:
            return _DONE
        least = 0 if self.nullable[body] else least
        return self._add(Kind.REPEAT, (body, least, most), not least)

    def _members(self, kind: Kind, terms: Iterable[int]) -> frozenset[int]:
        members: set[int] = set()
        for term in terms:
            own_kind, operands = self._terms[term]
            members.update(operands if own_kind is kind else (term,))
        return frozenset(members)
