"""Walks over a graph. None of them recurses, since a chain of rules may be of any length."""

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
    path: list[tuple[int, int, Iterator[int]]] = []
    node, number, targets = -1, -1, iter(roots)
    while True:
        for target in targets:
            if target in lowest:
                if number >= 0 and lowest[target] < lowest[node]:
                    lowest[node] = lowest[target]
            elif onward := edges(target):
                path.append((node, number, targets))
                node, number, targets = target, len(unplaced), iter(onward)
                lowest[node] = number
                unplaced.append(node)
                break
            else:
                lowest[target] = _DONE
                groups.append([target])
        else:
            if not path:
                return groups
            reached = lowest[node]
            if reached == number:
                groups.append(group := unplaced[number:][::-1])
                del unplaced[number:]
                for member in group:
                    lowest[member] = _DONE
            node, number, targets = path.pop()
            if number >= 0 and reached < lowest[node]:
                lowest[node] = reached


def is_cycle(group: list[int], edges: Edges) -> bool:
    """Whether the members of a strongly connected group lead back to themselves."""
    return len(group) > 1 or group[0] in edges(group[0])


def derivable(graph: GrammarGraph, leaf_holds: Callable[[Node], bool]) -> list[bool]:
    """For each node, whether it derives a sequence of leaves that all satisfy `leaf_holds`.

    With "is not empty" that finds the productive nodes, and with "may be empty" the nullable ones.
    """
    holds: list[bool] = []
    # Most nodes come after their parts, so one pass settles them. The others wait for a part.
    waiting: dict[int, list[int]] = {}
    missing: dict[int, int] = {}
    for index, (node, parts) in enumerate(zip(graph.nodes, graph.edges, strict=True)):
        kind = type(node)
        if not parts:
            holds.append(kind is Series or (kind is not OneOf and leaf_holds(node)))
            continue
        if type(node) is Repeat and not node.least:
            holds.append(True)
            continue
        absent = [part for part in parts if part >= index or not holds[part]]
        holds.append(len(absent) < len(parts) if kind is OneOf else not absent)
        if not holds[index]:
            missing[index] = 1 if kind is OneOf else len(absent)
            for part in absent:
                waiting.setdefault(part, []).append(index)
    ready = [part for part in waiting if holds[part]]
    for part in ready:
        for user in waiting.get(part, ()):
            missing[user] -= 1
            if missing[user] == 0:
                holds[user] = True
                ready.append(user)
    return holds
