"""The keywords about types, numbers and strings."""

from difflib import get_close_matches
from typing import Any

from maskwright.constraints.json_text import Path, describe, locate
from maskwright.constraints.options import ENGINE_KEYWORD, QUOTE_KEYWORD
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages.json_schema import formats
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import model, numbers
from maskwright.languages.json_schema.shapes.model import (
    HIGHEST,
    LOWEST,
    Bound,
    Constants,
    Numbers,
    Shape,
    Strings,
)
from maskwright.languages.json_schema.source import values
from maskwright.languages.json_schema.terms import Subschema
from maskwright.languages.regex import ENGINE_DIALECTS, Dialect
from maskwright.languages.regex.excerpts import quotes
from maskwright.program.regular import ANYTHING, UNBOUNDED, Regular

TYPES: dict[str, Shape] = {
    "null": model.NULL,
    "boolean": model.BOOLEANS,
    "integer": model.INTEGERS,
    "number": model.NUMBERS,
    "string": model.STRINGS,
    "array": model.ARRAYS,
    "object": model.OBJECTS,
}


def read_type(subschema: Subschema) -> list[Shape]:
    """One shape for each type that `type` allows."""
    given = subschema.data["type"]
    if isinstance(given, str) and given in TYPES:
        return [TYPES[given]]
    names = given if isinstance(given, list) else [given]
    for at, name in enumerate(names):
        path = (subschema.path, "type", at) if names is given else (subschema.path, "type")
        if not isinstance(name, str):
            raise values.malformed(name, "the name of a type, in quotes", path)
        if name not in TYPES:
            close = get_close_matches(name[:16].lower(), TYPES, 1)
            hint = f'did you mean "{close[0]}"?' if close else f"use {', '.join(TYPES)}"
            raise ConstraintError(f"unknown type {describe(name)} ({hint})", locate(path))
    is_any_number = "number" in names
    return [TYPES[n] for n in TYPES if n in names and not (n == "integer" and is_any_number)]


def read_constants(listed: list[Any], path: Path) -> list[Shape]:
    """The scalars in a list, as one shape for each of their types."""
    texts = [value for value in listed if isinstance(value, str)]
    values.check_encodable(texts, path)
    if len(texts) == len(listed):
        return [Constants("string", frozenset(texts))] if texts else []
    by_kind: dict[str, list[Any]] = {
        "null": [value for value in listed if value is None],
        "boolean": [value for value in listed if isinstance(value, bool)],
        "string": texts,
        "number": [
            values.exact(value, path)
            for value in listed
            if not isinstance(value, str | bool | list | dict | None)
        ],
    }
    return [Constants(kind, frozenset(found)) for kind, found in by_kind.items() if found]


def read_numbers(subschema: Subschema, format_name: str) -> Numbers:
    """The numbers that the bounds, `multipleOf` and the format allow."""
    low = max(_bounds(subschema, "minimum", "exclusiveMinimum", 1), default=LOWEST)
    high = min(_bounds(subschema, "maximum", "exclusiveMaximum", -1), default=HIGHEST)
    shape = Numbers(low, high)
    if "multipleOf" in subschema.data:
        given, path = subschema.data["multipleOf"], (subschema.path, "multipleOf")
        shape.step = values.exact(given, path)
        if shape.step <= 0:
            raise values.malformed(given, "above 0", path)
    if bits := formats.INTEGER_BITS.get(format_name):
        size = 1 << bits - 1
        return numbers.meet(shape, Numbers((-size, 0), (size - 1, 0), 1, integer=True))
    return shape


def _bounds(subschema: Subschema, closed: str, exclusive: str, nudge: int) -> list[Bound]:
    data = subschema.data
    strict = data.get(exclusive, False)
    found: list[Bound] = []
    if closed in data:
        bound = values.exact(data[closed], (subschema.path, closed))
        found.append((bound, nudge if strict is True else 0))
    if not isinstance(strict, bool):
        found.append((values.exact(strict, (subschema.path, exclusive)), nudge))
    return found


def read_strings(subschema: Subschema, format_name: str, context: SchemaContext) -> Strings:
    """The strings that the lengths, `pattern`, `x-quote-from` and the format allow."""
    shape = Strings(values.least(subschema, "minLength"), values.most(subschema, "maxLength"))
    if "pattern" in subschema.data:
        pattern = values.typed(subschema, "pattern", "")
        language = context.pattern(pattern, (subschema.path, "pattern"), _dialect(subschema))
        shape.languages = () if language is ANYTHING else (language,)
    if subschema.data.get(QUOTE_KEYWORD, False) is not False:
        shape.languages += (_quotes(subschema, context),)
    if format_name in formats.STRING_FORMATS:
        shape.formats = (format_name,)
        shape.most = min(shape.most, formats.MOST_CHARACTERS.get(format_name, UNBOUNDED))
    return shape


def _dialect(subschema: Subschema) -> Dialect:
    if ENGINE_KEYWORD not in subschema.data:
        return Dialect.SCHEMA
    engine = values.typed(subschema, ENGINE_KEYWORD, "")
    if engine not in ENGINE_DIALECTS:
        expected = " or ".join(map(describe, ENGINE_DIALECTS))
        raise values.malformed(engine, expected, (subschema.path, ENGINE_KEYWORD))
    return ENGINE_DIALECTS[engine]


def _quotes(subschema: Subschema, context: SchemaContext) -> Regular:
    text, path = subschema.data[QUOTE_KEYWORD], (subschema.path, QUOTE_KEYWORD)
    if text is True:
        if (text := context.quote_from) is None:
            reason = "true stands for a text that was not given: pass quote_from, or put it here"
            raise ConstraintError(reason, locate(path))
    elif not isinstance(text, str):
        raise values.malformed(text, "the text to quote from, or true", path)
    values.check_encodable([text], path)
    try:
        return quotes(text, context.budget)
    except LimitError as error:
        raise LimitError(error.reason, locate(path)) from None
