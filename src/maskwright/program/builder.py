"""A program, and the builder through which the languages write one."""

from dataclasses import dataclass

from maskwright.program.nodes import Node, OneOf


@dataclass(frozen=True)
class Program:
    """A flat list of nodes. The output is that of the node `root`."""

    nodes: list[Node]
    root: int

    def __str__(self) -> str:
        lines = [f"{index}: {node}" for index, node in enumerate(self.nodes)]
        return "\n".join([f"root: {self.root}", *lines])


class Builder:
    """Collects nodes. Equal nodes get one index, so that the kernel shares their work."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._indices: dict[tuple[type, Node], int] = {}

    def start_as(self, other: "Builder") -> None:
        """Take over the nodes of another builder, at their indices. This one must have none."""
        assert not self.nodes
        self.nodes += other.nodes
        self._indices = other._indices.copy()

    def add(self, node: Node) -> int:
        """The index of the node."""
        index = self._indices.setdefault((type(node), node), len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
        return index

    def reserve(self) -> int:
        """An index to `define` later, for recursion. Until then it stands for nothing."""
        self.nodes.append(OneOf(()))
        return len(self.nodes) - 1

    def define(self, index: int, node: Node) -> None:
        """Give a reserved index its node."""
        self.nodes[index] = node

    def finish(self, root: int) -> Program:
        """The program whose output is that of the node `root`."""
        return Program(self.nodes, root)
