"""Makes a tail call of right recursion that is followed only by optional whitespace.

In `list ::= item ("," list)? ws`, each item leaves one more `ws` on the stack. If `ws` is a loop
without bounds, two of them in a row admit what one does, so the inner lists can go without.
"""

from collections.abc import Sequence

from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.simplify.graph import GrammarGraph
from maskwright.languages.simplify.walks import components, is_cycle
from maskwright.program.nodes import OneOf, Series, Text
from maskwright.program.regular import UNBOUNDED, Kind


def hoist_trailing_loops(graph: GrammarGraph) -> None:
    """Leave such a loop after the outermost round of each recursion only."""
    loops = {
        at: node for at, node in enumerate(graph.nodes) if type(node) is Text and _is_loop(node)
    }
    if not loops:
        return
    trailing = {
        index: loops[last]
        for index, node in enumerate(graph.nodes)
        if type(node) is Series
        and len(node.parts) > 1
        and (last := graph.resolve(node.parts[-1])) in loops
    }

    def lasts(index: int) -> Sequence[int]:
        node = graph.nodes[index]
        if type(node) is Series:
            return node.parts[-2:-1] if index in trailing else node.parts[-1:]
        return node.parts if type(node) is OneOf else ()

    for group in components(trailing, lasts):
        if is_cycle(group, lasts):
            loop_of = {member: trailing.get(member) for member in group}
            if len(set(loop_of.values()) - {None}) == 1:
                _hoist(graph, loop_of)


def _hoist(graph: GrammarGraph, loops: dict[int, Text | None]) -> None:
    """Each member gets a bare copy, which has its language wherever the loop follows."""
    bare = {member: graph.reserve() for member in loops}
    for member, loop in loops.items():
        parts = graph.parts(member)
        if isinstance(graph.nodes[member], OneOf):
            graph.replace(bare[member], OneOf(tuple(bare.get(part, part) for part in parts)))
        elif loop is None:
            graph.replace(bare[member], Series((*parts[:-1], bare[parts[-1]])))
        else:
            inner = (*parts[:-2], bare[parts[-2]])
            graph.replace(bare[member], Series(inner))
            graph.replace(member, Series((*inner, parts[-1])))


def _is_loop(text: Text) -> bool:
    """Whether it is `x*`, with no bound on its length."""
    language = text.language
    is_star = language.kind is Kind.REPEAT and language.numbers == (0, UNBOUNDED)
    return is_star and text == Text(language) and not has_assertion(language)
