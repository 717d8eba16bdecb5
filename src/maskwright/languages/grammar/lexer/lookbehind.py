"""Finds the lookbehind at a terminal's start. The lexer makes it a guard on the terminal before."""

from maskwright.errors import UnsupportedError
from maskwright.languages.grammar.lexer.algebra import flattened, rebuilt
from maskwright.languages.grammar.lexer.lookahead import looks_outside
from maskwright.languages.regex.assertions import lookbehind
from maskwright.languages.regex.marks import LOOKBEHIND, Lookbehind
from maskwright.languages.regex.measures import widths
from maskwright.program.regular import Kind, Regular, concat


def leading_lookbehind(language: Regular) -> Lookbehind | None:
    """The one that all the terminal's alternatives start with, if any has one."""
    if looks_outside(language, Kind.BEHIND):
        raise UnsupportedError("this anchor or lookbehind at a terminal's start is not supported")
    if not has_lookbehind(language):
        return None
    marks = _leading(language)
    if not marks or len({(mark.barred, mark.may_start) for mark in marks}) > 1:
        raise UnsupportedError(
            "a lookbehind or \\b that sees the text before a regex must start the whole terminal, "
            "in all of its alternatives"
        )
    return marks[0]


def with_inner_lookbehinds(language: Regular) -> Regular:
    """The terminal, with each lookbehind that follows other parts made a condition on those."""
    if language.kind is not Kind.CONCAT:
        return rebuilt(language, with_inner_lookbehinds) if has_lookbehind(language) else language
    items: list[Regular] = []
    for item in flattened(language, Kind.CONCAT):
        found = None
        if isinstance(item, Lookbehind) and any(widths(earlier)[0] for earlier in items):
            found = lookbehind(items, item.barred, wanted=False)
        items = found or [*items, with_inner_lookbehinds(item)]
    return concat(*items)


def has_lookbehind(language: Regular) -> bool:
    """Whether a part of it looks at the text before its regex."""
    return bool(language.kinds & LOOKBEHIND)


def _leading(language: Regular) -> list[Lookbehind]:
    """The mark of each alternative. Empty if one has none, or has another further on."""
    if isinstance(language, Lookbehind):
        return [language]
    if language.kind is Kind.CONCAT and not any(map(has_lookbehind, language.parts[1:])):
        return _leading(language.parts[0])
    if language.kind is Kind.UNION and all(options := list(map(_leading, language.parts))):
        return [mark for marks in options for mark in marks]
    return []
