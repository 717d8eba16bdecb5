"""The constraints as plain values, and what builds them from JSON, Python types and requests."""

from maskwright.constraints.kinds import (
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

__all__ = [
    "Choice",
    "Constraint",
    "ExtraKeys",
    "Grammar",
    "JsonObject",
    "JsonSchema",
    "KeyOrder",
    "Regex",
    "StructuralTag",
]
