"""Writes the rules of a grammar into a graph."""

from collections.abc import Callable
from typing import Protocol

from maskwright._kernel import OutOfWork
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.builtin_terminals import BUILTIN_REGEXES
from maskwright.languages.grammar.instances import instantiate
from maskwright.languages.grammar.lexer import Lexer
from maskwright.languages.grammar.scannerless import Scannerless
from maskwright.languages.grammar.syntax import Definition, Expression, Name, Rules
from maskwright.languages.grammar.token_limits import write_token_limited
from maskwright.languages.simplify import EMPTY, NOTHING, Embedded, Rule
from maskwright.program.nodes import OneOf, Tokens

_MOST_SUGGESTIONS = 1000
_DEEPEST_INLINE = 80

Prober = Callable[[Expression, str, Rules], int]
"""Gives a node that may stand in for a terminal in a rule of this name: see `probes`."""


class TerminalWriter(Protocol):
    """Makes the nodes for terminals: a `Lexer`, or `Scannerless`.

    A `context` is the set of terminals that compete at the start of the rule being written.
    """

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
    parametric = [rule for rule in rules.definitions.values() if rule.parametric]
    try:
        instantiate(rules)
        terminals = Lexer(rules, context, is_whole) if rules.lexer else Scannerless(rules, context)
        root = _Writer(rules, context, terminals, probe).write()
    except LimitError as error:
        if not parametric or context.budget.spent <= context.limits.compile_work:
            raise
        cause = f"{parametric[0].name} is written out once for each value of its parameter"
        location = rules.source.locate(parametric[0].offset)
        raise LimitError(f"{error.reason}: {cause}", location) from None
    except OutOfWork:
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
    if rules.imports and f"common.{name}" in BUILTIN_REGEXES:
        return f" (add %import common.{name})"
    from difflib import get_close_matches  # Only a mistake needs it.

    similar = get_close_matches(name[:50], list(rules.definitions)[:_MOST_SUGGESTIONS], 1)
    return f" (did you mean {similar[0]}?)" if similar else ""


class _Writer:
    """Writes each rule where it is first used, so that only recursion needs a reserved node.

    Ignored text follows each terminal, so that the parser need not guess what comes after it.
    """

    def __init__(
        self, rules: Rules, context: Context, terminals: TerminalWriter, probe: Prober | None
    ) -> None:
        self._probe = probe
        self._rule_name = rules.start
        self._rules = rules
        self._context = context
        self._graph = context.graph
        self._terminals = terminals
        self._nodes: dict[tuple[str, int], int | None] = {}
        """For a rule and a context. None while it is being written, until it uses itself."""
        self._deferred: list[tuple[Definition, int, int]] = []
        """Rules that were met too deep in Python's stack, with their contexts and their nodes."""

    def write(self) -> int:
        terminals = self._terminals
        start = self._node(self._rules.root, terminals.start_context(), 0)
        while self._deferred:
            definition, context, index = self._deferred.pop()
            self._rule_name = definition.name
            self._graph.define(index, self._node(definition.body, context, 0))
        gap = terminals.opening() if self._rules.ignores_at_start else EMPTY
        return self._graph.series([gap, start, terminals.ending()])

    def _node(self, expression: Expression, context: int, depth: int) -> int:
        graph = self._graph
        if type(expression) is Name:
            if not self._rules.definitions[expression.name].terminal:
                return self._use(expression, context, depth + 1)
        elif type(expression) is syntax.Chain:
            graph.spend(len(expression.items))
            return graph.series([self._node(item, context, depth + 1) for item in expression.items])
        elif type(expression) is syntax.Alternatives:
            graph.spend(len(options := expression.options))
            return graph.one_of([self._node(option, context, depth + 1) for option in options])
        elif type(expression) is syntax.Loop:
            if not expression.most:
                return EMPTY
            body = self._node(expression.body, context, depth + 1)
            return graph.repeat(body, expression.least, expression.most)
        elif type(expression) is syntax.Nested:
            inner = write_rules(expression.rules, self._context, False, self._probe)
            return graph.series([inner, self._terminals.gap])
        node = self._terminal(expression, context)
        if self._probe is None or node == EMPTY:
            return node
        return graph.one_of([node, self._probe(expression, self._rule_name, self._rules)])

    def _terminal(self, expression: Expression, context: int) -> int:
        graph, terminals = self._graph, self._terminals
        if type(expression) is Name:
            definition = self._rules.definitions[expression.name]
            if definition.most_tokens is None:
                return self._named(terminals.terminal(expression, context), definition)
            limited = write_token_limited(expression, self._rules, self._context)
            return graph.series([limited, terminals.gap])
        if type(expression) is syntax.TokenSet:
            return graph.series([self._tokens(expression), terminals.gap])
        if type(expression) is syntax.Json:
            return graph.series([self._json(expression), terminals.gap])
        return terminals.terminal(expression, context)

    def _use(self, use: Name, context: int, depth: int) -> int:
        graph, definition = self._graph, self._rules.definitions[use.name]
        context = self._terminals.context_of(use, context)
        key = use.name, context
        if (index := self._nodes.get(key)) is not None:
            return index
        if key in self._nodes or depth > _DEEPEST_INLINE:
            index = self._named(graph.reserve(), definition)
            if key not in self._nodes:
                self._deferred.append((definition, context, index))
        else:
            self._nodes[key] = None
            outer, self._rule_name = self._rule_name, definition.name
            body = self._node(definition.body, context, depth)
            self._rule_name = outer
            if (index := self._nodes[key]) is None:
                index = self._named(body, definition)
            else:
                graph.replace(index, OneOf((body,)))  # In `a: a`, the body is the rule itself.
        self._nodes[key] = index
        return index

    def _named(self, index: int, definition: Definition) -> int:
        """Note the node's name, for the message if it can never finish."""
        graph = self._graph
        if index == NOTHING:  # As it is, it would vanish from the rule that uses it.
            index = graph.reserve()
        if index not in graph.rules:
            graph.rules[index] = Rule(definition.name, self._rules.source, definition.offset)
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
