"""Separates a terminal from the lookaheads that see past its end.

`/a(?!b)/` becomes the terminal `a` and the violation `ab`. The lexer then treats a violation like
the longer match of a rival: the terminal cannot end where the text goes on to spell one.
"""

from collections.abc import Iterator
from typing import NamedTuple

from maskwright.errors import UnsupportedError
from maskwright.languages.grammar.lexer.algebra import (
    all_but_last_round,
    any_of,
    chain,
    difference,
    flattened,
    without_empty,
)
from maskwright.languages.regex.measures import has_assertion, matches_empty, widths
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    EMPTY,
    Kind,
    Regular,
    repeat,
)


class Lookaheads(NamedTuple):
    """A terminal's texts, and what its lookaheads demand of the text after them."""

    texts: Regular
    violations: Regular
    """Each is a text of the terminal, followed by one that a final lookahead forbids."""
    inner_violations: Regular
    """The same for negative lookaheads further inside, as in `"(?!"").*"`."""
    final_texts: Regular | None
    """The texts with which the output may end. None if it may end with all of them."""


class _Option(NamedTuple):
    texts: Regular
    conditions: tuple[Regular, ...] = ()
    """Languages that all of the remaining output must be in."""


def separate_lookaheads(language: Regular) -> Lookaheads:
    """Raises an `UnsupportedError` that has no location."""
    options = _options(language)
    texts = any_of([option.texts for option in options])
    violations = [
        chain([option.texts, _refutations(condition)])
        for option in options
        for condition in option.conditions
    ]
    final = [option.texts for option in options if all(map(matches_empty, option.conditions))]
    final_texts = None if len(final) == len(options) else any_of(final)
    inner = any_of(list(_inner_violations(texts, EMPTY, 0)))
    return Lookaheads(texts, any_of(violations), inner, final_texts)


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


def _options(language: Regular) -> list[_Option]:
    if not looks_outside(language, Kind.AHEAD):
        return [_Option(language)]
    parts = language.parts
    match language.kind:
        case Kind.AHEAD:
            return [_Option(EMPTY, parts)]
        case Kind.UNION:
            return [option for part in parts for option in _options(part)]
        case Kind.REPEAT if language.numbers[1] > 0:
            earlier = all_but_last_round(language, parts[0])
            options = [_Option(chain([earlier, last]), rest) for last, rest in _options(parts[0])]
            return options if language.numbers[0] else [*options, _Option(EMPTY)]
        case Kind.CONCAT:
            options, before = [], chain(parts[:-1])
            for last, conditions in _options(parts[-1]):
                if last is not EMPTY:
                    options.append(_Option(chain([before, without_empty(last)]), conditions))
                if matches_empty(last):
                    options += [_Option(text, own + conditions) for text, own in _options(before)]
            return options
    raise UnsupportedError("this lookahead at the end of a terminal is not supported")


def _refutations(condition: Regular) -> Regular:
    """The shortest texts that no text of the condition starts with."""
    if condition.kind is Kind.COMPLEMENT:
        return without_empty(_without_tail(condition.parts[0]))
    prefixes = _prefixes(condition)
    return difference(chain([prefixes, ANY_CHARACTER]), prefixes)


def _without_tail(language: Regular) -> Regular:
    """The body of a lookahead, from the condition that the regex parser made of it."""
    if language.kind is Kind.UNION:
        return any_of(map(_without_tail, language.parts))
    if language.kind is Kind.CONCAT:
        return chain([*language.parts[:-1], _without_tail(language.parts[-1])])
    return EMPTY if language is ANYTHING else language


def _prefixes(language: Regular) -> Regular:
    parts, numbers = language.parts, language.numbers
    match language.kind:
        case Kind.CHARS:
            return repeat(language, 0, 1)
        case Kind.TEXT:
            return any_of([Regular(Kind.TEXT, (), numbers[:n]) for n in range(len(numbers) + 1)])
        case Kind.UNION:
            return any_of(map(_prefixes, parts))
        case Kind.REPEAT if numbers[1] > 0:
            earlier = all_but_last_round(repeat(parts[0], 0, numbers[1]), parts[0])
            return chain([earlier, _prefixes(parts[0])])
        case Kind.CONCAT:
            return any_of([chain([*parts[:at], _prefixes(part)]) for at, part in enumerate(parts)])
    raise UnsupportedError("lookaround inside a lookahead that ends a terminal is not supported")


def _inner_violations(language: Regular, before: Regular, room: int) -> Iterator[Regular]:
    """`before` precedes the language in its terminal, and at least `room` characters follow."""
    if language.kind is Kind.AHEAD and language.parts[0].kind is Kind.COMPLEMENT:
        forbidden = _refutations(language.parts[0])
        if widths(forbidden)[1] > room:
            yield chain([before, forbidden])
    elif language.kind is Kind.UNION:
        for part in language.parts:
            yield from _inner_violations(part, before, room)
    elif language.kind is Kind.CONCAT:
        items = flattened(language, Kind.CONCAT)
        for at, item in enumerate(items):
            if has_assertion(item):
                after = room + sum(widths(later)[0] for later in items[at + 1 :])
                yield from _inner_violations(item, chain([before, *items[:at]]), after)
