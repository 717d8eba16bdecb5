"""What the modules that write containers ask of the emitter."""

from typing import Protocol

from maskwright.constraints import KeyOrder
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.emit.common import CommonNodes
from maskwright.languages.json_schema.shapes.model import Oracle
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.terms import Term
from maskwright.program import Builder


class EmitTarget(Protocol):
    """A program being written, and the options that shape it."""

    builder: Builder
    common: CommonNodes
    context: SchemaContext
    key_order: KeyOrder
    forbids_extras: bool

    @property
    def oracle(self) -> Oracle:
        """Knows the shapes of the terms."""

    @property
    def document(self) -> Document:
        """The schema's subschemas."""

    @property
    def in_schema_order(self) -> "EmitTarget":
        """The same program, written with all keys in the schema's order."""

    def emit(self, term: Term) -> int:
        """The node for a term, with every node that it leads to defined."""

    def node(self, term: Term) -> int:
        """The node for the values that fit a term."""
