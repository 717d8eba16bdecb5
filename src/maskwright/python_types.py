"""The JSON Schema of a Python type. This is the only module of the core that imports Pydantic.

Pydantic's own schemas admit texts that it then fails to parse, such as any string for a `Decimal`.
The ones made here are narrowed, so that a finished output parses back into the type.
"""

import dataclasses
import re
import typing
from decimal import Decimal
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any

import pydantic
import typing_extensions
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import SchemaError, core_schema

from maskwright.errors import ConstraintError
from maskwright.json_text import dumps

_NO_YEAR_ZERO = "^(?!0000)"
_NO_LEAP_SECOND = "[^:]*:..:[0-5]"
_SHORT_COUNTS = "^(?:[A-Z]+[0-9]{1,5})+[A-Z]$"
_HOST_AND_PORT = r"(?:(?!xn--)[a-z0-9-]+\.)*(?!xn--)[a-z][a-z0-9-]*(?::[0-9]{1,4})?"
_INTEGER = "-?(?:0|[1-9][0-9]{0,79})"
_DECIMAL = rf"{_INTEGER}(?:\.[0-9]{{1,80}})?"
_KEY_PATTERNS = {"integer": "0|-?[1-9][0-9]{0,17}", "number": _DECIMAL, "boolean": "true|false"}
_DECIMAL_BOUNDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}


def schema_of(python_type: Any) -> JsonSchemaValue:
    """The schema of a Pydantic model, a dataclass, a TypedDict, or a type made of those."""
    try:
        try:
            adapter = pydantic.TypeAdapter(python_type)
        except pydantic.PydanticUserError as error:
            if error.code != "typed-dict-version":
                raise
            adapter = pydantic.TypeAdapter(_backported(python_type, {}))
        return adapter.json_schema(schema_generator=_ParseableSchemas)
    except (pydantic.PydanticUserError, SchemaError, NameError) as error:
        name = getattr(python_type, "__name__", python_type)
        reason = str(error).partition("\n")[0]
        raise ConstraintError(f"the type {name} has no JSON Schema: {reason}") from error


class _ParseableSchemas(GenerateJsonSchema):
    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        """Leave the keywords in their order, since the order of an output's keys follows it."""
        return value

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A default only annotates, so one that JSON cannot hold, such as infinity, can go."""
        found = super().default_schema(schema)
        try:
            dumps(found.get("default"))
        except ConstraintError:
            del found["default"]
        return found

    def date_schema(self, schema: core_schema.DateSchema) -> JsonSchemaValue:
        return super().date_schema(schema) | {"pattern": _NO_YEAR_ZERO}

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        return super().time_schema(schema) | {"pattern": "^" + _NO_LEAP_SECOND}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        if schema.get("tz_constraint") == "naive":
            raise ConstraintError(
                "a NaiveDatetime has no JSON Schema, as a date-time always has an offset: "
                "use datetime"
            )
        return super().datetime_schema(schema) | {"pattern": _NO_YEAR_ZERO + _NO_LEAP_SECOND}

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        return super().timedelta_schema(schema) | {"pattern": _SHORT_COUNTS}

    def uuid_schema(self, schema: core_schema.UuidSchema) -> JsonSchemaValue:
        found = super().uuid_schema(schema)
        if version := schema.get("version"):
            # Beside it, "format" becomes "uuid4" and the like, which is no JSON Schema format.
            found["allOf"] = [{"format": "uuid", "pattern": f"^.{{14}}{version}.{{4}}[89abAB]"}]
        return found

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        schemes = "|".join(map(re.escape, schema.get("allowed_schemes") or ["http", "https"]))
        pattern = f"^(?:{schemes})://{_HOST_AND_PORT}(?:[/?#]|$)"
        return super().url_schema(schema) | {"pattern": pattern}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """A number or a numeral. JSON Schema can hold only the number to bounds."""
        given: dict[str, Any] = dict(schema)
        number: JsonSchemaValue = {
            keyword: given[name]
            for name, keyword in _DECIMAL_BOUNDS.items()
            if given.get(name) is not None
        }
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if digits is None and places is None:
            numeral = {"type": "string", "pattern": f"^{_DECIMAL}$"}
            return (
                {"type": "number"} | number if number else {"anyOf": [{"type": "number"}, numeral]}
            )
        if digits is None:
            sizes = [{"multipleOf": Decimal(1).scaleb(-(places or 0))}]
        else:
            sizes = [_fixed(digits, n) for n in (range(digits + 1) if places is None else [places])]
        return {"type": "number", **number, "anyOf": sizes}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        found = super().dict_schema(schema)
        if "keys_schema" not in schema:
            return found
        keys = self.resolve_ref_schema(self.generate_inner(schema["keys_schema"]))
        if schema["keys_schema"]["type"] == "decimal":
            keys = {"type": "number"}
        if "enum" in keys or "const" in keys:
            values = keys.get("enum", [keys.get("const")])
            found["propertyNames"] = {"enum": [str(value) for value in values]}
        elif keys.get("type") in _KEY_PATTERNS:
            found["propertyNames"] = {"pattern": f"^(?:{_KEY_PATTERNS[keys['type']]})$"}
        elif keys.get("type") == "string" and len(keys) > 1:
            found["propertyNames"] = keys
        return found

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """The tag picks the branch, so it must be there even if its field has a default."""
        found = super().tagged_union_schema(schema)
        if "discriminator" in found:
            found["required"] = [found["discriminator"]["propertyName"]]
        return found


def _fixed(digits: int, places: int) -> JsonSchemaValue:
    """The numbers with at most `places` digits after the point, of `digits` in all."""
    bound = Decimal(1).scaleb(digits - places)
    step = Decimal(1).scaleb(-places)
    return {"multipleOf": step, "exclusiveMinimum": -bound, "exclusiveMaximum": bound}


def _backported(hint: Any, copies: dict[type, Any]) -> Any:
    """The type with TypedDicts that Pydantic takes. Before Python 3.12 it refuses `typing`'s."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is not None:
        changed = tuple(_backported(argument, copies) for argument in arguments)
        if changed == arguments:
            return hint
        if origin is UnionType:
            return reduce(or_, changed)
        return origin[changed if len(changed) > 1 else changed[0]]
    if not isinstance(hint, type):
        return hint
    if hint in copies:
        return copies[hint]
    if typing.is_typeddict(hint):
        required = vars(hint)["__required_keys__"]
    elif dataclasses.is_dataclass(hint):
        required = {
            field.name
            for field in dataclasses.fields(hint)
            if field.default is field.default_factory is dataclasses.MISSING
        }
    else:
        return hint
    fields = typing_extensions.get_type_hints(hint, include_extras=True)
    make: Any = typing_extensions.TypedDict
    # The copy exists before its fields do, as they may refer back to it.
    copy = copies[hint] = make(hint.__name__, {})
    copy.__required_keys__ = frozenset(required)
    copy.__optional_keys__ = frozenset(fields.keys() - required)
    copy.__annotations__ = {name: _backported(field, copies) for name, field in fields.items()}
    return copy
