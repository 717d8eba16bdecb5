"""Makes a tail call of right recursion that is followed only by optional whitespace.

In `list ::= item ("," list)? ws`, each item leaves one more `ws` on the stack. If `ws` is a loop
without bounds, two of them in a row admit what one does, so the inner lists can go without.
"""

from collections.abc import Sequence

from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.simplify.graph import GrammarGraph
from maskwright.languages.simplify.walks import components, is_cycle, reachable
from maskwright.program.nodes import OneOf, Series, Text
from maskwright.program.regular import UNBOUNDED, Kind


def hoist_trailing_loops(graph: GrammarGraph, root: int) -> None:
    """Leave such a loop after the outermost round of each recursion only."""

    def lasts(index: int) -> Sequence[int]:
        node = graph.nodes[index]
        if isinstance(node, Series):
            return node.parts[-2:-1] if _trailing_loop(graph, index) else node.parts[-1:]
        return node.parts if isinstance(node, OneOf) else ()

    for group in components(reachable([root], graph.parts), lasts):
        if is_cycle(group, lasts):
            loops = {member: _trailing_loop(graph, member) for member in group}
            if len(set(loops.values()) - {None}) == 1:
                _hoist(graph, loops)


def _hoist(graph: GrammarGraph, loops: dict[int, Text | None]) -> None:
    """Each member gets a bare copy, which has its language wherever the loop follows."""
    bare = {member: graph.reserve() for member in loops}
    for member, loop in loops.items():
        parts = graph.parts(member)
        if isinstance(graph.nodes[member], OneOf):
            graph.nodes[bare[member]] = OneOf(tuple(bare.get(part, part) for part in parts))
        elif loop is None:
            graph.nodes[bare[member]] = Series((*parts[:-1], bare[parts[-1]]))
        else:
            inner = (*parts[:-2], bare[parts[-2]])
            graph.nodes[bare[member]] = Series(inner)
            graph.nodes[member] = Series((*inner, parts[-1]))


def _trailing_loop(graph: GrammarGraph, index: int) -> Text | None:
    node = graph.nodes[index]
    if not isinstance(node, Series) or len(node.parts) < 2:
        return None
    last = graph.nodes[graph.resolve(node.parts[-1])]
    if not isinstance(last, Text) or last != Text(last.language):
        return None
    is_loop = last.language.kind is Kind.REPEAT and last.language.numbers == (0, UNBOUNDED)
    return last if is_loop and not has_assertion(last.language) else None
