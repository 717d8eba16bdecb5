"""Turns linear recursion into loops, by Gaussian elimination with Arden's rule.

Read `join(a, b)` as "a, then b" for left recursion, and as "b, then a" for right recursion. Each
unknown `x` is then a union of a base and of terms `join(y, link)`, and the least solution of
`x = base | join(x, loop)` is `join(base, loop*)`.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from maskwright.languages.simplify.graph import GrammarGraph

Join = Callable[[int, int], int]


class Equation(NamedTuple):
    """`unknown` is `join(base | join(y, links[y]) | ..., loop*)`, where each `y` comes later."""

    unknown: int
    base: int
    links: dict[int, int]
    loop: int


class System:
    """Equations for the members of one strongly connected group."""

    def __init__(self, graph: GrammarGraph, unknowns: list[int], join: Join) -> None:
        self._graph = graph
        self._unknowns = unknowns
        self._join = join
        self._bases: dict[int, list[int]] = defaultdict(list)
        self._links: dict[int, dict[int, list[int]]] = defaultdict(dict)
        self._users: dict[int, set[int]] = defaultdict(set)

    def add_base(self, unknown: int, base: int) -> None:
        """Let `unknown` match `base`, which has no unknown at the recursive end."""
        self._bases[unknown].append(base)

    def add_link(self, unknown: int, other: int, link: int) -> None:
        """Let `unknown` match `join(other, link)`."""
        self._graph.spend(1)
        self._links[unknown].setdefault(other, []).append(link)
        self._users[other].add(unknown)

    def eliminate(self) -> list[Equation]:
        """One equation per unknown, in order. The last has no links."""
        graph, join = self._graph, self._join
        equations = []
        for unknown in self._unknowns:
            terms = self._links.pop(unknown, {})
            links = {other: graph.one_of(options) for other, options in terms.items()}
            loop = links.pop(unknown, graph.one_of(()))
            base = graph.one_of(self._bases[unknown])
            equations.append(Equation(unknown, base, links, loop))
            for user in sorted(self._users[unknown]):
                if user in self._links:
                    link = graph.one_of(self._links[user].pop(unknown))
                    onward = join(graph.repeat(loop), link)
                    self.add_base(user, join(base, onward))
                    for other, inner in links.items():
                        self.add_link(user, other, join(inner, onward))
        return equations

    def solve(self, equations: list[Equation]) -> dict[int, int]:
        """For each unknown, a node with its language and without the recursion."""
        graph, join = self._graph, self._join
        solutions: dict[int, int] = {}
        for unknown, base, links, loop in reversed(equations):
            terms = [join(solutions[other], link) for other, link in links.items()]
            solutions[unknown] = join(graph.one_of([base, *terms]), graph.repeat(loop))
        return solutions
