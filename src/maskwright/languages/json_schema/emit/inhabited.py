"""A quick proof that a node matches some text, which spares most schemas the emptiness search."""

from maskwright.languages.regex.measures import surely_has_text
from maskwright.program.nodes import Array, Literals, Node, Number, Object, OneOf, String
from maskwright.program.regular import ANYTHING, UNBOUNDED

_MOST_VISITS = 200


def plainly_has_value(nodes: list[Node], root: int) -> bool:
    """True only if some text matches the node. It tries to build one, and never backtracks."""
    needed = [root]
    for _ in range(_MOST_VISITS):  # A recursion that cannot end runs into this bound.
        parts = _needed_parts(nodes[needed.pop()])
        if parts is None:
            return False
        needed += parts
        if not needed:
            return True
    return False


def _needed_parts(node: Node) -> list[int] | None:
    """Nodes such that this one has a value if they all do. None if that is not plain to see."""
    if isinstance(node, String):
        is_open = node.least == 0 and node.most == UNBOUNDED
        has_text = node.language is ANYTHING or (is_open and surely_has_text(node.language))
        return [] if has_text else None
    if isinstance(node, Object):
        if node.least or node.needs or node.goal or node.most != UNBOUNDED:
            return None
        return [node.values[at] for at in node.required]
    if isinstance(node, Array):
        if node.counters or node.least > min(node.most, 1):
            return None
        return [node.slots[0][0][0]] if node.least else []
    if isinstance(node, OneOf):
        return [node.parts[-1]] if node.parts else None
    if isinstance(node, Number):
        return [] if node.step is None and not node.excluded else None
    return [] if isinstance(node, Literals) else None
