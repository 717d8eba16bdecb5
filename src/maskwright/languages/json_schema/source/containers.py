"""The keywords about the items of arrays and the members of objects."""

from typing import Any

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import (
    Arrays,
    Contains,
    KeyRule,
    Listing,
    Objects,
)
from maskwright.languages.json_schema.shapes.objects import value_under_rules
from maskwright.languages.json_schema.source import values
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.terms import ANY, Subschema, Term, both
from maskwright.program.regular import ANYTHING, UNBOUNDED, Regular, union


def item_keywords(data: dict[str, Any]) -> tuple[str, str]:
    """The keywords for the first items and for the rest, which the older drafts name otherwise."""
    if isinstance(data.get("items"), list) and "prefixItems" not in data:
        return "items", "additionalItems"
    return "prefixItems", "items"


def child(document: Document, parent: Subschema, keyword: str) -> Subschema:
    """The subschema under a keyword, which allows anything if the keyword is absent."""
    if keyword not in parent.data:
        return ANY
    return document.child(parent, parent.data[keyword], (parent.path, keyword))


def children(document: Document, parent: Subschema, keyword: str) -> tuple[Subschema, ...]:
    """The subschemas in the array under a keyword."""
    listed: list[Any] = values.typed(parent, keyword, [])
    path = parent.path
    return tuple([document.child(parent, d, (path, keyword, at)) for at, d in enumerate(listed)])


def read_arrays(document: Document, subschema: Subschema) -> Arrays:
    """The arrays that a subschema's own keywords allow."""
    data = subschema.data
    first, rest = item_keywords(data)
    shape = Arrays(
        children(document, subschema, first) if first in data else (),
        child(document, subschema, rest),
        values.least(subschema, "minItems"),
        values.most(subschema, "maxItems"),
    )
    if "contains" in data:
        least = values.least(subschema, "minContains", 1)
        most = values.most(subschema, "maxContains")
        if least or most != UNBOUNDED:
            shape.contains = (Contains(child(document, subschema, "contains"), 0, least, most),)
    if "uniqueItems" in data and values.typed(subschema, "uniqueItems", False):
        shape.unique = (subschema.path, "uniqueItems")
    return shape


def read_objects(document: Document, context: SchemaContext, subschema: Subschema) -> Objects:
    """The objects that a subschema's own keywords allow."""
    data, path = subschema.data, subschema.path
    properties: dict[str, Any] = values.typed(subschema, "properties", {})
    values.check_encodable(properties, (path, "properties"))
    members: dict[str, Term] = {
        name: document.child(subschema, value, (path, "properties", name))
        for name, value in properties.items()
    }
    required = values.names(data["required"], (path, "required")) if "required" in data else ()
    shape = Objects(members, frozenset(required))
    shape.listings = (Listing((), tuple(members), required),)
    shape.has_properties = "properties" in data or "patternProperties" in data
    if "patternProperties" in data:
        shape.rules = read_pattern_rules(document, context, subschema)
        for name, value in members.items():
            members[name] = both(value, value_under_rules(context, shape.rules, name))
    if "additionalProperties" in data:
        shape.covers_other_keys = True
        others = child(document, subschema, "additionalProperties")
        if others is not ANY:
            shape.rules += (
                KeyRule(tuple([rule.patterns[0] for rule in shape.rules]), False, others),
            )
    if "minProperties" in data or "maxProperties" in data:
        shape.least = values.least(subschema, "minProperties")
        shape.most = values.most(subschema, "maxProperties")
    if "dependencies" in data or "dependentRequired" in data or "dependentSchemas" in data:
        shape.needs = _read_needs(subschema)
        required += tuple([name for pair in shape.needs for name in pair])
    for name in required:
        if name not in members:
            members[name] = value_under_rules(context, shape.rules, name)
    return shape


def read_pattern_rules(
    document: Document, context: SchemaContext, subschema: Subschema
) -> tuple[KeyRule, ...]:
    """The rules of `patternProperties`, each with one pattern: the union of a value's own."""
    by_value: dict[Subschema, list[Regular]] = {}
    given: dict[str, Any] = values.typed(subschema, "patternProperties", {})
    for pattern, data in given.items():
        context.path = path = (subschema.path, "patternProperties", pattern)
        language = context.pattern(pattern, path)
        by_value.setdefault(document.child(subschema, data, path), []).append(language)
    return tuple(
        KeyRule((ANYTHING if ANYTHING in languages else union(*languages),), True, value)
        for value, languages in by_value.items()
    )


def only_requires(data: Any) -> bool:
    """Whether a subschema says nothing but `required`."""
    return isinstance(data, dict) and data.keys() == {"required"}


def _read_needs(subschema: Subschema) -> tuple[tuple[str, str], ...]:
    needs = []
    for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
        given: dict[str, Any] = values.typed(subschema, keyword, {})
        values.check_encodable(given, (subschema.path, keyword))
        for name, listed in given.items():
            path = (subschema.path, keyword, name)
            if keyword != "dependentRequired" and only_requires(listed):
                needed = values.names(listed["required"], (path, "required"))
            elif keyword == "dependentRequired" or isinstance(listed, list):
                needed = values.names(listed, path)
            else:
                continue
            needs += [(name, other) for other in needed if other != name]
    return tuple(needs)
