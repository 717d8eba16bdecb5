"""Turns Lark's terminals into regular languages."""

from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.syntax import Expression, Pattern, Rules
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.simplify import GrammarGraph
from maskwright.languages.texts import compact_union
from maskwright.program import regular
from maskwright.program.regular import Regular

_SOMETHING = regular.repeat(regular.ANY_CHARACTER, 1)
_NOT_REGULAR: dict[type, str] = {
    syntax.Json: "%json",
    syntax.Nested: "%lark",
    syntax.TokenSet: "a token",
    syntax.Conditional: "%if",
}


class Terminals:
    """Each terminal is built once, but charged in full wherever it is used."""

    def __init__(self, rules: Rules, graph: GrammarGraph) -> None:
        self._rules = rules
        self._graph = graph
        self._built: dict[str, tuple[Regular, int]] = {}
        self._building: list[str] = []
        self._size = 0

    def language(self, expression: Expression, offset: int) -> Regular:
        """The texts of an expression that must be regular. It stands at `offset`."""
        language = self._build(expression)
        if language.depth > 2 * self._graph.limits.nesting:
            raise self._rules.source.too_deep("the terminal", offset)
        return language

    def _build(self, expression: Expression) -> Regular:
        self._charge(1)
        match expression:
            case syntax.Word(text):
                self._charge(len(text) // 16)
                return regular.text(text)
            case syntax.Words(texts):
                self._charge(len(texts) // 4 + sum(map(len, texts)) // 16)
                return compact_union(list(map(regular.text, texts)))
            case Pattern(language):
                self._charge(len(language.code) // 64)
                return language
            case syntax.Name():
                return self._named(expression)
            case syntax.Chain(items):
                return regular.concat(*map(self._build, items)) if items else regular.EMPTY
            case syntax.Alternatives(options):
                return compact_union(list(map(self._build, options)))
            case syntax.Loop(body, least, most):
                return regular.repeat(self._build(body), least, most)
            case syntax.Both(operands, offset):
                return regular.intersection(*[self._plain(part, offset) for part in operands])
            case syntax.Not(operand, offset):
                return regular.complement(self._plain(operand, offset))
        what = _NOT_REGULAR[type(expression)]
        offset = getattr(expression, "offset", 0)
        raise self._rules.source.error(f"{what} cannot be part of a terminal", offset)

    def _plain(self, expression: Expression, offset: int) -> Regular:
        language = self._build(expression)
        if has_assertion(language):
            reason = "lookaround and anchors are not supported under &, ~ or lazy"
            raise self._rules.source.unsupported(reason, offset)
        return language

    def _named(self, use: syntax.Name) -> Regular:
        source, name = self._rules.source, use.name
        if name in self._built:
            self._charge(self._built[name][1])
            return self._built[name][0]
        definition = self._rules.definitions.get(name)
        if definition is None or not definition.terminal:
            raise source.error(f"a terminal cannot use the rule {name}", use.offset)
        if name in self._building:
            raise source.error(f"the terminal {name} uses itself: make it a rule", use.offset)
        if len(self._building) >= source.limits.nesting:
            raise source.too_deep("the terminal", use.offset)
        self._building.append(name)
        before = self._size
        if definition.lazy:
            body = self._plain(definition.body, definition.offset)
            longer = regular.concat(body, _SOMETHING)
            language = regular.intersection(body, regular.complement(longer))
            self._charge(self._size - before)
        else:
            language = self._build(definition.body)
        self._built[self._building.pop()] = language, self._size - before
        return language

    def _charge(self, size: int) -> None:
        self._size += size
        self._graph.spend(size)
