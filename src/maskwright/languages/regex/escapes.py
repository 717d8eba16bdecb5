"""Reads the parts of a regex that stand for one character: escapes and bracketed classes."""

import re
import unicodedata
from itertools import starmap
from operator import le
from typing import NamedTuple

from maskwright.languages.regex.classes import (
    Ranges,
    negate,
    posix_class,
    shorthand,
    unicode_property,
)
from maskwright.languages.regex.dialects import Dialect
from maskwright.languages.source import Source
from maskwright.program.regular import LAST_CHARACTER

_CONTROLS = dict(zip("abtnvfre", b"\a\b\t\n\v\f\r\x1b", strict=True))
_SURROGATE_PAIR = re.compile(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_HEXADECIMAL = re.compile(r"[xu]\{(H{1,8})\}|x(H{2})|u(H{4})|U(H{8})".replace("H", "[0-9a-fA-F]"))
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_NAME = re.compile(r"\{([^{}]*)\}|([A-Z])")
_POSIX_CLASS = re.compile(r"\[:(\^?)([a-z]{4,6}):\]")
_PLAIN_MEMBER = re.compile(r"\w-\w|.")
_PLAIN_MEMBERS = re.compile(r"(-?(?:\w-\w|[^][\\&~\n-]){1,100}-?)\]")
_SET_OPERATORS = {"&&": "an intersection", "--": "a difference", "~~": "a symmetric difference"}
_NESTED_CLASS = re.compile(r"\[(?:[^\[\]\\]|\\.){1,200}\](?:[^\[\]\\()|]|\\.){0,200}\]")
_PROPERTY_STEPS = 3000
# ECMA-262 reads these as plain letters, but whoever writes one means another dialect's operator.
_FOREIGN = "EGhHKQRVX"


class Note(NamedTuple):
    """A warning about a place in a regex."""

    offset: int
    warning: str


def read_escape(source: Source, start: int, flags: str) -> tuple[int | Ranges, int]:
    """The character or the set that the backslash at `start` stands for, and where it ends."""
    pattern, at = source.text, start + 1
    if at == len(pattern):
        raise source.error("the pattern ends in a backslash", start)
    letter = pattern[at]
    if letter in "dDsSwW":
        return shorthand(letter, "u" if "u" in flags else "a" if "a" in flags else ""), at + 1
    if letter in _CONTROLS:
        return _CONTROLS[letter], at + 1
    if letter in "xuU":
        return _read_hexadecimal(source, start)
    if letter in "pPN":
        return _read_named(source, start)
    if letter == "c":
        if not re.fullmatch("[A-Za-z]", pattern[at + 1 : at + 2]):
            raise source.error("\\c needs a letter after it", start)
        return ord(pattern[at + 1]) % 32, at + 2
    if letter in _FOREIGN:
        raise source.unsupported(f"the escape \\{letter} is not supported", start)
    if octal := _OCTAL.match(pattern, at):
        return int(octal[0], 8), octal.end()
    return ord(letter), at + 1


def read_members(
    source: Source, start: int, first: int, dialect: Dialect, flags: str, notes: list[Note]
) -> tuple[Ranges, int]:
    """The members of the class that opens at `start`, and where it ends.

    They begin at `first`, where even a `]` is a member. What other dialects would read as an
    operator is added to `notes`.
    """
    pattern, at = source.text, first
    ranges: list[tuple[int, int]] = []
    if plain := _PLAIN_MEMBERS.match(pattern, at):
        ranges = [(ord(one[0]), ord(one[-1])) for one in _PLAIN_MEMBER.findall(plain[1])]
        if all(starmap(le, ranges)):
            source.spend(len(ranges) / 4, at)
            return ranges, plain.end()
        ranges = []
    while at == first or not pattern.startswith("]", at):
        member_start = at
        notes += _ambiguities(pattern, at) if at > first or pattern[at : at + 1] == "[" else ()
        low, at = _read_member(source, start, at, dialect, flags)
        source.spend(1 if isinstance(low, int) else len(low), at)
        if not pattern.startswith("-", at) or pattern.startswith("-]", at):
            ranges += _as_ranges(low)
            continue
        notes += _ambiguities(pattern, at)
        high, at = _read_member(source, start, at + 1, dialect, flags)
        if not isinstance(low, int) or not isinstance(high, int):
            ranges += [*_as_ranges(low), *_as_ranges(ord("-")), *_as_ranges(high)]
        elif low <= high:
            ranges.append((low, high))
        else:
            reason = f"the range {pattern[member_start:at]} is out of order"
            if pattern[at - 2 : at] == "--":
                reason += ": -- is not a difference here, so list the characters that remain"
            raise source.error(reason, member_start)
    return ranges, at + 1


def _ambiguities(pattern: str, at: int) -> list[Note]:
    """A note if Rust, Java or ECMA-262's flag `v` has an operator at this place in a class."""
    if (mark := pattern[at : at + 2]) in _SET_OPERATORS:
        meaning = _SET_OPERATORS[mark]
    elif _NESTED_CLASS.match(pattern, at) and not _POSIX_CLASS.match(pattern, at):
        mark, meaning = "[", "a nested class"
    else:
        return []
    warning = (
        f"{mark} inside a class is plain text here, but {meaning} in other regex dialects: "
        "escape it, or list the characters"
    )
    return [Note(at, warning)]


def _as_ranges(member: int | Ranges) -> Ranges:
    return [(member, member)] if isinstance(member, int) else member


def _read_member(
    source: Source, start: int, at: int, dialect: Dialect, flags: str
) -> tuple[int | Ranges, int]:
    if at == len(source.text):
        raise source.error("this [ is never closed", start)
    character = source.text[at]
    if character == "\\":
        return read_escape(source, at, flags)
    if character == "[" and (posix := _POSIX_CLASS.match(source.text, at)):
        return _read_posix(source, posix, dialect), posix.end()
    return ord(character), at + 1


def _read_posix(source: Source, found: re.Match[str], dialect: Dialect) -> Ranges:
    if dialect is Dialect.SCHEMA:
        reason = (
            f"{found[0]} is not supported in a schema, whose validators do not know POSIX classes: "
            "list the characters instead"
        )
        raise source.unsupported(reason, found.start())
    ranges = posix_class(found[2])
    if ranges is None:
        raise source.error(f"unknown POSIX class {found[0]}", found.start())
    return negate(ranges) if found[1] else ranges


def _read_hexadecimal(source: Source, start: int) -> tuple[int, int]:
    if pair := _SURROGATE_PAIR.match(source.text, start + 1):
        return ord(bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be")), pair.end()
    digits = _HEXADECIMAL.match(source.text, start + 1)
    if not digits:
        raise source.error(f"{source.text[start : start + 2]} lacks its hexadecimal digits", start)
    point = int("".join(digits.groups("")), 16)
    if point > LAST_CHARACTER:
        raise source.error(f"\\{digits[0]} is beyond the last Unicode character", start)
    return point, digits.end()


def _read_named(source: Source, start: int) -> tuple[int | Ranges, int]:
    letter = source.text[start + 1]
    named = _NAME.match(source.text, start + 2)
    if not named:
        raise source.error(f"\\{letter} needs a name in braces", start)
    name = "".join(named.groups(""))
    if letter == "N":
        try:
            return ord(unicodedata.lookup(name)), named.end()
        except (KeyError, TypeError, UnicodeError):
            raise source.error(f"no character is named {name!r}", start) from None
    source.budget.spend_once(name, _PROPERTY_STEPS)
    ranges = unicode_property(name)
    if ranges is None:
        raise source.error(f"unknown Unicode property {name!r}", start)
    return (ranges if letter == "p" else negate(ranges)), named.end()
