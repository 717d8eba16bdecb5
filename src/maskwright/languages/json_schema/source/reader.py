"""Reads one subschema: the shapes that its own keywords allow, and its applicators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from maskwright.constraints.json_text import Path, describe, locate
from maskwright.constraints.options import QUOTE_KEYWORD
from maskwright.constraints.schema.keywords import (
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
from maskwright.errors import ConstraintError
from maskwright.languages.json_schema import formats
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import numbers
from maskwright.languages.json_schema.shapes.model import (
    EVERYTHING,
    STRINGS,
    WHOLE,
    Numbers,
    Objects,
    Shape,
    Shapes,
    SomeKey,
)
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.source import containers, scalars, values
from maskwright.languages.json_schema.source.containers import child, children
from maskwright.languages.json_schema.source.document import Document
from maskwright.languages.json_schema.terms import ANY, NEVER, TYPED, Subschema


@dataclass(slots=True, eq=False)
class Applicator:
    """A keyword that applies other subschemas to the same value, or to its keys.

    `operator` is what it does: references act as "allOf", dependent schemas as "if" (whose parts
    are the test, then and else), and constants that are containers as "enum", a kind of "anyOf".
    """

    operator: str
    parts: tuple[Subschema, ...]
    owner: Subschema
    keyword: str

    @property
    def path(self) -> Path:
        """Where the keyword stands."""
        return (self.owner.path, self.keyword)


class OwnKeywords(NamedTuple):
    """A subschema's own shapes, at most one of each type, and its applicators in order."""

    shapes: Shapes
    applicators: tuple[Applicator, ...] = ()


_SHARED = {ANY: OwnKeywords(EVERYTHING), NEVER: OwnKeywords(())} | {
    TYPED[name]: OwnKeywords((shape,)) for name, shape in scalars.TYPES.items()
}


class Reader:
    """Reads each subschema of a document once."""

    def __init__(self, document: Document, context: SchemaContext) -> None:
        self.document = document
        self._context = context
        self._by_subschema = _SHARED.copy()
        self._unions: dict[tuple[Subschema, ...], Subschema] = {}

    def read(self, subschema: Subschema) -> OwnKeywords:
        """What the subschema says by itself."""
        own = self._by_subschema.get(subschema)
        if own is None:
            try:
                own = self._read(subschema)
            except ConstraintError as error:
                self._context.fault(error)
                own = self._read_sound_keywords(subschema)
            self._by_subschema[subschema] = own
        return own

    def any_of(self, applicator: Applicator, parts: tuple[Subschema, ...]) -> Subschema:
        """A subschema for the union of others, located at the applicator."""
        if parts not in self._unions:
            self._unions[parts] = self.document.child(
                applicator.owner, {"anyOf": [*parts]}, applicator.path
            )
        return self._unions[parts]

    def _read(self, subschema: Subschema) -> OwnKeywords:
        groups = subschema.groups
        shapes: Shapes = scalars.read_type(subschema) if groups & TYPE else EVERYTHING
        is_quoted = groups & STRING and subschema.data.get(QUOTE_KEYWORD, False) is not False
        if is_quoted and STRINGS not in shapes:
            reason = f'"{QUOTE_KEYWORD}" applies only to strings: put it beside "type": "string"'
            self._context.fault(ConstraintError(reason, locate((subschema.path, QUOTE_KEYWORD))))
        if groups & (NUMBER | STRING | FORMAT | ARRAY | OBJECT):
            own = self._own_shapes(subschema)
            shapes = [self._refined(shape, own.get(shape.kind)) for shape in shapes]
        if not groups & (ENUM | LOGIC | REF):
            return OwnKeywords(shapes)
        applicators: list[Applicator] = []
        for keyword in subschema.data:
            if keyword in ("enum", "const"):
                shapes = self._enumerated(shapes, subschema, keyword, applicators)
            elif keyword == "anyOf" and (with_one := _any_required(subschema)):
                narrowed = [with_one if shape.kind == "object" else shape for shape in EVERYTHING]
                shapes = intersect(self._context, shapes, narrowed, ())
            elif groups & (LOGIC | REF):
                applicators += self._applicators(subschema, keyword)
        return OwnKeywords(shapes, tuple(applicators))

    def _read_sound_keywords(self, subschema: Subschema) -> OwnKeywords:
        """Reads each keyword alone, so that every fault is reported, and then the sound ones."""
        sound = []
        for word in subschema.data:
            try:
                self._read(subschema.only([word]))
                sound.append(word)
            except ConstraintError as error:
                self._context.fault(error)
        return self._read(subschema.only(sound))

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
                message = f"unknown format {describe(format_name)} is not enforced"
                self.document.warn(message, (subschema.path, "format"))
        if groups & OBJECT:
            own["object"] = containers.read_objects(self.document, self._context, subschema)
        if groups & ARRAY:
            own["array"] = containers.read_arrays(self.document, subschema)
        if groups & STRING:
            own["string"] = scalars.read_strings(subschema, format_name, self._context)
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
        self, shapes: Shapes, subschema: Subschema, keyword: str, applicators: list[Applicator]
    ) -> Shapes:
        self._context.path = path = (subschema.path, keyword)
        listed: list[Any] = [subschema.data[keyword]]
        if keyword == "enum":
            listed = values.typed(subschema, keyword, [])
        nested = [value for value in listed if isinstance(value, dict | list)]
        if not nested:
            return intersect(self._context, shapes, scalars.read_constants(listed, path), ())
        flat = {"enum": [value for value in listed if not isinstance(value, dict | list)]}
        options = [flat, *map(_schema_of_constant, nested)]
        parts = tuple(self.document.child(subschema, option, path) for option in options)
        applicators.append(Applicator("enum", parts, subschema, keyword))
        return shapes

    def _applicators(self, subschema: Subschema, keyword: str) -> Iterator[Applicator]:
        document = self.document
        match keyword:
            case "$ref" | "$dynamicRef" | "$recursiveRef":
                yield Applicator(
                    "allOf", (document.referent(subschema, keyword),), subschema, keyword
                )
            case "allOf" | "anyOf" | "oneOf":
                yield Applicator(
                    keyword, children(document, subschema, keyword), subschema, keyword
                )
            case "not" | "propertyNames" | "unevaluatedProperties" | "unevaluatedItems":
                yield Applicator(
                    keyword, (child(document, subschema, keyword),), subschema, keyword
                )
            case "if":
                parts = tuple(child(document, subschema, word) for word in ("if", "then", "else"))
                yield Applicator("if", parts, subschema, keyword)
            case "dependencies" | "dependentSchemas":
                given: dict[str, Any] = values.typed(subschema, keyword, {})
                for name, data in given.items():
                    if not isinstance(data, list) and not containers.only_requires(data):
                        path = (subschema.path, keyword, name)
                        has_key = {"type": "object", "required": [name]}
                        test, then = (document.child(subschema, d, path) for d in (has_key, data))
                        yield Applicator("if", (test, then, ANY), subschema, keyword)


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
    return Objects(dict.fromkeys(names, ANY), some_keys=(SomeKey(frozenset(names)),))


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
