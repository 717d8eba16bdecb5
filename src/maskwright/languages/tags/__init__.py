"""Structural tags: free text, markers and tokens around schemas, regexes and grammars."""

from typing import Any

from maskwright.constraints import json_text
from maskwright.errors import ConstraintError
from maskwright.languages.context import Context
from maskwright.languages.simplify import Embedded
from maskwright.languages.tags.dispatch import Dispatcher
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.formats import Formats
from maskwright.languages.tags.markers import Ends, Markers


def write_tag(spec: Any, context: Context) -> int:
    """The node of the context's graph for a structural tag, given as data."""
    root = Field(spec, "")
    kind = root.get("type", "structural_tag")
    if kind.value != "structural_tag":
        raise kind.error('the type here must be "structural_tag", with the tag under "format"')
    if spec.get("format") is None and "structures" in spec:
        root.only(("structures", "triggers", "format", "at_least_one"))
        dispatcher = Dispatcher(context, Markers(context), _Structures(context))
        return dispatcher.triggered_tags(root, root.get("structures"), Ends())
    root.only(("format",))
    return Formats(context).write(root.get("format"), Ends())


class _Structures:
    """Reads the legacy form's `{begin, schema, end}` as a tag."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._markers = Markers(context)

    def begin(self, tag: Field) -> str:
        begin = tag.get("begin").text()
        tag.only(("begin", "schema", "end"))
        return begin

    def after_begin(self, tag: Field) -> int:
        schema = tag.get("schema", True)
        try:
            data = json_text.loads(schema.value) if isinstance(schema.value, str) else schema.value
        except ConstraintError as error:
            raise type(error)(error.reason, f"{schema.location}, {error.location}") from None
        graph = self._context.graph
        value = graph.add(Embedded(self._context.lower_schema(data, schema.location)))
        return graph.series([value, self._markers.literal(tag.get("end").text())])
