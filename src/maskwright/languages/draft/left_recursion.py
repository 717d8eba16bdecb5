"""Removes left recursion of every kind: direct, indirect, and hidden behind empty texts."""

from maskwright.languages.draft.emptiness import Emptiness
from maskwright.languages.draft.equations import Equation, System
from maskwright.languages.draft.graph import Draft
from maskwright.languages.draft.walks import components, is_cycle, reachable
from maskwright.program.nodes import OneOf, Series

_TAIL_DEPTH = 16
_TAIL_NODES = 256


def remove_left_recursion(draft: Draft, root: int) -> None:
    """Redefine nodes until none can reach itself without consuming a character."""
    emptiness = Emptiness(draft)
    for group in components(reachable([root], draft.parts), emptiness.firsts):
        if is_cycle(group, emptiness.firsts):
            _solve(draft, emptiness, group)


def _solve(draft: Draft, emptiness: Emptiness, group: list[int]) -> None:
    """The unknowns are the members without the empty text, so every base consumes something."""
    members = set(group)
    system = System(draft, group, lambda first, rest: draft.series([first, rest]))
    for member in group:
        for first, rest in emptiness.openings(member):
            if first in members:
                system.add_link(member, first, rest)
            else:
                system.add_base(member, draft.series([emptiness.filled(first), rest]))
    equations = system.eliminate()
    equations[-1] = _disambiguated(draft, equations[-1], int(not emptiness.is_nullable(group[-1])))
    for member, solution in system.solve(equations).items():
        least = int(not emptiness.is_nullable(member))
        draft.nodes[member] = OneOf((draft.repeat(solution, least, 1),))


def _disambiguated(draft: Draft, equation: Equation, least: int) -> Equation:
    """The same language, read one way only where the rule also ends in itself.

    `e ::= e "+" e | "-" e | n` comes as `("-" e | n) ("+" e)*`, in which every operand could
    claim the rest of the text. An `e` right before the loop needs no loop of its own, which gives
    `b ("+" b)*` with `b ::= "-" b | n`. That holds for any choice among those places, so the
    search for them can stop early.
    """
    base = draft.reserve()
    replaced = {equation.unknown: draft.repeat(base, least, 1)}

    def replace(index: int, depth: int) -> int:
        if index not in replaced and depth < _TAIL_DEPTH and len(replaced) < _TAIL_NODES:
            replaced[index] = index
            match draft.nodes[index]:
                case OneOf(options):
                    draft.spend(len(options) // 8)
                    changed = tuple(replace(option, depth + 1) for option in options)
                    if changed != options:
                        replaced[index] = draft.one_of(changed)
                case Series(parts) if parts:
                    if (last := replace(parts[-1], depth + 1)) != parts[-1]:
                        replaced[index] = draft.series([*parts[:-1], last])
        return replaced.get(index, index)

    draft.define(base, replace(equation.base, 0))
    return equation._replace(base=base, loop=replace(equation.loop, 0))
