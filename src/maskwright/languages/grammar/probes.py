"""A grammar that also tells which of its terminals can come next, for explaining a rejection.

Each use of a terminal gets an alternative: a token of its own, which no text contains. Where a
matcher allows that token, the terminal can start.
"""

from typing import NamedTuple

from maskwright.constraints import Grammar
from maskwright.languages.context import Context
from maskwright.languages.grammar import read_grammar, syntax
from maskwright.languages.grammar.rules import write_rules
from maskwright.languages.grammar.syntax import Expression, Rules
from maskwright.languages.grammar.terminals import Terminals
from maskwright.limits import Limits
from maskwright.program import Builder, Program
from maskwright.program.nodes import Tokens
from maskwright.program.regular import Regular


class Probe(NamedTuple):
    """A terminal, as a message names it, in one rule."""

    label: str
    rule: str
    language: Regular | None
    """None for `%json`."""


def lower_with_probes(grammar: Grammar, limits: Limits, first: int) -> tuple[Program, list[Probe]]:
    """The program, and its probes, whose token ids count up from `first`."""
    builder = Builder()
    context = Context(builder, limits, None, [])
    probes: dict[tuple[str, str], tuple[int, Probe]] = {}

    def probe(expression: Expression, rule: str, rules: Rules) -> int:
        label = (
            expression.name if isinstance(expression, syntax.Name) else syntax.label_of(expression)
        )
        if (label, rule) not in probes:
            language = None
            if not isinstance(expression, (syntax.Json, syntax.TokenSet)):
                language = Terminals(rules, context.graph).language(expression, 0)
            probes[label, rule] = first + len(probes), Probe(label, rule, language)
        return context.graph.add(Tokens((probes[label, rule][0],)))

    rules = read_grammar(grammar.text, "", None, context.budget, grammar.lexer)
    root = context.finish(write_rules(rules, context, True, probe))
    return builder.finish(root), [found for _, found in probes.values()]
