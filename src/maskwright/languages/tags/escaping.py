"""`json_escaped`: the texts of another format, as they are written inside a JSON string.

Each character has one spelling, that of `json.dumps(..., ensure_ascii=False)`. No spelling begins
another, so a format can be escaped terminal by terminal, and a regular language part by part.
"""

import json
from functools import cache

from maskwright.languages.context import Context
from maskwright.languages.regex.classes import negate, ranges_of
from maskwright.languages.simplify import Embedded
from maskwright.languages.simplify.walks import reachable
from maskwright.languages.tags.fields import Field
from maskwright.program.nodes import Literals, Lr, OneOf, Repeat, Series, Text
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    UNBOUNDED,
    Kind,
    Regular,
    chars,
    intersection,
    repeat,
    text,
    union,
)

_ESCAPED = (*range(0x20), ord('"'), ord("\\"))


def json_escaped(root: int, format: Field, context: Context) -> int:
    """A copy of the graph's node `root`, with each text escaped. `format` locates a refusal."""
    graph, builder = context.graph, context.builder

    @cache
    def escaped(language: Regular) -> Regular:
        graph.spend(1)
        if language.kind is Kind.TEXT:
            return text(_spelled("".join(map(chr, language.numbers))))
        if language.kind is Kind.CHARS:
            return _escaped_class(language)
        if language.kind in (Kind.BEHIND, Kind.EXCERPTS):
            raise format.unsupported("a lookbehind or \\b is not supported inside a JSON string")
        copy = Regular(language.kind, tuple(map(escaped, language.parts)), language.numbers)
        return intersection(copy, escaped(ANYTHING)) if language.kind is Kind.COMPLEMENT else copy

    def terminal(node: object) -> Literals | Text | Lr:
        match node:
            case Literals(texts):
                return Literals(tuple(map(_spelled, texts)))
            case Text(language, least, most):
                if least or most != UNBOUNDED:
                    language = intersection(language, repeat(ANY_CHARACTER, least, most))
                return Text(escaped(language))
            case Lr(parts, table):
                return Lr(tuple(builder.add(terminal(builder.nodes[at])) for at in parts), table)
        raise format.unsupported("a schema or a named token is not supported inside a JSON string")

    copies = {index: graph.reserve() for index in reachable([root], graph.parts)}
    for index, copy in copies.items():
        parts = [copies[part] for part in graph.parts(index)]
        match node := graph.nodes[index]:
            case Series():
                graph.define(copy, graph.series(parts))
            case OneOf():
                graph.define(copy, graph.one_of(parts))
            case Repeat(_, least, most):
                graph.define(copy, graph.repeat(parts[0], least, most))
            case Embedded(place):
                graph.define(copy, graph.add(Embedded(builder.add(terminal(builder.nodes[place])))))
            case _:
                leaf = terminal(node)
                assert not isinstance(leaf, Lr)
                graph.define(copy, graph.add(leaf))
    return copies[root]


def _spelled(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)[1:-1]


def _escaped_class(characters: Regular) -> Regular:
    ranges = ranges_of(characters)
    plain = negate([*negate(ranges), *((point, point) for point in _ESCAPED)])
    points = [point for point in _ESCAPED if any(low <= point <= high for low, high in ranges)]
    return union(chars(plain), *(text(_spelled(chr(point))) for point in points))
