"""Reads one subschema: the shapes that its own keywords allow, and its links to other ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from maskwright.languages.json_schema import formats
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import numbers
from maskwright.languages.json_schema.shapes.model import (
    EVERYTHING,
    WHOLE,
    Numbers,
    Objects,
    Shape,
    Shapes,
    Want,
)
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.source import containers, scalars, values
from maskwright.languages.json_schema.source.containers import child, children
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.source.keywords import (
    ARRAY,
    ENUM,
    FORMAT,
    LOGIC,
    NUMBER,
    OBJECT,
    REF,
    STRING,
    TYPE,
)
from maskwright.languages.json_schema.terms import ANY, NEVER, TYPED, Path, Subschema


@dataclass(slots=True, eq=False)
class Link:
    """A keyword that applies other subschemas to the same value, or to its keys.

    `operator` is what it does: references act as "allOf", dependent schemas as "if" (whose parts
    are the test, then and else), and constants that are containers as "enum", a kind of "anyOf".
    """

    operator: str
    parts: tuple[Subschema, ...]
    owner: Subschema
    keyword: str

    @property
    def place(self) -> Path:
        """Where the keyword stands."""
        return (self.owner.path, self.keyword)


class Reading(NamedTuple):
    """A subschema's own shapes, at most one of each type, and its links in the text's order."""

    shapes: Shapes
    links: tuple[Link, ...] = ()


_SHARED = {ANY: Reading(EVERYTHING), NEVER: Reading(())} | {
    TYPED[name]: Reading((shape,)) for name, shape in scalars.TYPES.items()
}


class Reader:
    """Reads each subschema of a document once."""

    def __init__(self, document: Document, context: SchemaContext) -> None:
        self.document = document
        self._context = context
        self._readings = _SHARED.copy()
        self._unions: dict[tuple[Subschema, ...], Subschema] = {}

    def read(self, subschema: Subschema) -> Reading:
        """What the subschema says by itself."""
        reading = self._readings.get(subschema)
        if reading is None:
            reading = self._readings[subschema] = self._read(subschema)
        return reading

    def any_of(self, link: Link, parts: tuple[Subschema, ...]) -> Subschema:
        """A subschema for the union of others, which stands at the link's place."""
        if parts not in self._unions:
            self._unions[parts] = self.document.child(link.owner, {"anyOf": [*parts]}, link.place)
        return self._unions[parts]

    def _read(self, subschema: Subschema) -> Reading:
        groups = subschema.groups
        shapes: Shapes = scalars.read_type(subschema) if groups & TYPE else EVERYTHING
        if groups & (NUMBER | STRING | FORMAT | ARRAY | OBJECT):
            own = self._own_shapes(subschema)
            shapes = [self._refined(shape, own.get(shape.kind)) for shape in shapes]
        if not groups & (ENUM | LOGIC | REF):
            return Reading(shapes)
        links: list[Link] = []
        for keyword in subschema.data:
            if keyword in ("enum", "const"):
                shapes = self._enumerated(shapes, subschema, keyword, links)
            elif keyword == "anyOf" and (wanting := _any_required(subschema)):
                narrowed = [wanting if shape.kind == "object" else shape for shape in EVERYTHING]
                shapes = intersect(self._context, shapes, narrowed, ())
            elif groups & (LOGIC | REF):
                links += self._links(subschema, keyword)
        return Reading(shapes, tuple(links))

    def _own_shapes(self, subschema: Subschema) -> dict[str, Shape]:
        """A shape for each type that has keywords. All are checked, whatever `type` allows."""
        groups, own, format_name = subschema.groups, dict[str, Shape](), ""
        if groups & FORMAT:
            format_name = values.typed(subschema, "format", "")
            if format_name in formats.STRING_FORMATS:
                groups |= STRING
            elif format_name in formats.INTEGER_BITS:
                groups |= NUMBER
            else:
                message = f"unknown format {values.describe(format_name)} is not enforced"
                self.document.warn(message, (subschema.path, "format"))
        if groups & OBJECT:
            own["object"] = containers.read_objects(self.document, self._context, subschema)
        if groups & ARRAY:
            own["array"] = containers.read_arrays(self.document, subschema)
        if groups & STRING:
            own["string"] = scalars.read_strings(subschema, format_name, self._context.limits)
        if groups & NUMBER:
            own["number"] = scalars.read_numbers(subschema, format_name)
        return own

    @staticmethod
    def _refined(typed: Shape, own: Shape | None) -> Shape:
        if own is None or typed in WHOLE:
            return own or typed
        assert isinstance(typed, Numbers) and isinstance(own, Numbers)
        return numbers.meet(own, typed)

    def _enumerated(
        self, shapes: Shapes, subschema: Subschema, keyword: str, links: list[Link]
    ) -> Shapes:
        self._context.place = place = (subschema.path, keyword)
        listed: list[Any] = [subschema.data[keyword]]
        if keyword == "enum":
            listed = values.typed(subschema, keyword, [])
        nested = [value for value in listed if isinstance(value, dict | list)]
        if not nested:
            return intersect(self._context, shapes, scalars.read_constants(listed, place), ())
        flat = {"enum": [value for value in listed if not isinstance(value, dict | list)]}
        options = [flat, *map(_schema_of_constant, nested)]
        parts = tuple(self.document.child(subschema, option, place) for option in options)
        links.append(Link("enum", parts, subschema, keyword))
        return shapes

    def _links(self, subschema: Subschema, keyword: str) -> Iterator[Link]:
        document = self.document
        match keyword:
            case "$ref" | "$dynamicRef" | "$recursiveRef":
                yield Link("allOf", (document.referent(subschema, keyword),), subschema, keyword)
            case "allOf" | "anyOf" | "oneOf":
                yield Link(keyword, children(document, subschema, keyword), subschema, keyword)
            case "not" | "propertyNames" | "unevaluatedProperties" | "unevaluatedItems":
                yield Link(keyword, (child(document, subschema, keyword),), subschema, keyword)
            case "if":
                parts = tuple(child(document, subschema, word) for word in ("if", "then", "else"))
                yield Link("if", parts, subschema, keyword)
            case "dependencies" | "dependentSchemas":
                given: dict[str, Any] = values.typed(subschema, keyword, {})
                for name, data in given.items():
                    if not isinstance(data, list) and not containers.only_requires(data):
                        place = (subschema.path, keyword, name)
                        has_key = {"type": "object", "required": [name]}
                        test, then = (document.child(subschema, d, place) for d in (has_key, data))
                        yield Link("if", (test, then, ANY), subschema, keyword)


def _any_required(subschema: Subschema) -> Objects | None:
    """One shape for an `anyOf` whose branches each require one key and say nothing else."""
    branches: list[Any] = values.typed(subschema, "anyOf", [])
    names: list[str] = []
    for at, branch in enumerate(branches):
        if not containers.only_requires(branch):
            return None
        required = values.names(branch["required"], (subschema.path, "anyOf", at, "required"))
        if len(required) != 1:
            return None
        names += required
    if not names:
        return None
    return Objects(dict.fromkeys(names, ANY), wants=(Want(frozenset(names)),))


def _schema_of_constant(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    """A schema that only this container fits, in keywords that every draft has."""
    if isinstance(value, list):
        items = [{"enum": [item]} for item in value]
        return {"type": "array", "items": items, "minItems": len(value), "maxItems": len(value)}
    return {
        "type": "object",
        "properties": {name: {"enum": [member]} for name, member in value.items()},
        "required": list(value),
        "additionalProperties": False,
    }
