"""Writes the rules of a grammar into a graph."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Protocol

from maskwright import _kernel
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.instances import instantiate
from maskwright.languages.grammar.lexer import Lexer
from maskwright.languages.grammar.library import LIBRARY
from maskwright.languages.grammar.scannerless import Scannerless
from maskwright.languages.grammar.syntax import Definition, Expression, Name, Rules
from maskwright.languages.grammar.token_limits import write_token_limited
from maskwright.languages.simplify import EMPTY, NOTHING, Embedded, Rule
from maskwright.program.nodes import Tokens

_MOST_SUGGESTIONS = 1000

Prober = Callable[[Expression, str, Rules], int]
"""Gives a node that may stand in for a terminal in a rule of this name: see `probes`."""


class TerminalWriter(Protocol):
    """Makes the nodes for terminals: a `Lexer`, or `Scannerless`. See there for `context`."""

    gap: int
    """The node for the ignored text that follows each terminal."""

    def start_context(self) -> int:
        """The context of the grammar's root."""

    def context_of(self, use: Name, context: int) -> int:
        """The context of a rule that is used in a rule with this context."""

    def terminal(self, expression: Expression, context: int) -> int:
        """The node for a use of a terminal, with the gap after it."""

    def opening(self) -> int:
        """The node for the ignored text before the first terminal."""

    def ending(self) -> int:
        """The node for the ignored text that may stand only at the very end."""


def write_rules(rules: Rules, context: Context, is_whole: bool, probe: Prober | None = None) -> int:
    """The node for the start rule. `is_whole` says that nothing can follow it."""
    _check_names(rules)
    instantiate(rules)
    try:
        terminals = Lexer(rules, context, is_whole) if rules.lexer else Scannerless(rules, context)
        root = _Writer(rules, context, terminals, probe).write()
    except _kernel.OutOfWork:
        what = "the terminals are too costly to compare (lexer=False does without that)"
        limit, location = context.limits.automaton_work, rules.source.locate(0)
        raise LimitError.past("automaton_work", limit, what, location) from None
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
        if definition.parametric and use.parameter is None:
            raise source.error(f"{use.name} needs a parameter, as in {use.name}::0", use.offset)
        if use.parameter is not None and not definition.parametric:
            reason = f"{use.name} takes no parameter: define it as {use.name}::_ if it should"
            raise source.error(reason, use.offset)
    start = definitions.get(rules.start)
    if start is None or start.parameters or start.parametric:
        raise source.error(f"the grammar has no rule named {rules.start} to start from", 0)


def _hint(name: str, rules: Rules) -> str:
    if rules.imports and f"common.{name}" in LIBRARY:
        return f" (add %import common.{name})"
    similar = get_close_matches(name[:50], list(rules.definitions)[:_MOST_SUGGESTIONS], 1)
    return f" (did you mean {similar[0]}?)" if similar else ""


class _Writer:
    """Ignored text follows each terminal, so that the parser need not guess what comes after it."""

    def __init__(
        self, rules: Rules, context: Context, terminals: TerminalWriter, probe: Prober | None
    ) -> None:
        self._probe = probe
        self._rule_name = rules.start
        self._rules = rules
        self._context = context
        self._graph = context.graph
        self._terminals = terminals
        self._nodes: dict[tuple[str, int], int] = {}
        self._pending: list[tuple[Definition, int, int]] = []

    def write(self) -> int:
        terminals = self._terminals
        start = self._node(self._rules.root, terminals.start_context())
        while self._pending:
            definition, context, index = self._pending.pop()
            self._rule_name = definition.name
            self._graph.define(index, self._node(definition.body, context))
        gap = terminals.opening() if self._rules.ignores_at_start else EMPTY
        return self._graph.series([gap, start, terminals.ending()])

    def _node(self, expression: Expression, context: int) -> int:
        graph = self._graph
        graph.spend(1)
        match expression:
            case Name(name) if not self._rules.definitions[name].terminal:
                return self._use(expression, context)
            case syntax.Chain(items):
                return graph.series([self._node(item, context) for item in items])
            case syntax.Alternatives(options):
                return graph.one_of([self._node(option, context) for option in options])
            case syntax.Loop(body, least, most):
                return graph.repeat(self._node(body, context), least, most) if most else EMPTY
            case syntax.Nested(rules):
                return graph.series(
                    [write_rules(rules, self._context, False, self._probe), self._terminals.gap]
                )
        node = self._terminal(expression, context)
        if self._probe is None or node == EMPTY:
            return node
        return graph.one_of([node, self._probe(expression, self._rule_name, self._rules)])

    def _terminal(self, expression: Expression, context: int) -> int:
        graph, terminals = self._graph, self._terminals
        if isinstance(expression, syntax.TokenSet):
            return graph.series([self._tokens(expression), terminals.gap])
        if isinstance(expression, syntax.Json):
            return graph.series([self._json(expression), terminals.gap])
        if not isinstance(expression, Name):
            return terminals.terminal(expression, context)
        definition = self._rules.definitions[expression.name]
        if definition.most_tokens is not None:
            limited = write_token_limited(expression, self._rules, self._context)
            return graph.series([limited, terminals.gap])
        body = terminals.terminal(expression, context)
        if (key := (expression.name, body)) not in self._nodes:  # An error can then name it.
            graph.define(self._reserve(definition, key), body)
        return self._nodes[key]

    def _use(self, use: Name, context: int) -> int:
        definition = self._rules.definitions[use.name]
        key = use.name, self._terminals.context_of(use, context)
        if key not in self._nodes:
            self._pending.append((definition, key[1], self._reserve(definition, key)))
        return self._nodes[key]

    def _reserve(self, definition: Definition, key: tuple[str, int]) -> int:
        index = self._nodes[key] = self._graph.reserve()
        self._graph.rules[index] = Rule(definition.name, self._rules.source, definition.offset)
        return index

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
