"""Takes a lowered JSON value apart by kind, for the styles that spell each kind their own way."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from maskwright.program.nodes import Array, Literals, Node, Number, Object, OneOf, String

_KINDS = {String: "string", Number: "number", Array: "array", Object: "object"}
_KINDS_BY_START = {'"': "string", "t": "boolean", "f": "boolean", "n": "null"}


def by_kind(nodes: Sequence[Node], index: int) -> dict[str, list[Node]]:
    """The alternatives of the value at `index`, under the kinds that it has."""
    kinds: dict[str, list[Node]] = defaultdict(list)
    for node in _alternatives(nodes, index):
        if isinstance(node, Literals):
            texts = defaultdict(list)
            for text in node.texts:
                texts[_KINDS_BY_START.get(text[0], "number")].append(text)
            for kind, some in texts.items():
                kinds[kind].append(Literals(tuple(some)))
        else:
            kinds[_KINDS[type(node)]].append(node)
    return dict(kinds)


def constants(strings: Literals) -> list[str]:
    """The values of constant JSON strings."""
    return [json.loads(text) for text in strings.texts]


def _alternatives(nodes: Sequence[Node], index: int) -> Iterator[Node]:
    node = nodes[index]
    if isinstance(node, OneOf):
        for part in node.parts:
            yield from _alternatives(nodes, part)
    else:
        yield node
