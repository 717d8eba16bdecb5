"""Which nodes match the empty text, and their variants that do not."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from maskwright.languages.regex.measures import matches_empty
from maskwright.languages.simplify.graph import GrammarGraph, Node
from maskwright.languages.simplify.walks import components, derivable
from maskwright.program.nodes import OneOf, Repeat, Series, Text
from maskwright.program.regular import UNBOUNDED, Kind, repeat


class Emptiness:
    """Follows a graph as it grows. A node reserved after its first use must not be nullable."""

    def __init__(self, graph: GrammarGraph) -> None:
        self._graph = graph
        self._nonempty: dict[int, int] = {}

    @cached_property
    def _nullable(self) -> list[bool]:
        return derivable(self._graph, _leaf_is_nullable)

    def is_nullable(self, index: int) -> bool:
        """Whether the node matches the empty text."""
        known = self._nullable
        while len(known) <= index:
            node = self._graph.nodes[len(known)]
            parts = [part < len(known) and known[part] for part in self._graph.parts(len(known))]
            match node:
                case Series():
                    known.append(all(parts))
                case OneOf():
                    known.append(any(parts))
                case Repeat():
                    known.append(node.least == 0 or parts[0])
                case _:
                    known.append(_leaf_is_nullable(node))
        return known[index]

    def left_corners(self, index: int) -> Sequence[int]:
        """The parts that can match the node's first character."""
        parts = self._graph.parts(index)
        if type(self._graph.nodes[index]) is Series:
            for position, part in enumerate(parts):
                if not self.is_nullable(part):
                    return parts[: position + 1]
        return parts

    def splits(self, index: int) -> Iterator[tuple[int, int]]:
        """Each of the `left_corners`, with a node for what follows it."""
        graph, firsts = self._graph, self.left_corners(index)
        match graph.nodes[index]:
            case Series(parts):
                rest = graph.series(parts[len(firsts) :])
                for position in reversed(range(len(firsts))):
                    yield parts[position], rest
                    if position:
                        rest = graph.series([parts[position], rest])
            case Repeat(body, least, most):
                yield body, graph.repeat(body, max(least - 1, 0), one_fewer(most))
            case _:
                yield from ((first, graph.series(())) for first in firsts)

    def nonempty(self, index: int) -> int:
        """The node without the empty text. No left recursion may lie under it."""
        if not self.is_nullable(index):
            return index
        for (node,) in components([index], self._nullable_left_corners):
            if node not in self._nonempty:
                self._nonempty[node] = self._make_nonempty(node)
        return self._nonempty[index]

    def _nullable_left_corners(self, index: int) -> list[int]:
        if index in self._nonempty:
            return []
        return [first for first in self.left_corners(index) if self.is_nullable(first)]

    def _make_nonempty(self, index: int) -> int:
        graph = self._graph
        match graph.nodes[index]:
            case Text() as text:
                return graph.add(nonempty_text(text))
            case Repeat(body, _, most):
                return graph.repeat(self._nonempty.get(body, body), 1, most)
        openings = self.splits(index)
        return graph.one_of(
            [graph.series([self._nonempty.get(first, first), rest]) for first, rest in openings]
        )


def make_repeats_nonempty(graph: GrammarGraph, emptiness: Emptiness) -> None:
    """Give every `Repeat` a body that cannot be empty."""
    for index, node in enumerate(graph.nodes):  # This takes in the nodes that it adds.
        if type(node) is Repeat and emptiness.is_nullable(node.body):
            emptiness.is_nullable(index)  # Once it names a later node, that could not be told.
            graph.define(index, graph.repeat(emptiness.nonempty(node.body), 0, node.most))


def one_fewer(most: int) -> int:
    """The upper bound on what is left of a repetition after one round."""
    return most if most == UNBOUNDED else most - 1


def _leaf_is_nullable(node: Node) -> bool:
    return isinstance(node, Text) and node.least == 0 and matches_empty(node.language)


def nonempty_text(text: Text) -> Text:
    """The same texts, without the empty one."""
    language = text.language
    is_loop = language.kind is Kind.REPEAT and language.numbers[1] > 0
    if is_loop and not matches_empty(language.parts[0]):
        return text._replace(language=repeat(language.parts[0], 1, language.numbers[1]))
    return text._replace(least=1)
