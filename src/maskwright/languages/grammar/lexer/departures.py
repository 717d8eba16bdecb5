"""Finds terminals with texts that we admit, as llguidance does, and that Lark's lexer would not.

Only `maskwright check` asks, since the answers matter only to those who parse with Lark.
"""

from collections.abc import Iterator
from itertools import combinations

from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.algebra import SOMETHING, any_of, difference
from maskwright.languages.grammar.lexer.overlaps import SAME
from maskwright.languages.grammar.lexer.positions import Positions
from maskwright.languages.grammar.lexer.table import Terminal, TerminalTable
from maskwright.languages.regex.measures import has_assertion
from maskwright.program.regular import Kind, Regular, concat, intersection
from maskwright.program.solver import Solver

_MOST_OPTIONS = 40


def undecided_ties(
    table: TerminalTable, positions: Positions, solver: Solver
) -> Iterator[tuple[int, str]]:
    """Regexes that can come at one place, where one matches all that the other does."""
    offered = set(positions.first)
    for index, other, relations in table.overlaps.pairs():
        own, rival = table.terminals.get(index), table.terminals.get(other)
        if own is None or rival is None or not relations & SAME:
            continue
        if own.is_lazy_rule or rival.is_lazy_rule:  # Lark has no such rules.
            continue
        is_decided = own.wins_ties & rival.bit or rival.wins_ties & own.bit
        if is_decided or not any(mask & own.bit and mask & rival.bit for mask in offered):
            continue
        if solver.is_empty(difference(_small(own), _small(rival))):
            fix = "give one of them a priority, as in NAME.2"
            reason = f"{rival.label} matches all of its texts, and can come at the same place"
            yield own.offset, f"in Lark's lexer, {own.label} may never win: {reason}; {fix}"


def has_shadowed_option(regex: Regular, solver: Solver) -> bool:
    """Whether Python's `re` would stop at an earlier, shorter alternative, as in `/<|<=/`."""
    while regex.kind is Kind.CONCAT:  # Before the end, `re` backs up and tries the later ones.
        regex = regex.parts[-1]
    options = algebra.flattened(regex, Kind.UNION)
    if has_assertion(regex) or len(options) > _MOST_OPTIONS:
        return False
    options = list(map(algebra.with_small_counts, options))
    for early, late in combinations(range(len(options)), 2):
        longer = intersection(options[late], concat(options[early], SOMETHING))
        if not solver.is_empty(difference(longer, any_of(options[:late]))):
            return True
    return False


def _small(terminal: Terminal) -> Regular:
    return algebra.with_small_counts(terminal.in_isolation)
