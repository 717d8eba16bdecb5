"""Compares the texts that a template prints, without cutting through a tag or a word."""

import re

from maskwright.languages.texts import shared_length

MARKER = re.compile(r"<[\w|/\uff5c][^<>\n]{0,80}>|\[/?[A-Z][A-Z_ ]{2,40}\]")
"""A tag or a control token, such as `<tool_call>`, `<|end|>` or `[TOOL_CALLS]`."""

_PIECE = re.compile(rf"{MARKER.pattern}|\w+|.", re.DOTALL)


def pieces(text: str) -> list[str]:
    """The text's markers, words and other characters."""
    return _PIECE.findall(text)


def shared_start(*texts: str) -> str:
    """The pieces that all the texts begin with."""
    rows = list(map(pieces, texts))
    return "".join(rows[0][: shared_length(rows)])


def shared_end(*texts: str) -> str:
    """The pieces that all the texts end with."""
    rows = [pieces(text)[::-1] for text in texts]
    return "".join(rows[0][: shared_length(rows)][::-1])


def between(text: str, before: str, after: str) -> str:
    """What stands after the first `before`, up to the next `after`. Raises `ValueError`."""
    start = text.index(before) + len(before)
    return text[start : text.index(after, start)]


def with_gaps(text: str) -> str:
    """A template for the text in which any whitespace may stand next to a marker."""
    return MARKER.sub(r"{gap}\g<0>{gap}", text).replace("\n", "").replace("{gap}{gap}", "{gap}")
