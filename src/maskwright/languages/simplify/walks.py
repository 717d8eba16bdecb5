"""Walks over a graph. None of them recurses, since a chain of rules may be of any length."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from maskwright.languages.simplify.graph import GrammarGraph, Node
from maskwright.program.nodes import OneOf, Repeat, Series

Edges = Callable[[int], Iterable[int]]

_DONE = 1 << 62


def reachable(roots: Iterable[int], edges: Edges) -> list[int]:
    """The roots and all that they lead to, each after a node that leads to it."""
    found = list(roots)
    seen = set(found)
    for node in found:
        for target in edges(node):
            if target not in seen:
                seen.add(target)
                found.append(target)
    return found


def components(roots: Iterable[int], edges: Edges) -> list[list[int]]:
    """The strongly connected groups, each after those that it leads to (Tarjan's algorithm).

    The member by which the walk entered a group is its last.
    """
    groups = []
    lowest: dict[int, int] = {}
    unplaced: list[int] = []
    path: list[tuple[int, int, Iterator[int]]] = [(-1, -1, iter(roots))]
    while path:
        node, number, targets = path[-1]
        for target in targets:
            if target not in lowest:
                lowest[target] = len(unplaced)
                path.append((target, len(unplaced), iter(edges(target))))
                unplaced.append(target)
                break
            if number >= 0 and lowest[target] < lowest[node]:
                lowest[node] = lowest[target]
        else:
            path.pop()
            if number < 0:
                break
            if lowest[node] == number:
                groups.append(unplaced[number:][::-1])
                del unplaced[number:]
                for member in groups[-1]:
                    lowest[member] = _DONE
            elif lowest[node] < lowest[parent := path[-1][0]]:
                lowest[parent] = lowest[node]
    return groups


def is_cycle(group: list[int], edges: Edges) -> bool:
    """Whether the members of a strongly connected group lead back to themselves."""
    return len(group) > 1 or group[0] in edges(group[0])


def derivable(graph: GrammarGraph, leaf_holds: Callable[[Node], bool]) -> list[bool]:
    """For each node, whether it matches something with only such leaves."""
    missing = []
    users = defaultdict(list)
    for index, node in enumerate(graph.nodes):
        if isinstance(node, Series):
            missing.append(len(node.parts))
        elif isinstance(node, OneOf):
            missing.append(1)
        elif isinstance(node, Repeat):
            missing.append(min(node.least, 1))
        else:
            missing.append(0 if leaf_holds(node) else 1)
            continue
        for part in graph.parts(index):
            users[part].append(index)
    holding = [index for index, count in enumerate(missing) if count == 0]
    for index in holding:
        for user in users.get(index, ()):
            missing[user] -= 1
            if missing[user] == 0:
                holding.append(user)
    return [count <= 0 for count in missing]
