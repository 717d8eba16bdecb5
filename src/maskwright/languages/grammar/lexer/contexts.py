"""Which terminals compete with the first ones of a rule. That depends on where the rule is used.

A rule is written once for each such context. If that would take many copies, each rule is written
once, for the union of its contexts: a keyword is then no name in any use of that rule.
"""

from functools import cached_property

from maskwright.languages.budget import Budget
from maskwright.languages.grammar.lexer.overlaps import members
from maskwright.languages.grammar.lexer.positions import Positions
from maskwright.languages.grammar.lexer.table import NOT_TERMINALS, TerminalTable

_MOST_COPIES = 24


class Contexts:
    """A context is a set of terminals, as a bit mask."""

    def __init__(self, positions: Positions, table: TerminalTable, budget: Budget) -> None:
        self._positions = positions
        self._table = table
        self._spend = budget.spend
        self._relevant: dict[int, int] = {}
        self._has_rivals = any(terminal.rivals for terminal in table.terminals.values())
        self._merged = self._merge() if self._has_rivals else dict.fromkeys(positions.calls, 0)
        self._is_exact = self._has_rivals and self._has_few_copies()

    @cached_property
    def _own(self) -> list[int]:
        return self._positions.contexts(self._table.reserved)

    def at(self, position: int, context: int) -> int:
        """The terminals that the lexer tries at a position, in a rule with this context."""
        positions = self._positions
        if not positions.opens_rule(position):
            return self._own[position]
        return self._own[position] | context | positions.first[positions.owner[position]]

    def of_callee(self, position: int, context: int) -> int:
        """The context of the rule that is used at this position."""
        if self._is_exact:
            return self._passed_on(position, context)
        return self._merged[self._positions.callee[position]]

    def widest(self) -> dict[int, int]:
        """For each terminal that has rivals, by its index: all that are ever tried beside it."""
        found: dict[int, int] = {}
        for position, bit in enumerate(self._positions.terminal):
            if bit > NOT_TERMINALS and self._table.terminals[bit.bit_length() - 1].rivals:
                index, context = bit.bit_length() - 1, self._merged[self._positions.owner[position]]
                found[index] = found.get(index, 0) | self.at(position, context)
        return found

    def _passed_on(self, position: int, context: int) -> int:
        """The part of the context that matters to the rule: the rivals of its first terminals."""
        first = self._positions.first[self._positions.callee[position]] & ~NOT_TERMINALS
        if first not in self._relevant:
            self._spend(first.bit_count() / 16)
            mask = 0
            for index in members(first):
                mask |= self._table.terminals[index].rivals
            self._relevant[first] = mask
        relevant = self._relevant[first] & ~first  # `at` adds the rule's own first terminals.
        return relevant and self.at(position, context) & relevant

    def _merge(self) -> dict[int, int]:
        positions = self._positions
        merged = dict.fromkeys(positions.calls, 0)
        changed = list(merged)
        for rule in changed:
            self._spend(len(positions.calls[rule]) / 8)
            for position in positions.calls[rule]:
                callee = positions.callee[position]
                context = self._passed_on(position, merged[rule])
                if context & ~merged[callee]:
                    merged[callee] |= context
                    changed.append(callee)
        return merged

    def _has_few_copies(self) -> bool:
        positions = self._positions
        copies = [(positions.start, 0)]
        seen = set(copies)
        for rule, context in copies:
            for position in positions.calls[rule]:
                passed = self._passed_on(position, context)
                if (copy := (positions.callee[position], passed)) not in seen:
                    seen.add(copy)
                    copies.append(copy)
            if len(copies) > len(positions.calls) + _MOST_COPIES:
                return False
        return True
