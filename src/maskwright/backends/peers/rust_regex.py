"""Writes regular languages in the syntax of Rust's regex crate, which every peer reads."""

from functools import cache

from maskwright.backends.peers.refusal import too_large
from maskwright.backends.peers.rules import count_syntax
from maskwright.backends.peers.terminals import SCALARS, Ranges, ranges_within
from maskwright.limits import Limits
from maskwright.program.regular import Kind, Regular


def write_regex(language: Regular, limits: Limits, alphabet: Ranges = SCALARS) -> str:
    """The regex for a language without boolean operators. Classes are cut down to `alphabet`."""

    @cache
    def write(node: Regular) -> str:
        parts = list(map(write, node.parts))
        if sum(map(len, parts)) > limits.source_bytes:  # A shared part is written at each use.
            raise too_large("source_bytes", limits.source_bytes)
        match node.kind:
            case Kind.CHARS:
                return class_syntax(ranges_within(node, alphabet) or ranges_within(node))
            case Kind.TEXT:
                return "".join(map(_character, node.numbers))
            case Kind.CONCAT:
                return "".join(parts)
            case Kind.UNION:
                return f"(?:{'|'.join(parts)})"
        assert node.kind is Kind.REPEAT
        is_atom = node.parts[0].kind in (Kind.CHARS, Kind.UNION)
        return (parts[0] if is_atom else f"(?:{parts[0]})") + count_syntax(*node.numbers)

    return write(language)


def class_syntax(ranges: Ranges) -> str:
    """A character class."""
    spans = (_character(low) + f"-{_character(high)}" * (low < high) for low, high in ranges)
    return f"[{''.join(spans)}]"


def _character(point: int) -> str:
    return chr(point) if point < 0x80 and chr(point).isalnum() else f"\\u{{{point:x}}}"
