"""The JSON Schema of a type that Pydantic validates: Pydantic's own, narrowed to what it parses."""

from collections import Counter
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import PydanticOmit, SchemaError, SchemaValidator, ValidationError, core_schema

from maskwright.constraints.json_text import dumps
from maskwright.constraints.python_types import core_schemas, numbers, own_types, times
from maskwright.constraints.python_types.backports import backported
from maskwright.constraints.python_types.core_schemas import Core
from maskwright.constraints.python_types.fragments import (
    ASCII,
    BOUNDS,
    SCALAR_TYPES,
    UNCOUNTABLE,
    UNHASHABLE,
    Schema,
    as_floats,
    base64_of,
    key_names,
    matching,
    narrowed,
    refused,
    users_pattern,
)
from maskwright.errors import ConstraintError

_SPACE = r"\s\x85"
_TRIMMED = f"^(?:[^{_SPACE}](?:[^]*[^{_SPACE}])?)?$"
_FIELDS = ("model-field", "dataclass-field", "typed-dict-field")
_WITH_FIELDS = ("model-fields", "dataclass-args", "typed-dict")
_ONLY_A_PATH = (
    "a field that is read through an AliasPath only cannot be written: nest a model, or set "
    "populate_by_name"
)
_NO_KEYWORDS = (*BOUNDS, "multiple_of", "max_digits", "decimal_places")
"""Pydantic writes a late constraint under these names, which mean nothing in JSON Schema."""


def schema_of(python_type: Any) -> Schema:
    """The schema of a Pydantic model, a dataclass, a TypedDict, or a type made of those."""
    try:
        return _adapter(python_type).json_schema(schema_generator=_ParseableSchemas)
    except (pydantic.PydanticUserError, SchemaError, NameError) as error:
        name = getattr(python_type, "__name__", python_type)
        lines = str(error).splitlines() or [""]
        # For a validator that cannot be built, such as from a bad pattern, the cause comes last.
        reason = lines[-1].strip() if isinstance(error, SchemaError) else lines[0]
        raise ConstraintError(f"the type {name} has no JSON Schema: {reason}") from error


def parse(text: str, python_type: Any) -> Any:
    """The value that the text stands for."""
    return _adapter(python_type).validate_json(text)


def _adapter(python_type: Any) -> pydantic.TypeAdapter[Any]:
    try:
        return pydantic.TypeAdapter(python_type)
    except pydantic.PydanticUserError as error:
        if error.code != "typed-dict-version":
            raise
        return pydantic.TypeAdapter(backported(python_type, {}))


