"""What `maskwright check` adds to a grammar's warnings: things allowed but seldom meant."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from maskwright.constraints import Grammar
from maskwright.errors import LimitError
from maskwright.languages.budget import Budget
from maskwright.languages.grammar import read_grammar, syntax
from maskwright.languages.grammar.syntax import Definition, Expression, Name, Rules, parts_of, walk
from maskwright.languages.regex.classes import ranges_of
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.simplify.walks import components, is_cycle, reachable
from maskwright.limits import Limits
from maskwright.program.regular import (
    ANY_CHARACTER,
    UNBOUNDED,
    Kind,
    Regular,
    complement,
    concat,
    intersection,
    repeat,
    union,
)
from maskwright.program.solver import Solver

_MOST_OPTIONS = 40
_ENDLESS = "can go on with whitespace for ever, and a model may never stop writing it"
_SHADOWED = (
    "Lark takes the first alternative that matches, so a longer match of a later one is never "
    "read: put the longer ones first"
)


def advise(grammar: Grammar, limits: Limits) -> list[str]:
    """Located warnings, for a grammar that compiles."""
    rules = read_grammar(grammar.text, "", None, Budget(limits), grammar.lexer)
    found = set(_Advice(rules).all())
    if rules.lexer and rules.is_as_in_lark:
        with suppress(LimitError):  # The advice so far is still good.
            found.update(_shadowed_options(rules, Solver(limits)))
    return [f"{rules.source.locate(at)}: {text}" for at, text in sorted(found)]


def _shadowed_options(rules: Rules, solver: Solver) -> Iterator[tuple[int, str]]:
    for rule in rules.definitions.values():
        for part in [rule.body] if rule.terminal else walk(rule.body):
            if not isinstance(part, syntax.Pattern) or not part.spelling.startswith("/"):
                continue
            if _has_shadowed_option(part.language, solver):
                yield part.offset, f"in {syntax.label_of(part)}, {_SHADOWED}"


def _has_shadowed_option(regex: Regular, solver: Solver) -> bool:
    """Whether Python's `re` would stop at an earlier, shorter alternative, as in `/<|<=/`."""
    while regex.kind is Kind.CONCAT:  # Before the end, `re` backs up and tries the later ones.
        regex = regex.parts[-1]
    options = regex.parts
    if regex.kind is not Kind.UNION or has_assertion(regex) or len(options) > _MOST_OPTIONS:
        return False
    for early, late in combinations(range(len(options)), 2):
        longer = intersection(options[late], concat(options[early], repeat(ANY_CHARACTER, 1)))
        if not solver.is_empty(intersection(longer, complement(union(*options[:late])))):
            return True
    return False


class _Advice:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._definitions = list(rules.definitions.values())
        self._indices = {name: at for at, name in enumerate(rules.definitions)}
        self._uses = [self._used_in(*_bodies(rule)) for rule in self._definitions]
        self._blank: set[int] = set()
        """The rules that write nothing but whitespace."""

    def all(self) -> Iterator[tuple[int, str]]:
        rules, uses = self._rules, self._uses.__getitem__
        ignored = self._used_in(*rules.ignored)
        used = reachable([self._indices[rules.start]], uses)
        for at in set(range(len(self._definitions))) - {*used, *reachable(ignored, uses)}:
            rule = self._definitions[at]
            kind = "terminal" if rule.terminal and not rule.may_use_rules else "rule"
            yield rule.offset, f"the {kind} {rule.name} is never used"

        for group in components([*used, *ignored], uses):
            self._blank.update(group)
            if not all(self._is_blank(self._definitions[at].body) for at in group):
                self._blank.difference_update(group)
            elif is_cycle(group, uses):
                rule = self._definitions[group[-1]]
                yield rule.offset, f"{rule.name} {_ENDLESS}: bound it, as in {{0,8}}"
        for rule in map(self._definitions.__getitem__, used):
            is_bounded = rule.most_characters is not None or rule.most_tokens is not None
            if not is_bounded and any(map(self._loops_blank, walk(rule.body))):
                yield rule.offset, f"{rule.name} {_ENDLESS}: bound it, as in {{0,8}}"
            for nested in walk(rule.body):
                if isinstance(nested, syntax.Nested):
                    yield from _Advice(nested.rules).all()
        for expression in rules.ignored:
            if self._ignores_endlessly(expression):
                fix = '%ignore /[ \\n]{1,8}/ with %llguidance {"ignore_once": true}'
                yield _offset(expression), f"%ignore {_ENDLESS}: bound it, as in {fix}"

    def _used_in(self, *expressions: Expression) -> list[int]:
        names = [e.name for whole in expressions for e in walk(whole) if isinstance(e, Name)]
        return [self._indices[name] for name in names if name in self._indices]

    def _ignores_endlessly(self, expression: Expression) -> bool:
        inner = reachable(self._used_in(expression), self._uses.__getitem__)
        bodies = [expression, *(self._definitions[at].body for at in inner)]
        if any(self._loops_blank(part) for body in bodies for part in walk(body)):
            return True
        return not self._rules.ignores_once and self._has_blank_option(expression)

    def _has_blank_option(self, expression: Expression) -> bool:
        if isinstance(expression, syntax.Alternatives):
            return any(map(self._has_blank_option, expression.options))
        return self._is_blank(expression) and expression != syntax.Word("")

    def _loops_blank(self, expression: Expression) -> bool:
        if isinstance(expression, syntax.Pattern):
            return _has_blank_loop(expression.language)
        is_endless = isinstance(expression, syntax.Loop) and expression.most == UNBOUNDED
        return is_endless and self._is_blank(expression)

    def _is_blank(self, expression: Expression) -> bool:
        match expression:
            case syntax.Word(text):
                return not text.strip()
            case syntax.Pattern(language):
                return _is_blank(language)
            case Name(name):
                return self._indices.get(name) in self._blank
            case syntax.Chain() | syntax.Alternatives() | syntax.Loop():
                return all(map(self._is_blank, parts_of(expression)))
        return False


def _bodies(rule: Definition) -> list[Expression]:
    return [rule.body] if rule.marker is None else [rule.body, rule.marker]


def _offset(expression: Expression) -> int:
    return next((at for each in walk(expression) if (at := getattr(each, "offset", 0))), 0)


def _is_blank(language: Regular) -> bool:
    if language.kind is Kind.CHARS:
        spans = ranges_of(language)
        return all(high - low < 16 and _are_spaces(range(low, high + 1)) for low, high in spans)
    if language.kind is Kind.TEXT:
        return _are_spaces(language.numbers)
    is_plain = language.kind in (Kind.CONCAT, Kind.UNION, Kind.REPEAT)
    return is_plain and all(map(_is_blank, language.parts))


def _are_spaces(points: range | tuple[int, ...]) -> bool:
    return all(chr(point).isspace() or point == 0xFEFF for point in points)


def _has_blank_loop(language: Regular) -> bool:
    if language.kind is Kind.REPEAT and language.numbers[1] == UNBOUNDED and _is_blank(language):
        return True
    is_plain = language.kind in (Kind.CONCAT, Kind.UNION, Kind.REPEAT)
    return is_plain and any(map(_has_blank_loop, language.parts))
