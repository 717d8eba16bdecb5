"""llguidance's `x-guidance`, at the top of a schema: options for how the JSON is spelled."""

from collections.abc import Mapping
from typing import Any

from maskwright.constraints.json_text import pointer
from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.emit import whitespace
from maskwright.languages.json_schema.emit.whitespace import ANY_WHITESPACE, Spacing
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.source import Source
from maskwright.program.regular import Regular, complement, concat, intersection, repeat, text

KEYWORD = "x-guidance"

# `lenient` and `coerce_one_of` let llguidance approximate a schema. We have no need of them.
_TYPES = {
    "whitespace_flexible": bool,
    "whitespace_pattern": str,
    "item_separator": str,
    "key_separator": str,
    "lenient": bool,
    "coerce_one_of": bool,
    "json_allowed_escapes": str,
    "json_allow_general_unicode_escapes": bool,
}
_ALL_ESCAPES = set('nrbtf"u\\')


def guided_spacing(
    schema: Mapping[str, Any], spacing: Spacing, location: str, context: SchemaContext
) -> Spacing:
    """The `spacing`, as the options of the schema at `location` change it."""
    options, location = schema[KEYWORD], location + pointer(KEYWORD)
    if not isinstance(options, Mapping):
        raise ConstraintError("must be an object", location)
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        _check(name, value, location + pointer(name), context.warnings)
    if "whitespace_pattern" in given:
        where = location + pointer("whitespace_pattern")
        gap = repeat(whitespace.spacing(given["whitespace_pattern"], context, where).gap, 0, 1)
        spacing = whitespace.around_marks(gap, gap)
    elif "whitespace_flexible" in given:
        named = "any" if given["whitespace_flexible"] else "compact"
        spacing = whitespace.spacing(named, context, location)

    def separator(name: str, mark: str) -> Regular:
        language = _separator(given[name], mark, location + pointer(name), context)
        return concat(spacing.gap, language, spacing.gap)

    comma = separator("item_separator", ",") if "item_separator" in given else spacing.comma
    colon = separator("key_separator", ":") if "key_separator" in given else spacing.colon
    return spacing._replace(comma=comma, colon=colon)


def _check(name: str, value: object, location: str, warnings: list[str]) -> None:
    if name not in _TYPES:
        raise UnsupportedError(f"the option {name:.80} is not supported", location)
    if type(value) is not _TYPES[name]:
        kind = "true or false" if _TYPES[name] is bool else "a string"
        raise ConstraintError(f"{name} must be {kind}", location)
    if name == "json_allowed_escapes" and not set(str(value)) >= _ALL_ESCAPES:
        reason = "json_allowed_escapes is not supported: give the strings a pattern instead"
        raise UnsupportedError(reason, location)
    if name == "json_allow_general_unicode_escapes" and not value:
        warnings.append(f"{location}: this has no effect: a string without a pattern takes \\u")


def _separator(pattern: str, mark: str, location: str, context: SchemaContext) -> Regular:
    language = parse_dialect(Source(pattern, context.budget, location), Dialect.REGEX)
    other = intersection(language, complement(concat(ANY_WHITESPACE, text(mark), ANY_WHITESPACE)))
    if has_assertion(language) or not context.has_text(language) or context.has_text(other):
        raise ConstraintError(f'must be a regex for "{mark}" with whitespace around it', location)
    return language
