"""The parts of a schema that Pydantic's types and msgspec's have in common."""

import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from maskwright.constraints.json_text import dumps
from maskwright.constraints.options import ENGINE_KEYWORD
from maskwright.constraints.python_types.ranges import integers

Schema = dict[str, Any]

REFUSED = "x-refused"
"""Marks a subschema with the reason why it cannot be enforced, until its pointer is known."""

BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
SCALAR_TYPES = ["string", "number", "boolean", "null"]
"""What Python can hash of JSON's values."""
NUMERAL = r"-?(?:0|[1-9][0-9]{0,79})(?:\.[0-9]{1,80})?"
ASCII = r"^[\x00-\x7f]*$"
UNHASHABLE = "the items of a set must be hashable: freeze them, or use a list"
UNCOUNTABLE = (
    "a least size cannot be enforced here, as entries that are written differently can be equal "
    "once they are parsed: use a list"
)

_LARGEST_KEY = 10**18 - 1
_MOST_LISTED_KEYS = 1000
# The patterns that ECMA-262, Python and Rust read alike: plain text, groups, counts, and classes of
# letters, digits and ranges of those.
_PORTABLE = re.compile(
    r"(?:[\w ,:/@^$|*+?)-]|\((?:\?:|(?!\?))|\\[.+*?()/-]|\{\d+(?:,\d*)?\}"
    r"|\[\^?(?:\w(?:-\w)?|[ .+@%/:,])+-?\])*"
)


def refused(reason: str) -> Schema:
    """What stands for a type that cannot be enforced."""
    return {REFUSED: reason}


def narrowed(schema: Schema, by: Schema) -> Schema:
    """The values that fit both."""
    if schema.keys().isdisjoint(by) and ENGINE_KEYWORD not in schema:
        return schema | by
    return schema | {"allOf": [*schema.get("allOf", ()), by]} if by else schema


def matching(pattern: str) -> Schema:
    """The strings that match a pattern of ours as a whole."""
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def users_pattern(pattern: str | re.Pattern[str], engine: str) -> Schema:
    """The keywords for a pattern. They name its engine, unless every dialect reads it alike."""
    if isinstance(pattern, re.Pattern):
        flags = "".join(
            letter for letter in "aimsx" if pattern.flags & re.RegexFlag[letter.upper()]
        )
        pattern, engine = (f"(?{flags})" if flags else "") + pattern.pattern, "python-re"
    # Python's $ also matches before a last line break.
    is_portable = _PORTABLE.fullmatch(pattern) and (engine == "rust-regex" or "$" not in pattern)
    return {"pattern": pattern} if is_portable else {"pattern": pattern, ENGINE_KEYWORD: engine}


def any_decimal() -> Schema:
    """A number, or a numeral in quotes, which keeps all its digits."""
    return {"anyOf": [{"type": "number"}, matching(NUMERAL)]}


def within(size: int) -> Schema:
    """The numbers up to this size, of either sign."""
    return {"minimum": -size, "maximum": size}


def as_floats(schema: Schema) -> Schema:
    """A number's schema, in which no large integer rounds to a bound that is excluded."""
    for keyword, inwards in (("exclusiveMinimum", math.inf), ("exclusiveMaximum", -math.inf)):
        if 2**53 <= abs(bound := schema.get(keyword, 0)) < sys.float_info.max:
            nearest = int(math.nextafter(bound, inwards))
            schema = narrowed(schema, {"minimum" if inwards > 0 else "maximum": nearest})
    return schema


def exact_multiples(step: float) -> Schema | None:
    """The sizes at which a float holds every multiple of the step. None for one such as 0.1."""
    ratio = Fraction(step)
    if ratio != Fraction(Decimal(repr(step))):
        return None
    return within(min(math.floor(ratio * 2**50), 2**53 // ratio.denominator))


def base64_of(least: int | None, most: int | None, name: str = "base64") -> Schema:
    """From `least` to `most` bytes. Four characters hold three of them, or fewer before "="."""
    schema: Schema = {"type": "string", "format": name}
    if not least and most is None:
        return schema
    options = []
    for rest, ending in enumerate(("", "[^=]{2}==", "[^=]{3}=")):
        fewest = max(0, math.ceil(((least or 0) - rest) / 3))
        largest = "" if most is None else (most - rest) // 3
        if isinstance(largest, str) or fewest <= largest:
            options.append(f"(?:[^=]{{4}}){{{fewest},{largest}}}{ending}")
    return schema | matching("|".join(options))


def key_names(keys: Schema, resolve: Callable[[Schema], Schema]) -> Schema:
    """The `propertyNames` for a dict's keys, which JSON writes as strings. {} for any."""
    keys = resolve(keys)
    kind = keys.get("type")
    if REFUSED in keys:
        return keys
    if "enum" in keys or "const" in keys:
        return {"enum": list(map(key_text, keys.get("enum", [keys.get("const")])))}
    if kind in ("integer", "number"):
        return _numeric_keys(keys)
    if "anyOf" in keys and kind is None:
        options = [key_names(one, resolve) for one in keys["anyOf"] if one.get("type") != "null"]
        return {"anyOf": options} if all(options) else {}
    if kind == "boolean":
        return {"enum": ["true", "false"]}
    if kind in ("array", "object", "null"):
        return refused("the keys of a JSON object are strings, which this type is not read from")
    return keys if kind == "string" and len(keys) > 1 else {}


def key_text(value: Any) -> str:
    """How a constant is written as a key."""
    return value if isinstance(value, str) else dumps(value)


def _numeric_keys(keys: Schema) -> Schema:
    """With bounds or a step, only whole numbers are written."""
    if keys["type"] == "number" and keys.keys() <= {"type", "title", "description"}:
        return matching(NUMERAL)
    low, high, step = -_LARGEST_KEY, _LARGEST_KEY, 1
    pending = [keys]
    for part in pending:  # Of a number's alternatives, the first has the most whole numbers.
        pending += [*part.get("allOf", ()), *part.get("anyOf", ())[:1]]
        low = max(low, math.ceil(part.get("minimum", low)))
        low = max(low, math.floor(part.get("exclusiveMinimum", low - 1)) + 1)
        high = min(high, math.floor(part.get("maximum", high)))
        high = min(high, math.ceil(part.get("exclusiveMaximum", high + 1)) - 1)
        step = math.lcm(step, Fraction(str(part.get("multipleOf", 1))).numerator)
    values = range(low + -low % step, high + 1, step)
    if len(values) > 2 * _LARGEST_KEY:
        return matching("0|-?[1-9][0-9]{0,17}")  # The same, but short enough to show a model.
    if values and step == 1:
        return matching(integers(low, high))
    if values and len(values) <= _MOST_LISTED_KEYS:
        return {"enum": list(map(str, values))}
    return refused(
        "keys with bounds are written as whole numbers, and those with a step are listed: "
        f"there must be from 1 to {_MOST_LISTED_KEYS:,} of them"
    )
