"""Regular expressions for the whole numbers, dates, times and durations between two bounds.

JSON Schema bounds only numbers. Each pattern here is for a whole string. Bounds are included.
"""

import re
from collections.abc import Iterator
from datetime import timedelta

NOTHING = "[]"

_FRACTION = r"(?:\.[0-9]{1,6})?"
_UP_TO_59 = "[0-5]?[0-9]"
_SECONDS = f"(?:{_UP_TO_59}{_FRACTION}S)?"
_MINUTES = f"(?:{_UP_TO_59}M)?{_SECONDS}"
_UNITS = (
    (timedelta(days=1), 99_999, "P{}D", f"(?:T(?:(?:1?[0-9]|2[0-3])H)?{_MINUTES})?"),
    (timedelta(hours=1), 99_999, "PT{}H", _MINUTES),
    (timedelta(minutes=1), 99_999, "PT{}M", _SECONDS),
    (timedelta(seconds=1), 999_999_999, "PT{}S", None),
)
"""A duration's largest unit: its length, greatest count and spelling, and the rest after it."""


def between(low: str, high: str) -> str:
    """The texts from `low` to `high`, which are alike but for their digits, as two dates are."""
    if low >= high:
        return _escaped(low) if low == high else NOTHING
    at = next(at for at, (one, other) in enumerate(zip(low, high, strict=True)) if one != other)
    first, last, low_rest, high_rest = int(low[at]), int(high[at]), low[at + 1 :], high[at + 1 :]
    zeros, nines = re.sub("[0-9]", "0", low_rest), re.sub("[0-9]", "9", low_rest)
    options = []
    if low_rest != zeros:
        options.append(f"{first}{between(low_rest, nines)}")
        first += 1
    if high_rest != nines:
        options.append(f"{last}{between(zeros, high_rest)}")
        last -= 1
    if first <= last:
        any_rest = re.sub("0+", lambda run: f"[0-9]{{{len(run[0])}}}", _escaped(zeros))
        options.append(f"[{first}-{last}]{any_rest}")
    return f"{_escaped(low[:at])}(?:{'|'.join(options)})"


def integers(low: int, high: int) -> str:
    """The whole numbers from `low` to `high`, each in the one way that Python writes it."""
    options = [f"-{pattern}" for pattern in _naturals(max(1, -high), -low)]
    options += _naturals(max(0, low), high)
    return f"(?:{'|'.join(options)})" if options else NOTHING


def durations(low: timedelta, high: timedelta) -> str:
    """ISO 8601 durations from `low` to `high`, such as PT1H30M. None has weeks, months or years."""
    zero = timedelta(0)
    options = list(_durations(max(zero, low), high))
    if low < zero:
        options += [f"-{pattern}" for pattern in _durations(max(zero, -min(high, zero)), -low)]
    return "|".join(options) or NOTHING


def _naturals(low: int, high: int) -> Iterator[str]:
    if low > high:
        return
    shortest, longest = len(str(low)), len(str(high))
    if shortest == longest:
        yield between(str(low), str(high))
        return
    yield between(str(low), "9" * shortest)
    if longest > shortest + 1:
        yield f"[1-9][0-9]{{{shortest},{longest - 2}}}"
    yield between(str(10 ** (longest - 1)), str(high))


def _durations(low: timedelta, high: timedelta) -> Iterator[str]:
    """A count of a unit may have a rest after it if one more unit is within the bounds too."""
    for unit, most, spelling, rest in _UNITS:
        first, last = -(-low // unit), min(high // unit, most)
        if first < last:
            counts = integers(first, last - 1)
            yield (
                spelling.format(counts + _FRACTION)
                if rest is None
                else spelling.format(counts) + rest
            )
        if first <= last:
            yield spelling.format(last)


def _escaped(text: str) -> str:
    return text.replace(".", r"\.")
