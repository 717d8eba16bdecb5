"""Turns a plain grammar into one regular language, for a peer that has nothing else."""

from functools import cache

from maskwright.backends.peers.automaton import as_expression, determinize
from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.rules import PlainGrammar, parts_of
from maskwright.backends.peers.terminals import BOOLEAN, either, join, times
from maskwright.languages.budget import Budget
from maskwright.program.nodes import OneOf, Repeat, Series, Tokens
from maskwright.program.regular import NOTHING, Regular


class Inliner:
    """Writes rules out in place. Recursion is followed a given number of times, and then cut."""

    def __init__(self, grammar: PlainGrammar, work: Budget) -> None:
        self._grammar = grammar
        self._work = work
        self._back_edges = _back_edges(grammar)
        self._inline = cache(self._rule)
        self._expression = cache(self._without_booleans)

    @property
    def is_recursive(self) -> bool:
        """Whether every `language` leaves some of the grammar's outputs out."""
        return bool(self._back_edges)

    def language(self, depth: int) -> Regular:
        """The outputs in which recursion goes no deeper than this."""
        return self._inline(self._grammar.root, depth)

    def _rule(self, number: int, depth: int) -> Regular:
        if depth < 0:
            return NOTHING
        rule = self._grammar.rules[number]
        parts = [
            self._inline(part, depth - ((number, part) in self._back_edges))
            for part in parts_of(rule)
        ]
        match rule:
            case Series():
                return join(*parts)
            case OneOf():
                return either(parts)
            case Repeat(_, least, most):
                return times(parts[0], least, most)
            case Tokens():
                raise Refusal("a token by its id or its spelling")
        return self._expression(rule)

    def _without_booleans(self, language: Regular) -> Regular:
        if language.kind in BOOLEAN:
            automaton = determinize(language, self._work)
            assert automaton is not None
            return as_expression(automaton, self._work)
        parts = tuple(map(self._expression, language.parts))
        return Regular(language.kind, parts, language.numbers)


def _back_edges(grammar: PlainGrammar) -> set[tuple[int, int]]:
    """The references that lead back to a rule that a depth-first walk is still inside."""
    found = set()
    is_inside: dict[int, bool] = {}

    def visit(number: int) -> None:
        is_inside[number] = True
        for part in parts_of(grammar.rules[number]):
            if part not in is_inside:
                visit(part)
            elif is_inside[part]:
                found.add((number, part))
        is_inside[number] = False

    visit(grammar.root)
    return found
