"""Structured output for language models: an output that finishes is valid."""

from typing import TYPE_CHECKING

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
from maskwright.constraints.quote import Generated, Quote
from maskwright.errors import ConstraintError
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

if TYPE_CHECKING:
    from maskwright.loading import load
    from maskwright.samples import sample

__all__ = [
    "Choice",
    "CompiledConstraint",
    "Compiler",
    "Constraint",
    "ConstraintError",
    "Generated",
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
    "load",
    "sample",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # These need the kernel, which this import must not load. vLLM only logs an error in
        # importing a plugin, and would then serve without it.
        if name == "sample":
            from maskwright.samples import sample

            return sample
        if name == "load":
            from maskwright.loading import load

            return load
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
