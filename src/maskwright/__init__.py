"""Structured output for language models: an output that finishes is valid."""

from maskwright.backends.interface import CompiledConstraint, Matcher
from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
)
from maskwright.errors import ConstraintError
from maskwright.limits import Limits

__all__ = [
    "Choice",
    "CompiledConstraint",
    "Constraint",
    "ConstraintError",
    "Grammar",
    "JsonObject",
    "JsonSchema",
    "Limits",
    "Matcher",
    "Regex",
    "StructuralTag",
]
