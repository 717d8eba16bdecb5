"""Removes left recursion of every kind: direct, indirect, and hidden behind empty texts."""

from maskwright.languages.simplify.emptiness import Emptiness
from maskwright.languages.simplify.equations import Equation, System
from maskwright.languages.simplify.graph import GrammarGraph
from maskwright.languages.simplify.walks import components, is_cycle
from maskwright.program.nodes import OneOf, Series

_TAIL_DEPTH = 16
_TAIL_NODES = 256


def remove_left_recursion(graph: GrammarGraph, emptiness: Emptiness) -> None:
    """Redefine nodes until none can reach itself without consuming a character."""
    for group in components(graph.reserved, emptiness.left_corners):
        if is_cycle(group, emptiness.left_corners):
            _solve(graph, emptiness, group)


def _solve(graph: GrammarGraph, emptiness: Emptiness, group: list[int]) -> None:
    """The unknowns are the members without the empty text, so every base consumes something."""
    members = set(group)
    system = System(graph, group, lambda first, rest: graph.series([first, rest]))
    for member in group:
        for first, rest in emptiness.splits(member):
            if first in members:
                system.add_link(member, first, rest)
            else:
                system.add_base(member, graph.series([emptiness.nonempty(first), rest]))
    equations = system.eliminate()
    equations[-1] = _disambiguated(graph, equations[-1], int(not emptiness.is_nullable(group[-1])))
    for member, solution in system.solve(equations).items():
        least = int(not emptiness.is_nullable(member))
        graph.replace(member, OneOf((graph.repeat(solution, least, 1),)))


def _disambiguated(graph: GrammarGraph, equation: Equation, least: int) -> Equation:
    """The same language, read one way only where the rule also ends in itself.

    `e ::= e "+" e | "-" e | n` comes as `("-" e | n) ("+" e)*`, in which every operand could
    claim the rest of the text. An `e` right before the loop needs no loop of its own, which gives
    `b ("+" b)*` with `b ::= "-" b | n`. That holds for any choice among those places, so the
    search for them can stop early.
    """
    base = graph.reserve()
    replaced = {equation.unknown: graph.repeat(base, least, 1)}

    def replace(index: int, depth: int) -> int:
        if index not in replaced and depth < _TAIL_DEPTH and len(replaced) < _TAIL_NODES:
            replaced[index] = index
            match graph.nodes[index]:
                case OneOf(options):
                    graph.spend(len(options) // 8)
                    changed = tuple(replace(option, depth + 1) for option in options)
                    if changed != options:
                        replaced[index] = graph.one_of(changed)
                case Series(parts) if parts:
                    if (last := replace(parts[-1], depth + 1)) != parts[-1]:
                        replaced[index] = graph.series([*parts[:-1], last])
        return replaced.get(index, index)

    graph.define(base, replace(equation.base, 0))
    return equation._replace(base=base, loop=replace(equation.loop, 0))
