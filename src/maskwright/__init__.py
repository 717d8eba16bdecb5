"""Structured output for language models: an output that finishes is valid."""

from maskwright.backends.interface import CompiledConstraint, Matcher
from maskwright.bitmask import allocate_bitmask, apply_bitmask
from maskwright.compiler import Compiler
from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
)
from maskwright.constraints.quote import Quote
from maskwright.errors import ConstraintError
from maskwright.limits import Limits
from maskwright.samples import sample
from maskwright.vocabulary import Vocabulary

__all__ = [
    "Choice",
    "CompiledConstraint",
    "Compiler",
    "Constraint",
    "ConstraintError",
    "Grammar",
    "JsonObject",
    "JsonSchema",
    "Limits",
    "Matcher",
    "Quote",
    "Regex",
    "StructuralTag",
    "Vocabulary",
    "allocate_bitmask",
    "apply_bitmask",
    "sample",
]
