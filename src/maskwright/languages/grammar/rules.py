"""Writes the rules of a grammar into a graph."""

from collections.abc import Mapping
from difflib import get_close_matches

from maskwright.errors import ConstraintError
from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.library import LIBRARY
from maskwright.languages.grammar.syntax import Definition, Expression, Name, Rules
from maskwright.languages.grammar.terminals import Terminals
from maskwright.languages.regex.measures import has_assertion, matches_empty
from maskwright.languages.simplify import EMPTY, NOTHING, Embedded, Rule
from maskwright.languages.simplify.emptiness import filled_text
from maskwright.languages.texts import compact_union
from maskwright.program.nodes import Text, Tokens
from maskwright.program.regular import Kind, Regular, repeat

_MOST_SUGGESTIONS = 1000


def write_rules(rules: Rules, context: Context) -> int:
    """The node for the start rule."""
    _check_names(rules)
    root = _Writer(rules, context).write()
    context.warnings += rules.warnings
    return root


def _check_names(rules: Rules) -> None:
    source, definitions = rules.source, rules.definitions
    for use in rules.uses:
        definition = definitions.get(use.name)
        if definition is None:
            hint = _hint(use.name, rules)
            raise source.error(f"the rule {use.name:.80} is not defined{hint}", use.offset)
        if len(use.arguments) != len(definition.parameters):
            counts = f"{len(definition.parameters)} arguments, not {len(use.arguments)}"
            raise source.error(f"{use.name} takes {counts}", use.offset)
    if rules.start not in definitions or definitions[rules.start].parameters:
        raise source.error(f"the grammar has no rule named {rules.start} to start from", 0)


def _hint(name: str, rules: Rules) -> str:
    if rules.imports and f"common.{name}" in LIBRARY:
        return f" (add %import common.{name})"
    similar = get_close_matches(name[:50], list(rules.definitions)[:_MOST_SUGGESTIONS], 1)
    return f" (did you mean {similar[0]}?)" if similar else ""


class _Writer:
    """Ignored text follows each terminal, so that one reading covers it whatever comes next."""

    def __init__(self, rules: Rules, context: Context) -> None:
        self._rules = rules
        self._context = context
        self._graph = context.graph
        self._terminals = Terminals(rules, context.graph)
        self._nodes: dict[tuple[str, tuple[int, ...]], int] = {}
        self._pending: list[tuple[Definition, tuple[int, ...], int]] = []
        self._gap = self._ignored()

    def write(self) -> int:
        start = self._use(Name(self._rules.start, 0), {})
        while self._pending:
            definition, arguments, index = self._pending.pop()
            if definition.terminal:
                body = self._terminal(Name(definition.name, definition.offset), definition.offset)
            else:
                scope = dict(zip(definition.parameters, arguments, strict=True))
                body = self._node(definition.body, scope)
            self._graph.define(index, body)
        return self._graph.series([self._gap, start]) if self._rules.ignores_at_start else start

    def _ignored(self) -> int:
        pieces = []
        for expression in self._rules.ignored:
            offset = getattr(expression, "offset", 0)
            piece = self._terminals.language(expression, offset)
            if has_assertion(piece):
                reason = "lookaround and anchors are not supported in %ignore"
                raise self._rules.source.unsupported(reason, offset)
            is_loop = piece.kind is Kind.REPEAT and piece.numbers[0] <= 1 <= piece.numbers[1]
            pieces.append(piece.parts[0] if is_loop else piece)
        return self._graph.text(repeat(compact_union(pieces))) if pieces else EMPTY

    def _node(self, expression: Expression, scope: Mapping[str, int]) -> int:
        graph = self._graph
        graph.spend(1)
        match expression:
            case Name():
                return self._use(expression, scope)
            case syntax.Word(text):
                return self._word(text)
            case syntax.Chain(items):
                return graph.series([self._node(item, scope) for item in items])
            case syntax.Alternatives(options):
                return self._alternatives(options, scope)
            case syntax.Loop(body, least, most):
                return graph.repeat(self._node(body, scope), least, most)
            case syntax.TokenSet():
                return graph.series([self._tokens(expression), self._gap])
            case syntax.Json():
                return graph.series([self._json(expression), self._gap])
        return self._terminal(expression, expression.offset)

    def _alternatives(self, options: tuple[Expression, ...], scope: Mapping[str, int]) -> int:
        """A long list of words takes one node, not one each."""
        words, nodes = [], []
        for option in options:
            if isinstance(option, syntax.Word) and option.text:
                words.append(option.text)
            else:
                nodes.append(self._node(option, scope))
        nodes.append(self._graph.series([self._graph.literals(words), self._gap]))
        return self._graph.one_of(nodes)

    def _word(self, text: str) -> int:
        return self._graph.series([self._graph.literal(text), self._gap]) if text else EMPTY

    def _use(self, use: Name, scope: Mapping[str, int]) -> int:
        if use.name in scope:
            return scope[use.name]
        key = use.name, tuple([self._node(argument, scope) for argument in use.arguments])
        if key not in self._nodes:
            definition = self._rules.definitions[use.name]
            index = self._nodes[key] = self._graph.reserve()
            self._graph.rules[index] = Rule(use.name, self._rules.source, definition.offset)
            self._pending.append((definition, key[1], index))
        return self._nodes[key]

    def _terminal(self, expression: Expression, offset: int) -> int:
        return self._spaced(self._terminals.language(expression, offset))

    def _spaced(self, language: Regular) -> int:
        graph = self._graph
        if self._gap == EMPTY or not matches_empty(language):
            return graph.series([graph.text(language), self._gap])
        # After an empty terminal the gap would meet the one before it, and split in many ways.
        return graph.repeat(graph.series([graph.add(filled_text(Text(language))), self._gap]), 0, 1)

    def _tokens(self, tokens: syntax.TokenSet) -> int:
        ids: set[int] = set()
        try:
            if isinstance(tokens.members, str):
                ids.update(self._context.token_ids(tokens.members))
            else:
                for low, high in tokens.members:
                    self._context.token_ids(high)
                    self._graph.spend((high - low) // 16)
                    ids.update(range(low, high + 1))
        except ConstraintError as error:
            raise type(error)(error.reason, self._rules.source.locate(tokens.offset)) from None
        if not ids and not tokens.negated:
            return NOTHING
        return self._graph.add(Tokens(tuple(sorted(ids)), tokens.negated))

    def _json(self, inline: syntax.Json) -> int:
        place = f"{self._rules.source.note(inline.offset)}, %json#"
        return self._graph.add(Embedded(self._context.lower_schema(inline.schema, place)))
