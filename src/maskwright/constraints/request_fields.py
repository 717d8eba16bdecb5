"""What the `structured_outputs` fields of a request mean, on our server and inside vLLM alike."""

from typing import Any, Final, Literal

from maskwright.constraints import (
    Choice,
    Constraint,
    ExtraKeys,
    Grammar,
    JsonObject,
    JsonSchema,
    KeyOrder,
    Regex,
    StructuralTag,
)

Kind = Literal["json", "json_object", "regex", "choice", "grammar", "structural_tag"]
"""The fields that can hold a constraint."""

DEFAULT_EXTRA_KEYS: Final[ExtraKeys] = "forbid"
"""People who send a schema expect only the fields that they named."""


def whitespace_of(disable_any_whitespace: bool, whitespace_pattern: str | None) -> str:
    """The constraints' `whitespace` option for these two fields."""
    if disable_any_whitespace or whitespace_pattern == "":
        return "compact"
    return whitespace_pattern or "bounded"


def constraint_of(
    kind: Kind,
    value: Any,
    whitespace: str,
    key_order: KeyOrder = "schema",
    extra_keys: ExtraKeys = DEFAULT_EXTRA_KEYS,
) -> Constraint:
    """The constraint in one field, with the options that its kind takes."""
    match kind:
        case "json":
            return JsonSchema(
                value, key_order=key_order, whitespace=whitespace, extra_keys=extra_keys
            )
        case "json_object":
            return JsonObject(whitespace=whitespace)
        case "regex":
            return Regex(value)
        case "choice":
            return Choice(value)
        case "grammar":
            return Grammar(value)
        case "structural_tag":
            return StructuralTag(value, whitespace=whitespace, extra_keys=extra_keys)
