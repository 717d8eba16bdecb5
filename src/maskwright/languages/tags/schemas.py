"""The `json_schema` format, in each style."""

from maskwright.constraints import KeyOrder
from maskwright.languages.context import Context
from maskwright.languages.regex import parse_regex
from maskwright.languages.simplify import Embedded
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.node_builder import NodeBuilder
from maskwright.languages.tags.style_fields import read_style
from maskwright.languages.tags.styled import StyledValues
from maskwright.languages.tags.styles import JSON
from maskwright.program.regular import UNBOUNDED, repeat, text, union

_GAPS = {"compact": "", "any": r"[ \t\n\r]*", "bounded": r"[ \t\n\r]{0,20}"}


def write_schema(format: Field, style_field: Field, context: Context) -> int:
    """The node of the graph for a value that fits the format's schema."""
    style = read_style(style_field)
    excludes = format.get("excludes", []).markers()
    follows = format.get("followed_by", False)
    followed_by = None if follows.value is False else follows.markers()
    order: dict[str, KeyOrder] = {}
    if format.get("any_order", False).flag():
        order["key_order"] = "any"
    spaces = format.get("max_whitespace_cnt", UNBOUNDED).count()
    whitespace = context.whitespace if spaces == UNBOUNDED else rf"[ \t\n\r]{{0,{spaces}}}"
    # A schema that is null, as SGLang sends it, admits any value.
    schema = format.get("json_schema", *[True] * ("json_schema" in format.value))
    node = context.lower_schema(schema.value, schema.location, whitespace=whitespace, **order)
    if style == JSON and not excludes:
        return context.graph.add(Embedded(node))

    gap = parse_regex(_GAPS.get(whitespace, whitespace), context.limits)
    if not style.quotes and spaces:  # Templates put members on lines of their own.
        gap = union(gap, text("\n"))
    builder = NodeBuilder(context, repeat(gap, 0, 1))
    return StyledValues(builder, style, schema, followed_by, excludes).write(node)
