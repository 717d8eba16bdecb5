"""A program in the making. Unlike a program, it may be left-recursive and repeat the empty text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from maskwright.languages.budget import Budget
from maskwright.languages.source import Source
from maskwright.languages.texts import bounded_text, listed, shared_length
from maskwright.program.nodes import Literals, OneOf, Repeat, Series, Text, Tokens
from maskwright.program.regular import UNBOUNDED, Regular

EMPTY = 0
"""The node for the empty text."""

NOTHING = 1
"""The node that no text matches."""

_FACTORING_DEPTH = 16
_NODE_STEPS = 3


class Embedded(NamedTuple):
    """A finished node of the program, which never matches the empty text: a JSON value."""

    node: int


class Rule(NamedTuple):
    """The name that a grammar gave to a node, and where."""

    name: str
    source: Source
    offset: int


Node = Literals | Text | Tokens | Series | OneOf | Repeat | Embedded


class GrammarGraph:
    """Nodes that name each other by index. A node may be redefined, but keeps its language."""

    def __init__(self, budget: Budget) -> None:
        self.limits = budget.limits
        self.spend = budget.spend
        self.nodes: list[Node] = [Series(()), OneOf(())]
        self.rules: dict[int, Rule] = {}
        self.may_recurse = False
        self._indices: dict[tuple[type, Node], int] = {}

    def parts(self, index: int) -> Sequence[int]:
        """The nodes that this one names."""
        node = self.nodes[index]
        if isinstance(node, (Series, OneOf)):
            return node.parts
        return (node.body,) if isinstance(node, Repeat) else ()

    def resolve(self, index: int) -> int:
        """The node for which this one is another name. There must be no left recursion."""
        hops = 0
        while isinstance(node := self.nodes[index], OneOf) and len(node.parts) == 1:
            index, hops = node.parts[0], hops + 1
        self.spend(hops // 8)
        return index

    def add(self, node: Node) -> int:
        """The index of the node. Equal nodes get the same one."""
        index = self._indices.setdefault((type(node), node), len(self.nodes))
        if index == len(self.nodes):
            self.spend(_NODE_STEPS)
            self.nodes.append(node)
        return index

    def reserve(self) -> int:
        """An index to `define` later, for recursion."""
        self.spend(_NODE_STEPS)
        self.may_recurse = True
        self.nodes.append(OneOf(()))
        return len(self.nodes) - 1

    def define(self, index: int, target: int) -> None:
        """Make the node at `index` another name for the one at `target`."""
        if index != target:
            self.nodes[index] = OneOf((target,))

    def literal(self, text: str) -> int:
        """Exactly this text."""
        return self.add(Literals((text,))) if text else EMPTY

    def literals(self, texts: Iterable[str]) -> int:
        """One of the texts, which may include the empty one."""
        distinct = dict.fromkeys(texts)
        self.spend(len(distinct) // 8)
        filled = tuple(filter(None, distinct))
        some = self.add(Literals(filled)) if filled else NOTHING
        return self.one_of([some, EMPTY]) if "" in distinct else some

    def text(self, language: Regular) -> int:
        """A text of a regular language."""
        texts = listed(language)
        return self.add(bounded_text(language)) if texts is None else self.literals(texts)

    def series(self, parts: Iterable[int]) -> int:
        """The parts one after the other. Neighbouring literals become one."""
        steps: list[int] = []
        words: list[str] = []
        for part in parts:
            node = self.nodes[part]
            if part == NOTHING:
                return NOTHING
            if isinstance(node, Literals) and len(node.texts) == 1:
                words += node.texts
            elif part != EMPTY:
                steps += [*self._joined(words), part] if words else [part]
                words = []
        steps += self._joined(words)
        if len(steps) < 2:
            return steps[0] if steps else EMPTY
        self.spend(len(steps) // 4)
        return self.add(Series(tuple(steps)))

    def one_of(self, options: Iterable[int], depth: int = 0) -> int:
        """Any of the options. Those that begin alike, or differ in a first literal only, merge."""
        distinct = [option for option in dict.fromkeys(options) if option != NOTHING]
        if len(distinct) > 1:
            self.spend(len(distinct) // 4)
            if depth < _FACTORING_DEPTH:
                distinct = self._share_beginnings(distinct, depth)
            distinct = self._share_endings(distinct)
        if len(distinct) < 2:
            return distinct[0] if distinct else NOTHING
        return self.add(OneOf(tuple(distinct)))

    def repeat(self, body: int, least: int = 0, most: int = UNBOUNDED) -> int:
        """The body, from `least` to `most` times."""
        if body == EMPTY or most == 0:
            return EMPTY
        if body == NOTHING or most == 1:
            return body if least else self.one_of([body, EMPTY])
        return self.add(Repeat(body, least, most))

    def _joined(self, words: list[str]) -> list[int]:
        if not words:
            return []
        self.spend(sum(map(len, words)) // 256)
        return [self.literal("".join(words))]

    def _steps(self, index: int) -> tuple[int, ...]:
        node = self.nodes[index]
        return node.parts if isinstance(node, Series) and node.parts else (index,)

    def _share_beginnings(self, options: list[int], depth: int) -> list[int]:
        groups = defaultdict(list)
        for option in options:
            groups[self._steps(option)[0]].append(option)
        merged = []
        for group in groups.values():
            if len(group) > 1:
                rows = list(map(self._steps, group))
                shared = rows[0][: shared_length(rows)]
                rests = [self.series(row[len(shared) :]) for row in rows]
                group = [self.series([*shared, self.one_of(rests, depth + 1)])]
            merged += group
        return merged

    def _share_endings(self, options: list[int]) -> list[int]:
        groups: dict[tuple[int, ...], list[tuple[int, Literals]]] = defaultdict(list)
        merged = []
        for option in options:
            steps = self._steps(option)
            if isinstance(first := self.nodes[steps[0]], Literals):
                groups[steps[1:]].append((option, first))
            else:
                merged.append(option)
        for ending, group in groups.items():
            if len(group) == 1:
                merged.append(group[0][0])
            else:
                heads = self.literals(text for _, first in group for text in first.texts)
                merged.append(self.series([heads, *ending]))
        return merged
