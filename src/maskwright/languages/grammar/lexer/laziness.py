"""Narrows a regex with lazy quantifiers to the texts that it matches in a lexer.

`/".*?"/` has the text `"a" and "b"`, but a match stops at the second quote. So the stretch from a
lazy repetition to the last required item keeps only its shortest matches. What is optional after
that stays greedy, as the flags do in `/\\/.*?\\/[a-z]*/`.
"""

from maskwright.languages.grammar.lexer.algebra import (
    chain,
    difference,
    flattened,
    may_contain,
    rebuilt,
    shortest_matches,
)
from maskwright.languages.regex.assertions import lookahead
from maskwright.languages.regex.marks import LazyRepeat
from maskwright.languages.regex.measures import widths
from maskwright.program.regular import UNBOUNDED, Kind, Regular, chars, concat, repeat, union


def lazy_matches(language: Regular) -> Regular:
    """The texts that a match can cover."""
    if isinstance(language, LazyRepeat):
        least = language.numbers[0]
        return repeat(lazy_matches(language.parts[0]), least, least)
    if language.kind in (Kind.COMPLEMENT, Kind.AHEAD):
        return language
    if language.kind is not Kind.CONCAT:
        return rebuilt(language, lazy_matches)

    items = flattened(language, Kind.CONCAT)
    lazy = [at for at, item in enumerate(items) if _ends_lazily(item)]
    required = [at for at, item in enumerate(items) if at not in lazy and widths(item)[0]]
    if not lazy or not required or required[-1] < lazy[0]:
        return concat(*map(lazy_matches, items))
    first, last = lazy[0], required[-1]
    if items[last].kind is Kind.REPEAT:
        (body,), (least, most) = items[last].parts, items[last].numbers
        spare = most if most == UNBOUNDED else most - least
        items[last : last + 1] = repeat(body, least, least), repeat(body, 0, spare)
    before, after = map(lazy_matches, items[:first]), map(lazy_matches, items[last + 1 :])
    return chain([*before, _shortest(items[first : last + 1]), *after])


def _ends_lazily(language: Regular) -> bool:
    """Whether it has a lazy repetition that only what comes after it can stop."""
    if isinstance(language, LazyRepeat):
        return True
    if language.kind in (Kind.COMPLEMENT, Kind.AHEAD):
        return False
    if language.kind is not Kind.CONCAT:
        return any(map(_ends_lazily, language.parts))
    for part in reversed(language.parts):
        if _ends_lazily(part):
            return True
        if widths(part)[0]:
            break
    return False


def _shortest(items: list[Regular]) -> Regular:
    """The usual case, `.*?"`, needs no complement: it is `[^"]*"`."""
    loop, end = items[0], items[-1]
    if end.kind is Kind.TEXT and len(end.numbers) == 1:
        end = chars([(end.numbers[0], end.numbers[0])])
    is_simple = len(items) == 2 and loop.kind is Kind.REPEAT and loop.numbers[0] == 0
    if is_simple and loop.parts[0].kind is Kind.CHARS and end.kind is Kind.CHARS:
        return concat(repeat(difference(loop.parts[0], end), *loop.numbers), end)
    return shortest_matches(concat(*map(_with_ordered_choice, items)))


def _with_ordered_choice(item: Regular) -> Regular:
    r"""In `(\\.|[^"])*?"`, a backslash takes a quote along: the first option is tried first."""
    if not isinstance(item, LazyRepeat) or item.parts[0].kind is not Kind.UNION:
        return item
    options = list(item.parts[0].parts)
    for at, option in enumerate(options):
        earlier = [other for other in item.parts[0].parts[:at] if widths(other)[1] > 1]
        if option.kind is Kind.CHARS and (
            rivals := [other for other in earlier if may_contain(_first(other), option)]
        ):
            options[at] = concat(lookahead(union(*rivals), wanted=False), option)
    return repeat(union(*options), *item.numbers)


def _first(language: Regular) -> Regular:
    """A part of the language that has its first character."""
    while language.kind is Kind.CONCAT and widths(language.parts[0])[0]:
        language = language.parts[0]
    return Regular(Kind.TEXT, (), language.numbers[:1]) if language.kind is Kind.TEXT else language
