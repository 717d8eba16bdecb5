"""Regroups a program for a greedy lexer.

llguidance ends a terminal only where none can go on, and never backs up. Free text would swallow
the start of the literal that ends it, and trailing whitespace the line end that must follow. So
all the text from one *atom* to the next becomes a single terminal. An atom is a JSON value, a
token, or a node that cannot be opened up: one that is recursive, counted or very large.
"""

from collections import defaultdict
from typing import NamedTuple

from maskwright.backends.peers.rules import parts_of, translation_budget
from maskwright.backends.peers.terminals import Terminals, either, join, times
from maskwright.languages.simplify.walks import components, is_cycle
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.program.nodes import Literals, Node, OneOf, Repeat, Series, Text
from maskwright.program.regular import EMPTY, NOTHING, UNBOUNDED, Regular, text
from maskwright.program.solver import Solver

_DEEPEST = 80
"""How many levels of nodes may merge. llguidance and Python both recurse that far."""

_LONGEST = 5_000
"""How many nodes may merge end to end. llguidance writes them out, however much they share."""


class _Facts(NamedTuple):
    """A node's outputs that have no atom in them, whether it has others, and its extent."""

    whole: Regular
    has_atoms: bool
    depth: int = 0
    length: int = 1


_ATOM = _Facts(NOTHING, True)


def with_long_terminals(program: Program, limits: Limits) -> Program:
    """The same outputs, with no text that follows another except across the edge of an atom."""
    return _Regrouping(program.nodes, limits).program(program.root)


class _Regrouping:
    """Adds nodes after the program's own, which JSON containers go on naming."""

    def __init__(self, nodes: list[Node], limits: Limits) -> None:
        self._nodes = list(nodes)
        self._terminals = Terminals(Solver(limits))
        self._work = translation_budget(limits)
        self._added: dict[tuple[type, Node], int] = {}
        self._facts: dict[int, _Facts] = {}
        self._leads: dict[tuple[int, int], dict[tuple[int, int], Regular]] = {}
        self._regrouped: dict[int, int] = {}
        self._pending: list[int] = []
        self._end = self._add(Series(()))

    def program(self, root: int) -> Program:
        root = self._regroup(root)
        for index in self._pending:
            self._nodes[self._regrouped[index]] = self._rewritten(index)
        return Program(self._nodes, root)

    def _regroup(self, index: int) -> int:
        """The node that takes this one's place. It is written later."""
        if not parts_of(self._nodes[index]):
            return index
        if index not in self._regrouped:
            self._regrouped[index] = len(self._nodes)
            self._nodes.append(OneOf(()))
            self._pending.append(index)
        return self._regrouped[index]

    def _rewritten(self, index: int) -> Node:
        node = self._nodes[index]
        if self._study(index) is _ATOM and isinstance(node, Repeat):
            return node._replace(body=self._regroup(node.body))
        options = [self._add(Text(self._combined(node).whole))]
        for (atom, rest), lead in self._open(node, self._end).items():
            parts = [self._add(Text(lead))] * (lead != EMPTY)
            options.append(self._add(Series((*parts, self._regroup(atom), self._regroup(rest)))))
        return OneOf(tuple(options))

    def _leads_of(self, index: int, rest: int) -> dict[tuple[int, int], Regular]:
        """For each atom that can come first, and the node for all after it, the text before it."""
        facts = self._study(index)
        if facts is _ATOM:
            return {(index, rest): EMPTY}
        if (index, rest) not in self._leads:
            self._leads[index, rest] = (
                self._open(self._nodes[index], rest) if facts.has_atoms else {}
            )
        return self._leads[index, rest]

    def _open(self, node: Node, rest: int) -> dict[tuple[int, int], Regular]:
        """`_leads_of` a node, from those of its parts."""
        ways: list[tuple[Regular, int, int]] = []  # The text before a part, it, and what follows.
        if isinstance(node, Series):
            rests = [rest]
            for part in reversed(node.parts[1:]):
                rests.append(self._then(part, rests[-1]))
            before = EMPTY
            for part in node.parts:
                ways.append((before, part, rests.pop()))
                if (before := join(before, self._study(part).whole)) == NOTHING:
                    break
        elif isinstance(node, Repeat) and node.most > 1:
            again = self._then(self._add(Repeat(node.body)), rest)
            ways = [(times(self._study(node.body).whole), node.body, again)]
        else:
            ways = [(EMPTY, part, rest) for part in parts_of(node)]
        leads = defaultdict(list)
        for before, part, after in ways:
            for target, lead in self._leads_of(part, after).items():
                self._work.spend()
                leads[target].append(join(before, lead))
        return {target: either(options) for target, options in leads.items()}

    def _study(self, index: int) -> _Facts:
        if index not in self._facts:
            for group in components([index], self._unstudied_parts):
                is_recursive = is_cycle(group, self._unstudied_parts)
                for member in group:
                    self._facts[member] = _ATOM if is_recursive else self._facts_of(member)
        return self._facts[index]

    def _unstudied_parts(self, index: int) -> list[int]:
        return [part for part in parts_of(self._nodes[index]) if part not in self._facts]

    def _facts_of(self, index: int) -> _Facts:
        node = self._nodes[index]
        if isinstance(node, Literals):
            return _Facts(either(map(text, node.texts)), False)
        if isinstance(node, Text):
            return _Facts(self._terminals.plain(*node), False)
        if not isinstance(node, Series | OneOf | Repeat):
            return _ATOM
        facts = self._combined(node)
        is_large = facts.depth > _DEEPEST or facts.length > _LONGEST
        return _ATOM if is_large or (facts.has_atoms and _is_counted(node)) else facts

    def _combined(self, node: Node) -> _Facts:
        """The facts of a node whose parts have been studied."""
        parts = [self._facts[part] for part in parts_of(node)]
        wholes = [part.whole for part in parts]
        if isinstance(node, Repeat):
            whole = times(wholes[0], node.least, node.most)
        else:
            whole = join(*wholes) if isinstance(node, Series) else either(wholes)
        depth = 1 + max((part.depth for part in parts), default=0)
        lengths = [part.length for part in parts]
        length = sum(lengths) if isinstance(node, Series) else max(lengths, default=0)
        return _Facts(whole, any(part.has_atoms for part in parts), depth, length)

    def _then(self, first: int, rest: int) -> int:
        return first if rest == self._end else self._add(Series((first, rest)))

    def _add(self, node: Node) -> int:
        index = self._added.setdefault((type(node), node), len(self._nodes))
        if index == len(self._nodes):
            self._work.spend()
            self._nodes.append(node)
        return index


def _is_counted(node: Node) -> bool:
    return isinstance(node, Repeat) and (node.least > 1 or node.most not in (1, UNBOUNDED))
