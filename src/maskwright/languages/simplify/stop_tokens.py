"""Where a constraint names an EOS token, lets the output end there instead.

The matcher handles EOS tokens itself: it allows them wherever the output is complete.
"""

from collections import defaultdict
from collections.abc import Iterator

from maskwright.errors import ConstraintError
from maskwright.languages.simplify.emptiness import Emptiness, one_fewer
from maskwright.languages.simplify.graph import EMPTY, NOTHING, GrammarGraph
from maskwright.languages.simplify.termination import productive
from maskwright.languages.simplify.walks import reachable
from maskwright.program.nodes import OneOf, Repeat, Series, Tokens


def end_at_stop_tokens(graph: GrammarGraph, root: int, stop_ids: frozenset[int]) -> int:
    """The outputs of `root` that have no stop token, and those with one at the end, without it."""
    leaves = {
        index: node
        for index, node in enumerate(graph.nodes)
        if isinstance(node, Tokens) and not node.negated and not stop_ids.isdisjoint(node.ids)
    }
    if not leaves:
        return root

    emptiness = Emptiness(graph)
    corners = {
        at: list(_right_corners(graph, emptiness, at)) for at in reachable([root], graph.parts)
    }
    users = defaultdict(list)
    for index, pairs in corners.items():
        for _, last in pairs:
            users[last].append(index)
    stopped = {index: graph.reserve() for index in reachable(leaves, users.__getitem__)}
    for index, variant in stopped.items():
        if index in leaves:
            graph.define(variant, EMPTY)
            others = tuple(token for token in leaves[index].ids if token not in stop_ids)
            graph.define(index, graph.add(Tokens(others)) if others else NOTHING)
        else:
            pairs = [(before, last) for before, last in corners[index] if last in stopped]
            options = [graph.series([*before, stopped[last]]) for before, last in pairs]
            graph.define(variant, graph.one_of(options))
    root = graph.one_of([root, stopped.get(root, NOTHING)])
    if not productive(graph)[root]:
        named = sorted({token for leaf in leaves.values() for token in leaf.ids} & stop_ids)
        raise ConstraintError(
            f"no output can finish: it would have to go on after a stop token, out of {named}"
        )
    return root


def _right_corners(
    graph: GrammarGraph, emptiness: Emptiness, index: int
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each part that can match the node's last token, with the nodes that come before it."""
    match graph.nodes[index]:
        case OneOf(options):
            yield from (((), option) for option in options)
        case Repeat(body, least, most):
            yield (graph.repeat(body, max(least - 1, 0), one_fewer(most)),), body
        case Series(parts):
            for position in reversed(range(len(parts))):
                graph.spend(position // 64)
                yield parts[:position], parts[position]
                if not emptiness.is_nullable(parts[position]):
                    break
