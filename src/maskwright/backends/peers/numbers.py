"""JSON numbers as rules. Bounds and steps are exact; what is given up is the rarer spellings."""

import math
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from maskwright.backends.peers.automaton import determinize
from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.rules import Rules
from maskwright.backends.peers.strings import one_character
from maskwright.backends.peers.terminals import either, join, ranges_within, times
from maskwright.program.nodes import Number
from maskwright.program.regular import EMPTY, NOTHING, Regular, chars, text

DIGITS = 20
"""The most digits on each side of the point. They cover every int64, uint64 and float64."""

_LISTED_MULTIPLES = 128
_TRAILING_ZEROS = 2
_SMALLEST_EXPONENT = -300
_MINUS, _POINT, _ZERO = text("-"), text("."), text("0")


def needs_remainders(number: Number) -> bool:
    """Whether its rules take one character at a time, since no short regex has its multiples."""
    if number.step is None or _step(number)[0] == 1:
        return False
    return _value(number.high) - _value(number.low) > _LISTED_MULTIPLES * _value(number.step)


def number_rule(number: Number, rules: Rules, *, by_character: bool) -> int:
    """The rule for a number.

    A greedy lexer prefers a terminal for a whole number to one for its first digit. So if any
    number in a grammar `needs_remainders`, all of them must go `by_character`.
    """
    if number.excluded:
        raise Refusal("a number that must not be an integer or a multiple", "not", "oneOf", "if")
    low, high = _value(number.low), _value(number.high)
    sides = [(EMPTY, max(low, Fraction()), high)] if high >= 0 else []
    if low == -high and low < 0:
        sides = [(times(_MINUS, 0, 1), Fraction(), high)]
    elif low < 0:
        sides.append((_MINUS, max(-high, Fraction()), -low))
    if needs_remainders(number):
        return rules.one_of(*(_by_remainder(number, *side, rules) for side in sides))
    magnitudes = _magnitudes if number.step is None else _multiples
    spellings = either(join(sign, magnitudes(number, *ends)) for sign, *ends in sides)
    return _divisible(spellings, 1, 0, rules) if by_character else rules.add(spellings)


def _value(decimal: tuple[int, int]) -> Fraction:
    return decimal[0] * Fraction(10) ** decimal[1]


