"""The `whitespace` option, as the languages of what stands between JSON's values."""

from functools import cache
from typing import NamedTuple

from maskwright.errors import ConstraintError
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.source import Source
from maskwright.program.regular import (
    EMPTY,
    Regular,
    chars,
    complement,
    concat,
    indentation,
    intersection,
    repeat,
    text,
    union,
)

_INDENT = 4
"""The most spaces or tabs for each level of nesting, under "bounded"."""

NAMED = ("bounded", "compact", "any")

ANY_WHITESPACE = repeat(chars((ord(space), ord(space)) for space in " \t\r\n"))


class Spacing(NamedTuple):
    """The parts of a `Punctuation`, with one `close` for each kind of bracket."""

    gap: Regular
    colon: Regular
    comma: Regular
    close: dict[str, Regular]


def spacing(option: str, context: SchemaContext, location: str, outer_levels: int = 0) -> Spacing:
    """The punctuation for "bounded", "compact", "any" or a regex, whose pointer is `location`."""
    if option in NAMED:
        return named_spacing(option, outer_levels)
    try:
        gap = _parse(option, context)
    except ConstraintError as error:
        raise type(error)(f"the whitespace pattern is refused: {error}", location) from None
    return around_marks(gap, gap)


def _parse(pattern: str, context: SchemaContext) -> Regular:
    gap = parse_dialect(Source(pattern, context.budget), Dialect.REGEX)
    if has_assertion(gap):
        raise ConstraintError("it may not look around, or hold an anchor in the middle")
    if context.has_text(intersection(gap, complement(ANY_WHITESPACE))):
        raise ConstraintError(
            'it matches more than JSON\'s spaces, tabs and line ends: use "bounded", "compact", '
            '"any", or a regex such as [ \\t\\r\\n]*'
        )
    if not context.has_text(gap):
        raise ConstraintError("it matches nothing")
    return gap


@cache
def named_spacing(option: str, outer_levels: int) -> Spacing:
    """The punctuation for one of `NAMED`, in a value that is itself nested `outer_levels` deep."""
    if option == "compact":
        return around_marks(EMPTY, EMPTY)
    if option == "any":
        return around_marks(ANY_WHITESPACE, ANY_WHITESPACE)
    space = repeat(text(" "), 0, 1)
    line_end = concat(repeat(text("\r"), 0, 1), text("\n"))
    new_line = concat(line_end, indentation(outer_levels * _INDENT, _INDENT))
    return around_marks(union(space, new_line), space)


def around_marks(gap: Regular, before_mark: Regular) -> Spacing:
    """The punctuation with `gap` after a bracket or a comma, and `before_mark` elsewhere."""

    def joined(*parts: Regular) -> Regular:
        return concat(*[part for part in parts if part is not EMPTY])

    return Spacing(
        gap,
        joined(before_mark, text(":"), before_mark),
        joined(before_mark, text(","), gap),
        {bracket: joined(gap, text(bracket)) for bracket in "]}"},
    )
