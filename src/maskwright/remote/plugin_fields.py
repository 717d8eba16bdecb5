"""vLLM and SGLang pass on a schema and nothing else, so our options travel inside it."""

from functools import lru_cache

from maskwright.constraints import Constraint, JsonObject, JsonSchema, StructuralTag
from maskwright.constraints.options import OPTIONS_KEYWORD, QUOTE_KEYWORD
from maskwright.constraints.schema import SchemaNode, schemas_in_tag


@lru_cache(maxsize=4)  # A batch has one constraint.
def for_plugin(constraint: Constraint) -> tuple[str | None, Constraint]:
    """What in the constraint only our plugin enforces, if anything, and the constraint to send."""
    if isinstance(constraint, JsonObject) and constraint.whitespace != "bounded":
        constraint = JsonSchema({"type": "object"}, whitespace=constraint.whitespace)
    if not isinstance(constraint, JsonSchema | StructuralTag):
        return None, constraint
    data = constraint.schema if isinstance(constraint, JsonSchema) else constraint.spec
    tops = [SchemaNode(data)] if isinstance(constraint, JsonSchema) else schemas_in_tag(data)
    options = {
        name: getattr(constraint, name) for name in ("key_order", "whitespace", "extra_keys")
    }
    needed = None if constraint.whitespace in ("bounded", "any") else "this whitespace"
    for top in tops:
        own = top.keywords.get(OPTIONS_KEYWORD, {})
        top.keywords[OPTIONS_KEYWORD] = options | own
        if own.get("finish_within_budget"):
            needed = "finish_within_budget"
        for node in top.walk() if QUOTE_KEYWORD in constraint.text else ():
            if QUOTE_KEYWORD in node.data:
                needed = QUOTE_KEYWORD
                if node.data[QUOTE_KEYWORD] is True:
                    node.data[QUOTE_KEYWORD] = constraint.quote_from
    return needed, type(constraint)(data)
