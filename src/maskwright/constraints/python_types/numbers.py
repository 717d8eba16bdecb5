"""The schemas of Pydantic's numbers, from the settings of their validators."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from maskwright.constraints.python_types.fragments import (
    BOUNDS,
    NUMERAL,
    Schema,
    any_decimal,
    exact_multiples,
    matching,
    narrowed,
    within,
)

_WITHIN_TOLERANCE = 1 << 22
"""Pydantic lets a float be 1e-9 off a multiple. Up to this size, rounding errs by less."""
_QUOTIENT_DIGITS = 25
"""Python cannot take a decimal's remainder once the quotient has more than 28 digits."""
_PLACES = 10**12
"""A fraction's bound is rounded inwards to a multiple of one over this."""


def float_multiples(step: float) -> Schema:
    """The sizes at which Pydantic finds each multiple of the step to be one.

    It rejects 10000000.2 as a multiple of 0.1. Large whole numbers pass if the float is as close to
    the step as it is for 0.1 and 0.01, since the product then rounds back to them.
    """
    if sizes := exact_multiples(step):
        return sizes
    exact = Fraction(repr(step))
    largest = math.floor(exact * 2**50)
    small = within(min(largest, _WITHIN_TOLERANCE - 1))
    if abs(Fraction(step) / exact - 1) > Fraction(1, 2**54):
        return small
    return {"anyOf": [small, {"multipleOf": 1, **within(min(largest, 2**53))}]}


def decimal_schema(settings: Mapping[str, Any]) -> Schema:
    """A number, or a numeral in quotes. With bounds it is a number: a string takes none."""
    number = {
        keyword: settings[name]
        for name, keyword in BOUNDS.items()
        if settings.get(name) is not None
    }
    if (step := settings.get("multiple_of")) is not None:
        size = math.floor(Fraction(str(step)) * 10**_QUOTIENT_DIGITS)
        number = narrowed(number | {"multipleOf": step}, within(size))
    digits, places = settings.get("max_digits"), settings.get("decimal_places")
    if digits is None and places is None:
        return {"type": "number"} | number if number else any_decimal()
    if digits is None:
        sizes = [{"multipleOf": Decimal(1).scaleb(-(places or 0))}]
    else:
        sizes = [_fixed(digits, n) for n in (range(digits + 1) if places is None else [places])]
    return {"type": "number", **number, "anyOf": sizes}


def fraction_schema(settings: Mapping[str, Any]) -> Schema:
    """A number, or a string such as "2/3". With bounds a number, and with a step a whole one."""
    number: Schema = {}
    for name, keyword in BOUNDS.items():
        if settings.get(name) is not None:
            bound = Fraction(settings[name])
            if bound.denominator > 1:  # The float that is written could fall on either side of it.
                is_lower = name[0] == "g"
                inner = (
                    math.floor(bound * _PLACES) + 1 if is_lower else math.ceil(bound * _PLACES) - 1
                )
                number[keyword] = Decimal(inner) / _PLACES
            else:
                number[keyword] = bound.numerator
    if (step := settings.get("multiple_of")) is not None:
        return {"type": "integer", **number, "multipleOf": Fraction(step).numerator}
    quoted = {"type": "string", "format": "fraction"}
    return {"type": "number", **number} if number else {"anyOf": [{"type": "number"}, quoted]}


def complex_schema() -> Schema:
    """A string such as "1.5-2j"."""
    return matching(f"{NUMERAL}(?:j|[+-]{NUMERAL.removeprefix('-?')}j)?")


def _fixed(digits: int, places: int) -> Schema:
    """The numbers with at most `places` digits after the point, of `digits` in all."""
    bound = Decimal(1).scaleb(digits - places)
    step = Decimal(1).scaleb(-places)
    schema = {"multipleOf": step, "exclusiveMinimum": -bound, "exclusiveMaximum": bound}
    # Pydantic counts the digit of a zero as one before the point.
    return schema if digits > places else {**schema, "not": {"const": 0}}
