"""The values of keywords, checked. Each function takes a subschema and one of its keywords."""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from maskwright.constraints.json_text import Path, describe, locate
from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.languages.json_schema.shapes.model import Exact
from maskwright.languages.json_schema.terms import Subschema
from maskwright.program.nodes import PLENTY
from maskwright.program.regular import UNBOUNDED

_T = TypeVar("_T")

_MOST_DIGITS = 400
_TOO_LARGE = 10**_MOST_DIGITS
_TYPE_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "true or false"}


def malformed(value: Any, expected: str, path: Path) -> ConstraintError:
    """The error for a value that is not what its keyword takes."""
    return ConstraintError(f"must be {expected}, not {describe(value)}", locate(path))


def typed(subschema: Subschema, keyword: str, default: _T) -> _T:
    """The value, which must be of the default's type."""
    value = subschema.data.get(keyword, default)
    if not isinstance(value, type(default)):
        raise malformed(value, _TYPE_NAMES[type(default)], (subschema.path, keyword))
    return value


def exact(value: Any, path: Path) -> Exact:
    """A number, without rounding. A float stands for its shortest decimal."""
    if isinstance(value, float) and math.isfinite(value):
        value = Decimal(repr(value))
    if type(value) is int:
        if -_TOO_LARGE < value < _TOO_LARGE:
            return value
    elif not isinstance(value, Decimal):
        raise malformed(value, "a number", path)
    elif abs(value.adjusted()) < _MOST_DIGITS and len(str(value)) < _MOST_DIGITS:
        return Fraction(value)
    raise UnsupportedError(f"numbers must stay within {_MOST_DIGITS} digits", locate(path))


def least(subschema: Subschema, keyword: str, default: int = 0) -> int:
    """A lower bound on a count."""
    count = _count(subschema, keyword, default)
    if count >= PLENTY:
        raise UnsupportedError("no output can be that long", locate((subschema.path, keyword)))
    return count


def most(subschema: Subschema, keyword: str) -> int:
    """An upper bound on a count. It is `UNBOUNDED` if no output could be that long."""
    count = _count(subschema, keyword, UNBOUNDED)
    return count if count < PLENTY else UNBOUNDED


def _count(subschema: Subschema, keyword: str, default: int) -> int:
    value = subschema.data.get(keyword, default)
    if type(value) is int and value >= 0:
        return value
    path = (subschema.path, keyword)
    if isinstance(value, Decimal | float) and (count := exact(value, path)) >= 0 == count % 1:
        return int(count)
    raise malformed(value, "a whole number that is not negative", path)


def names(value: Any, path: Path) -> tuple[str, ...]:
    """A list of property names."""
    if isinstance(value, list):
        try:
            check_encodable(value, path)
        except TypeError:
            at = next(at for at, name in enumerate(value) if not isinstance(name, str))
            raise malformed(value[at], "a property name", (path, at)) from None
        return tuple(value)
    expected = "an array of property names"
    if isinstance(value, bool):
        expected += ', given beside the "properties" that it speaks of'
    raise malformed(value, expected, path)


def check_encodable(texts: Iterable[str], path: Path) -> None:
    """Refuse texts that an output would have to hold and UTF-8 cannot."""
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        point = ord(error.object[error.start])
        reason = f"the lone surrogate U+{point:04X} is not a character, so no output can hold it"
        raise ConstraintError(reason, locate(path)) from None
