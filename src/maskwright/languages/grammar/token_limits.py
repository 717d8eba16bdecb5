"""The rule option `max_tokens`, which the kernel enforces as it takes each token."""

from maskwright.languages.context import Context
from maskwright.languages.grammar.lexer.algebra import difference, right_quotient, without_empty
from maskwright.languages.grammar.lexer.laziness import lazy_matches
from maskwright.languages.grammar.syntax import Name, Rules, Word
from maskwright.languages.grammar.terminals import Terminals
from maskwright.languages.regex.measures import matches_empty
from maskwright.languages.simplify import Embedded
from maskwright.program.nodes import TokenLimited
from maskwright.program.regular import ANY_CHARACTER, ANYTHING, concat
from maskwright.program.solver import Solver


def write_token_limited(use: Name, rules: Rules, context: Context) -> int:
    """The node for a rule with this option. It has no rivals in the lexer."""
    rule, graph = rules.definitions[use.name], context.graph
    terminals = Terminals(rules, graph)
    language = terminals.language(use, rule.offset)
    if rules.lexer and not rule.lazy:
        language = lazy_matches(language)
    assert rule.most_tokens is not None
    if rule.marker is not None:
        # The rule is cut off where its tokens run out, so each prefix of its body must be valid.
        body, solver = terminals.language(rule.body, rule.offset), Solver(context.limits)
        unfinished = concat(
            difference(concat(ANY_CHARACTER, ANYTHING), body), ANY_CHARACTER, ANYTHING
        )
        if not solver.is_empty(difference(body, difference(ANYTHING, unfinished))):
            reason = (
                "max_tokens beside stop or suffix needs a body that can end anywhere, as /.*/ can"
            )
            raise rules.source.unsupported(reason, rule.offset)
    stop = rule.marker.text if rule.marks_cut and isinstance(rule.marker, Word) else ""
    language = right_quotient(language, map(ord, stop))  # The stop comes after the counted tokens.
    is_cut = rule.marker is not None and not stop
    limited = TokenLimited(without_empty(language), rule.most_tokens, is_cut)
    node = graph.add(Embedded(context.builder.add(limited)))
    node = graph.repeat(node, 0, 1) if matches_empty(language) else node
    return graph.series([node, graph.literal(stop)])
