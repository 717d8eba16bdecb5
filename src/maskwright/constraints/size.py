"""A constraint's size, which is checked before anything reads or stores the constraint."""

from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
)
from maskwright.errors import LimitError
from maskwright.limits import Limits


def checked_size(constraint: Constraint, limits: Limits) -> int:
    """The size in bytes. Raises `LimitError` past the limit `source_bytes`."""
    size = 0
    for text in _texts(constraint):
        size += len(text) if text.isascii() else len(text.encode())
    if size > limits.source_bytes:
        what = f"the constraint takes {size:,} bytes"
        raise LimitError.past("source_bytes", limits.source_bytes, what)
    return size


def _texts(constraint: Constraint) -> tuple[str, ...]:
    match constraint:
        case JsonSchema() | StructuralTag():
            return constraint.text, constraint.whitespace, constraint.quote_from or ""
        case JsonObject():
            return (constraint.whitespace,)
        case Regex():
            return (constraint.pattern,)
        case Grammar():
            return (constraint.text,)
        case Choice():
            return ("\n".join(constraint.options),)
    raise TypeError(
        "expected a JsonSchema, JsonObject, Regex, Choice, Grammar or StructuralTag, "
        f"not {type(constraint).__name__}"
    )
