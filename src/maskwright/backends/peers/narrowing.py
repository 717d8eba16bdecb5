"""Gives up the parts of JSON that cost an automaton many states and that no output needs."""

from maskwright.constraints import Constraint, JsonObject, JsonSchema, StructuralTag
from maskwright.program import Program
from maskwright.program.nodes import Array, Object, Punctuation, Text
from maskwright.program.regular import chars, concat, intersection, repeat, text

_SPACE = repeat(text(" "), 0, 1)
_MARK = chars((ord(mark), ord(mark)) for mark in ":,]}")
_SINGLE_SPACES = concat(_SPACE, repeat(concat(_MARK, _SPACE), 0, 1))


def narrowed(program: Program, constraint: Constraint) -> tuple[Program, set[str]]:
    """The program without indentation and without undeclared keys beside declared ones.

    Whitespace that the constraint spells out is kept. The notes say what has changed.
    """
    may_indent = isinstance(constraint, JsonSchema | JsonObject | StructuralTag) and (
        constraint.whitespace in ("bounded", "any")
    )
    nodes, notes = list(program.nodes), set()
    spaced: dict[int, int] = {}

    def single_spaced(index: int) -> int:
        if index not in spaced and isinstance(node := nodes[index], Text):
            spaced[index] = len(nodes)
            nodes.append(node._replace(language=intersection(node.language, _SINGLE_SPACES)))
        return spaced[index]

    for index, node in enumerate(program.nodes):
        if isinstance(node, Object) and node.names and node.extras and _needs_no_extras(node):
            notes.add("allows no undeclared keys in an object that declares some")
            node = nodes[index] = node._replace(extras=())
        if isinstance(node, Object | Array) and may_indent:
            notes.add("allows single spaces between the parts of JSON, and no indentation")
            punctuation = Punctuation(*map(single_spaced, node.punctuation))
            nodes[index] = node._replace(punctuation=punctuation)
    return Program(nodes, program.root), notes


def _needs_no_extras(node: Object) -> bool:
    return node.least <= len(node.names) and not any(extra.marks for extra in node.extras)
