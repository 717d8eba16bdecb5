"""The operations on shapes of any type, each handed to the module for that type."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import arrays, numbers, objects, strings
from maskwright.languages.json_schema.shapes.model import (
    WHOLE,
    Arrays,
    Constants,
    Numbers,
    Objects,
    Oracle,
    Rank,
    Shape,
    Shapes,
    Strings,
)

_MOST_STEP_BITS = 4096


def intersect(
    context: SchemaContext, left: Shapes, right: Shapes, rank: Rank | None
) -> list[Shape]:
    """The values in both unions. The right one's keys are listed at `rank`, if there is one."""
    context.spend(len(left) * len(right) / 64)
    found = []
    for first in left:
        for second in right:
            if first.kind == second.kind and (shape := _meet(context, first, second, rank)):
                found.append(shape)
    return found


def _meet(context: SchemaContext, first: Shape, second: Shape, rank: Rank | None) -> Shape | None:
    if second in WHOLE or first is second:
        return first
    if first in WHOLE and not isinstance(first, Objects):
        return second
    context.spend(2)
    match first, second:
        case Objects(), Objects():
            return objects.meet(context, first, second, rank)
        case Constants(), _:
            return _select(context, first, second)
        case _, Constants():
            return _select(context, second, first)
        case Strings(), Strings():
            return strings.meet(first, second)
        case Numbers(), Numbers():
            merged = numbers.meet(first, second)
            if merged.step is not None and merged.step.numerator.bit_length() > _MOST_STEP_BITS:
                raise context.unsupported(
                    'the values of "multipleOf" have too large a common multiple'
                )
            return merged
        case Arrays(), Arrays():
            return arrays.meet(first, second)
    return None


def _select(context: SchemaContext, constants: Constants, other: Shape) -> Constants | None:
    values = _shared_values(context, constants, other)
    integer = constants.integer or (isinstance(other, Constants | Numbers) and other.integer)
    return Constants(constants.kind, values, integer) if values else None


def _shared_values(context: SchemaContext, constants: Constants, other: Shape) -> frozenset[Any]:
    values = constants.values
    if isinstance(other, Constants):
        context.spend(min(len(values), len(other.values)) / 64)
        return values & other.values
    context.spend(len(values) / 4)
    if isinstance(other, Strings):
        return frozenset([value for value in values if strings.contains(context, other, value)])
    assert isinstance(other, Numbers)
    return frozenset([value for value in values if numbers.contains(other, value)])


def subtract(oracle: Oracle, shape: Shape, other: Shape) -> Iterator[Shape]:
    """The values outside `other`, which has the same type and is not the result of a negation."""
    if other in WHOLE:
        return
    match shape, other:
        case Objects(), Objects():
            yield from objects.subtract(oracle, shape, other)
        case Constants(), _:
            oracle.context.spend(len(shape.values) / 64)
            if values := shape.values - _shared_values(oracle.context, shape, other):
                yield Constants(shape.kind, values, shape.integer)
        case Strings(), Constants():
            oracle.context.spend((len(shape.excluded) + len(other.values)) / 4)
            yield replace(shape, excluded=shape.excluded | other.values)
        case Numbers(), Constants():
            oracle.context.spend((len(shape.excluded) + len(other.values)) / 32)
            yield replace(shape, excluded=shape.excluded | other.values)
        case Strings(), Strings():
            yield from strings.subtract(shape, other)
        case Numbers(), Numbers():
            yield from numbers.subtract(shape, other)
        case Arrays(), Arrays():
            yield from arrays.subtract(oracle, shape, other)


def is_empty(oracle: Oracle, shape: Shape) -> bool:
    """True only if the shape has no value. For scalars it is exact."""
    if isinstance(shape, Constants) or shape in WHOLE:
        return False
    if isinstance(shape, Objects):
        return objects.is_empty(oracle, shape)
    if isinstance(shape, Strings):
        return strings.is_empty(oracle.context, shape)
    if isinstance(shape, Numbers):
        return numbers.is_empty(shape)
    return arrays.is_empty(oracle, shape)


def are_disjoint(oracle: Oracle, first: Shape, second: Shape) -> bool:
    """True only if no value is in both shapes, which are of one type."""
    if isinstance(first, Objects) and isinstance(second, Objects):
        return objects.are_disjoint(oracle, first, second)
    shared = _meet(oracle.context, first, second, None)
    return shared is None or is_empty(oracle, shared)
