"""Questions about Pydantic's core schemas, the trees from which it builds its validators."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from maskwright.constraints.python_types.fragments import BOUNDS, exact_multiples

Core = Mapping[str, Any]

_ORDERED = {"int", "float", "decimal", "fraction", "date", "time", "datetime", "timedelta"}
_SETS = {"set", "frozenset"}
_MUTABLE = {"list", "deque", "set", "dict", "ordered-dict", "counter", "typed-dict", "generator"}
_SIZED = {"str", "bytes", "tuple", "frozendict"} | _SETS | _MUTABLE - {"typed-dict"}
_TAKERS = dict.fromkeys([*BOUNDS, "multiple_of"], _ORDERED) | {
    "min_length": _SIZED,
    "max_length": _SIZED | {"url", "multi-host-url"},
    "max_digits": {"decimal"},
    "decimal_places": {"decimal"},
}
"""The types of core schema that can hold each constraint themselves."""
_WRAPPED = ("schema", "json_schema", "lax_schema", "strict_schema")
_MANY_SPELLINGS = {"decimal", "fraction", "complex", "time", "datetime", "timedelta", "uuid", "url"}
_NORMALIZING = ("strip_whitespace", "to_lower", "to_upper")


def own_validator(schema: Core) -> str:
    """The name of the function that the schema calls if that is Pydantic's own, and else ""."""
    if (function := _function(schema)) is None:
        return ""
    function = function.func if isinstance(function, partial) else function
    is_own = str(getattr(function, "__module__", "")).startswith("pydantic.")
    return str(getattr(function, "__qualname__", "")) if is_own else ""


def encoding_of(schema: Core) -> str | None:
    """The format, such as "base64", from which an `EncodedStr`'s schema decodes."""
    encoder = getattr(getattr(_function(schema), "__self__", None), "encoder", None)
    return None if encoder is None else str(encoder.get_json_format())


def late_constraint(schema: Core) -> tuple[str, Any] | None:
    """The constraint that the schema checks after the one inside it.

    Pydantic does this for a constraint that follows a validator, or that stands on a union.
    """
    function = _function(schema)
    if isinstance(function, partial) and own_validator(schema):
        return next((pair for pair in function.keywords.items() if pair[0] in _TAKERS), None)
    return None


def constrained(schema: Core, name: str, value: Any, definitions: Mapping[str, Core]) -> Core:
    """A copy whose innermost schemas hold the constraint.

    Raises `LookupError` if one is of a type that has no such constraint, and `ValueError` if it
    would mean something else there.
    """
    kind = schema["type"]
    copy = {key: part for key, part in schema.items() if key != "ref"}
    if kind in _TAKERS[name]:
        if (kind, name) == ("float", "multiple_of") and not exact_multiples(value):
            raise ValueError(name)  # A late check has no tolerance.
        if kind in ("date", "time", "datetime"):  # Python compares only like with like.
            if (kind == "datetime") != isinstance(value, datetime):
                raise ValueError(name)
            if kind != "date":
                copy.setdefault("tz_constraint", "aware" if value.tzinfo else "naive")
        if (known := schema.get(name)) is not None and known != value:
            if name == "multiple_of":
                raise ValueError(name)
            value = (max if name in ("ge", "gt", "min_length") else min)(known, value)
        return copy | {name: value}
    inner = partial(constrained, name=name, value=value, definitions=definitions)
    if kind == "definition-ref":
        others = {ref: part for ref, part in definitions.items() if ref != schema["schema_ref"]}
        return constrained(definitions[schema["schema_ref"]], name, value, others)
    if kind == "nullable":  # The check would raise for None.
        return inner(schema["schema"])
    if kind == "union":
        return copy | {"choices": list(map(inner, _choices(schema)))}
    if kind == "chain":
        return copy | {"steps": [inner(schema["steps"][0]), *schema["steps"][1:]]}
    validator = own_validator(schema)
    if validator.endswith("path_validator") or (name == "min_length" and "Encoded" in validator):
        raise ValueError(name)  # A path has no length, and base64 has another once it is decoded.
    keys = [key for key in _WRAPPED if key in schema]
    try:
        if not keys:
            raise LookupError(name)
        return copy | {key: inner(schema[key]) for key in keys}
    except LookupError:
        if _function(schema) is None or own_validator(schema):
            raise
        return schema  # It applies to whatever the user's validator returns.


def is_hashable(schema: Core, definitions: Mapping[str, Core]) -> bool:
    """Whether every value of the schema can be put in a set."""
    for part in _tree(schema, definitions):
        if _function(part) is not None and not own_validator(part):
            return True  # Only the user knows what that returns.
        is_instance = part["type"] in ("model", "dataclass")
        if part["type"] in _MUTABLE | {"any"} or (is_instance and part["cls"].__hash__ is None):
            return False
    return True


def has_one_spelling(
    schema: Core, definitions: Mapping[str, Core], config: Core, *, as_key: bool
) -> bool:
    """Whether JSON values that differ always give Python values that differ."""
    kinds = {part["type"] for part in _tree(schema, definitions)}
    if "float" in kinds if as_key else "bool" in kinds and "union" in kinds:
        return False  # The keys "1" and "1.0" are equal, and so are the items 1 and true.
    for part in _tree(schema, definitions):
        is_normalized = part["type"] == "str" and any(
            part.get(name, config.get(f"str_{name}")) for name in _NORMALIZING
        )
        is_converted = own_validator(part) and not late_constraint(part)
        if is_normalized or is_converted or part["type"] in _MANY_SPELLINGS | _SETS | {"default"}:
            return False
    return True


def _function(schema: Core) -> Any:
    function = schema.get("function")
    return function["function"] if isinstance(function, dict) else function


def _choices(schema: Core) -> list[Core]:
    choices = schema["choices"]
    listed = choices.values() if isinstance(choices, dict) else choices
    return [choice[0] if isinstance(choice, tuple) else choice for choice in listed]


def _tree(schema: Core, definitions: Mapping[str, Core]) -> Iterator[Core]:
    """The schema and all those that take part in validating JSON with it, the outermost first."""
    pending, seen = [schema], set()
    for part in pending:
        if id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if part["type"] == "definition-ref":
            pending.append(definitions[part["schema_ref"]])
        pending += _choices(part) if "choices" in part else []
        for key in (*_WRAPPED, "items_schema", "steps", "fields"):
            inside = part.get(key, [])
            if key == "fields" and isinstance(inside, dict):
                inside = list(inside.values())
            pending += inside if isinstance(inside, list) else [inside]
