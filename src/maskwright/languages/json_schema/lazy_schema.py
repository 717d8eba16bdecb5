"""One schema's data, with the objects that read it, which a plain schema never needs."""

from functools import cached_property
from typing import Any

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.logic.algebra import Algebra
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.source.reader import Reader
from maskwright.languages.json_schema.terms import Subschema


class LazySchema:
    """A schema whose pointer is `location`. `is_read` tells whether `document` has been made."""

    def __init__(self, data: Any, location: str, context: SchemaContext) -> None:
        self.data = data
        self.location = location
        self.context = context
        self.is_read = False

    @cached_property
    def document(self) -> Document:
        """Its subschemas."""
        self.is_read = True
        return Document(self.data, self.location, self.context)

    @cached_property
    def root(self) -> Subschema:
        """The whole of it."""
        return self.document.root()

    @cached_property
    def algebra(self) -> Algebra:
        """The shapes of its terms."""
        return Algebra(Reader(self.document, self.context), self.context)
