"""Writes each term into the program as a node, once."""

from functools import cached_property
from json.encoder import encode_basestring

from maskwright.constraints import KeyOrder
from maskwright.constraints.schema.keywords import REF, USUAL_META_SCHEMAS
from maskwright.languages.json_schema.emit.arrays import array_node
from maskwright.languages.json_schema.emit.closing import closed
from maskwright.languages.json_schema.emit.common import SCALARS, CommonNodes, one_of
from maskwright.languages.json_schema.emit.numbers import number_nodes, spellings
from maskwright.languages.json_schema.emit.objects import object_nodes
from maskwright.languages.json_schema.emit.plain import MANY_CONSTANTS, PlainWriter
from maskwright.languages.json_schema.lazy_schema import LazySchema
from maskwright.languages.json_schema.shapes import strings
from maskwright.languages.json_schema.shapes.model import (
    INTEGERS,
    NUMBERS,
    STRINGS,
    Arrays,
    Constants,
    Numbers,
    Objects,
    Oracle,
    Shape,
    Shapes,
    Strings,
)
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.terms import ANY, NOWHERE, Subschema, Term, factors
from maskwright.languages.regex.lengths import split_length
from maskwright.program.nodes import Literals, Node, String

_DEEPEST = 24
"""Deeper containers are queued and written later, so that Python's stack stays short."""


_WORDS = {None: "null", True: "true", False: "false"}
_UNRESTRICTED: dict[Shape, Node] = {
    STRINGS: SCALARS["string"],
    NUMBERS: SCALARS["number"],
    INTEGERS: SCALARS["integer"],
}


class Emitter:
    """Writes the terms of a schema into the program that `common` belongs to."""

    def __init__(
        self, common: CommonNodes, schema: LazySchema, key_order: KeyOrder, forbids_extras: bool
    ) -> None:
        self.builder = common.builder
        self.common = common
        self.context = schema.context
        self.key_order = key_order
        self.forbids_extras = forbids_extras
        self._schema = schema
        self._plain = PlainWriter(schema.data, schema.location)
        self._indices: dict[Term, int] = {}
        self._long_lists: dict[Constants, Literals] = {}
        self._unfinished: set[Term] = set()
        self._waiting: list[Term] = []

    @cached_property
    def oracle(self) -> Oracle:
        """Knows the shapes of the terms."""
        return self._schema.algebra

    @cached_property
    def document(self) -> Document:
        """The schema's subschemas."""
        return self._schema.document

    def emit_root(self) -> int:
        """The node for the whole schema, with all the nodes that it leads to."""
        data, node = self._schema.data, None
        if type(data) is dict and ("$schema" not in data or _is_usual_draft(data["$schema"])):
            node = self._plain.node(self, data, None, (self._schema.location,), 0, True)
        if node is None:
            return self.emit(self._schema.root)
        while self._waiting:
            self._write(self._waiting.pop())
        return self.builder.add(node)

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
        if term is ANY:
            return self.common.any_value()
        if term not in self._unfinished:
            if len(self._unfinished) < _DEEPEST or not self._has_containers(term):
                return self._write(term)
            self._waiting.append(term)
        index = self._indices[term] = self.builder.reserve()
        return index

    @cached_property
    def in_schema_order(self) -> "Emitter":
        """An emitter into the same program that keeps all keys in the schema's order."""
        return Emitter(self.common, self._schema, "schema", self.forbids_extras)

    def _has_containers(self, term: Term) -> bool:
        return any(isinstance(shape, Arrays | Objects) for shape in self.oracle.shapes(term))

    def _long_list(self, shape: Constants) -> Literals:
        """A node of its own, which all the unions that hold these constants share."""
        self.context.spend(len(shape.values) / 256)
        if shape not in self._long_lists:
            self._long_lists[shape] = Literals(tuple(sorted(_spelled(shape))))
        return self._long_lists[shape]

    def _write(self, term: Term) -> int:
        context, builder = self.context, self.builder
        outer = context.path
        first = term if isinstance(term, Subschema) else factors(term)[0]
        if isinstance(first, Subschema) and first.path is not NOWHERE:
            context.path = first.path
        self._unfinished.add(term)
        node = None
        if isinstance(term, Subschema) and not term.groups & REF:
            node = self._plain.node(self, term.data, term.scope, term.path, term.depth, True)
        if node is None:
            nodes = self._nodes(self.oracle.shapes(term), is_root=term is self._schema.root)
            sources = [part.path for part in factors(term) if isinstance(part, Subschema)]
            context.origins += [(node, path) for node in nodes for path in sources]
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
            elif shape in _UNRESTRICTED:
                nodes.append(_UNRESTRICTED[shape])
            elif isinstance(shape, Numbers):
                nodes += number_nodes(self.context, shape)
            elif isinstance(shape, Strings):
                if shape.least <= shape.most:
                    bounded = split_length(strings.written(shape), shape.least, shape.most)
                    nodes.append(String(*bounded))
            elif (array := array_node(self, shape)) is not None:
                nodes.append(array)
        if objects:
            if self.forbids_extras:
                objects = closed(self.context, objects, is_root=is_root)
            nodes += object_nodes(self, objects)
        if literals:
            nodes.append(Literals(tuple(sorted(set(literals)))))
        return nodes


def _is_usual_draft(uri: object) -> bool:
    return type(uri) is str and uri in USUAL_META_SCHEMAS


def _spelled(shape: Constants) -> list[str]:
    if shape.kind == "string":
        return list(map(encode_basestring, shape.values))
    if shape.kind == "number":
        return [text for value in shape.values for text in spellings(value, integer=shape.integer)]
    return [_WORDS[value] for value in shape.values]
