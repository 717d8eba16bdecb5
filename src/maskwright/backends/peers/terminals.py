"""Regular languages in the form that the peers take: no assertions, and no empty parts."""

from collections.abc import Iterable, Iterator

from maskwright.backends.peers.refusal import Refusal
from maskwright.languages.regex.classes import ranges_of
from maskwright.languages.regex.measures import has_assertion, widths
from maskwright.program.regular import (
    ANY_CHARACTER,
    EMPTY,
    LAST_CHARACTER,
    NOTHING,
    UNBOUNDED,
    Kind,
    Regular,
    chars,
    concat,
    intersection,
    repeat,
    union,
)
from maskwright.program.solver import Solver

Ranges = list[tuple[int, int]]

SCALARS: Ranges = [(0, 0xD7FF), (0xE000, LAST_CHARACTER)]
BOOLEAN = (Kind.INTERSECTION, Kind.COMPLEMENT)

_INDENTED_LEVELS = 12
"""A plain grammar does not know how deep it is, so every line may be indented for this depth."""


def clip(ranges: Iterable[tuple[int, int]], allowed: Ranges = SCALARS) -> Ranges:
    """The parts of the ranges that lie in an allowed one."""
    return [
        (max(low, first), min(high, last))
        for low, high in ranges
        for first, last in allowed
        if low <= last and first <= high
    ]


def ranges_within(characters: Regular, allowed: Ranges = SCALARS) -> Ranges:
    """The ranges of a `CHARS` node, cut down to the allowed ones."""
    return clip(ranges_of(characters), allowed)


def join(*parts: Regular) -> Regular:
    """`concat`, which is `NOTHING` if a part is."""
    if NOTHING in parts:
        return NOTHING
    filled = [part for part in parts if part != EMPTY]
    return concat(*filled) if filled else EMPTY


def either(options: Iterable[Regular]) -> Regular:
    """`union`, without the options that are `NOTHING`."""
    distinct = dict.fromkeys(options)
    distinct.pop(NOTHING, None)
    return union(*distinct) if distinct else NOTHING


def times(body: Regular, least: int = 0, most: int = UNBOUNDED) -> Regular:
    """`repeat`, without its degenerate cases."""
    if body == NOTHING and least:
        return NOTHING
    if body in (NOTHING, EMPTY) or not most:
        return EMPTY
    return body if least == most == 1 else repeat(body, least, most)


def descendants(language: Regular) -> Iterator[Regular]:
    """The nodes of the tree, a shared one once."""
    pending, seen = [language], set()
    while pending:
        if id(node := pending.pop()) not in seen:
            seen.add(id(node))
            pending += node.parts
            yield node


def is_wide(language: Regular) -> bool:
    """Whether it has a class of all but a few characters, as free text does."""
    return any(
        node.kind is Kind.COMPLEMENT
        or (node.kind is Kind.CHARS and node.numbers[-1:] == (LAST_CHARACTER,))
        for node in descendants(language)
    )


class Terminals:
    """Rewrites the languages of one program."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._tidied: dict[Regular, Regular] = {}

    def plain(self, language: Regular, least: int = 0, most: int = UNBOUNDED) -> Regular:
        """The texts of the language that have from `least` to `most` characters."""
        if any(node.kind is Kind.EXCERPTS for node in descendants(language)):
            raise Refusal("that a text is an excerpt of another", "x-quote-from")
        return self._tidy(_bounded(_then(language, EMPTY), least, most))

    def _tidy(self, language: Regular) -> Regular:
        if language not in self._tidied:
            self._tidied[language] = self._rebuild(language)
        return self._tidied[language]

    def _rebuild(self, language: Regular) -> Regular:
        parts = tuple(map(self._tidy, language.parts))
        match language.kind:
            case Kind.CHARS:
                return chars(ranges_within(language))
            case Kind.TEXT:
                surrogate = any(0xD800 <= point < 0xE000 for point in language.numbers)
                return NOTHING if surrogate else language
            case Kind.CONCAT:
                return join(*parts)
            case Kind.UNION:
                return either(parts)
            case Kind.REPEAT:
                return times(parts[0], *language.numbers)
            case Kind.INDENTATION:
                margin, per_level = language.numbers
                return times(chars([(9, 9), (32, 32)]), 0, margin + per_level * _INDENTED_LEVELS)
        if parts == (NOTHING,) and language.kind is Kind.COMPLEMENT:
            return repeat(chars(SCALARS))
        language = Regular(language.kind, parts)
        return NOTHING if self._solver.is_empty(language) else language


def _then(language: Regular, rest: Regular) -> Regular:
    """The language and then `rest`, which ends the text. A lookahead becomes an intersection."""
    if not has_assertion(language):
        return join(language, rest)
    match language.kind:
        case Kind.CONCAT:
            for part in reversed(language.parts):
                rest = _then(part, rest)
            return rest
        case Kind.UNION:
            return either(_then(option, rest) for option in language.parts)
        case Kind.REPEAT if language.numbers == (0, 1):
            return either([rest, _then(language.parts[0], rest)])
        case Kind.AHEAD:
            return intersection(_then(language.parts[0], EMPTY), rest)
        case Kind.INTERSECTION | Kind.COMPLEMENT if rest == EMPTY:
            return Regular(language.kind, tuple(_then(part, EMPTY) for part in language.parts))
    raise Refusal(
        "a word boundary, a lookbehind, an inner ^, or an assertion that repeats",
        *("pattern", "patternProperties", "format"),
    )


def _bounded(language: Regular, least: int, most: int) -> Regular:
    if (least, most) == (0, UNBOUNDED):
        return language
    shortest, longest = widths(language)
    if least <= shortest and longest <= most:
        return language
    if shortest > most or longest < least or least > most:
        return NOTHING
    if language.kind is Kind.REPEAT and language.parts[0].kind is Kind.CHARS:
        return times(language.parts[0], max(least, shortest), min(most, longest))
    return intersection(language, repeat(ANY_CHARACTER, least, most))
