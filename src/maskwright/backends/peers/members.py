"""Writes the members of a tool call's markup as plain series and choices.

Their separator is whitespace, and so is the start of what follows the last one. A greedy lexer
tells the two apart only if `lexemes.py` can merge each with the markup after it.
"""

from maskwright.program import Program
from maskwright.program.nodes import Members, Node, Object, OneOf, Repeat, Series
from maskwright.program.regular import UNBOUNDED


def with_members_in_order(program: Program) -> Program:
    """The program without those `Members` that count nothing. Keys keep the schema's order."""
    nodes = list(program.nodes)

    def add(node: Node) -> int:
        nodes.append(node)
        return len(nodes) - 1

    for index, node in enumerate(program.nodes):
        if not isinstance(node, Members) or _counts_keys(node.object):
            continue
        shape, separator = node
        extra = add(OneOf(tuple(extra.value for extra in shape.extras)))
        # From the last key back: `later` may follow some member, and `firsts` may start the list.
        later = add(Repeat(add(Series((separator, extra)))) if shape.extras else Series(()))
        firsts = [add(Series((extra, later)))] if shape.extras else []
        for at, member in reversed(list(enumerate(shape.values))):
            first, following = add(Series((member, later))), add(Series((separator, member)))
            is_required = at in shape.required
            firsts = [first] if is_required else [first, *firsts]
            later = add(Series((following if is_required else add(Repeat(following, 0, 1)), later)))
        nodes[index] = OneOf(tuple(firsts))
    return Program(nodes, program.root)


def _counts_keys(shape: Object) -> bool:
    has_least = shape.least > max(len(shape.required), 1)
    return bool(has_least or shape.most != UNBOUNDED or shape.needs or shape.goal)
