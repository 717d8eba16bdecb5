"""The JSON Schema of a type that msgspec decodes, written from `msgspec.inspect`'s description."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect as types

from maskwright.constraints import json_text
from maskwright.constraints.python_types.fragments import (
    BOUNDS,
    SCALAR_TYPES,
    UNCOUNTABLE,
    UNHASHABLE,
    Schema,
    any_decimal,
    as_floats,
    base64_of,
    exact_multiples,
    key_names,
    narrowed,
    refused,
    users_pattern,
)
from maskwright.errors import ConstraintError

# Python has no leap second, and rounding a longer fraction could pass the year 9999.
_IN_PYTHON = r"^(?!.*(?::60|\.[0-9]{7}))"
_WITHOUT_WEEKS_OR_MONTHS = "^-?P(?:[0-9]+D)?(?:T|$)"
_FIXED: dict[type, Schema] = {
    types.AnyType: {},
    types.RawType: {},
    types.NoneType: {"type": "null"},
    types.BoolType: {"type": "boolean"},
    types.DateType: {"type": "string", "format": "date"},
    types.UUIDType: {"type": "string", "format": "uuid"},
    types.TimeDeltaType: {
        "type": "string",
        "format": "iso8601-duration",
        "pattern": _WITHOUT_WEEKS_OR_MONTHS,
    },
    types.DecimalType: any_decimal(),
}
_ONE_SPELLING = {
    *(types.NoneType, types.BoolType, types.IntType, types.FloatType, types.StrType),
    *(types.DateType, types.EnumType, types.LiteralType),
    *(types.Metadata, types.UnionType, types.TupleType),
}
_Class = types.StructType | types.DataclassType | types.TypedDictType | types.NamedTupleType


def schema_of(python_type: Any) -> Schema:
    """The schema of a `Struct`, or of a type made with those."""
    try:
        msgspec.json.Decoder(python_type)
        described = types.type_info(python_type)
    except (NameError, TypeError, ValueError) as error:
        name = getattr(python_type, "__name__", python_type)
        raise ConstraintError(f"the type {name} has no JSON Schema: {error}") from error
    writer = _Writer(described)
    schema = (
        writer.definition(described) if isinstance(described, _Class) else writer.write(described)
    )
    return schema | {"$defs": writer.definitions} if writer.definitions else schema


def parse(text: str, python_type: Any) -> Any:
    """The value that the text stands for."""
    try:
        return msgspec.json.decode(text, type=python_type)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from error


class _Writer:
    """Writes each class once, under `definitions`, unless it is the whole type."""

    def __init__(self, whole: types.Type) -> None:
        self.definitions: dict[str, Schema] = {}
        self._references: dict[Any, str] = {whole.cls: "#"} if isinstance(whole, _Class) else {}

    def write(self, kind: types.Type) -> Schema:
        match kind:
            case types.Metadata():
                return self.write(kind.type) | (kind.extra_json_schema or {})
            case types.IntType() | types.FloatType():
                return _number(kind)
            case types.StrType():
                pattern = users_pattern(kind.pattern, "python-re") if kind.pattern else {}
                return {"type": "string", **_sizes(kind, "Length"), **pattern}
            case types.BytesType() | types.ByteArrayType() | types.MemoryViewType():
                return base64_of(kind.min_length, kind.max_length)
            case types.DateTimeType() | types.TimeType():
                name = "time" if isinstance(kind, types.TimeType) else "date-time"
                names = [name] * (kind.tz is not False) + [f"{name}-local"] * (not kind.tz)
                formats = [{"format": name} for name in names]
                return {"type": "string", "pattern": _IN_PYTHON, "anyOf": formats}
            case types.EnumType():
                return {"enum": [member.value for member in kind.cls]}
            case types.LiteralType():
                return {"enum": list(kind.values)}
            case types.UnionType():
                return {"anyOf": list(map(self.write, kind.types))}
            case types.SetType() | types.FrozenSetType():
                return self._set(kind)
            case types.CollectionType():
                return {
                    "type": "array",
                    "items": self.write(kind.item_type),
                    **_sizes(kind, "Items"),
                }
            case types.TupleType():
                return _tuple(list(map(self.write, kind.item_types)), len(kind.item_types))
        if hasattr(kind, "key_type"):  # A dict, or where Python has them a frozendict.
            return self._dict(kind)
        if isinstance(kind, _Class):
            return self._reference(kind)
        if type(kind) in _FIXED:
            return dict(_FIXED[type(kind)])
        name = getattr(getattr(kind, "cls", None), "__name__", "this type")
        return refused(f"msgspec cannot read {name} from JSON by itself")

    def definition(self, kind: _Class) -> Schema:
        schema: Schema = {"title": kind.cls.__name__}
        if isinstance(kind, types.StructType) and (doc := vars(kind.cls).get("__doc__")):
            schema["description"] = inspect.cleandoc(doc)
        members = {field.encode_name: self._field(field) for field in kind.fields}
        required = [field.encode_name for field in kind.fields if field.required]
        if isinstance(kind, types.StructType) and kind.tag_field is not None:
            members = {kind.tag_field: {"const": kind.tag}} | members
            required.insert(0, kind.tag_field)
        if isinstance(kind, types.NamedTupleType) or getattr(kind, "array_like", False):
            least = list(members).index(required[-1]) + 1 if required else 0
            return schema | _tuple(list(members.values()), least)
        schema |= {"type": "object", "properties": members, "required": required}
        is_closed = getattr(kind, "forbid_unknown_fields", False)
        return schema | {"additionalProperties": False} if is_closed else schema

    def _reference(self, kind: _Class) -> Schema:
        if kind.cls not in self._references:
            name = kind.cls.__name__
            name += str(len(self.definitions)) * (name in self.definitions)
            self._references[kind.cls] = "#" + json_text.pointer("$defs", name)
            self.definitions[name] = {}  # It may refer to itself.
            self.definitions[name] = self.definition(kind)
        return {"$ref": self._references[kind.cls]}

    def _field(self, field: types.Field) -> Schema:
        schema = self.write(field.type)
        if field.default is not msgspec.NODEFAULT:
            with suppress(TypeError):  # It constrains nothing.
                return schema | {
                    "default": json_text.loads(msgspec.json.encode(field.default).decode())
                }
        return schema

    def _set(self, kind: types.SetType | types.FrozenSetType) -> Schema:
        items = self.write(kind.item_type) or {"type": SCALAR_TYPES}
        if items != {"type": SCALAR_TYPES} and not all(map(_is_hashable, _inside(kind.item_type))):
            return refused(UNHASHABLE)
        return {"type": "array", "items": items, "uniqueItems": True, **_sizes(kind, "Items")} | (
            _countable(kind, kind.item_type)
        )

    def _dict(self, kind: Any) -> Schema:
        schema = {"type": "object", "additionalProperties": self.write(kind.value_type)}
        names = key_names(self.write(kind.key_type), lambda keys: keys)
        schema |= {"propertyNames": names} if names else {}
        return schema | _sizes(kind, "Properties") | _countable(kind, kind.key_type)


def _number(kind: types.IntType | types.FloatType) -> Schema:
    schema: Schema = {"type": "integer" if isinstance(kind, types.IntType) else "number"}
    for name, keyword in (BOUNDS | {"multiple_of": "multipleOf"}).items():
        schema |= {} if getattr(kind, name) is None else {keyword: getattr(kind, name)}
    if isinstance(kind, types.IntType):
        return schema
    schema = as_floats(schema)
    if kind.multiple_of is None:
        return schema
    if sizes := exact_multiples(kind.multiple_of):
        return narrowed(schema, sizes)
    return refused(
        f"msgspec finds almost no float to be a multiple of {kind.multiple_of}: use an int, or a "
        "step that a float holds exactly, such as 0.25"
    )


def _sizes(kind: Any, what: str) -> Schema:
    sizes = {f"min{what}": kind.min_length, f"max{what}": kind.max_length}
    return {keyword: size for keyword, size in sizes.items() if size is not None}


def _tuple(items: Sequence[Schema], least: int) -> Schema:
    return {"type": "array", "prefixItems": items, "minItems": least, "maxItems": len(items)}


def _countable(container: Any, entry: types.Type) -> Schema:
    """A refusal, if two entries that are written differently could be one, and leave too few."""
    kinds = set(map(type, _inside(entry)))
    # The keys "1" and "1.0" are equal, and so are the items 1 and true.
    clash = (
        {types.FloatType} if hasattr(container, "key_type") else {types.BoolType, types.UnionType}
    )
    is_plain = kinds <= _ONE_SPELLING and not clash <= kinds
    return {} if is_plain or (container.min_length or 0) < 2 else refused(UNCOUNTABLE)


def _is_hashable(kind: types.Type) -> bool:
    if isinstance(kind, types.StructType):
        return bool(kind.cls.__struct_config__.frozen or not kind.cls.__struct_config__.eq)
    if isinstance(kind, types.DataclassType):
        return kind.cls.__hash__ is not None
    mutable = (types.ListType, types.SetType, types.DictType, types.TypedDictType)
    return not isinstance(kind, (*mutable, types.ByteArrayType, types.AnyType))


def _inside(kind: types.Type) -> Iterable[Any]:
    """The type and all those that its values can hold."""
    found: list[Any] = [kind]
    for part in found:
        within = [getattr(part, name) for name in ("type", "item_type") if hasattr(part, name)]
        within += [*getattr(part, "types", ()), *getattr(part, "item_types", ())]
        within += [field.type for field in getattr(part, "fields", ())]
        found += [each for each in within if not any(each is known for known in found)]
    return found
