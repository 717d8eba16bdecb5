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


def number_rule(number: Number, rules: Rules) -> int:
    """The rule for a number."""
    if number.excluded:
        raise Refusal(
            "a number that must not be an integer or a multiple",
            "not",
            "oneOf",
            "if",
            "maxContains",
        )
    low, high = _value(number.low), _value(number.high)
    sides = [(EMPTY, max(low, Fraction()), high)] if high >= 0 else []
    if low == -high and low < 0:
        sides = [(times(_MINUS, 0, 1), Fraction(), high)]
    elif low < 0:
        sides.append((_MINUS, max(-high, Fraction()), -low))
    if number.step is None:
        return rules.add(either(join(sign, _magnitudes(number, *ends)) for sign, *ends in sides))
    return rules.one_of(*(rule for side in sides for rule in _multiples(number, *side, rules)))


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


def _multiples(
    number: Number, sign: Regular, low: Fraction, high: Fraction, rules: Rules
) -> Iterator[int]:
    """Rules for the sign and then a multiple of the step, from `low` to `high`."""
    assert number.step is not None
    divisor, power = number.step
    while divisor % 10 == 0:
        divisor, power = divisor // 10, power + 1
    if abs(power) >= DIGITS:
        raise Refusal(f"a step with more than {DIGITS} digits", "multipleOf")
    unit = Fraction(10) ** power
    digits = min(number.precision, number.width - abs(power), DIGITS)
    first, last = math.ceil(low / unit), min(int(high / unit), 10**digits - 1)
    if divisor == 1:
        yield rules.add(join(sign, _scaled(number, first, last, power)))
    elif last - first < divisor * _LISTED_MULTIPLES:
        counts = range(first + -first % divisor, last + 1, divisor)
        yield rules.add(join(sign, either(_scaled(number, n, n, power) for n in counts)))
    elif power <= 0:
        spellings = join(sign, _scaled(number, first, last, power))
        yield _divisible(spellings, divisor, -power, rules)
    else:  # The zeros stay outside the automaton, whose remainders they would multiply.
        leading = _divisible(join(sign, _integers(max(first, 1), last)), divisor, 0, rules)
        yield rules.series(leading, *[rules.add(_ZERO)] * power, rules.add(_no_fraction(number)))
        if not first:
            yield rules.series(rules.add(_ZERO), rules.add(_no_fraction(number)))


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
    start = _Progress(0, 0, None)
    numbers, pending = {start: rules.reserve()}, [start]
    for here in pending:
        labels: dict[_Progress, str] = defaultdict(str)
        for target, label in automaton.edges[here.state].items():
            for low, high in ranges_within(label):
                for character in map(chr, range(low, high + 1)):
                    labels[here.after(character, target, divisor, places)] += character
        rules.work.spend(len(labels))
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


class _Progress(NamedTuple):
    """How far the reading of a multiple has come. `places` is None before the point."""

    state: int
    remainder: int
    places: int | None

    def after(self, character: str, state: int, divisor: int, places: int) -> "_Progress":
        if character == ".":
            return _Progress(state, self.remainder, 0)
        if character == "-" or self.places == places:  # Only zeros follow the last place.
            return self._replace(state=state)
        remainder = (self.remainder * 10 + int(character)) % divisor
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
