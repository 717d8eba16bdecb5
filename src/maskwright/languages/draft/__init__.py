"""Grammars and structural tags are written as a draft, which `finish` turns into a program."""

from maskwright.languages.draft.emptiness import fill_repeats
from maskwright.languages.draft.graph import EMPTY, NOTHING, Draft, Embedded, Rule
from maskwright.languages.draft.left_recursion import remove_left_recursion
from maskwright.languages.draft.lexemes import merge_lexemes
from maskwright.languages.draft.right_recursion import hoist_trailing_loops
from maskwright.languages.draft.stop_tokens import end_at_stop_tokens
from maskwright.languages.draft.termination import check_termination
from maskwright.languages.draft.walks import components, is_cycle
from maskwright.languages.texts import add_language
from maskwright.program import Builder
from maskwright.program.nodes import OneOf, Repeat, Series, Text
from maskwright.program.regular import UNBOUNDED

__all__ = ["EMPTY", "NOTHING", "Draft", "Embedded", "Rule", "finish"]


def finish(
    draft: Draft, root: int, builder: Builder, stop_ids: frozenset[int], warnings: list[str]
) -> int:
    """Add the node `root` and its parts to a program. Refuses one that no output matches."""
    warnings += check_termination(draft, root)
    root = end_at_stop_tokens(draft, root, stop_ids)
    if draft.may_recurse:
        remove_left_recursion(draft, root)
    merge_lexemes(draft, root)
    if draft.may_recurse:
        hoist_trailing_loops(draft, root)
    fill_repeats(draft, root)
    return _write(draft, root, builder)


def _write(draft: Draft, root: int, builder: Builder) -> int:
    written: dict[int, int] = {}

    def alias_parts(index: int) -> tuple[int, ...]:
        node = draft.nodes[index]
        return node.parts if isinstance(node, OneOf) and len(node.parts) == 1 else ()

    def composite(index: int) -> Series | OneOf | Repeat:
        node, parts = draft.nodes[index], tuple([written[part] for part in draft.parts(index)])
        if isinstance(node, Repeat):
            return Repeat(parts[0], node.least, node.most)
        return Series(parts) if isinstance(node, Series) else OneOf(parts)

    for group in components([root], draft.parts):
        if is_cycle(group, draft.parts):
            reserved = {member: builder.reserve() for member in group if not alias_parts(member)}
            written |= reserved
            for (member,) in components(group, alias_parts):
                if member not in reserved:
                    written[member] = written[alias_parts(member)[0]]
            for member, place in reserved.items():
                builder.define(place, composite(member))
            continue
        (index,) = group
        match draft.nodes[index]:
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
