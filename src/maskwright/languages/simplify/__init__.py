"""Simplifies a grammar or a structural tag, held as a `GrammarGraph`, into a program.

The kernel parses top-down, so it takes no left recursion and no loop over the empty text. The
passes in `finish` remove those, and arrange the rest so that masks are quick to compute.
"""

from maskwright.languages.simplify.emptiness import Emptiness, make_repeats_nonempty
from maskwright.languages.simplify.graph import EMPTY, NOTHING, Embedded, GrammarGraph, Node, Rule
from maskwright.languages.simplify.left_recursion import remove_left_recursion
from maskwright.languages.simplify.lexemes import merge_lexemes
from maskwright.languages.simplify.right_recursion import hoist_trailing_loops
from maskwright.languages.simplify.stop_tokens import end_at_stop_tokens
from maskwright.languages.simplify.termination import check_termination
from maskwright.languages.texts import add_language
from maskwright.program import Builder
from maskwright.program.nodes import OneOf, Repeat, Series, Text
from maskwright.program.regular import UNBOUNDED

__all__ = ["EMPTY", "NOTHING", "Embedded", "GrammarGraph", "Rule", "finish"]


def finish(
    graph: GrammarGraph, root: int, builder: Builder, stop_ids: frozenset[int], warnings: list[str]
) -> int:
    """Add the node `root` and its parts to a program. Refuses one that no output matches."""
    warnings += check_termination(graph, root)
    root = end_at_stop_tokens(graph, root, stop_ids)
    emptiness = Emptiness(graph)
    remove_left_recursion(graph, emptiness)
    if not graph.is_tokenized:
        merge_lexemes(graph, [root, *(index for index, _ in graph.exports)])
        if graph.reserved:
            hoist_trailing_loops(graph)
        emptiness = Emptiness(graph)
    make_repeats_nonempty(graph, emptiness)
    for index, reserved in graph.exports:
        builder.define(reserved, OneOf((_write(graph, index, builder),)))
    return _write(graph, root, builder)


def _write(graph: GrammarGraph, root: int, builder: Builder) -> int:
    """Write each node after its parts. One that is met again from beneath is reserved first."""
    nodes, root = graph.nodes, graph.resolve(root)
    written: dict[int, int] = {}
    begun: dict[int, list[int]] = {}
    pending = [root]
    while pending:
        index = pending.pop()
        if index < 0:  # All of its parts have been begun.
            parts, node = begun.pop(~index), nodes[~index]
            for part in parts:
                if part not in written:
                    written[part] = builder.reserve()
            places = tuple(map(written.__getitem__, parts))
            if type(node) is Repeat:
                whole: Series | OneOf | Repeat = Repeat(places[0], node.least, node.most)
            else:
                whole = Series(places) if type(node) is Series else OneOf(places)
            if ~index in written:
                builder.define(written[~index], whole)
            else:
                written[~index] = builder.add(whole)
        elif index in written or index in begun:
            continue
        elif edges := graph.edges[index]:
            parts = [graph.resolve(at) if len(graph.edges[at]) == 1 else at for at in edges]
            begun[index] = parts
            pending.append(~index)
            pending += parts
        else:
            written[index] = _write_leaf(nodes[index], builder)
    return written[root]


def _write_leaf(leaf: Node, builder: Builder) -> int:
    if type(leaf) is Embedded:
        return leaf.node
    if type(leaf) is Text and leaf.least == 0 and leaf.most == UNBOUNDED:
        return add_language(builder, leaf.language)
    assert not isinstance(leaf, Embedded)
    return builder.add(leaf)
