"""What the `structured_outputs` fields of a request mean, on our server and in every host."""

from typing import Any, Literal, TypeVar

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
from maskwright.constraints.kinds import schemas_in
from maskwright.constraints.options import GENERATING, OPTIONS_KEYWORD, options_in

Kind = Literal["json", "json_object", "regex", "choice", "grammar", "structural_tag"]
"""The fields that can hold a constraint."""

_Default = TypeVar("_Default")


def whitespace_of(disable_any_whitespace: bool, whitespace_pattern: str | None) -> str:
    """The constraints' `whitespace` option for these two fields."""
    if disable_any_whitespace or whitespace_pattern == "":
        return "compact"
    return whitespace_pattern or GENERATING.whitespace


def constraint_of(
    kind: Kind,
    value: Any,
    whitespace: str,
    key_order: KeyOrder = GENERATING.key_order,
    extra_keys: ExtraKeys = GENERATING.extra_keys,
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
            return StructuralTag(
                value, key_order=key_order, whitespace=whitespace, extra_keys=extra_keys
            )


def finishes_within_budget(constraint: Constraint | None, default: _Default) -> bool | _Default:
    """The `finish_within_budget` under a schema's `"x-maskwright"`, or else `default`.

    It is a rule for decoding, so no compiled constraint holds it. In a structural tag it applies to
    the whole output as soon as one schema asks for it.
    """
    if not isinstance(constraint, JsonSchema | StructuralTag):
        return default
    if OPTIONS_KEYWORD not in constraint.text:
        return default
    schemas = schemas_in(constraint)[1]
    wishes = {options_in(top.data, top.pointer).finish_within_budget for top in schemas} - {None}
    return any(wishes) if wishes else default