class _ParseableSchemas(GenerateJsonSchema):
    # Pydantic's own `_config` misses what a TypedDict or a dataclass inherits from its model.
    _validator_config: Core = MappingProxyType({})
    _cores: Mapping[str, Core] = MappingProxyType({})
    """The core schemas that others refer to."""

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        """Leave the keywords in their order, since the order of an output's keys follows it."""
        return value

    def definitions_schema(self, schema: core_schema.DefinitionsSchema) -> JsonSchemaValue:
        self._cores = {**self._cores, **{core["ref"]: core for core in schema["definitions"]}}
        return super().definitions_schema(schema)

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """Pydantic's types have their say in here, so what they got wrong is mended after it."""
        kind, outer = schema["type"], self._validator_config
        if kind in ("model", "dataclass", "typed-dict"):
            self._validator_config = schema.get("config") or {}
        try:
            found = super().generate_inner(schema)
        except PydanticOmit:
            if kind not in _FIELDS or not self.field_is_required(schema, total=True):
                raise
            return refused("a required field cannot be left out of the schema: give it a default")
        finally:
            self._validator_config = outer
        if kind in _FIELDS:
            return found if self._can_be_named(schema) else refused(_ONLY_A_PATH)
        if "ref" not in schema or "$ref" not in found:
            return self._mended(found, schema)
        definition = self.get_schema_from_definitions(found["$ref"]) or {}
        if (mended := self._mended(definition, schema)) is not definition:
            definition.clear()
            definition.update(mended)
        return found

    def _mended(self, found: Schema, schema: Core) -> Schema:
        if core_schemas.late_constraint(schema):
            return {word: value for word, value in found.items() if word not in _NO_KEYWORDS}
        if schema["type"] in _WITH_FIELDS and (shared := _shared_alias(schema["fields"])):
            return refused(f'two fields are read from the key "{shared}": keep one of them')
        if "keys_schema" in schema:
            return self._with_keys(found, schema)
        if schema["type"] in ("set", "frozenset"):
            return self._with_set_items(found, schema)
        return own_types.mended(found, schema)

    def _setting(self, schema: Mapping[str, Any], name: str, name_in_config: str) -> Any:
        """A validator's own setting, or else that of the model around it."""
        return schema.get(name, self._validator_config.get(name_in_config))

    def field_is_required(self, field: Any, total: bool) -> bool:
        """`OnErrorOmit` looks like a default to Pydantic's schema, though it gives none."""
        inner = field["schema"]
        if inner["type"] == "default" and inner.keys().isdisjoint({"default", "default_factory"}):
            field = {**field, "schema": inner["schema"]}
        return super().field_is_required(field, total)

    def _resolved(self, schema: Schema) -> Schema:
        """What a `$ref` leads to. A definition that is still being written is a container's."""
        while "$ref" in schema:
            schema = self.get_schema_from_definitions(schema["$ref"]) or {"type": "object"}
        return schema

    def _can_be_named(self, field: Core) -> bool:
        """Pydantic's schema has a field's first alias that is one key, or else its name."""
        alias, config = field.get("validation_alias"), self._validator_config
        is_by_name = config.get("validate_by_name", config.get("populate_by_name"))
        if is_by_name or not isinstance(alias, list):
            return True
        return any(isinstance(path, list) and len(path) == 1 for path in alias)

    def _with_keys(self, found: Schema, schema: Core) -> Schema:
        if patterned := found.pop("patternProperties", None):  # `propertyNames` has the pattern.
            (found["additionalProperties"],) = patterned.values()
        names = key_names(self.generate_inner(schema["keys_schema"]), self._resolved)
        constants = [name for part in names.get("anyOf", [names]) for name in part.get("enum", ())]
        keys = core_schema.dict_schema(schema["keys_schema"])
        if unread := self._unread(keys, {name: dumps({name: None}) for name in constants}):
            names = unread
        found |= {"propertyNames": names} if names else {}
        return found | self._countable(schema, schema["keys_schema"])

    def _with_set_items(self, found: Schema, schema: Core) -> Schema:
        items = schema.get("items_schema", {"type": "any"})
        if items["type"] == "any":
            return found | {"items": {"type": SCALAR_TYPES}}
        if not core_schemas.is_hashable(items, self._cores):
            return refused(UNHASHABLE)
        return found | self._countable(schema, items)

    def _countable(self, container: Core, entry: Core) -> Schema:
        """A refusal, if two entries could become one, and so leave too few."""
        if (container.get("min_length") or 0) < 2:
            return {}
        is_plain = core_schemas.has_one_spelling(
            entry, self._cores, self._validator_config, as_key="keys_schema" in container
        )
        return {} if is_plain else refused(UNCOUNTABLE)

    def _unread(self, schema: Any, texts: Mapping[Any, str]) -> Schema:
        """A refusal, if the schema's validator rejects the JSON text of one of these constants."""
        if not texts:
            return {}
        others: Any = [core for core in self._cores.values() if core["ref"] != schema.get("ref")]
        config = core_schema.CoreConfig(strict=bool(self._validator_config.get("strict")))
        validator = SchemaValidator(core_schema.definitions_schema(schema, others), config)
        for shown, text in texts.items():
            try:
                validator.validate_json(text)
            except ValidationError:
                return refused(f"Pydantic cannot read the constant {shown} back from JSON")
        return {}

    def _constants(self, found: Schema, schema: Any) -> Schema:
        """JSON has no tuples or dates, and Pydantic does not convert to a constant's type."""
        values = found.get("enum", [found.get("const")])
        given = schema.get("expected") or [member.value for member in schema.get("members", ())]
        if all(type(value) in (str, int) for value in given):
            return found
        return self._unread(schema, {text: text for text in map(dumps, values)}) or found

    def enum_schema(self, schema: core_schema.EnumSchema) -> JsonSchemaValue:
        return self._constants(super().enum_schema(schema), schema)

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return self._constants(super().literal_schema(schema), schema)

    def is_subclass_schema(self, schema: core_schema.IsSubclassSchema) -> JsonSchemaValue:
        return self.handle_invalid_for_json_schema(schema, "a class")

    def custom_error_schema(self, schema: core_schema.CustomErrorSchema) -> JsonSchemaValue:
        is_hashable = schema["custom_error_type"] == "is_hashable"
        return {"type": SCALAR_TYPES} if is_hashable else super().custom_error_schema(schema)

    def json_schema(self, schema: core_schema.JsonSchema) -> JsonSchemaValue:
        return refused("JSON inside a string cannot be enforced: use the type without Json")

    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> JsonSchemaValue:
        found = super().model_fields_schema(schema)
        if keys := schema.get("extras_keys_schema"):
            declared = {"enum": list(found["properties"])}
            names = key_names(self.generate_inner(keys), self._resolved)
            found |= {"propertyNames": {"anyOf": [declared, names]}} if names else {}
        return found

    def function_after_schema(
        self, schema: core_schema.AfterValidatorFunctionSchema
    ) -> JsonSchemaValue:
        if (late := core_schemas.late_constraint(schema)) is None:
            return super().function_after_schema(schema)
        try:
            inner = core_schemas.constrained(schema["schema"], *late, self._cores)
        except (LookupError, ValueError):
            return refused(f"{late[0]} cannot be enforced on this type")
        return self.generate_inner(inner)

    def chain_schema(self, schema: core_schema.ChainSchema) -> JsonSchemaValue:
        """A pattern after a validator is a later step of a chain, which Pydantic leaves out."""
        found = super().chain_schema(schema)
        for step in schema["steps"][1:]:
            if step["type"] == "function-wrap" and step["schema"]["type"] == "str":
                found = narrowed(found, self.str_schema(step["schema"]))
        return found

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Pydantic strips a string before it checks it, so its edges may have no whitespace."""
        found = super().str_schema(schema)
        if pattern := schema.get("pattern"):
            engine = self._setting(schema, "regex_engine", "regex_engine")
            found |= users_pattern(pattern, engine or "rust-regex")
        for name, keyword in (("min_length", "minLength"), ("max_length", "maxLength")):
            if (length := self._setting(schema, name, f"str_{name}")) is not None:
                found[keyword] = length
        if schema.get("ascii_only"):
            found = narrowed(found, {"pattern": ASCII})
        is_stripped = self._setting(schema, "strip_whitespace", "str_strip_whitespace")
        if is_stripped and found.keys() & {"minLength", "pattern"}:
            return narrowed(found, {"pattern": _TRIMMED})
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
        least, most = schema.get("min_length"), schema.get("max_length")
        match self._validator_config.get("val_json_bytes"):
            case "base64":
                return base64_of(least, most, "base64url")
            case "hex":
                return matching(
                    f"(?:[0-9A-Fa-f]{{2}}){{{least or 0},{'' if most is None else most}}}"
                )
        found = super().bytes_schema(schema)
        del found["format"]
        return found if most is None else found | {"pattern": ASCII}

    def date_schema(self, schema: core_schema.DateSchema) -> JsonSchemaValue:
        return times.date_schema(schema)

    def time_schema(self, schema: core_schema.TimeSchema) -> JsonSchemaValue:
        return times.time_schema(schema)

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        return times.datetime_schema(schema, is_strict=self._setting(schema, "strict", "strict"))

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        return times.timedelta_schema(schema)

    def uuid_schema(self, schema: core_schema.UuidSchema) -> JsonSchemaValue:
        return {"type": "string", "format": f"uuid{schema.get('version') or ''}"}

    def url_schema(self, schema: core_schema.UrlSchema) -> JsonSchemaValue:
        return own_types.url(schema)

    def multi_host_url_schema(self, schema: core_schema.MultiHostUrlSchema) -> JsonSchemaValue:
        return own_types.url(schema)

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        found, step = as_floats(super().float_schema(schema)), schema.get("multiple_of")
        return narrowed(found, numbers.float_multiples(step)) if step else found

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        return numbers.decimal_schema(schema)

    def fraction_schema(self, schema: Any) -> JsonSchemaValue:
        return numbers.fraction_schema(schema)

    def complex_schema(self, schema: Any) -> JsonSchemaValue:
        return numbers.complex_schema()

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """The tag picks the branch, so it must be there even if its field has a default."""
        found = super().tagged_union_schema(schema)
        if "discriminator" in found:
            found["required"] = [found["discriminator"]["propertyName"]]
        return found


def _shared_alias(fields: Mapping[str, Core] | list[Core]) -> str | None:
    named = fields.items() if isinstance(fields, Mapping) else ((f["name"], f) for f in fields)
    keys = Counter(str(field.get("validation_alias") or name) for name, field in named)
    return next((key for key, count in keys.items() if count > 1), None)
