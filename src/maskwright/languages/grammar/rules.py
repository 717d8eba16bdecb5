"""Writes the rules of a grammar into a graph."""

from collections.abc import Callable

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


def write_rules(rules: Rules, context: Context, is_whole: bool, probe: Prober | None = None) -> int:
    """The node for the start rule. `is_whole` says that nothing can follow it."""
    _check_names(rules)
    parametric = [rule for rule in rules.definitions.values() if rule.parametric]
    try:
        instantiate(rules)
        opaque = _Opaque(rules, context, probe)
        lexer = Lexer(rules, context, is_whole, opaque.node) if rules.lexer else None
        if lexer is None or lexer.node is None or probe is not None:
            terminals = Scannerless(rules, context, lexer)
            root = _Writer(rules, context, terminals, opaque, probe).write()
        else:
            root = lexer.node
    except LimitError as error:
        if not parametric or context.budget.spent <= context.limits.compile_work:
            raise
        cause = f"{parametric[0].name} is written out once for each value of its parameter"
        location = rules.source.locate(parametric[0].offset)
        raise LimitError(f"{error.reason}: {cause}", location) from None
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


class _Opaque:
    """Writes what has a reader of its own, or none: tokens, %json, %lark and `max_tokens`."""

    def __init__(self, rules: Rules, context: Context, probe: Prober | None) -> None:
        self._rules = rules
        self._context = context
        self._graph = context.graph
        self._probe = probe
        self._nested: dict[int, int] = {}

    def node(self, expression: Expression) -> int | None:
        """None for any other expression."""
        if type(expression) is Name:
            if self._rules.definitions[expression.name].most_tokens is not None:
                return write_token_limited(expression, self._rules, self._context)
        elif type(expression) is syntax.TokenSet:
            return self._tokens(expression)
        elif type(expression) is syntax.Json:
            place = f"{self._rules.source.note(expression.offset)}, %json#"
            return self._graph.add(Embedded(self._context.lower_schema(expression.schema, place)))
        elif type(expression) is syntax.Nested:
            if (key := id(expression.rules)) not in self._nested:
                self._nested[key] = write_rules(expression.rules, self._context, False, self._probe)
            return self._nested[key]
        return None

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


class _Writer:
    """Writes each rule where it is first used, so that only recursion needs a reserved node.

    Ignored text follows each terminal, so that the parser need not guess what comes after it.
    """

    def __init__(
        self,
        rules: Rules,
        context: Context,
        terminals: Scannerless,
        opaque: _Opaque,
        probe: Prober | None,
    ) -> None:
        self._probe = probe
        self._rule_name = rules.start
        self._rules = rules
        self._opaque = opaque
        self._graph = context.graph
        self._terminals = terminals
        self._nodes: dict[str, int | None] = {}
        """For each rule. None while it is being written, until it uses itself."""
        self._deferred: list[tuple[Definition, int]] = []
        """Rules that were met too deep in Python's stack, with their nodes."""

    def write(self) -> int:
        start = self._node(self._rules.root, 0)
        while self._deferred:
            definition, index = self._deferred.pop()
            self._rule_name = definition.name
            self._graph.define(index, self._node(definition.body, 0))
        gap = self._terminals.gap if self._rules.ignores_at_start else EMPTY
        return self._graph.series([gap, start])

    def _node(self, expression: Expression, depth: int) -> int:
        graph = self._graph
        if type(expression) is Name:
            if not self._rules.definitions[expression.name].terminal:
                return self._use(expression.name, depth + 1)
        elif type(expression) is syntax.Chain:
            graph.spend(len(expression.items))
            return graph.series([self._node(item, depth + 1) for item in expression.items])
        elif type(expression) is syntax.Alternatives:
            graph.spend(len(options := expression.options))
            return graph.one_of([self._node(option, depth + 1) for option in options])
        elif type(expression) is syntax.Loop:
            if not expression.most:
                return EMPTY
            body = self._node(expression.body, depth + 1)
            return graph.repeat(body, expression.least, expression.most)
        if (opaque := self._opaque.node(expression)) is not None:
            node = graph.series([opaque, self._terminals.gap])
        elif type(expression) is Name:
            definition = self._rules.definitions[expression.name]
            node = self._named(self._terminals.terminal(expression), definition)
        else:
            node = self._terminals.terminal(expression)
        if self._probe is None or node == EMPTY or type(expression) is syntax.Nested:
            return node
        return graph.one_of([node, self._probe(expression, self._rule_name, self._rules)])

    def _use(self, name: str, depth: int) -> int:
        graph, definition = self._graph, self._rules.definitions[name]
        if (index := self._nodes.get(name)) is not None:
            return index
        if name in self._nodes or depth > _DEEPEST_INLINE:
            index = self._named(graph.reserve(), definition)
            if name not in self._nodes:
                self._deferred.append((definition, index))
        else:
            self._nodes[name] = None
            outer, self._rule_name = self._rule_name, definition.name
            body = self._node(definition.body, depth)
            self._rule_name = outer
            if (index := self._nodes[name]) is None:
                index = self._named(body, definition)
            else:
                graph.replace(index, OneOf((body,)))  # In `a: a`, the body is the rule itself.
        self._nodes[name] = index
        return index

    def _named(self, index: int, definition: Definition) -> int:
        """Note the node's name, for the message if it can never finish."""
        graph = self._graph
        if index == NOTHING:  # As it is, it would vanish from the rule that uses it.
            index = graph.reserve()
        if index not in graph.rules:
            graph.rules[index] = Rule(definition.name, self._rules.source, definition.offset)
        return index
