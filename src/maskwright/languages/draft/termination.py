"""Refuses a draft that no output can finish, and names the rule that is to blame."""

from maskwright.errors import ConstraintError
from maskwright.languages.draft.graph import Draft, Node, Rule
from maskwright.languages.draft.walks import components, derivable, is_cycle, reachable
from maskwright.languages.regex.measures import surely_has_text
from maskwright.program.nodes import Text
from maskwright.program.regular import UNBOUNDED
from maskwright.program.solver import Solver

_MOST_WARNINGS = 10


def check_termination(draft: Draft, root: int) -> list[str]:
    """Raises if `root` cannot finish. Returns a warning for each other rule that cannot."""
    finishes = finishing(draft)
    if finishes[root]:
        used = reachable([root], draft.parts) if draft.rules else []
        dead = [draft.rules[at] for at in used if at in draft.rules and not finishes[at]]
        return [
            f"{source.locate(offset)}: the rule {name} can never finish, so it is never offered"
            for name, source, offset in dead[:_MOST_WARNINGS]
        ]

    def dead_parts(index: int) -> list[int]:
        return [part for part in draft.parts(index) if not finishes[part]]

    for group in components([root], dead_parts):
        for member in reversed(group):
            if member in draft.rules:
                raise _blame(draft.rules[member], is_cycle(group, dead_parts))
    raise ConstraintError("no output can match this constraint")


def finishing(draft: Draft) -> list[bool]:
    """For each node, whether any output matches it."""
    solver = Solver(draft.limits)

    def leaf_has_text(node: Node) -> bool:
        if not isinstance(node, Text):
            return True
        if (node.least, node.most) == (0, UNBOUNDED) and surely_has_text(node.language):
            return True
        return not solver.is_empty(*node)

    return derivable(draft, leaf_has_text)


def _blame(rule: Rule, endless: bool) -> ConstraintError:
    cause = "every way through it leads back to it" if endless else "no text matches it"
    return rule.source.error(f"the rule {rule.name} can never finish: {cause}", rule.offset)
