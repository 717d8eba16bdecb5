"""The values of a row as text and as JSON, with no digit lost."""

import json
import math
from base64 import b64encode
from datetime import date, time
from decimal import Decimal
from typing import Any

from maskwright.constraints import json_text
from maskwright.errors import ConstraintError

_EXACT = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda word: _as_data(float(word)))


def as_text(value: Any) -> str:
    """A string as it is, nothing for None, a date as ISO 8601, and any other value as JSON."""
    value = value if isinstance(value, str) else _as_data(value)
    return value if isinstance(value, str) else "" if value is None else json_text.dumps(value)


def as_json(value: Any) -> str:
    """JSON text with exact numbers. It also takes what a workbook or Parquet can hold."""
    try:
        return json_text.dumps(value)
    except ConstraintError:
        return json_text.dumps(_as_data(value))


def parse_json(text: str) -> Any:
    """The value, in which no number is rounded. NaN, which pandas writes for nothing, is None."""
    try:
        return _EXACT.decode(text)
    except ArithmeticError:
        raise ValueError("a number has too many digits") from None


def _as_data(value: Any) -> Any:
    match value:
        case dict():
            return {name: _as_data(member) for name, member in value.items()}
        case list() | tuple():
            return list(map(_as_data, value))
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else json.dumps(value)
        case date() | time():
            return value.isoformat()
        case bytes():
            return b64encode(value).decode()
    return value if isinstance(value, str | int | float | Decimal | None) else str(value)
