"""The rule option `max_tokens`, which the kernel enforces as it takes each token."""

from maskwright.languages.context import Context
from maskwright.languages.grammar.lexer.preference import preferred_match
from maskwright.languages.grammar.syntax import Name, Rules, Word
from maskwright.languages.grammar.terminals import Terminals, without_empty
from maskwright.languages.regex.classes import ranges_of
from maskwright.languages.regex.marks import LAZY
from maskwright.languages.regex.measures import matches_empty
from maskwright.languages.simplify import Embedded
from maskwright.languages.simplify.emptiness import one_fewer
from maskwright.program.nodes import TokenLimited
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    EMPTY,
    NOTHING,
    Kind,
    Regular,
    complement,
    concat,
    intersection,
    repeat,
    union,
)
from maskwright.program.solver import Solver


def write_token_limited(use: Name, rules: Rules, context: Context) -> int:
    """The node for a rule with this option. It has no rivals in the lexer."""
    rule, graph = rules.definitions[use.name], context.graph
    terminals = Terminals(rules, graph)
    language = terminals.language(use, rule.offset)
    if rules.lexer and not rule.lazy and language.kinds & LAZY:
        preferred = preferred_match(language, context.budget)
        language = preferred.language if preferred else language
    assert rule.most_tokens is not None
    if rule.marker is not None:
        # The rule is cut off where its tokens run out, so each prefix of its body must be valid.
        body, solver = terminals.language(rule.body, rule.offset), Solver(context.limits)
        unfinished = intersection(concat(ANY_CHARACTER, ANYTHING), complement(body))
        if not solver.is_empty(intersection(body, concat(unfinished, ANY_CHARACTER, ANYTHING))):
            reason = (
                "max_tokens beside stop or suffix needs a body that can end anywhere, as /.*/ can"
            )
            raise rules.source.unsupported(reason, rule.offset)
    stop = rule.marker.text if rule.marks_cut and isinstance(rule.marker, Word) else ""
    for point in map(ord, reversed(stop)):  # The stop comes after the counted tokens.
        language = _before(point, language)
    is_cut = rule.marker is not None and not stop
    limited = TokenLimited(without_empty(language), rule.most_tokens, is_cut)
    node = graph.add(Embedded(context.builder.add(limited)))
    node = graph.repeat(node, 0, 1) if matches_empty(language) else node
    return graph.series([node, graph.literal(stop)])


def _before(point: int, language: Regular) -> Regular:
    """The texts that are in the language once this character is appended."""
    parts, numbers = language.parts, language.numbers
    match language.kind:
        case Kind.CHARS if any(low <= point <= high for low, high in ranges_of(language)):
            return EMPTY
        case Kind.TEXT if numbers[-1:] == (point,):
            return Regular(Kind.TEXT, (), numbers[:-1])
        case Kind.UNION | Kind.INTERSECTION | Kind.COMPLEMENT:
            return Regular(language.kind, tuple(_before(point, part) for part in parts))
        case Kind.REPEAT if numbers[1] and (last := _before(point, parts[0])) is not NOTHING:
            return concat(repeat(parts[0], max(numbers[0] - 1, 0), one_fewer(numbers[1])), last)
        case Kind.CONCAT:
            options = []
            for at in reversed(range(len(parts))):
                if (last := _before(point, parts[at])) is not NOTHING:
                    options.append(concat(*parts[:at], last))
                if not matches_empty(parts[at]):
                    break
            return union(*options) if options else NOTHING
    return NOTHING
