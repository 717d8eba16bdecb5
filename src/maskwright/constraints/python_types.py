"""The JSON Schema of a Python type. It is imported on demand, since it needs Pydantic.

Pydantic's own schemas admit texts that it then fails to parse, such as any string for a `Decimal`.
The ones made here are narrowed, so that a finished output parses back into the type.
"""

import dataclasses
import re
import typing
from collections.abc import Mapping
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any

import pydantic
import typing_extensions
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import SchemaError, core_schema

from maskwright.constraints.json_text import dumps
from maskwright.constraints.options import ENGINE_KEYWORD
from maskwright.errors import ConstraintError

_ASCII = r"^[\x00-\x7f]*$"
_HOST_AND_PORT = r"(?:(?!xn--)[a-z0-9-]+\.)*(?!xn--)[a-z][a-z0-9-]*(?::[0-9]{1,4})?"
_INTEGER = "-?(?:0|[1-9][0-9]{0,79})"
_DECIMAL = rf"{_INTEGER}(?:\.[0-9]{{1,80}})?"
_QUOTED_DECIMAL = {"type": "string", "pattern": f"^{_DECIMAL}$"}
_NUMERAL = re.compile(r"-?[0-9.]+(?:[eE][-+]?[0-9]+)?")
_SPACE = r"\s\x85"
_TRIMMED = f"^(?:[^{_SPACE}](?:[^]*[^{_SPACE}])?)?$"
# The patterns that ECMA-262, Python and Rust read alike: plain text, groups, counts, and classes of
# letters, digits and ranges of those.
_PORTABLE = re.compile(
    r"(?:[\w ,:/@^$|*+?)-]|\((?:\?:|(?!\?))|\\[.+*?()/-]|\{\d+(?:,\d*)?\}"
    r"|\[\^?(?:\w(?:-\w)?|[ .+@%/:,])+-?\])*"
)
_ORDERINGS = ("ge", "gt", "le", "lt")
_KEY_PATTERNS = {"integer": "0|-?[1-9][0-9]{0,17}", "number": _DECIMAL, "boolean": "true|false"}
_NUMBER_BOUNDS = {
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
        lines = str(error).splitlines() or [""]
        # For a validator that cannot be built, such as from a bad pattern, the cause comes last.
        reason = lines[-1].strip() if isinstance(error, SchemaError) else lines[0]
        raise ConstraintError(f"the type {name} has no JSON Schema: {reason}") from error


class _ParseableSchemas(GenerateJsonSchema):
    # Pydantic's own `_config` misses what a TypedDict or a dataclass inherits from its model.
    _validator_config: Mapping[str, Any] = {}

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        """Leave the keywords in their order, since the order of an output's keys follows it."""
        return value

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        outer = self._validator_config
        if schema["type"] in ("model", "dataclass", "typed-dict"):
            self._validator_config = schema.get("config") or {}
        found = super().generate_inner(schema)
        self._validator_config = outer
        # Pydantic names the format of a UUID by its version, which `uuid_schema` enforces.
        return (
            found | {"format": "uuid"} if schema["type"] == "uuid" and "format" in found else found
        )

    def _setting(self, schema: Mapping[str, Any], name: str, name_in_config: str) -> Any:
        """A validator's own setting, or else that of the model around it."""
        return schema.get(name, self._validator_config.get(name_in_config))

    def function_after_schema(
        self, schema: core_schema.AfterValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """Pydantic writes a bound on a union or after a validator as "gt", which is no keyword."""
        found = super().function_after_schema(schema)
        given = (schema.get("metadata") or {}).get("pydantic_js_updates") or {}
        bounds: JsonSchemaValue = {
            keyword: Decimal(str(given[name]))
            for name, keyword in _NUMBER_BOUNDS.items()
            if _NUMERAL.fullmatch(str(given.get(name)))
        }
        if bounds and _QUOTED_DECIMAL in found.get("anyOf", ()):
            bounds["type"] = "number"
        return _narrowed(found, bounds)

    def chain_schema(self, schema: core_schema.ChainSchema) -> JsonSchemaValue:
        """A pattern after a validator is a later step of a chain, which Pydantic leaves out."""
        found = super().chain_schema(schema)
        for step in schema["steps"][1:]:
            if step["type"] == "function-wrap" and step["schema"]["type"] == "str":
                found = _narrowed(found, self.str_schema(step["schema"]))
        return found

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Pydantic strips a string before it checks it, so its edges may have no whitespace."""
        found = super().str_schema(schema)
        if pattern := schema.get("pattern"):
            engine = self._setting(schema, "regex_engine", "regex_engine")
            found |= _pattern(pattern, engine or "rust-regex")
        is_stripped = self._setting(schema, "strip_whitespace", "str_strip_whitespace")
        if is_stripped and found.keys() & {"minLength", "pattern"}:
            return _narrowed(found, {"pattern": _TRIMMED})
        return found

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Drops a default that JSON cannot hold, such as infinity. It constrains nothing."""
        found = super().default_schema(schema)
        try:
            dumps(found.get("default"))
        except ConstraintError:
            del found["default"]
        return found

    def bytes_schema(self, schema: core_schema.BytesSchema) -> JsonSchemaValue:
        """Pydantic counts bytes, and JSON Schema counts characters. In ASCII they agree."""
        found = super().bytes_schema(schema)
        return found | {"pattern": _ASCII} if "maxLength" in found else found

    def date_schema(self, schema: core_schema.DateSchema) -> JsonSchemaValue:
        found = super().date_schema(schema)
        if bounds := _within(dict(schema), date):
            found["pattern"] = "^" + bounds
        return _with_warning(found, schema.get("now_op"))

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        found = _as_iso8601(super().time_schema(schema), schema.get("tz_constraint"))
        return _with_warning(found, "bounded-time" if schema.keys() & _ORDERINGS else None)

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        """A bound applies to the time in UTC if both have an offset, and else to the local time."""
        found = _as_iso8601(super().datetime_schema(schema), schema.get("tz_constraint"))
        if local := _within(dict(schema), datetime):
            in_utc = _within(dict(schema), datetime, timezone.utc)
            found["pattern"] = f"^(?:{in_utc}(?=.{{10}}T.{{8}}Z)|{local}(?=.{{10}}T.{{8}}$))"
        elif self._setting(schema, "strict", "strict"):
            found["minLength"] = len("2000-01-01T00:00")  # Strict mode takes no date by itself.
        return _with_warning(found, schema.get("now_op"))

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        found = _as_iso8601(super().timedelta_schema(schema), None)
        return _with_warning(found, "bounded-duration" if schema.keys() & _ORDERINGS else None)

    def uuid_schema(self, schema: core_schema.UuidSchema) -> JsonSchemaValue:
        found = super().uuid_schema(schema)
        if version := schema.get("version"):
            found["pattern"] = f"^.{{14}}{version}.{{4}}[89abAB]"
        return found

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        schemes = "|".join(map(re.escape, schema.get("allowed_schemes") or ["http", "https"]))
        pattern = f"^(?:{schemes})://{_HOST_AND_PORT}(?:[/?#]|$)"
        return super().url_schema(schema) | {"pattern": pattern}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """A number, or a numeral in quotes. With bounds it is a number: a string takes none."""
        given: dict[str, Any] = dict(schema)
        number: JsonSchemaValue = {
            keyword: given[name]
            for name, keyword in _NUMBER_BOUNDS.items()
            if given.get(name) is not None
        }
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        if digits is None and places is None:
            either = {"anyOf": [{"type": "number"}, dict(_QUOTED_DECIMAL)]}
            return {"type": "number"} | number if number else either
        if digits is None:
            sizes = [{"multipleOf": Decimal(1).scaleb(-(places or 0))}]
        else:
            sizes = [_fixed(digits, n) for n in (range(digits + 1) if places is None else [places])]
        return {"type": "number", **number, "anyOf": sizes}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        found = super().dict_schema(schema)
        if "keys_schema" not in schema:
            return found
        if patterned := found.pop("patternProperties", None):  # `propertyNames` has the pattern.
            (found["additionalProperties"],) = patterned.values()
        keys = self.generate_inner(schema["keys_schema"])
        names = self._names(
            {"type": "number"} if schema["keys_schema"]["type"] == "decimal" else keys
        )
        return found | {"propertyNames": names} if names else found

    def _names(self, keys: JsonSchemaValue) -> JsonSchemaValue:
        """The `propertyNames` for keys of this schema, which JSON writes as strings. {} for any."""
        keys = self.resolve_ref_schema(keys)
        if "anyOf" in keys:
            options = [self._names(one) for one in keys["anyOf"] if one.get("type") != "null"]
            return {"anyOf": options} if all(options) else {}
        if "enum" in keys or "const" in keys:
            return {"enum": [str(value) for value in keys.get("enum", [keys.get("const")])]}
        if keys.get("type") in _KEY_PATTERNS:
            return {"pattern": f"^(?:{_KEY_PATTERNS[keys['type']]})$"}
        return keys if keys.get("type") == "string" and len(keys) > 1 else {}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """The tag picks the branch, so it must be there even if its field has a default."""
        found = super().tagged_union_schema(schema)
        if "discriminator" in found:
            found["required"] = [found["discriminator"]["propertyName"]]
        return found


def _pattern(pattern: str | re.Pattern[str], engine: str) -> JsonSchemaValue:
    """The keywords for a pattern. They name its engine, unless every dialect reads it alike."""
    if isinstance(pattern, re.Pattern):
        flags = "".join(
            letter for letter in "aimsx" if pattern.flags & re.RegexFlag[letter.upper()]
        )
        pattern, engine = (f"(?{flags})" if flags else "") + pattern.pattern, "python-re"
    # Python's $ also matches before a last line break.
    is_portable = _PORTABLE.fullmatch(pattern) and (engine == "rust-regex" or "$" not in pattern)
    return {"pattern": pattern} if is_portable else {"pattern": pattern, ENGINE_KEYWORD: engine}


def _as_iso8601(schema: JsonSchemaValue, offset: str | int | None) -> JsonSchemaValue:
    """JSON Schema's formats demand seconds and an offset from UTC. Pydantic's parser does not."""
    if "format" not in schema:  # The model's configuration writes times as numbers.
        return schema
    suffix = "" if offset is None else "-naive" if offset == "naive" else "-aware"
    return schema | {"format": f"iso8601-{schema['format']}{suffix}"}


def _narrowed(schema: JsonSchemaValue, by: JsonSchemaValue) -> JsonSchemaValue:
    return schema | {"allOf": [*schema.get("allOf", ()), by]} if by else schema


def _with_warning(schema: JsonSchemaValue, unenforced: str | None) -> JsonSchemaValue:
    """Names a rule that no keyword can state as an unknown format, so that compiling warns."""
    return _narrowed(schema, {"format": unenforced} if unenforced else {})


def _within(schema: dict[str, Any], kind: type[date], zone: timezone | None = None) -> str:
    """Lookaheads that hold a date, or a time in whole seconds, to the schema's bounds in `zone`.

    Such texts have one width, so the first digit in which one differs from the bound decides.
    """
    pattern = ""
    for name in (name for name in _ORDERINGS if schema.get(name) is not None):
        bound = pydantic.TypeAdapter(kind).validate_python(schema[name])
        is_lower, is_included = name[0] == "g", name[1] == "e"
        if isinstance(bound, datetime):
            is_included = not is_lower if bound.microsecond else is_included
            bound = bound.astimezone(zone) if zone and bound.tzinfo else bound
        text = bound.isoformat()[:19]
        options = [text] if is_included else []
        for digit in re.finditer("[0-8]" if is_lower else "[1-9]", text):
            beyond = f"[{int(digit[0]) + 1}-9]" if is_lower else f"[0-{int(digit[0]) - 1}]"
            options.append(text[: digit.start()] + beyond)
        pattern += f"(?={'|'.join(options)})"
    return pattern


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
