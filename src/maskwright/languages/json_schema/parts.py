"""Takes a lowered JSON value apart, for formats that spell an object's members their own way."""

import json
from typing import NamedTuple

from maskwright.program import Builder
from maskwright.program.nodes import Literals, Node, Object, OneOf, String


class ValueParts(NamedTuple):
    """A value's constant strings, decoded; its other strings; and a node for all the rest."""

    literals: tuple[str, ...]
    strings: tuple[String, ...]
    other: int | None


def objects_of(builder: Builder, index: int) -> list[Object]:
    """The alternatives of a value that are objects."""
    return [node for node in _alternatives(builder, index) if isinstance(node, Object)]


def split_strings(builder: Builder, index: int) -> ValueParts:
    """The value's strings, apart from whatever else it may be."""
    literals: list[str] = []
    strings: list[String] = []
    others: list[int] = []
    for node in _alternatives(builder, index):
        if isinstance(node, String):
            strings.append(node)
        elif isinstance(node, Literals):
            literals += [json.loads(text) for text in node.texts if text[0] == '"']
            if rest := tuple(text for text in node.texts if text[0] != '"'):
                others.append(builder.add(Literals(rest)))
        else:
            others.append(builder.add(node))
    other = builder.add(OneOf(tuple(others))) if len(others) > 1 else next(iter(others), None)
    return ValueParts(tuple(literals), tuple(strings), other)


def _alternatives(builder: Builder, index: int) -> list[Node]:
    node = builder.nodes[index]
    return [builder.nodes[part] for part in node.parts] if isinstance(node, OneOf) else [node]
