"""Sets of numbers, in exact arithmetic. An integer is a multiple of 1, however it is written."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from maskwright.languages.json_schema.shapes.model import HIGHEST, LOWEST, Bound, Exact, Numbers


def contains(shape: Numbers, value: Exact) -> bool:
    """Whether the number is in the set."""
    return (
        shape.low <= (value, 0) <= shape.high
        and (shape.step is None or value % shape.step == 0)
        and value not in shape.excluded
        and all(value % step for step in shape.excluded_steps)
    )


def meet(first: Numbers, second: Numbers) -> Numbers:
    """The numbers in both."""
    step = first.step or second.step
    if first.step and second.step:
        step = common_multiple(first.step, second.step)
    return Numbers(
        max(first.low, second.low),
        min(first.high, second.high),
        step,
        first.excluded_steps | second.excluded_steps,
        first.excluded | second.excluded,
        first.integer or second.integer,
    )


def subtract(shape: Numbers, other: Numbers) -> Iterator[Numbers]:
    """The numbers outside `other`. That comes straight from keywords: it has no exclusions."""
    if shape.low < other.low:
        yield replace(shape, high=min(shape.high, (other.low[0], other.low[1] - 1)))
    if shape.high > other.high:
        yield replace(shape, low=max(shape.low, (other.high[0], other.high[1] + 1)))
    if other.step is not None:
        yield replace(shape, excluded_steps=shape.excluded_steps | {other.step})


def covers(wide: Numbers, narrow: Numbers) -> bool:
    """True only if the first has every number of the second, in every spelling."""
    return (
        wide.low <= narrow.low
        and wide.high >= narrow.high
        and (wide.step is None or (narrow.step is not None and narrow.step % wide.step == 0))
        and wide.excluded_steps <= narrow.excluded_steps
        and wide.excluded <= narrow.excluded
        and wide.integer <= narrow.integer
    )


def is_empty(shape: Numbers) -> bool:
    """Whether the set has no number."""
    members = enumerate_members(shape)
    return members is not None and next(members, None) is None


def enumerate_members(shape: Numbers) -> Iterator[Exact] | None:
    """The numbers in order, or None if there is no end to them."""
    step = shape.step
    if shape.low > shape.high or (
        step and any(step % barred == 0 for barred in shape.excluded_steps)
    ):
        return iter(())
    if shape.low == LOWEST or shape.high == HIGHEST:
        return None
    candidates: Iterator[Exact]
    if step is not None:
        first, last = multiples(shape.low, shape.high, step)
        candidates = (count * step for count in range(first, last + 1))
    elif shape.low[0] == shape.high[0]:
        candidates = iter([Fraction(shape.low[0])])
    else:
        return None
    return (value for value in candidates if contains(shape, value))


def multiples(low: Bound, high: Bound, step: Exact) -> tuple[int, int]:
    """The first and the last count of steps that lie between two finite bounds."""
    below, above = divmod(low[0], step), divmod(high[0], step)
    first = below[0] + (below[1] > 0 or low[1] > 0)
    last = above[0] - (above[1] == 0 and high[1] < 0)
    return int(first), int(last)


def common_multiple(first: Exact, second: Exact) -> Exact:
    """The least step whose multiples are those of both."""
    numerator = math.lcm(first.numerator, second.numerator)
    denominator = math.gcd(first.denominator, second.denominator)
    return numerator if denominator == 1 else Fraction(numerator, denominator)
