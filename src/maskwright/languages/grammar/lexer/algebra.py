"""Operations on regular languages that work on their trees, without an automaton."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial

from maskwright.languages.regex.classes import negate, ranges_of
from maskwright.languages.regex.measures import has_assertion, matches_empty
from maskwright.program.regular import (
    ANY_CHARACTER,
    EMPTY,
    NOTHING,
    UNBOUNDED,
    Kind,
    Regular,
    ahead,
    chars,
    complement,
    concat,
    intersection,
    repeat,
    union,
)

SOMETHING = repeat(ANY_CHARACTER, 1)

_LONGEST_COUNT = 100
_REPEATS = 1 << Kind.REPEAT


def chain(parts: Iterable[Regular]) -> Regular:
    """`concat`, for any number of parts, which may be `NOTHING` or `EMPTY`."""
    kept = [part for part in parts if part is not EMPTY]
    if any(part is NOTHING for part in kept):
        return NOTHING
    return concat(*kept) if kept else EMPTY


def any_of(parts: Iterable[Regular]) -> Regular:
    """`union`, for any number of parts, which may be `NOTHING`."""
    kept = [part for part in parts if part is not NOTHING]
    return union(*kept) if kept else NOTHING


def flattened(language: Regular, kind: Kind) -> list[Regular]:
    """The operands of a concatenation or a union, however it is bracketed."""
    if language.kind is not kind:
        return [language]
    return [item for part in language.parts for item in flattened(part, kind)]


def rebuilt(language: Regular, change: Callable[[Regular], Regular]) -> Regular:
    """The same operator over changed parts."""
    if not language.parts:
        return language
    return Regular(language.kind, tuple(map(change, language.parts)), language.numbers)


def difference(language: Regular, removed: Regular) -> Regular:
    """The texts of `language` that are not in `removed`."""
    if removed is NOTHING:
        return language
    if language.kind is Kind.CHARS and removed.kind is Kind.CHARS:
        return chars(negate([*negate(ranges_of(language)), *ranges_of(removed)]))
    return intersection(language, complement(removed))


def without_empty(language: Regular) -> Regular:
    """The same texts, except the empty one."""
    if not matches_empty(language):
        return language
    is_loop = language.kind is Kind.REPEAT and language.numbers[1] > 0
    if is_loop and not matches_empty(language.parts[0]):
        return repeat(language.parts[0], 1, language.numbers[1])
    return intersection(language, SOMETHING)


def shortest_matches(language: Regular) -> Regular:
    """The texts of which no proper prefix is in the language too."""
    return intersection(language, complement(concat(language, SOMETHING)))


def all_but_last_round(loop: Regular, body: Regular) -> Regular:
    """`body`, once less often than the repetition `loop` has it."""
    least, most = loop.numbers
    return repeat(body, max(least - 1, 0), most if most == UNBOUNDED else most - 1)


def right_quotient(language: Regular, suffix: Iterable[int]) -> Regular:
    """The texts that are in the language once these code points are appended."""
    for point in reversed(list(suffix)):
        language = _before(point, language)
    return language


def _before(point: int, language: Regular) -> Regular:
    parts, numbers = language.parts, language.numbers
    match language.kind:
        case Kind.CHARS:
            return EMPTY if any(lo <= point <= hi for lo, hi in ranges_of(language)) else NOTHING
        case Kind.TEXT if numbers[-1:] == (point,):
            return Regular(Kind.TEXT, (), numbers[:-1])
        case Kind.UNION:
            return any_of([_before(point, part) for part in parts])
        case Kind.INTERSECTION | Kind.COMPLEMENT:
            return rebuilt(language, partial(_before, point))
        case Kind.REPEAT if numbers[1] > 0:
            if (last := _before(point, parts[0])) is NOTHING:
                return NOTHING
            return chain([all_but_last_round(language, _looking_before(point, parts[0])), last])
        case Kind.CONCAT:
            options = []
            for at in reversed(range(len(parts))):
                if (last := _before(point, parts[at])) is not NOTHING:
                    options.append(chain([*map(partial(_looking_before, point), parts[:at]), last]))
                if not matches_empty(parts[at]):
                    break
            return any_of(options)
    return NOTHING


def _looking_before(point: int, language: Regular) -> Regular:
    """The language with lookaheads that expect the text to have lost this last character."""
    if language.kind is Kind.AHEAD:
        return ahead(_before(point, language.parts[0]))
    if not has_assertion(language):
        return language
    return rebuilt(language, partial(_looking_before, point))


def has_upper_count(language: Regular) -> bool:
    """Whether it has a repetition such as `{1,80}`, which ends a match by its length alone."""
    if (
        language.kind is Kind.REPEAT
        and max(language.numbers[0], 1) < language.numbers[1] < UNBOUNDED
    ):
        return True
    return any(map(has_upper_count, language.parts))


def with_small_counts(language: Regular) -> Regular:
    """A language with a small automaton, which begins and ends in the same ways."""
    return _with_small_counts(language) if _has_large_count(language) else language


def _has_large_count(language: Regular) -> bool:
    nodes = [language]
    for node in nodes:
        if node.kinds & _REPEATS:
            if node.kind is Kind.REPEAT and _is_large(*node.numbers):
                return True
            nodes += node.parts
    return False


def _is_large(least: int, most: int) -> bool:
    return least > _LONGEST_COUNT or (most != UNBOUNDED and most - least > _LONGEST_COUNT)


def _with_small_counts(language: Regular) -> Regular:
    if language.kind is not Kind.REPEAT or not _is_large(*language.numbers):
        return rebuilt(language, _with_small_counts)
    least, most = language.numbers
    fewer = min(least, _LONGEST_COUNT)
    bound = most if most == UNBOUNDED else fewer + min(most - least, _LONGEST_COUNT)
    return repeat(_with_small_counts(language.parts[0]), fewer, bound)


def may_contain(language: Regular, characters: Regular) -> bool:
    """False only if no text of the language has a character of this class."""
    match language.kind:
        case Kind.CHARS:
            bounds = language.numbers
            return any(
                (at := bisect_left(bounds, low)) % 2 or (at < len(bounds) and bounds[at] <= high)
                for low, high in ranges_of(characters)
            )
        case Kind.TEXT:
            return may_contain(chars([(point, point) for point in language.numbers]), characters)
        case Kind.INTERSECTION:
            return all(may_contain(part, characters) for part in language.parts)
        case Kind.CONCAT | Kind.UNION | Kind.REPEAT:
            return any(may_contain(part, characters) for part in language.parts)
    return language.kind not in (Kind.AHEAD, Kind.BEHIND)
