"""Chooses the cheapest nodes for a set of texts."""

import re
from collections.abc import Iterable, Sequence

from maskwright.languages.regex.classes import ranges_of
from maskwright.languages.regex.lengths import split_length
from maskwright.program import Builder
from maskwright.program.nodes import Literals, OneOf, Series, Text
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    UNBOUNDED,
    Kind,
    Regular,
    chars,
    intersection,
    repeat,
    union,
)

_SURROGATE = re.compile("[\ud800-\udfff]")

_FEW = 32
"""Up to this many texts, a class or a product of alternatives is listed instead."""


def add_literals(builder: Builder, texts: Iterable[str]) -> int:
    """A node for one of the texts, which may include the empty one."""
    distinct = dict.fromkeys(texts)
    options = [builder.add(Series(()))] if "" in distinct else []
    distinct.pop("", None)
    if distinct:
        options.append(builder.add(Literals(tuple(distinct))))
    return options[0] if len(options) == 1 else builder.add(OneOf(tuple(options)))


def add_language(builder: Builder, language: Regular) -> int:
    """A node for the texts of a regular language."""
    texts = listed(language)
    if texts is not None:
        return add_literals(builder, texts)
    if language.kind is Kind.REPEAT and language.parts[0].kind is Kind.CHARS:
        least, most = language.numbers
        if least > 1 or most != UNBOUNDED:
            # As a bound on the length, a count adds no states to the automaton.
            return builder.add(Text(repeat(language.parts[0]), least, most))
    return builder.add(bounded_text(language))


def bounded_text(language: Regular) -> Text:
    """A `Text`, with a bound such as that of `A & /.{0,80}/s` kept beside the automaton."""
    if language.kind is not Kind.INTERSECTION:
        return Text(*split_length(language))
    least, most, others = 0, UNBOUNDED, []
    pending = [language]
    for part in pending:
        if part.kind is Kind.INTERSECTION:
            pending += part.parts
        elif part is not language and part.kind is Kind.REPEAT and part.parts[0] == ANY_CHARACTER:
            least, most = max(least, part.numbers[0]), min(most, part.numbers[1])
        else:
            others.append(part)
    if most == UNBOUNDED or least > most:
        return Text(*split_length(language))
    return Text(intersection(*others) if others else ANYTHING, least, most)


def compact_union(options: list[Regular]) -> Regular:
    """The union, with its single characters in one class and the empty text as an option."""
    if len(options) == 1 and options[0].kind is Kind.CHARS:
        return options[0]
    ranges: list[tuple[int, int]] = []
    others = []
    has_empty = False
    for option in options:
        numbers = option.numbers
        if option.kind is Kind.CHARS:
            ranges += ranges_of(option)
        elif option.kind is Kind.TEXT and len(numbers) == 1:
            ranges.append((numbers[0], numbers[0]))
        elif option.kind is Kind.TEXT and not numbers:
            has_empty = True
        else:
            others.append(option)
    if ranges or not others:
        others.append(chars(ranges))
    language = union(*others)
    return repeat(language, 0, 1) if has_empty else language


def shared_length(rows: Iterable[Sequence[object]]) -> int:
    """The length of the longest start that all the rows have in common."""
    length = 0
    for column in zip(*rows, strict=False):
        if column.count(column[0]) < len(column):
            break
        length += 1
    return length


def listed(language: Regular) -> list[str] | None:
    """All the texts of the language, if they are few or if it lists them itself."""
    match language.kind:
        case Kind.TEXT:
            word = "".join(map(chr, language.numbers))
            return [word] if word.isascii() or not _SURROGATE.search(word) else []
        case Kind.CHARS:
            if sum(language.numbers[1::2]) - sum(language.numbers[::2]) >= _FEW:
                return None
            points = [at for low, high in ranges_of(language) for at in range(low, high + 1)]
            texts = [chr(point) for point in points if not 0xD800 <= point < 0xE000]
            return texts if len(texts) <= _FEW else None
        case Kind.UNION:
            return _listed_union(language.parts)
        case Kind.CONCAT:
            return _listed_product(language.parts)
        case Kind.REPEAT if language.numbers == (0, 1):
            body = listed(language.parts[0])
            return None if body is None else ["", *body]
    return None


def _listed_union(options: Iterable[Regular]) -> list[str] | None:
    texts = []
    for option in options:
        if (some := listed(option)) is None:
            return None
        texts += some
    return texts


def _listed_product(parts: Iterable[Regular]) -> list[str] | None:
    products: list[list[str]] = [[]]
    for part in parts:
        texts = listed(part)
        if texts is None or len(products) * len(texts) > _FEW:
            return None
        if len(texts) == 1:
            for pieces in products:
                pieces += texts
        else:
            products = [[*pieces, text] for pieces in products for text in texts]
    return ["".join(pieces) for pieces in products]
