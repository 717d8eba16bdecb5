"""The `whitespace` option, as the languages of what stands between JSON's values."""

from functools import lru_cache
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
    intersection,
    repeat,
    text,
    union,
)

_MOST_INDENTATION = 256

NAMED = ("bounded", "compact", "any")

ANY_WHITESPACE = repeat(chars((ord(space), ord(space)) for space in " \t\r\n"))


class Spacing(NamedTuple):
    """The parts of a `Punctuation`, with one `close` for each kind of bracket."""

    gap: Regular
    colon: Regular
    comma: Regular
    close: dict[str, Regular]


def spacing(option: str, context: SchemaContext, location: str) -> Spacing:
    """The punctuation for "bounded", "compact", "any" or a regex, whose pointer is `location`."""
    if option in NAMED:
        return named_spacing(option)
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


@lru_cache(maxsize=3)
def named_spacing(option: str) -> Spacing:
    """The punctuation for one of `NAMED`."""
    if option == "compact":
        return around_marks(EMPTY, EMPTY)
    if option == "any":
        return around_marks(ANY_WHITESPACE, ANY_WHITESPACE)
    space = repeat(text(" "), 0, 1)
    indentation = repeat(chars([(9, 9), (32, 32)]), 0, _MOST_INDENTATION)
    return around_marks(
        union(space, concat(repeat(text("\r"), 0, 1), text("\n"), indentation)), space
    )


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
