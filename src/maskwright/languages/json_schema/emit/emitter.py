"""Writes each term into the program as a node, once."""

from functools import cached_property
from json.encoder import encode_basestring
from typing import NamedTuple

from maskwright.constraints import ExtraKeys, KeyOrder
from maskwright.languages.json_schema.emit.arrays import array_node
from maskwright.languages.json_schema.emit.closing import closed
from maskwright.languages.json_schema.emit.numbers import number_nodes, spellings
from maskwright.languages.json_schema.emit.objects import object_nodes
from maskwright.languages.json_schema.emit.plain import (
    MANY_CONSTANTS,
    PLAIN_NODES,
    SCALAR_NODES,
    SHORTCUTS,
    one_of,
)
from maskwright.languages.json_schema.emit.whitespace import Spacing
from maskwright.languages.json_schema.shapes import strings
from maskwright.languages.json_schema.shapes.model import (
    Arrays,
    Constants,
    Numbers,
    Objects,
    Oracle,
    Shapes,
    Strings,
)
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.terms import NOWHERE, Subschema, Term, factors
from maskwright.program import Builder
from maskwright.program.nodes import Literals, Node, Punctuation, String, Text

_DEEPEST = 24
"""Deeper containers are queued and written later, so that Python's stack stays short."""


_WORDS = {None: "null", True: "true", False: "false"}


class Style(NamedTuple):
    """The options that say how JSON is written."""

    spacing: Spacing
    key_order: KeyOrder
    extra_keys: ExtraKeys


class Emitter:
    """Writes the terms of the schema `root` into a program. `oracle` knows their shapes."""

    def __init__(
        self, builder: Builder, oracle: Oracle, document: Document, style: Style, root: Term
    ) -> None:
        self.builder = builder
        self.oracle = oracle
        self.key_order = style.key_order
        self.forbids_extras = style.extra_keys == "forbid"
        self.document = document
        self._style = style
        self._root = root
        self._punctuation: dict[str, Punctuation] = {}
        self._indices: dict[Term, int] = {}
        self._long_lists: dict[Constants, Literals] = {}
        self._unfinished: set[Term] = set()
        self._waiting: list[Term] = []

    def emit(self, term: Term) -> int:
        """The node for a term, with all the nodes that it leads to."""
        index = self.node(term)
        while self._waiting:
            self._write(self._waiting.pop())
        return index

    def node(self, term: Term) -> int:
        """The index of a term's node, which may be defined only later."""
        index = self._indices.get(term)
        if index is not None:
            return index
        if (scalar := SCALAR_NODES.get(term)) is not None:
            index = self._indices[term] = self.builder.add(scalar)
            return index
        if term not in self._unfinished:
            if len(self._unfinished) < _DEEPEST or not self._has_containers(term):
                return self._write(term)
            self._waiting.append(term)
        index = self._indices[term] = self.builder.reserve()
        return index

    @cached_property
    def in_schema_order(self) -> "Emitter":
        """An emitter into the same program that keeps all keys in the schema's order."""
        style = self._style._replace(key_order="schema")
        return Emitter(self.builder, self.oracle, self.document, style, self._root)

    def punctuation(self, bracket: str) -> Punctuation:
        """What stands between the entries of the container that this bracket closes."""
        found = self._punctuation.get(bracket)
        if found is None:
            gap, colon, comma, close = self._style.spacing
            other = self._punctuation.get("]" if bracket == "}" else "}")
            add = self.builder.add
            shared = other[:3] if other else (add(Text(gap)), add(Text(colon)), add(Text(comma)))
            found = self._punctuation[bracket] = Punctuation(*shared, add(Text(close[bracket])))
        return found

    def _has_containers(self, term: Term) -> bool:
        return any(isinstance(shape, Arrays | Objects) for shape in self.oracle.shapes(term))

    def _long_list(self, shape: Constants) -> Literals:
        """A node of its own, which all the unions that hold these constants share."""
        self.oracle.context.spend(len(shape.values) / 256)
        if shape not in self._long_lists:
            self._long_lists[shape] = Literals(tuple(sorted(_spelled(shape))))
        return self._long_lists[shape]

    def _write(self, term: Term) -> int:
        context, builder = self.oracle.context, self.builder
        outer = context.path
        first = term if isinstance(term, Subschema) else factors(term)[0]
        if isinstance(first, Subschema) and first.path is not NOWHERE:
            context.path = first.path
        self._unfinished.add(term)
        node = None
        if isinstance(term, Subschema) and term.groups in SHORTCUTS:
            node = SHORTCUTS[term.groups](self, term)
        if node is None:
            nodes = self._nodes(self.oracle.shapes(term), is_root=term is self._root)
            node = nodes[0] if len(nodes) == 1 else one_of(builder, nodes)
        self._unfinished.remove(term)
        context.path = outer
        index = self._indices.get(term)
        if index is None:
            index = self._indices[term] = builder.add(node)
        else:
            builder.define(index, node)
        return index

    def _nodes(self, shapes: Shapes, *, is_root: bool) -> list[Node]:
        nodes: list[Node] = []
        literals: list[str] = []
        objects: list[Objects] = []
        for shape in shapes:
            if isinstance(shape, Objects):
                objects.append(shape)
            elif isinstance(shape, Constants):
                if len(shape.values) < MANY_CONSTANTS:
                    literals += _spelled(shape)
                else:
                    nodes.append(self._long_list(shape))
            elif shape in PLAIN_NODES:
                nodes.append(PLAIN_NODES[shape])
            elif isinstance(shape, Numbers):
                nodes += number_nodes(self.oracle.context, shape)
            elif isinstance(shape, Strings):
                if shape.least <= shape.most:
                    nodes.append(String(strings.written(shape), shape.least, shape.most))
            elif (array := array_node(self, shape)) is not None:
                nodes.append(array)
        if objects:
            if self.forbids_extras:
                objects = closed(self.oracle.context, objects, is_root=is_root)
            nodes += object_nodes(self, objects)
        if literals:
            nodes.append(Literals(tuple(sorted(set(literals)))))
        return nodes


def _spelled(shape: Constants) -> list[str]:
    if shape.kind == "string":
        return list(map(encode_basestring, shape.values))
    if shape.kind == "number":
        return [text for value in shape.values for text in spellings(value, integer=shape.integer)]
    return [_WORDS[value] for value in shape.values]
