"""Markup with placeholders, such as `<parameter={key}>`, for both constraints and parsers.

A template is a text in which a few names in braces are placeholders. Every other brace is itself.
Filling it in gives a `Pattern`: literal pieces, and wildcards for what the model is free to choose.
"""

import re
from typing import NamedTuple

from maskwright.languages.regex import parse_regex
from maskwright.limits import Limits
from maskwright.program.regular import UNBOUNDED, Regular, concat, repeat, text

SPACE = " \t\n\r"


class Wildcard(NamedTuple):
    """A run of characters from a regex class. What follows it must start with another character."""

    characters: str
    least: int
    most: int
    example: str = ""
    """What a writer puts in its place."""


GAP = Wildcard(r"[ \t\n\r]", 0, UNBOUNDED)
_WILDCARDS = {
    "gap": GAP,
    "id": Wildcard("[A-Za-z0-9_.:-]", 1, 64, "call00000"),
    "index": Wildcard("[0-9]", 1, 6, "0"),
}
_PLACEHOLDER = re.compile(r"\{(gap|id|index|name|key|type)\}")

Pattern = tuple[str | Wildcard, ...]


def pattern(template: str, **values: str | Wildcard) -> Pattern:
    """The template, with `values` for `{name}`, `{key}` and `{type}`.

    `{gap}` is any whitespace. `{id}` and `{index}` stand for what the model calls its call.
    """
    pieces: list[str | Wildcard] = []
    for at, part in enumerate(_PLACEHOLDER.split(template)):
        piece = (values[part] if part in values else _WILDCARDS[part]) if at % 2 else part
        last = pieces[-1] if pieces else None
        if last == GAP and at % 2 == 0:
            piece = part.lstrip(SPACE)  # The gap takes that whitespace too.
        if isinstance(piece, str) and isinstance(last, str):
            pieces[-1] = last + piece
        elif piece and not piece == last == GAP:
            pieces.append(piece)
    return tuple(pieces)


def written(pieces: Pattern, gap: str = "") -> str:
    """One text that the pattern matches."""
    return "".join(
        piece if isinstance(piece, str) else gap if piece == GAP else piece.example
        for piece in pieces
    )


def literal_start(template: str) -> str:
    """The template up to its first placeholder."""
    return _PLACEHOLDER.split(template, 1)[0]


def placeholders(template: str) -> set[str]:
    """The names of the template's placeholders."""
    return set(_PLACEHOLDER.findall(template))


def language(pieces: Pattern) -> Regular:
    """All the texts that the pattern matches."""
    return concat(
        *[
            text(piece)
            if isinstance(piece, str)
            else repeat(parse_regex(piece.characters, Limits()), piece.least, piece.most)
            for piece in pieces or ("",)
        ]
    )
