"""The match that Python's `re` prefers, as a language that looks ahead.

Of all the matches at one place, `re` takes the first in its order: the earlier alternative, one
more round of a greedy loop, one fewer of a lazy one. That is the same as taking a later choice only
where no earlier one leads to a match. So `<|<=` is `<|(?!<)<=`, and `[0-9]+` is `[0-9]+(?![0-9])`.
"""

from functools import lru_cache
from typing import NamedTuple

from maskwright.languages.budget import Budget
from maskwright.languages.regex.marks import LAZY, LazyRepeat
from maskwright.languages.regex.measures import has_assertion
from maskwright.program.regular import (
    ANYTHING,
    EMPTY,
    UNBOUNDED,
    Kind,
    Regular,
    ahead,
    complement,
    concat,
    repeat,
    union,
)

_MOST_UNROLLED = 16
_MOST_LAZY_ROUNDS = 200
_MOST_OPTIONS = 100
_MOST_STEPS = 5000
_LARGEST_KEPT = 16_000
_WIDE = 128


class Preferred(NamedTuple):
    """With `is_plain`, one character settles every choice, so the match is also the longest."""

    language: Regular
    is_plain: bool


class _Rest(NamedTuple):
    """What is left to match. `firsts` has a bit for each ASCII character, and one for the rest."""

    language: Regular
    firsts: int
    may_be_empty: bool


class _NoOrderError(Exception):
    """The order of the matches has no small form."""


def preferred_match(language: Regular, budget: Budget) -> Preferred | None:
    """None for `&`, `~`, a loop over an empty text, or choices that depend on a large count."""
    budget.spend(len(language.code) / 64)
    is_kept = not language.kinds & LAZY and len(language.code) <= _LARGEST_KEPT
    return _kept_match(language) if is_kept else _match(language)


def _match(language: Regular) -> Preferred | None:
    chooser = _Chooser()
    try:
        found = chooser.choose(language, _Rest(EMPTY, 0, True))
    except _NoOrderError:
        return None
    return Preferred(found, not chooser.clashes and not has_assertion(language))


# Grammars share most of their terminals. A lazy regex equals the greedy one, so it cannot be a key.
_kept_match = lru_cache(256)(_match)


def _unless(language: Regular) -> Regular:
    return ahead(complement(concat(language, ANYTHING)))


class _Chooser:
    def __init__(self) -> None:
        self.clashes = 0
        """How many choices depend on more than the next character."""
        self._steps = 0
        self._starts: dict[int, _Rest] = {}

    def choose(self, language: Regular, rest: _Rest) -> Regular:
        """The preferred ways through the language, given that `rest` has to match after it."""
        parts = language.parts
        if not parts or language.kind is Kind.AHEAD:
            return language
        self._steps += len(parts)
        if self._steps > _MOST_STEPS:
            raise _NoOrderError
        match language.kind:
            case Kind.CONCAT:
                chosen = []
                for part in parts[:0:-1]:
                    chosen.append(self.choose(part, rest))
                    rest = self._then(part, rest)
                chosen.append(self.choose(parts[0], rest))
                return concat(*reversed(chosen))
            case Kind.UNION if len(parts) <= _MOST_OPTIONS:
                return self._first_of(parts, rest)
            case Kind.REPEAT:
                return self._loop(language, rest)
        raise _NoOrderError

    def _first_of(self, options: tuple[Regular, ...], rest: _Rest) -> Regular:
        chosen, earlier = [], list[_Rest]()
        for option in options:
            own = self._then(option, rest)
            rivals = [other.language for other in earlier if self._competes(other, own)]
            option = self.choose(option, rest)
            chosen.append(concat(_unless(union(*rivals)), option) if rivals else option)
            earlier.append(own)
        return union(*chosen)

    def _competes(self, first: _Rest, second: _Rest) -> bool:
        clashes = bool(first.firsts & second.firsts) or first.may_be_empty
        self.clashes += clashes
        return clashes or second.may_be_empty

    def _loop(self, loop: Regular, rest: _Rest) -> Regular:
        (body,), (least, most) = loop.parts, loop.numbers
        is_lazy = isinstance(loop, LazyRepeat)
        if most <= 1:
            options = [body] * most + [EMPTY] * (not least)
            return self._first_of(tuple(options[:: -1 if is_lazy else 1]), rest)
        if self._start_of(body).may_be_empty:
            raise _NoOrderError
        before, onward = self.clashes, self._then(repeat(body), rest)
        chosen, again = self.choose(body, onward), self._then(body, onward)
        depends_on_count = self.clashes > before
        pair = (rest, again) if is_lazy else (again, rest)
        needs_condition = least < most and self._competes(*pair)
        depends_on_count |= self.clashes > before and not is_lazy
        if least > 1 or most != UNBOUNDED:
            is_large = (least if most == UNBOUNDED else most) > _MOST_UNROLLED
            if is_large and (depends_on_count or has_assertion(chosen)):
                raise _NoOrderError
            if depends_on_count:
                return self.choose(_unrolled(loop), rest)
        if not needs_condition:
            return repeat(chosen, least, most)
        if is_lazy:
            if _MOST_LAZY_ROUNDS < most < UNBOUNDED:
                raise _NoOrderError
            spare = most if most == UNBOUNDED else most - least
            more = repeat(concat(_unless(rest.language), chosen), 0, spare)
            return concat(repeat(chosen, least, least), more)
        surely_ends = rest.may_be_empty and not has_assertion(rest.language)
        end = _unless(body if surely_ends else again.language)
        if most == UNBOUNDED:
            return concat(repeat(chosen, least), end)
        return union(repeat(chosen, most, most), concat(repeat(chosen, least, most - 1), end))

    def _then(self, language: Regular, rest: _Rest) -> _Rest:
        start = self._start_of(language)
        if rest.language is EMPTY:
            return start
        firsts = start.firsts | rest.firsts if start.may_be_empty else start.firsts
        whole = concat(language, rest.language)
        return _Rest(whole, firsts, start.may_be_empty and rest.may_be_empty)

    def _start_of(self, language: Regular) -> _Rest:
        if (known := self._starts.get(id(language))) is not None:
            return known
        kind, numbers = language.kind, language.numbers
        firsts, may_be_empty = 0, kind is not Kind.UNION
        if kind is Kind.CHARS:
            may_be_empty = False
            for low, high in zip(numbers[: 2 * _WIDE : 2], numbers[1::2], strict=False):
                firsts |= (2 << min(high, _WIDE)) - (1 << min(low, _WIDE))
                if high >= _WIDE:
                    break
        elif kind is Kind.TEXT and numbers:
            firsts, may_be_empty = 1 << min(numbers[0], _WIDE), False
        elif kind in (Kind.INTERSECTION, Kind.COMPLEMENT):
            raise _NoOrderError
        elif kind is not Kind.AHEAD:
            for part in map(self._start_of, language.parts):
                firsts |= part.firsts
                if kind is Kind.UNION:
                    may_be_empty |= part.may_be_empty
                elif not part.may_be_empty:
                    may_be_empty = kind is Kind.REPEAT and not numbers[0]
                    break
        self._starts[id(language)] = found = _Rest(language, firsts, may_be_empty)
        return found


def _unrolled(loop: Regular) -> Regular:
    (body,), (least, most) = loop.parts, loop.numbers
    again = LazyRepeat if isinstance(loop, LazyRepeat) else repeat
    if most == UNBOUNDED:
        return concat(*[body] * least, again(body, 0, most))
    spare = EMPTY
    for _ in range(most - least):
        spare = again(concat(body, spare), 0, 1)
    return concat(*[body] * least, spare)
