"""JSON text to data and back, with exact decimals and errors that say where."""

import json
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from maskwright.errors import ConstraintError, LimitError

_TOO_DEEP = "the JSON nests too deeply for Python's stack, whatever the limit nesting is"
_LONGEST_SHOWN_BITS = 1328
"""About 400 digits. Python refuses to write an integer of thousands."""

Path = tuple[Any, ...]
"""`(parent path, *steps)`, or `(pointer,)` at the top. `locate` makes a JSON pointer of it."""


def pointer(*steps: object) -> str:
    """The JSON pointer that takes these keys and indices in turn."""
    escaped = ["/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps]
    return escape_surrogates("".join(escaped))


def steps_of(pointer: str) -> list[str]:
    """The keys and indices that a JSON pointer takes."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def locate(path: Path) -> str:
    """The JSON pointer for a path."""
    pieces = []
    while len(path) > 1:
        pieces.append(pointer(*path[1:]))
        path = path[0]
    return str(path[0]) + "".join(reversed(pieces))


def describe(value: Any) -> str:
    """A value, short enough for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    if isinstance(value, int) and value.bit_length() > _LONGEST_SHOWN_BITS:
        return "a huge number"
    text = str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)
    return escape_surrogates(text if len(text) <= 100 else text[:97] + "...")


def escape_surrogates(text: str) -> str:
    """The text with each lone surrogate written as JSON's escape, so that UTF-8 can encode it."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def loads(text: str) -> Any:
    """The data in the text. A number with a fraction or an exponent becomes a `Decimal`."""
    try:
        return _EXACT.decode(text)
    except json.JSONDecodeError as error:
        raise _not_json(error) from None
    except _NotANumber as error:
        word = str(error)
        found = json.JSONDecodeError(f"there is no number {word}", text, _find_word(text, word))
        raise _not_json(found) from None
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except (ValueError, ArithmeticError):
        raise ConstraintError("a number in the JSON has too many digits") from None


def dumps(data: Any) -> str:
    """The data as JSON text. It may hold any mapping, tuples and `Decimal` values too."""
    try:
        try:
            return _ENCODER.encode(data)
        except (TypeError, ValueError, RecursionError):  # The last may be data that holds itself.
            return "".join(_write(data, [], set()))
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None


def copy(data: Any) -> Any:
    """A copy of the data in which no container is shared. `deepcopy` is several times slower."""
    if isinstance(data, dict):
        return {key: copy(value) for key, value in data.items()}
    return list(map(copy, data)) if isinstance(data, list) else data


class _NotANumber(Exception):
    """The text has NaN or Infinity, which Python's parser takes and JSON does not."""


def _refuse_word(word: str) -> NoReturn:
    raise _NotANumber(word)


_EXACT = json.JSONDecoder(parse_float=Decimal, parse_constant=_refuse_word)
_ENCODER = json.JSONEncoder(allow_nan=False, ensure_ascii=False, check_circular=False)


def _not_json(error: json.JSONDecodeError) -> ConstraintError:
    reason = error.msg.removesuffix(" at").removesuffix(" starting")
    location = f"line {error.lineno}, column {error.colno}"
    return ConstraintError(f"not valid JSON: {reason[0].lower()}{reason[1:]}", location)


def _find_word(text: str, word: str) -> int:
    """Where the word first stands outside a string. The text is well formed up to there."""
    position, found = 0, -1
    while True:
        if found < position:
            found = text.index(word, position)
        quote = text.find('"', position, found)
        if quote < 0:
            return found
        position = _EXACT.raw_decode(text, quote)[1]


def _write(data: Any, path: list[object], enclosing: set[int]) -> Iterator[str]:
    """A slower encoder, which writes `Decimal` values and says where a value is not JSON."""
    if not isinstance(data, Mapping | list | tuple):
        yield _scalar(data, path)
        return
    if id(data) in enclosing:
        raise ConstraintError('the data contains itself: use "$ref" for recursion', pointer(*path))
    enclosing.add(id(data))
    is_object = isinstance(data, Mapping)
    yield "{" if is_object else "["
    entries = data.items() if isinstance(data, Mapping) else enumerate(data)
    for position, (key, value) in enumerate(entries):
        if position:
            yield ", "
        if is_object:
            name = key if isinstance(key, str) else _scalar(key, path)
            yield _ENCODER.encode(name) + ": "
        path.append(key)
        yield from _write(value, path, enclosing)
        path.pop()
    yield "}" if is_object else "]"
    enclosing.remove(id(data))


def _scalar(value: Any, path: list[object]) -> str:
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, Decimal) or (isinstance(value, float) and not math.isfinite(value)):
        raise ConstraintError(f"{value} is not a JSON number", pointer(*path))
    try:
        return _ENCODER.encode(value)
    except TypeError:
        raise ConstraintError(
            f"a {type(value).__name__} is not JSON data", pointer(*path)
        ) from None
    except ValueError:
        raise ConstraintError("the number has too many digits", pointer(*path)) from None
