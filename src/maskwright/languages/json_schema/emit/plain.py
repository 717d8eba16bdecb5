"""A shortcut for the commonest subschemas, which go straight to a node without becoming shapes.

Each function returns None for anything unusual or malformed. The general path then handles it, and
words the error. The tests hold both paths to the same program.
"""

from collections.abc import Callable, Iterable
from json.encoder import encode_basestring

from maskwright.languages.budget import Budget
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.emit.numbers import number_nodes
from maskwright.languages.json_schema.emit.objects import key_order_fields
from maskwright.languages.json_schema.emit.target import EmitTarget
from maskwright.languages.json_schema.shapes.model import INTEGERS, NUMBERS, STRINGS, Shape
from maskwright.languages.json_schema.source.keywords import (
    ARRAY,
    ASSERTIONS,
    ENUM,
    OBJECT,
    STRING,
    TYPE,
)
from maskwright.languages.json_schema.terms import ANY, TYPED, Subschema, Term
from maskwright.limits import Limits
from maskwright.program import Builder
from maskwright.program.nodes import (
    PLENTY,
    Array,
    Extra,
    Literals,
    Node,
    Object,
    OneOf,
    String,
)
from maskwright.program.regular import ANYTHING, UNBOUNDED

_UNUSUAL_IN_OBJECTS = ASSERTIONS - {"type", "properties", "required", "additionalProperties"}
_UNUSUAL_IN_ARRAYS = ASSERTIONS - {"type", "items", "minItems", "maxItems"}
_UNUSUAL_IN_STRINGS = ASSERTIONS - {"type", "minLength", "maxLength"}

MANY_CONSTANTS = 64
"""A list of this many constants gets a node of its own, which unions share."""

_NO_CONTEXT = SchemaContext(Budget(Limits()), [])
(_NUMBER,), (_INTEGER,) = (number_nodes(_NO_CONTEXT, shape) for shape in (NUMBERS, INTEGERS))

_WORDS = Literals(("false", "null", "true"))

PLAIN_NODES: dict[Shape, Node] = {STRINGS: String(), NUMBERS: _NUMBER, INTEGERS: _INTEGER}
"""The nodes for the shapes that only a `type` restricts."""

SCALAR_NODES: dict[Term, Node] = {
    TYPED["string"]: String(),
    TYPED["number"]: _NUMBER,
    TYPED["integer"]: _INTEGER,
    TYPED["boolean"]: Literals(("false", "true")),
    TYPED["null"]: Literals(("null",)),
}


def one_of(builder: Builder, nodes: Iterable[Node]) -> OneOf:
    """The union of nodes that are yet to be added."""
    return OneOf(tuple(dict.fromkeys(map(builder.add, nodes))))


def _any_value(target: EmitTarget, subschema: Subschema) -> Node | None:
    if subschema is not ANY:
        return None
    array = _array_of(target, ANY, 0, UNBOUNDED)
    punctuation, extras = target.punctuation("}"), _any_extras(target)
    any_object = Object(punctuation, extras=extras, ordered=target.key_order != "any")
    return one_of(target.builder, (_NUMBER, PLAIN_NODES[STRINGS], array, any_object, _WORDS))


def _any_extras(target: EmitTarget) -> tuple[Extra, ...]:
    return (Extra(target.node(TYPED["string"]), target.node(ANY)),)


def _object(target: EmitTarget, subschema: Subschema) -> Node | None:
    data = subschema.data
    properties, listed = data.get("properties"), data.get("required", [])
    others = data.get("additionalProperties", not target.forbids_extras)
    if not (
        data["type"] == "object"
        and _UNUSUAL_IN_OBJECTS.isdisjoint(data)
        and isinstance(properties, dict)
        and isinstance(listed, list)
        and isinstance(others, bool)
        and _are_ascii(listed)
        and _are_ascii(names := tuple(properties))
        and properties.keys() >= (required_names := set(listed))
        and names
    ):
        return None
    path, child = subschema.path, target.document.child
    members = [child(subschema, properties[name], (path, "properties", name)) for name in names]
    punctuation, values = target.punctuation("}"), tuple(map(target.node, members))
    required = tuple([at for at, name in enumerate(names) if name in required_names])
    extras = _any_extras(target) if others else ()
    ordered, sequence = key_order_fields(target.key_order, names, required, extras)
    return Object(punctuation, names, values, required, extras, ordered, sequence=sequence)


def _array(target: EmitTarget, subschema: Subschema) -> Node | None:
    data = subschema.data
    counts = _counts(subschema, "minItems", "maxItems")
    is_plain = data["type"] == "array" and _UNUSUAL_IN_ARRAYS.isdisjoint(data)
    if not (is_plain and counts and isinstance(data.get("items"), dict)):
        return None
    item = target.document.child(subschema, data["items"], (subschema.path, "items"))
    return _array_of(target, item, *counts)


def _array_of(target: EmitTarget, item: Term, least: int, most: int) -> Array:
    slot = ((target.node(item), 0),)
    return Array(target.punctuation("]"), (slot,), least, most)


def _string(target: EmitTarget, subschema: Subschema) -> Node | None:
    data = subschema.data
    if data["type"] != "string" or not _UNUSUAL_IN_STRINGS.isdisjoint(data):
        return None
    counts = _counts(subschema, "minLength", "maxLength")
    return String(ANYTHING, *counts) if counts else None


def _enum(target: EmitTarget, subschema: Subschema) -> Node | None:
    data = subschema.data
    listed = data.get("enum")
    if data.get("type", "string") != "string" or "const" in data or not isinstance(listed, list):
        return None
    if not 0 < len(listed) < MANY_CONSTANTS or not _are_ascii(listed):
        return None
    return Literals(tuple(sorted(set(map(encode_basestring, listed)))))


SHORTCUTS: dict[int, Callable[[EmitTarget, Subschema], Node | None]] = {
    0: _any_value,
    TYPE | OBJECT: _object,
    TYPE | ARRAY: _array,
    TYPE | STRING: _string,
    TYPE | ENUM: _enum,
    ENUM: _enum,
}
"""By the groups of keywords that a subschema has."""


def _are_ascii(texts: list[str] | tuple[str, ...]) -> bool:
    """False also if one is no string."""
    try:
        return "".join(texts).isascii()
    except TypeError:
        return False


def _counts(subschema: Subschema, lower: str, upper: str) -> tuple[int, int] | None:
    least, most = subschema.data.get(lower, 0), subschema.data.get(upper, PLENTY)
    if type(least) is not int or type(most) is not int or not 0 <= least < min(most + 1, PLENTY):
        return None
    return least, most if most < PLENTY else UNBOUNDED
