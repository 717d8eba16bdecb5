"""The constraints as plain values, and what builds them from JSON, Python types and requests."""

from maskwright.constraints.kinds import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
)
from maskwright.constraints.options import ExtraKeys, KeyOrder
from maskwright.constraints.quote import Quote

__all__ = [
    "Choice",
    "Constraint",
    "ExtraKeys",
    "Grammar",
    "JsonObject",
    "JsonSchema",
    "KeyOrder",
    "Quote",
    "Regex",
    "StructuralTag",
]
