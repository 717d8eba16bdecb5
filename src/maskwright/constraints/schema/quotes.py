"""Finds `"x-quote-from": true`, which quotes from a text that each request brings."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from maskwright.constraints.options import QUOTE_KEYWORD
from maskwright.constraints.schema.nodes import SchemaNode

_Data = TypeVar("_Data")


def request_quotes(schemas: Iterable[SchemaNode]) -> Iterator[dict[str, Any]]:
    """The subschemas of these that quote from the request."""
    for schema in schemas:
        yield from (node.data for node in schema.walk() if node.data.get(QUOTE_KEYWORD) is True)


def drop_request_quotes(schema: _Data) -> _Data:
    """The same schema, changed in place to take any string for a text that is not known yet."""
    for data in request_quotes([SchemaNode(schema)]):
        del data[QUOTE_KEYWORD]
    return schema
