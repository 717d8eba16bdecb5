"""What the modules that write containers ask of the emitter."""

from typing import Protocol

from maskwright.languages.json_schema.shapes.model import Oracle
from maskwright.languages.json_schema.terms import Term
from maskwright.program import Builder
from maskwright.program.nodes import Punctuation


class Target(Protocol):
    """A program being written, and the options that shape it."""

    builder: Builder
    oracle: Oracle
    is_ordered: bool
    forbids_extras: bool

    def node(self, term: Term) -> int:
        """The node for the values that fit a term."""

    def punctuation(self, bracket: str) -> Punctuation:
        """What stands between the entries of the container that this bracket closes."""
