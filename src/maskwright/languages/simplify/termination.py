"""Refuses a graph that no output can finish, and names the rule that is to blame."""

from maskwright.errors import ConstraintError
from maskwright.languages.regex.measures import surely_has_text
from maskwright.languages.simplify.graph import GrammarGraph, Node, Rule
from maskwright.languages.simplify.walks import components, derivable, is_cycle, reachable
from maskwright.program.nodes import Text
from maskwright.program.regular import UNBOUNDED
from maskwright.program.solver import Solver

_MOST_WARNINGS = 10


def check_termination(graph: GrammarGraph, root: int) -> list[str]:
    """Raises if `root` cannot finish. Returns a warning for each other rule that cannot."""
    finishes = productive(graph)
    if finishes[root]:
        used = [] if all(map(finishes.__getitem__, graph.rules)) else reachable([root], graph.parts)
        dead = [graph.rules[at] for at in used if at in graph.rules and not finishes[at]]
        return [
            f"{source.locate(offset)}: {never_finishes(name)}"
            for name, source, offset in dead[:_MOST_WARNINGS]
        ]

    def dead_parts(index: int) -> list[int]:
        return [part for part in graph.parts(index) if not finishes[part]]

    for group in components([root], dead_parts):
        for member in reversed(group):
            if member in graph.rules:
                raise _blame(graph.rules[member], is_cycle(group, dead_parts))
    raise ConstraintError("no output can match this constraint")


def never_finishes(rule: str) -> str:
    """The warning for such a rule."""
    return f"the rule {rule} can never finish, so it is never offered"


def productive(graph: GrammarGraph) -> list[bool]:
    """For each node, whether it is productive: whether any output matches it."""
    solver = Solver(graph.limits)

    def leaf_has_text(node: Node) -> bool:
        if not isinstance(node, Text):
            return True
        if (node.least, node.most) == (0, UNBOUNDED) and surely_has_text(node.language):
            return True
        return not solver.is_empty(*node)

    return derivable(graph, leaf_has_text)


def _blame(rule: Rule, endless: bool) -> ConstraintError:
    cause = "every way through it leads back to it" if endless else "no text matches it"
    return rule.source.error(f"the rule {rule.name} can never finish: {cause}", rule.offset)
