"""Lookbehinds in a terminal.

One that follows other parts of the terminal becomes a condition on their last character. One at
its start sees the text before, so the terminal gets a form for each class of that last character.
"""

from maskwright.errors import UnsupportedError
from maskwright.languages.regex.assertions import one_character, sequence
from maskwright.languages.regex.classes import Ranges, negate, ranges_of
from maskwright.languages.regex.marks import LOOKBEHIND, LazyRepeat, Lookbehind
from maskwright.languages.regex.measures import widths
from maskwright.languages.simplify.emptiness import one_fewer
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    EMPTY,
    NOTHING,
    Kind,
    Regular,
    chars,
    concat,
    intersection,
    repeat,
    union,
)

AT_START, AFTER_OTHER_READER = 0, 1
"""The first two classes have no characters. The second is for after a token, %json or %lark."""

_REWRITTEN = LOOKBEHIND | 1 << Kind.INTERSECTION


def looks_outside(language: Regular, kind: Kind) -> bool:
    """Whether an assertion of this kind can stand at the end that it faces."""
    if language.kind in (Kind.AHEAD, Kind.BEHIND):
        return language.kind is kind
    if language.kind is not Kind.CONCAT:
        return any(looks_outside(part, kind) for part in language.parts)
    for part in language.parts[:: -1 if kind is Kind.AHEAD else 1]:
        if looks_outside(part, kind):
            return True
        if widths(part)[0]:
            break
    return False


def with_leading_lookbehinds_only(language: Regular, is_leading: bool = True) -> Regular:
    """The same matches in the same order, with no `Lookbehind` left but at the start."""
    if not language.kinds & _REWRITTEN or language.kind in (Kind.AHEAD, Kind.COMPLEMENT):
        return language
    if isinstance(language, Lookbehind):
        if is_leading:
            return language
        raise UnsupportedError(
            "a lookbehind or \\b that starts a regex must start the terminal, or come right after "
            "a part of it that cannot be empty"
        )
    if language.kind is Kind.CONCAT:
        items: list[Regular] = []
        for item in _flattened(language):
            if isinstance(item, Lookbehind) and widths(sequence(items))[0]:
                items = [_ending_in(sequence(items), negate(ranges_of(item.barred)), False)]
            else:
                is_first = is_leading and not widths(sequence(items))[1]
                items.append(with_leading_lookbehinds_only(item, is_first))
        return concat(*items)
    is_leading &= language.kind is not Kind.REPEAT or language.numbers[1] <= 1
    parts = [with_leading_lookbehinds_only(part, is_leading) for part in language.parts]
    if language.kind is Kind.INTERSECTION and (ending := _last_character(parts)):
        return _ending_in(parts[0], *ending)
    return _with_parts(language, parts)


def classes_behind(languages: list[Regular]) -> list[Regular]:
    """The classes of characters that the lookbehinds tell apart. Empty if there is none."""
    classes, pending = [ANY_CHARACTER], list(languages)
    for language in pending:
        if isinstance(language, Lookbehind):
            sides = ranges_of(language.barred), negate(ranges_of(language.barred))
            classes = [part for c in classes for s in sides if (part := _within(c, s)).numbers]
        pending += (part for part in language.parts if part.kinds & LOOKBEHIND)
    has_any = any(language.kinds & LOOKBEHIND for language in languages)
    return [NOTHING, NOTHING, *classes] if has_any else []


def after_class(language: Regular, index: int, characters: Regular) -> Regular:
    """The terminal where the character before it is of this class."""
    if not language.kinds & LOOKBEHIND:
        return language
    if not isinstance(language, Lookbehind):
        return _with_parts(language, [after_class(p, index, characters) for p in language.parts])
    if index in (AT_START, AFTER_OTHER_READER):
        return EMPTY if index == AT_START and language.may_start else NOTHING
    return NOTHING if _within(characters, ranges_of(language.barred)).numbers else EMPTY


def _flattened(language: Regular) -> list[Regular]:
    if language.kind is not Kind.CONCAT:
        return [language]
    return [item for part in language.parts for item in _flattened(part)]


def _with_parts(language: Regular, parts: list[Regular]) -> Regular:
    if isinstance(language, LazyRepeat):
        return LazyRepeat(parts[0], *language.numbers)
    return Regular(language.kind, tuple(parts), language.numbers)


def _within(characters: Regular, ranges: Ranges) -> Regular:
    return chars(negate([*negate(ranges_of(characters)), *negate(ranges)]))


def _last_character(parts: list[Regular]) -> tuple[Ranges, bool] | None:
    """For the condition that `assertions.lookbehind` makes: its class, and whether none will do."""
    condition = parts[-1]
    is_negated = condition.kind is Kind.COMPLEMENT
    may_be_empty = is_negated or (condition.kind is Kind.REPEAT and condition.numbers == (0, 1))
    ending = condition.parts[0] if may_be_empty else condition
    if len(parts) != 2 or ending.kind is not Kind.CONCAT or ending.parts[:-1] != (ANYTHING,):
        return None
    ranges = one_character(ending.parts[1])
    return None if ranges is None else (negate(ranges) if is_negated else ranges, may_be_empty)


def _ending_in(language: Regular, ranges: Ranges, may_be_empty: bool) -> Regular:
    parts, numbers = language.parts, language.numbers
    match language.kind:
        case Kind.CHARS:
            return _within(language, ranges)
        case Kind.TEXT if numbers:
            return language if any(low <= numbers[-1] <= high for low, high in ranges) else NOTHING
        case Kind.TEXT | Kind.AHEAD | Kind.BEHIND:
            return language if may_be_empty else NOTHING
        case Kind.UNION:
            return union(*[_ending_in(part, ranges, may_be_empty) for part in parts])
        case Kind.CONCAT:
            before, last = sequence(list(parts[:-1])), parts[-1]
            if not widths(last)[1]:
                return concat(_ending_in(before, ranges, may_be_empty), last)
            options = [concat(before, _ending_in(last, ranges, False))]
            if not widths(last)[0]:
                without_last = _ending_in(before, ranges, may_be_empty)
                options.insert(not isinstance(last, LazyRepeat), without_last)
            return union(*options)
        case Kind.REPEAT if widths(parts[0])[0] and numbers[1]:
            again = LazyRepeat if isinstance(language, LazyRepeat) else repeat
            earlier = again(parts[0], max(numbers[0] - 1, 0), one_fewer(numbers[1]))
            some = concat(earlier, _ending_in(parts[0], ranges, False))
            return again(some, 0, 1) if may_be_empty and not numbers[0] else some
    return intersection(language, repeat(concat(ANYTHING, chars(ranges)), int(not may_be_empty), 1))
