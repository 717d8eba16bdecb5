"""What the modules that write containers ask of the emitter."""

from typing import Protocol

from maskwright.constraints import KeyOrder
from maskwright.languages.json_schema.shapes.model import Oracle
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.terms import Term
from maskwright.program import Builder
from maskwright.program.nodes import Punctuation


class EmitTarget(Protocol):
    """A program being written, and the options that shape it."""

    builder: Builder
    oracle: Oracle
    key_order: KeyOrder
    forbids_extras: bool
    document: Document

    @property
    def in_schema_order(self) -> "EmitTarget":
        """The same program, written with all keys in the schema's order."""

    def emit(self, term: Term) -> int:
        """The node for a term, with every node that it leads to defined."""

    def node(self, term: Term) -> int:
        """The node for the values that fit a term."""

    def punctuation(self, bracket: str) -> Punctuation:
        """What stands between the entries of the container that this bracket closes."""
