"""Reads the arithmetic of llguidance's parametric rules, each of which carries 64 bits.

In `pick::_ : "a" pick::set_bit(0) %if bit_clear(0)`, the value and the condition become functions
of the rule's own parameter.
"""

import operator
import re
from collections.abc import Callable

from maskwright.languages.grammar.reader import Reader

_BITS = 64
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,40}|[0-9]{1,40}")
_NAME = re.compile(r"[a-z_]+")
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def read_value(reader: Reader) -> Callable[[int], int]:
    """What follows `rule::` where the rule is used."""
    if _NUMBER.match(reader.text, reader.at):
        constant = _number(reader)
        return lambda _: constant
    start, name = reader.at, _function(reader, "a number, _ or a function such as set_bit(0)")
    if name == "_":
        return lambda value: value
    reader.expect("(")
    if name in ("incr", "decr"):
        shift, ones = _field(reader)
        reader.expect(")")
        limit, step = (ones, 1 << shift) if name == "incr" else (0, -(1 << shift))
        return lambda value: value if value >> shift & ones == limit else value + step
    if name not in ("set_bit", "clear_bit", "bit_or", "bit_and"):
        raise reader.source.error(f"unknown function {name:.80}", start)
    bits = 1 << _number(reader, _BITS - 1) if name.endswith("_bit") else _number(reader)
    reader.expect(")")
    if name in ("set_bit", "bit_or"):
        return lambda value: value | bits
    kept = bits if name == "bit_and" else ~bits
    return lambda value: value & kept


def read_condition(reader: Reader) -> Callable[[int], bool]:
    """What follows `%if`."""
    start, name = reader.at, _function(reader, "a condition such as bit_clear(0)")
    if name == "true":
        if reader.take("("):
            reader.expect(")")
        return lambda _: True
    with reader.nested():
        reader.expect("(")
        condition = _arguments_of(name, reader, start)
    reader.expect(")")
    return condition


def _arguments_of(name: str, reader: Reader, start: int) -> Callable[[int], bool]:
    if name in ("and", "or", "not"):
        first = read_condition(reader)
        if name == "not":
            return lambda value: not first(value)
        reader.expect(",")
        second, combine = read_condition(reader), all if name == "and" else any
        return lambda value: combine((first(value), second(value)))
    if name in ("bit_set", "bit_clear"):
        bit = _number(reader, _BITS - 1)
        return lambda value: value >> bit & 1 == (name == "bit_set")
    compare = _COMPARISONS.get(name.removeprefix("bit_count_"))
    if compare is None and name not in ("is_ones", "is_zeros"):
        raise reader.source.error(f"unknown condition {name:.80}", start)
    shift, ones = _field(reader)
    if compare is None:
        return lambda value: value >> shift & ones == (ones if name == "is_ones" else 0)
    reader.expect(",")
    bound, measure = _number(reader), int.bit_count if name.startswith("bit_count_") else int
    return lambda value: bool(compare(measure(value >> shift & ones), bound))


def _function(reader: Reader, what: str) -> str:
    if name := reader.match(_NAME):
        return name[0]
    raise reader.expected(what)


def _number(reader: Reader, most: int = (1 << _BITS) - 1) -> int:
    start = reader.at
    if not (digits := reader.match(_NUMBER)):
        raise reader.expected("a number")
    number = int(digits[0], 16 if digits[0][1:2] in ("x", "X") else 10)
    if number > most:
        raise reader.source.error(f"this number must be at most {most:,}", start)
    return number


def _field(reader: Reader) -> tuple[int, int]:
    """`[low:high]` or `_`, as a shift and the mask that goes with it."""
    start = reader.at
    if reader.take("_"):
        return 0, (1 << _BITS) - 1
    reader.expect("[")
    low = _number(reader, _BITS - 1)
    reader.expect(":")
    high = _number(reader, _BITS)
    reader.expect("]")
    if low >= high:
        raise reader.source.error("a range of bits must hold at least one", start)
    return low, (1 << high - low) - 1
