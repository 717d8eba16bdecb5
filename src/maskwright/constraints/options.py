"""The options for writing JSON, and `"x-maskwright"`, under which a schema can carry them.

Hosts such as vLLM pass a schema on but drop fields that they do not know, so the schema is the one
place where a request can put our options. What a schema carries wins over what its caller passes.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Final, Literal, NamedTuple, get_args

from maskwright.constraints.json_text import escape_surrogates, pointer
from maskwright.errors import ConstraintError

KeyOrder = Literal["schema", "loose", "any"]
ExtraKeys = Literal["allow", "forbid"]

OPTIONS_KEYWORD: Final = "x-maskwright"
QUOTE_KEYWORD: Final = "x-quote-from"
GENERATE_KEYWORD: Final = "x-generate"
ENGINE_KEYWORD: Final = "x-regex-engine"

KEY_ORDERS: Final = get_args(KeyOrder)
EXTRA_KEYS: Final = get_args(ExtraKeys)
_ALLOWED = {"key_order": KEY_ORDERS, "extra_keys": EXTRA_KEYS}


class JsonOptions(NamedTuple):
    """How JSON is written."""

    key_order: KeyOrder
    whitespace: str
    extra_keys: ExtraKeys


GENERATING: Final = JsonOptions(key_order="loose", whitespace="bounded", extra_keys="forbid")
"""The defaults of everything that generates, where a bare `JsonSchema` follows the specification.

People who send a schema expect only the fields that they named. And under a fixed order, a model
that writes a later key first could never go back for an earlier one.
"""


class SchemaOptions(NamedTuple):
    """What a schema's `"x-maskwright"` says. An option that it leaves out is None."""

    key_order: KeyOrder | None = None
    whitespace: str | None = None
    extra_keys: ExtraKeys | None = None
    finish_within_budget: bool | None = None


_NO_OPTIONS = SchemaOptions()


def options_in(schema: Any, location: str = "") -> SchemaOptions:
    """The options at the top of a schema, given as data, whose pointer is `location`."""
    if not isinstance(schema, (dict, Mapping)):
        return _NO_OPTIONS
    holder, steps = options_holder(schema) if "$ref" in schema else (schema, ())
    if (given := holder.get(OPTIONS_KEYWORD)) is None:
        return _NO_OPTIONS
    location += pointer(*steps, OPTIONS_KEYWORD)
    if not isinstance(given, Mapping):
        raise ConstraintError('must be an object, such as {"key_order": "any"}', location)
    for name, value in given.items():
        if name not in SchemaOptions._fields:
            raise ConstraintError(_unknown(name), location + pointer(name))
        if value is not None:
            check_option(name, value, location + pointer(name))
    return SchemaOptions(**given)


def options_holder(schema: Mapping[str, Any]) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """The subschema that carries a schema's options, and the keys that lead to it.

    That is the top, or else the definition that the top refers to, as Pydantic writes a recursive
    model.
    """
    reference = schema.get("$ref")
    if OPTIONS_KEYWORD not in schema and isinstance(reference, str):
        match reference.split("/"):
            case ["#", section, name] if isinstance(schema.get(section), Mapping):
                if isinstance(definition := schema[section].get(name), Mapping):
                    return definition, (section, name)
    return schema, ()


def check_option(name: str, value: object, location: str = "") -> None:
    """Raises `ConstraintError` unless the option of this name can take the value."""
    if name == "finish_within_budget":
        is_valid, expected = isinstance(value, bool), "true or false"
    elif name == "whitespace":
        is_valid = isinstance(value, str) and value != "" and escape_surrogates(value) == value
        expected = '"bounded", "compact", "any" or a regex'
    elif value in _ALLOWED[name]:
        return
    else:
        is_valid, expected = False, _listed(_ALLOWED[name], "or")
    if not is_valid:
        raise ConstraintError(f"{name} must be {expected}, not {value!r:.80}", location)


def _unknown(name: object) -> str:
    if meant := get_close_matches(str(name)[:80], SchemaOptions._fields, n=1):
        return f'unknown option (did you mean "{meant[0]}"?)'
    return f"unknown option: there are {_listed(SchemaOptions._fields, 'and')}"


def _listed(words: tuple[str, ...], conjunction: str) -> str:
    *others, last = [f'"{word}"' for word in words]
    return f"{', '.join(others)} {conjunction} {last}"
