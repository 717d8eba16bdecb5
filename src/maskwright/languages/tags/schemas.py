"""The `json_schema` format, in each style."""

import json

from maskwright.constraints import KeyOrder
from maskwright.languages.context import Context
from maskwright.languages.simplify import Embedded
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.qwen_xml import write_parameters
from maskwright.program.regular import UNBOUNDED


def write_schema(format: Field, style: Field, context: Context) -> int:
    """The node of the graph for a value that fits the format's schema."""
    if style.text() not in ("json", "qwen_xml"):
        name = json.dumps(style.value)
        raise style.unsupported(f'the style {name} is not supported, only "json" and "qwen_xml"')
    excludes = format.get("excludes", [])
    if excludes.items():
        raise excludes.unsupported("excludes is not supported in a schema: use a pattern instead")

    key_order: KeyOrder = "any" if format.get("any_order", False).flag() else "schema"
    spaces = format.get("max_whitespace_cnt", UNBOUNDED).count()
    whitespace = context.whitespace if spaces == UNBOUNDED else rf"[ \t\n\r]{{0,{spaces}}}"
    schema = format.get("json_schema")
    node = context.lower_schema(schema.value, schema.location, key_order, whitespace)
    if style.value == "json":
        return context.graph.add(Embedded(node))
    return write_parameters(node, schema, whitespace, context)
