"""Simplifies a grammar or a structural tag, held as a `GrammarGraph`, into a program."""

from maskwright.languages.simplify.emptiness import fill_repeats
from maskwright.languages.simplify.graph import EMPTY, NOTHING, Embedded, GrammarGraph, Rule
from maskwright.languages.simplify.left_recursion import remove_left_recursion
from maskwright.languages.simplify.lexemes import merge_lexemes
from maskwright.languages.simplify.right_recursion import hoist_trailing_loops
from maskwright.languages.simplify.stop_tokens import end_at_stop_tokens
from maskwright.languages.simplify.termination import check_termination
from maskwright.languages.simplify.walks import components, is_cycle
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
    if graph.may_recurse:
        remove_left_recursion(graph, root)
    merge_lexemes(graph, root)
    if graph.may_recurse:
        hoist_trailing_loops(graph, root)
    fill_repeats(graph, root)
    return _write(graph, root, builder)


def _write(graph: GrammarGraph, root: int, builder: Builder) -> int:
    written: dict[int, int] = {}

    def alias_parts(index: int) -> tuple[int, ...]:
        node = graph.nodes[index]
        return node.parts if isinstance(node, OneOf) and len(node.parts) == 1 else ()

    def composite(index: int) -> Series | OneOf | Repeat:
        node, parts = graph.nodes[index], tuple([written[part] for part in graph.parts(index)])
        if isinstance(node, Repeat):
            return Repeat(parts[0], node.least, node.most)
        return Series(parts) if isinstance(node, Series) else OneOf(parts)

    for group in components([root], graph.parts):
        if is_cycle(group, graph.parts):
            reserved = {member: builder.reserve() for member in group if not alias_parts(member)}
            written |= reserved
            for (member,) in components(group, alias_parts):
                if member not in reserved:
                    written[member] = written[alias_parts(member)[0]]
            for member, place in reserved.items():
                builder.define(place, composite(member))
            continue
        (index,) = group
        match graph.nodes[index]:
            case Embedded(place):
                written[index] = place
            case OneOf((target,)):
                written[index] = written[target]
            case Series() | OneOf() | Repeat():
                written[index] = builder.add(composite(index))
            case Text(language, 0, most) if most == UNBOUNDED:
                written[index] = add_language(builder, language)
            case leaf:
                written[index] = builder.add(leaf)
    return written[root]
