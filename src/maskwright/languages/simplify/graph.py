"""The form that a grammar has while it is simplified.

It has the nodes of a program. Unlike a program, it may be left-recursive, and it may repeat a node
that matches the empty text.
"""

from collections import defaultdict
from collections.abc import Iterable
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
_LONGEST_JOINED = 256


class Embedded(NamedTuple):
    """A node that is in the program already, such as a JSON value. It is never empty."""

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
        self.edges: list[tuple[int, ...]] = [(), ()]
        """For each node, the nodes that it names."""
        self.parts = self.edges.__getitem__
        self.rules: dict[int, Rule] = {}
        self.reserved: list[int] = []
        """The nodes that were named before they were defined. Every cycle passes through one."""
        self.exports: list[tuple[int, int]] = []
        """Nodes that an embedded one uses, each with the index that it has in the program."""
        self.is_tokenized = False
        """Whether its leaves are a lexer's whole words, which merging would not speed up."""
        self._indices: dict[tuple[type, Node], int] = {}
        self._words: dict[int, str] = {}
        self._literals: dict[str, int] = {"": EMPTY}
        self._series: dict[tuple[int, ...], int] = {}

    def resolve(self, index: int) -> int:
        """The node for which this one is another name. There must be no left recursion."""
        hops = 0
        while type(node := self.nodes[index]) is OneOf and len(node.parts) == 1:
            index, hops = node.parts[0], hops + 1
        if hops >= 8:
            self.spend(hops // 8)
        return index

    def add(self, node: Node) -> int:
        """The index of the node. Equal nodes get the same one."""
        size = len(self.nodes)
        index = self._indices.setdefault((type(node), node), size)
        if index == size:
            self.spend(_NODE_STEPS)
            self.nodes.append(node)
            self.edges.append(_parts_of(node))
            if type(node) is Literals and len(node.texts) == 1:
                self._literals[word := node.texts[0]] = index
                if len(word) <= _LONGEST_JOINED:
                    self._words[index] = word
        return index

    def reserve(self) -> int:
        """An index to `define` later, for recursion."""
        self.spend(_NODE_STEPS)
        self.reserved.append(len(self.nodes))
        self.nodes.append(self.nodes[NOTHING])
        self.edges.append(())
        return self.reserved[-1]

    def export(self, index: int, reserved: int) -> int:
        """Have the node written at this index of the program, which is returned."""
        self.exports.append((index, reserved))
        return reserved

    def replace(self, index: int, node: Node) -> None:
        """Put another node with the same language at `index`."""
        self.nodes[index], self.edges[index] = node, _parts_of(node)

    def define(self, index: int, target: int) -> None:
        """Make the node at `index` another name for the one at `target`."""
        if index != target:
            self.replace(index, OneOf((target,)))

    def literal(self, text: str) -> int:
        """Exactly this text."""
        index = self._literals.get(text)
        return self.add(Literals((text,))) if index is None else index

    def literals(self, texts: Iterable[str]) -> int:
        """One of the texts, which may include the empty one."""
        distinct = dict.fromkeys(texts)
        self.spend(len(distinct) // 8)
        nonempty = tuple(filter(None, distinct))
        some = self.add(Literals(nonempty)) if nonempty else NOTHING
        return self.one_of([some, EMPTY]) if "" in distinct else some

    def text(self, language: Regular) -> int:
        """A text of a regular language."""
        texts = listed(language)
        return self.add(bounded_text(language)) if texts is None else self.literals(texts)

    def series(self, parts: Iterable[int]) -> int:
        """The parts one after the other. Neighbouring literals become one."""
        steps: list[int] = []
        run: list[int] = []
        for part in parts:
            if part in self._words:
                run.append(part)
            elif part > NOTHING:
                if run:
                    steps.append(run[0] if len(run) == 1 else self._joined(run))
                    run = []
                steps.append(part)
            elif part == NOTHING:
                return NOTHING
        if run:
            steps.append(run[0] if len(run) == 1 else self._joined(run))
        if len(steps) < 2:
            return steps[0] if steps else EMPTY
        if len(steps) >= 4:
            self.spend(len(steps) // 4)
        if (key := tuple(steps)) not in self._series:
            self._series[key] = self.add(Series(key))
        return self._series[key]

    def one_of(self, options: Iterable[int], depth: int = 0) -> int:
        """Any of the options. Those that begin alike, or differ in a first literal only, merge."""
        unique = dict.fromkeys(options)
        unique.pop(NOTHING, None)
        distinct = list(unique)
        if len(distinct) > 1:
            self.spend(len(distinct) // 4)
            nodes = self.nodes
            heads = [
                node.parts[0] if type(node := nodes[at]) is Series and node.parts else at
                for at in distinct
            ]
            if len(set(heads)) < len(heads) and depth < _FACTORING_DEPTH:
                distinct = self._share_beginnings(distinct, depth)
            if [type(nodes[head]) for head in heads].count(Literals) > 1:
                distinct = self._share_endings(distinct)
        if len(distinct) < 2:
            return distinct[0] if distinct else NOTHING
        return self.add(OneOf(tuple(distinct)))

    def repeat(self, body: int, least: int = 0, most: int = UNBOUNDED) -> int:
        """The body, from `least` to `most` times."""
        if body == EMPTY or most == 0:
            return EMPTY
        if body == NOTHING:
            return NOTHING if least else EMPTY
        if most == 1:
            return body if least else self.add(OneOf((body, EMPTY)))
        return self.add(Repeat(body, least, most))

    def _joined(self, literals: list[int]) -> int:
        text = "".join(map(self._words.__getitem__, literals))
        self.spend(len(text) // 256)
        return self.literal(text)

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


def _parts_of(node: Node) -> tuple[int, ...]:
    if type(node) is Series or type(node) is OneOf:
        return node.parts
    return (node.body,) if type(node) is Repeat else ()
