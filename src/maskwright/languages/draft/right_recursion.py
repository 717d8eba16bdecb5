"""Makes a tail call of right recursion that is followed only by optional whitespace.

In `list ::= item ("," list)? ws`, each item leaves one more `ws` on the stack. If `ws` is a loop
without bounds, two of them in a row admit what one does, so the inner lists can go without.
"""

from collections.abc import Sequence

from maskwright.languages.draft.graph import Draft
from maskwright.languages.draft.walks import components, is_cycle, reachable
from maskwright.languages.regex.measures import has_assertion
from maskwright.program.nodes import OneOf, Series, Text
from maskwright.program.regular import UNBOUNDED, Kind


def hoist_trailing_loops(draft: Draft, root: int) -> None:
    """Leave such a loop after the outermost round of each recursion only."""

    def lasts(index: int) -> Sequence[int]:
        node = draft.nodes[index]
        if isinstance(node, Series):
            return node.parts[-2:-1] if _trailing_loop(draft, index) else node.parts[-1:]
        return node.parts if isinstance(node, OneOf) else ()

    for group in components(reachable([root], draft.parts), lasts):
        if is_cycle(group, lasts):
            loops = {member: _trailing_loop(draft, member) for member in group}
            if len(set(loops.values()) - {None}) == 1:
                _hoist(draft, loops)


def _hoist(draft: Draft, loops: dict[int, Text | None]) -> None:
    """Each member gets a bare copy, which has its language wherever the loop follows."""
    bare = {member: draft.reserve() for member in loops}
    for member, loop in loops.items():
        parts = draft.parts(member)
        if isinstance(draft.nodes[member], OneOf):
            draft.nodes[bare[member]] = OneOf(tuple(bare.get(part, part) for part in parts))
        elif loop is None:
            draft.nodes[bare[member]] = Series((*parts[:-1], bare[parts[-1]]))
        else:
            inner = (*parts[:-2], bare[parts[-2]])
            draft.nodes[bare[member]] = Series(inner)
            draft.nodes[member] = Series((*inner, parts[-1]))


def _trailing_loop(draft: Draft, index: int) -> Text | None:
    node = draft.nodes[index]
    if not isinstance(node, Series) or len(node.parts) < 2:
        return None
    last = draft.nodes[draft.resolve(node.parts[-1])]
    if not isinstance(last, Text) or last != Text(last.language):
        return None
    is_loop = last.language.kind is Kind.REPEAT and last.language.numbers == (0, UNBOUNDED)
    return last if is_loop and not has_assertion(last.language) else None