def _magnitudes(number: Number, low: Fraction, high: Fraction) -> Regular:
    digits = min(number.precision, number.width)
    options = []
    if number.form != "decimal":
        options.append(_integers(math.ceil(low), min(int(high), 10 ** min(digits, DIGITS) - 1)))
    if number.form != "integer":
        whole = min(len(str(int(high))), DIGITS, digits // 2)
        places = min(DIGITS, digits - whole)
        last = min(int(high * 10**places), 10 ** (whole + places) - 1)
        options.append(_decimals(math.ceil(low * 10**places), last, places))
        options.append(_scientific(low, high, min(DIGITS, digits - 1)))
    return either(options)


def _step(number: Number) -> tuple[int, int]:
    """The step as a divisor that has no trailing zeros, and a power of ten."""
    divisor, power = number.step or (1, 0)
    while divisor % 10 == 0:
        divisor, power = divisor // 10, power + 1
    if abs(power) >= DIGITS:
        raise Refusal(f"a step with more than {DIGITS} digits", "multipleOf")
    return divisor, power


def _in_units(number: Number, low: Fraction, high: Fraction) -> tuple[int, int]:
    """The range, counted in the step's power of ten."""
    power = _step(number)[1]
    digits = min(number.precision, number.width - abs(power), DIGITS)
    unit = Fraction(10) ** power
    return math.ceil(low / unit), min(int(high / unit), 10**digits - 1)


def _multiples(number: Number, low: Fraction, high: Fraction) -> Regular:
    """The multiples of a power of ten, or else a list of the few that there are."""
    (divisor, power), (first, last) = _step(number), _in_units(number, low, high)
    if divisor == 1:
        return _scaled(number, first, last, power)
    counts = range(first + -first % divisor, last + 1, divisor)
    return either(_scaled(number, count, count, power) for count in counts)


def _by_remainder(
    number: Number, sign: Regular, low: Fraction, high: Fraction, rules: Rules
) -> int:
    """The rule for the sign and then a multiple of the step."""
    (divisor, power), (first, last) = _step(number), _in_units(number, low, high)
    if power <= 0:
        return _divisible(join(sign, _scaled(number, first, last, power)), divisor, -power, rules)
    # The zeros stay outside the automaton, whose remainders they would multiply.
    leading = _divisible(join(sign, _integers(max(first, 1), last)), divisor, 0, rules)
    zeros = _divisible(_scaled(number, 0, 0, 0), 1, 0, rules)
    positive = rules.series(leading, *[rules.add(_ZERO)] * (power - 1), zeros)
    return positive if first else rules.one_of(positive, zeros)


def _scaled(number: Number, first: int, last: int, power: int) -> Regular:
    """The numbers from `first` to `last`, each times 10 to the `power`."""
    if power >= 0:
        positive = join(_integers(max(first, 1), last), text("0" * power))
        return join(either([positive, _integers(first, min(last, 0))]), _no_fraction(number))
    unit = 10**-power
    integers = _integers(-(-first // unit), last // unit)
    decimals = join(_decimals(first, last, -power), times(_ZERO, 0, _TRAILING_ZEROS))
    forms = {"integer": [integers], "decimal": [decimals], "either": [integers, decimals]}
    return either(forms[number.form])


def _no_fraction(number: Number) -> Regular:
    """What may follow a whole number's digits."""
    if number.form == "integer":
        return EMPTY
    return times(join(_POINT, times(_ZERO, 1, _TRAILING_ZEROS)), int(number.form == "decimal"), 1)


def _divisible(spellings: Regular, divisor: int, places: int, rules: Rules) -> int:
    """The spellings whose value, times 10 to the `places`, is a multiple of the divisor."""
    automaton = determinize(spellings, rules.work)
    assert automaton is not None
    start, remainders = _Progress(0, 0, None), _Remainders(divisor)
    numbers, pending = {start: rules.reserve()}, [start]
    for here in pending:
        labels: dict[_Progress, str] = defaultdict(str)
        for target, label in automaton.edges[here.state].items():
            for low, high in ranges_within(label):
                for character in map(chr, range(low, high + 1)):
                    labels[here.after(character, target, remainders, places)] += character
        rules.work.spend(len(labels) // 2)
        options = []
        for there, characters in labels.items():
            if there not in numbers:
                numbers[there] = rules.reserve()
                pending.append(there)
            options.append(rules.series(rules.add(one_character(characters)), numbers[there]))
        padded = here.remainder * 10 ** (places - (here.places or 0))
        if here.state in automaton.accepting and padded % divisor == 0:
            options.append(rules.series())
        rules.define(numbers[here], *options)
    return numbers[start]


class _Remainders:
    """Merges the remainders that the same further digits turn into multiples."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        self._by_ending: dict[tuple[int, int], int] = {}

    def like(self, value: int) -> int:
        """Two values that have the same shortest ending have all the same longer ones too."""
        scale = 1
        while (ending := -value * scale % self._divisor) >= scale:
            scale *= 10
        return self._by_ending.setdefault((scale, ending), value % self._divisor)


class _Progress(NamedTuple):
    """How far the reading of a multiple has come. `places` is None before the point."""

    state: int
    remainder: int
    places: int | None

    def after(
        self, character: str, state: int, remainders: _Remainders, places: int
    ) -> "_Progress":
        if character == ".":
            return _Progress(state, self.remainder, 0)
        if not character.isdigit() or self.places == places:  # Only zeros follow the last place.
            return self._replace(state=state)
        remainder = remainders.like(self.remainder * 10 + int(character))
        return _Progress(state, remainder, None if self.places is None else self.places + 1)


def _integers(first: int, last: int) -> Regular:
    """The numbers from `first`, which is not negative, to `last`, without leading zeros."""
    if first > last:
        return NOTHING
    if first == 0:
        return either([_ZERO, _integers(1, last)])
    short, long = len(str(first)), len(str(last))
    if short == long:
        return _block(first, last, short)
    options = []
    if first > 10 ** (short - 1):
        options.append(_block(first, 10**short - 1, short))
        short += 1
    if last < 10**long - 1:
        options.append(_block(10 ** (long - 1), last, long))
        long -= 1
    if short <= long:
        options.append(join(_digit(1, 9), times(_digit(0, 9), short - 1, long - 1)))
    return either(options)


def _block(first: int, last: int, length: int) -> Regular:
    """The numbers from `first` to `last`, padded with leading zeros to `length` digits."""
    if last - first == 10**length - 1:
        return times(_digit(0, 9), length, length)
    pieces = _split(first, last, 10 ** (length - 1))
    return either(join(_digit(a, b), _block(c, d, length - 1)) for a, b, c, d in pieces)


def _decimals(first: int, last: int, places: int) -> Regular:
    """The numbers from `first` to `last`, over 10 to the `places`, written with a point."""
    pieces = _split(first, last, 10**places)
    return either(join(_integers(a, b), _POINT, _fraction(c, d, places)) for a, b, c, d in pieces)


def _fraction(first: int, last: int, places: int) -> Regular:
    """One to `places` digits that give from `first` to `last` when padded with trailing zeros."""
    if last - first == 10**places - 1:
        return times(_digit(0, 9), 1, places)
    if not last:
        return times(_ZERO, 1, places)
    return either(
        join(_digit(a, b), times(_fraction(c, d, places - 1), int(c > 0), 1))
        for a, b, c, d in _split(first, last, 10 ** (places - 1))
    )


def _split(first: int, last: int, unit: int) -> Iterator[tuple[int, int, int, int]]:
    """Cuts a range into products: a range of quotients by `unit`, and a range of remainders."""
    if first > last:
        return
    (low, start), (high, end) = divmod(first, unit), divmod(last, unit)
    if low == high:
        yield low, high, start, end
        return
    if start:
        yield low, low, start, unit - 1
        low += 1
    if end < unit - 1:
        yield high, high, 0, end
        high -= 1
    if low <= high:
        yield low, high, 0, unit - 1


def _scientific(low: Fraction, high: Fraction, places: int) -> Regular:
    """`d.ddde±n`, for each `n` at which all such numbers lie from `low` to `high`."""
    if not high:
        return NOTHING
    first = _SMALLEST_EXPONENT
    if low:
        first = max(first, _exponent(low) + (low > Fraction(10) ** _exponent(low)))
    last = _exponent(high) - 1
    positive = join(
        times(text("+"), 0, 1), times(_ZERO, 0, 1), _integers(max(first, 0), min(last, 9))
    )
    large = join(times(text("+"), 0, 1), _integers(max(first, 10), last))
    negative = join(_MINUS, times(_ZERO, 0, 1), _integers(max(-last, 1), min(-first, 9)))
    small = join(_MINUS, _integers(max(-last, 10), -first))
    fraction = times(join(_POINT, times(_digit(0, 9), 1, places)), 0, 1)
    exponent = either([positive, large, negative, small])
    return join(_digit(1, 9), fraction, one_character("eE"), exponent)


def _exponent(value: Fraction) -> int:
    """The floor of a positive value's logarithm to base 10."""
    guess = Decimal(value.numerator).adjusted() - Decimal(value.denominator).adjusted()
    return guess - (value < Fraction(10) ** guess)


def _digit(low: int, high: int) -> Regular:
    return chars([(ord("0") + low, ord("0") + high)])
