"""Turns terminals into regular languages, and so too the rules whose options need an automaton."""

from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lark_patterns import pattern_length
from maskwright.languages.grammar.syntax import Definition, Expression, Pattern, Rules
from maskwright.languages.regex.measures import has_assertion, matches_empty, widths
from maskwright.languages.simplify import GrammarGraph
from maskwright.languages.texts import compact_union
from maskwright.program import regular
from maskwright.program.regular import ANY_CHARACTER, Regular, complement, concat, intersection

_SOMETHING = regular.repeat(ANY_CHARACTER, 1)
_NOT_REGULAR: dict[type, str] = {
    syntax.Json: "%json",
    syntax.Nested: "%lark",
    syntax.TokenSet: "a token",
    syntax.Conditional: "%if",
    syntax.Declared: "indentation",
}


def shortest_matches(language: Regular) -> Regular:
    """The texts of which no proper prefix is in the language too."""
    return intersection(language, complement(concat(language, _SOMETHING)))


def without_empty(language: Regular) -> Regular:
    """The same texts, except the empty one."""
    if not matches_empty(language):
        return language
    is_loop = language.kind is regular.Kind.REPEAT and language.numbers[1] > 0
    if is_loop and not matches_empty(language.parts[0]) and type(language) is Regular:
        return regular.repeat(language.parts[0], 1, language.numbers[1])
    return intersection(language, _SOMETHING)


class Terminals:
    """Each terminal is built once. Each use costs its full size, as it does in the kernel."""

    def __init__(self, rules: Rules, graph: GrammarGraph) -> None:
        self._rules = rules
        self._graph = graph
        self._built: dict[str, tuple[Regular, int]] = {}
        self._building: dict[str, Definition] = {}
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
            case Pattern(language):
                self._charge(len(language.code) // 64)
                return language
            case syntax.Name():
                return self._named(expression)
            case syntax.Chain(items):
                return concat(*map(self._build, items)) if items else regular.EMPTY
            case syntax.Alternatives(options):
                return compact_union(self._in_order(options))
            case syntax.Words(texts):
                self._charge(len(texts) // 4 + sum(map(len, texts)) // 16)
                return compact_union(list(map(regular.text, sorted(texts, key=len, reverse=True))))
            case syntax.Loop(body, least, most):
                return regular.repeat(self._build(body), least, most)
            case syntax.Both(operands, offset):
                return intersection(*[self._plain(part, offset) for part in operands])
            case syntax.Not(operand, offset):
                return complement(self._plain(operand, offset))
        what, offset = _NOT_REGULAR[type(expression)], getattr(expression, "offset", 0)
        if outer := self._rule_with_options():
            reason = f"the options of {outer.name} need a regular body, so it cannot hold {what}"
            raise self._rules.source.unsupported(reason, offset)
        raise self._rules.source.error(f"{what} cannot be part of a terminal", offset)

    def _in_order(self, options: tuple[Expression, ...]) -> list[Regular]:
        """Lark has `re` try the wider alternatives first."""
        languages = list(map(self._build, options))
        if not self._rules.lexer:
            return languages

        def size(at: int) -> tuple[int, int, int]:
            least, most = widths(languages[at])
            return -most, -least, -pattern_length(options[at], self._rules)

        return [languages[at] for at in sorted(range(len(options)), key=size)]

    def _plain(self, expression: Expression, offset: int) -> Regular:
        return self._without_assertions(self._build(expression), offset)

    def _without_assertions(self, language: Regular, offset: int) -> Regular:
        if has_assertion(language):
            reason = "lookaround and anchors are not supported under &, ~ or a rule's options"
            raise self._rules.source.unsupported(reason, offset)
        return language

    def _rule_with_options(self) -> Definition | None:
        """The rule whose options call for this language, unless a terminal stands between."""
        terminals = [rule for rule in self._building.values() if rule.terminal]
        return terminals[-1] if terminals and terminals[-1].may_use_rules else None

    def _named(self, use: syntax.Name) -> Regular:
        source, name = self._rules.source, use.name
        definition, outer = self._rules.definitions.get(name), self._rule_with_options()
        if (
            definition is None
            or use.arguments
            or use.parameter
            or not (definition.terminal or outer)
        ):
            raise source.error(f"a terminal cannot use the rule {name}", use.offset)
        if definition.most_tokens is not None and self._building:
            raise source.unsupported(
                f"{name} has max_tokens, so only a plain rule can use it", use.offset
            )
        if name in self._built:
            self._charge(self._built[name][1])
            return self._built[name][0]
        if name in self._building and outer:
            reason = f"the options of {outer.name} need a regular body, but {name} uses itself"
            raise source.unsupported(reason, use.offset)
        if name in self._building:
            raise source.error(f"the terminal {name} uses itself: make it a rule", use.offset)
        if len(self._building) >= source.limits.nesting:
            raise source.too_deep("the terminal", use.offset)
        self._building[name] = definition
        before = self._size
        if definition.terminal and not definition.may_use_rules:
            language = self._build(definition.body)
        else:
            language = self._with_options(self._as_loop(name, definition.body), definition)
            self._charge(self._size - before if definition.lazy else 0)
        del self._building[name]
        self._built[name] = language, self._size - before
        return language

    def _as_loop(self, name: str, body: Expression) -> Regular:
        """The body of a rule that may end in itself, as XGrammar prints a repetition."""
        rounds, endings = [], []
        for option in body.options if isinstance(body, syntax.Alternatives) else (body,):
            items = option.items if isinstance(option, syntax.Chain) else ()
            if items and isinstance(items[-1], syntax.Name) and items[-1].name == name:
                rounds.append(self._build(syntax.Chain(items[:-1])))
            else:
                endings.append(self._build(option))
        ending = endings[0] if len(endings) == 1 else compact_union(endings)
        return concat(regular.repeat(compact_union(rounds)), ending) if rounds else ending

    def _with_options(self, body: Regular, rule: Definition) -> Regular:
        language = whole = body
        if rule.lazy:
            whole = concat(body, self._build(rule.marker)) if rule.marker else body
            self._without_assertions(whole, rule.offset)
            language = shortest_matches(whole)
        if (most := rule.most_characters) is None:
            return language
        self._without_assertions(language, rule.offset)
        language = intersection(language, regular.repeat(ANY_CHARACTER, 0, most))
        if rule.marker is None:
            return language
        # Where the characters run out first, the rule ends without its marker.
        unmarked = complement(concat(whole, regular.ANYTHING))
        cut = intersection(body, unmarked, regular.repeat(ANY_CHARACTER, most, most))
        return regular.union(
            language, concat(cut, self._build(rule.marker)) if rule.marks_cut else cut
        )

    def _charge(self, size: int) -> None:
        self._size += size
        self._graph.spend(size)
