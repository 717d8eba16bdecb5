"""Spells sets of numbers.

A parser keeps an integer as it is and rounds anything else to a double. So a number with a
fraction or an exponent gets bounds of its own, inside which it is valid both before and after.
"""

import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import numbers
from maskwright.languages.json_schema.shapes.model import Bound, Exact, Numbers
from maskwright.program.nodes import Number

_WIDTH = 80
_DOUBLE_DIGITS = 15
"""A decimal with at most this many significant digits comes back from a double unchanged."""
_EXACT_INTEGERS = 1 << 53
_LARGEST_STEP = 10**18
_LARGEST_DOUBLE = int(Decimal(repr(sys.float_info.max)))


def spellings(value: Exact, *, integer: bool) -> list[str]:
    """The ways to write a constant. One given as an integer stays one, as typed clients expect."""
    if isinstance(value, int):
        return [str(value)]
    digits, power = _decimal(value)
    in_full = f"{Decimal(f'{digits}e{power}'):f}"
    if integer or not -_LARGEST_DOUBLE <= value <= _LARGEST_DOUBLE:
        return [in_full]
    rounded = float(value)
    found = [in_full] if power < 0 or rounded == value else []
    if Fraction(repr(rounded)) == value:
        found.append(repr(rounded))
    return found or [f"{digits}e{power}"]


def number_nodes(context: SchemaContext, shape: Numbers) -> Iterator[Number]:
    """Nodes for all of the shape's numbers, in each form that they can take."""
    step = None if shape.step is None else _step(context, shape.step)
    excluded_steps = tuple([_step(context, barred) for barred in sorted(shape.excluded_steps)])
    context.spend(8 * len(shape.excluded))
    for low, high in _ranges(shape):
        integers = _integers(context, shape, low, high)
        decimals = None if shape.integer else _decimals(shape, low, high)
        if decimals and step is None and not excluded_steps and _can_share(low, high):
            yield Number("either", _decimal(decimals[0]), _decimal(decimals[1]))
            continue
        if integers:
            yield integers
        if decimals:
            precision = _DOUBLE_DIGITS if step or excluded_steps else _WIDTH
            lowest, highest = map(_decimal, decimals)
            yield Number("decimal", lowest, highest, step, excluded_steps, precision)


def _ranges(shape: Numbers) -> Iterator[tuple[Bound, Bound]]:
    low = shape.low
    for value in sorted(shape.excluded):
        if low <= (value, 0) <= shape.high:
            if low <= (value, -1):
                yield low, (value, -1)
            low = (value, 1)
    if low <= shape.high:
        yield low, shape.high


def _can_share(low: Bound, high: Bound) -> bool:
    """Whether one node can serve for integers and decimals: no bound is too large for a double."""
    return all(
        isinstance(end, float) or -_EXACT_INTEGERS < end < _EXACT_INTEGERS for end, _ in (low, high)
    )


def _integers(context: SchemaContext, shape: Numbers, low: Bound, high: Bound) -> Number | None:
    step = numbers.common_multiple(shape.step or 1, 1)
    if any(step % barred == 0 for barred in shape.excluded_steps):
        return None
    first, negated_last = _first_integer(low), _first_integer(_mirrored(high))
    nearest = max(first or 0, negated_last or 0, 0)
    width = max(_WIDTH, len(str(nearest)) + 20)
    largest = 10**width - 1
    first = -largest if first is None else max(first, -largest)
    last = largest if negated_last is None else min(-negated_last, largest)
    if first > last:
        return None
    return Number(
        "integer",
        (-1, width) if first == -largest else (first, 0),
        (1, width) if last == largest else (last, 0),
        None if step == 1 else _step(context, step),
        tuple([_step(context, barred) for barred in sorted(shape.excluded_steps)]),
        width,
        width,
    )


def _first_integer(low: Bound) -> int | None:
    value, nudge = low
    if isinstance(value, float):
        return None
    if isinstance(value, Fraction) and _EXACT_INTEGERS < abs(value) <= _LARGEST_DOUBLE:
        value = max(value, Fraction(float(value)))  # A validator has rounded the bound itself.
    return math.floor(value) + 1 if nudge else math.ceil(value)


def _decimals(shape: Numbers, low: Bound, high: Bound) -> tuple[Exact, Exact] | None:
    # Past 2**53, rounding turns a multiple of the step into some other integer.
    largest = _EXACT_INTEGERS if shape.step or shape.excluded_steps else _LARGEST_DOUBLE
    lowest = max(_first_decimal(low), -largest)
    highest = min(-_first_decimal(_mirrored(high)), largest)
    return (lowest, highest) if lowest <= highest else None


def _first_decimal(low: Bound) -> Exact:
    """A lower bound that keeps a decimal within `low`, both exactly and rounded to a double."""
    value, nudge = low
    if isinstance(value, float) or value < -_LARGEST_DOUBLE:
        return -_LARGEST_DOUBLE
    if value >= _LARGEST_DOUBLE:
        return value + nudge
    rounded = float(value)
    if nudge or (isinstance(value, int) and rounded < value):
        return max(value, Fraction(repr(math.nextafter(rounded, math.inf))))
    return value


def _mirrored(bound: Bound) -> Bound:
    return -bound[0], -bound[1]


def _step(context: SchemaContext, step: Exact) -> tuple[int, int]:
    digits, power = _decimal(step)
    if digits >= _LARGEST_STEP:
        raise context.unsupported(
            '"multipleOf" can have 18 significant digits at most, all combined'
        )
    return digits, power


def _decimal(value: Exact) -> tuple[int, int]:
    """The digits, without trailing zeros, and the power of ten."""
    places = value.denominator.bit_length() - 1
    written = str(value.numerator * 10**places // value.denominator)
    digits = written.rstrip("0")
    return (int(digits), len(written) - len(digits) - places) if value else (0, 0)
