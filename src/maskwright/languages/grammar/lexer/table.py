"""The distinct terminals of a grammar, and which of them wins where several match.

The rules are those of Lark's lexer. A higher priority wins whatever the lengths are. Otherwise the
longer match wins, and at the same length a literal wins over a regex. A lazy terminal wins as soon
as it matches. Where none of this decides, both terminals stand.
"""

from dataclasses import dataclass

from maskwright.errors import UnsupportedError
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.laziness import lazy_matches
from maskwright.languages.grammar.lexer.lookahead import separate_lookaheads
from maskwright.languages.grammar.lexer.lookbehind import leading_lookbehind, with_inner_lookbehinds
from maskwright.languages.grammar.lexer.overlaps import LONGER, SAME, SHORTER, Overlaps
from maskwright.languages.grammar.syntax import Expression, Rules
from maskwright.languages.grammar.terminals import Terminals
from maskwright.languages.regex.marks import LAZY, LOOKBEHIND, Lookbehind
from maskwright.languages.regex.measures import ASSERTIONS, matches_empty, widths
from maskwright.languages.texts import listed
from maskwright.program import regular
from maskwright.program.regular import NOTHING, Kind, Regular

END, TOKEN, UNKNOWN = 1, 2, 4
"""The bits for the end of the output, for a token by id, and for text that another reader takes."""

NOT_TERMINALS = END | TOKEN | UNKNOWN

_WORK_PER_CHARACTER = 100
_EXCERPTS = 1 << Kind.EXCERPTS


@dataclass(slots=True, eq=False)
class Terminal:
    """A named terminal, or a literal or regex in a rule. The masks are sets of other terminals."""

    label: str
    offset: int
    language: Regular
    """Its texts. A lookahead at the end is not applied yet."""
    words: list[str] | None
    """Those texts, if they can be listed."""
    priority: int = 0
    is_literal: bool = False
    is_lazy_rule: bool = False
    is_lazy_regex: bool = False
    may_be_empty: bool = False
    index: int = -1
    bit: int = 0
    """Its member in a set of terminals."""
    in_isolation: Regular = NOTHING
    """Its texts with the lookaheads applied, as if nothing came after them."""
    violations: Regular = NOTHING
    inner_violations: Regular = NOTHING
    final_texts: Regular | None = None
    lookbehind: Lookbehind | None = None

    longer: int = 0
    """Those whose longer match keeps this one from ending."""
    wins_ties: int = 0
    """Those that win a text that both match."""
    wins_prefixes: int = 0
    """Those that win as soon as they match a shorter text."""
    shares_start: int = 0
    """The ignored terminals that match one of its texts, or a start of one."""
    everywhere: int = 0
    """Those that compete with it even where they cannot come next."""

    @property
    def rivals(self) -> int:
        """Those that bear on it where they can come next."""
        return (self.longer | self.wins_ties | self.wins_prefixes) & ~self.everywhere


class TerminalTable:
    """Collects the terminals through `find`. Then `relate` fills in their masks."""

    def __init__(self, rules: Rules, languages: Terminals) -> None:
        source = rules.source
        self.overlaps = Overlaps(
            source.limits.automaton_work + _WORK_PER_CHARACTER * len(source.text)
        )
        self.terminals: dict[int, Terminal] = {}
        """By index."""
        self.reserved = 0
        """The keywords, and the terminals that outrank another by their priority."""
        self._rules = rules
        self._languages = languages
        self._others: dict[int, Regular] = {}
        self._by_key: dict[object, Terminal] = {}
        for _ in range(NOT_TERMINALS.bit_length()):
            self.overlaps.add(NOTHING)

    def find(self, expression: Expression) -> Terminal:
        """The terminal that an expression in a rule stands for."""
        key: object
        if type(expression) is syntax.Word:
            key = expression.text
        elif type(expression) is syntax.Name:
            key = "name", expression.name
        elif type(expression) is syntax.Pattern:
            key = "pattern", expression.spelling or expression.offset
        else:
            key = id(expression)
        if key not in self._by_key:
            self._by_key[key] = self._new(expression)
        return self._by_key[key]

    def add_ignored(self, expression: Expression) -> list[Terminal]:
        """One terminal for each alternative of the expression."""
        label, offset, priority, _ = self._describe(expression)
        options = algebra.flattened(self._languages.language(expression, offset), Kind.UNION)
        terminals = [self._add(Terminal(label, offset, o, None, priority)) for o in options]
        if any(terminal.index < 0 and terminal.words is None for terminal in terminals):
            raise self._rules.source.unsupported("a substring cannot be ignored", offset)
        return [terminal for terminal in terminals if terminal.index >= 0]

    def add_language(self, language: Regular) -> int:
        """The bit for a language that is no terminal, such as a lookahead's violations."""
        index = self.overlaps.add(algebra.with_small_counts(language))
        self._others[index] = language
        return 1 << index

    def language_of(self, index: int) -> Regular:
        """The language of a terminal, or one from `add_language`."""
        return self._others[index] if index in self._others else self.terminals[index].language

    def relate(self, ignored: int, separators: Regular) -> None:
        """`separators` has the single characters that are ignored, such as the space."""
        for terminal in self.terminals.values():
            if terminal.is_lazy_regex:  # With a greedy end, as in /<.*?>a*/, it is not lazy.
                endings = self.overlaps.endings(terminal.index, terminal.bit, self._anything())
                terminal.is_lazy_regex = not any(ending.extensions for ending in endings)
        for index, other, relations in self.overlaps.pairs():
            own, rival = self.terminals.get(index), self.terminals.get(other)
            if own is None or rival is None:
                continue
            if rival.bit & ignored and relations & (SAME | SHORTER):
                own.shares_start |= rival.bit
            if rival.priority < own.priority:
                continue
            if (own.bit | rival.bit) & ignored:
                self._relate_to_ignored(own, rival, relations, ignored)
            else:
                self._relate(own, rival, relations)
                if relations & SAME and self._is_keyword_of(own, rival, separators):
                    self.reserved |= own.bit
                    own.everywhere |= own.longer & rival.bit

    def _anything(self) -> int:
        return self.add_language(algebra.SOMETHING)

    def _relate(self, own: Terminal, rival: Terminal, relations: int) -> None:
        outranks = rival.priority > own.priority
        self.reserved |= rival.bit * outranks
        own_is_lazy = own.is_lazy_rule or own.is_lazy_regex
        rival_is_lazy = rival.is_lazy_rule or rival.is_lazy_regex
        if relations & LONGER and (outranks or not own_is_lazy):
            own.longer |= rival.bit
        if relations & SHORTER and (outranks or rival_is_lazy):
            own.wins_prefixes |= rival.bit
        is_plain = not own.is_literal and not own.is_lazy_rule
        if relations & SAME and (
            outranks or (is_plain and (rival.is_literal or (rival_is_lazy and not own_is_lazy)))
        ):
            own.wins_ties |= rival.bit

    def _relate_to_ignored(
        self, own: Terminal, rival: Terminal, relations: int, ignored: int
    ) -> None:
        """`/` cannot end before `/` if `//` starts a comment.

        A terminal that shares texts with the ignored one, as a newline may, is left alone.
        """
        is_lazy = own.is_lazy_rule or own.is_lazy_regex
        if not own.bit & ignored and relations & (SAME | LONGER) == LONGER and not is_lazy:
            own.longer |= rival.bit
            own.everywhere |= rival.bit

    def _is_keyword_of(self, word: Terminal, name: Terminal, separators: Regular) -> bool:
        """Whether a literal reads as a name, in a grammar that has spaces to part the two."""
        if not word.is_literal or name.is_literal or separators is NOTHING:
            return False
        if widths(word.language)[0] < 2:
            return False
        return not algebra.may_contain(name.language, separators)

    def _describe(self, expression: Expression) -> tuple[str, int, int, Expression]:
        """Its label, its offset, its priority, and the expression that defines it."""
        if not isinstance(expression, syntax.Name):
            return syntax.label_of(expression), getattr(expression, "offset", 0), 0, expression
        definition = self._rules.definitions[expression.name]
        body, seen = definition.body, 0
        while isinstance(body, syntax.Name) and seen < len(self._rules.definitions):
            body, seen = self._rules.definitions[body.name].body, seen + 1
        return definition.name, definition.offset, definition.priority, body

    def _new(self, expression: Expression) -> Terminal:
        if isinstance(expression, syntax.Word):
            text = expression.text
            label = syntax.label_of(expression)
            terminal = Terminal(label, expression.offset, regular.text(text), [text], 0, True)
            terminal.in_isolation = terminal.language
            return self._register(terminal, terminal.language) if text else terminal
        label, offset, priority, body = self._describe(expression)
        terminal = Terminal(label, offset, self._languages.language(expression, offset), None)
        terminal.priority = priority
        if isinstance(expression, syntax.Name):
            terminal.is_lazy_rule = self._rules.definitions[expression.name].lazy
        terminal.is_literal = syntax.is_literal(body) and not terminal.is_lazy_rule
        return self._add(terminal)

    def _add(self, terminal: Terminal) -> Terminal:
        if terminal.language.kinds & LOOKBEHIND:
            terminal.language = with_inner_lookbehinds(terminal.language)
        language = terminal.language
        features = language.kinds
        if features & LAZY and not terminal.is_lazy_rule:
            language, terminal.is_lazy_regex = lazy_matches(language), True
        terminal.in_isolation = language
        try:
            if features & (LOOKBEHIND | ASSERTIONS):
                terminal.lookbehind = leading_lookbehind(terminal.language)
            if features & ASSERTIONS:
                found = separate_lookaheads(language)
                language, terminal.violations, terminal.inner_violations = found[:3]
                terminal.final_texts = found.final_texts
        except UnsupportedError as error:
            raise self._rules.source.unsupported(error.reason, terminal.offset) from None
        terminal.language, terminal.words = language, listed(language)
        terminal.may_be_empty = matches_empty(language)
        if features & _EXCERPTS or (terminal.words is not None and set(terminal.words) == {""}):
            return terminal
        return self._register(terminal, algebra.with_small_counts(language))

    def _register(self, terminal: Terminal, language: Regular) -> Terminal:
        self._rules.source.spend(1, terminal.offset)
        terminal.index = self.overlaps.add(language)
        terminal.bit = 1 << terminal.index
        self.terminals[terminal.index] = terminal
        return terminal


def bit_of(terminal: Terminal) -> tuple[int, bool]:
    """What the terminal is to the positions of the grammar: a bit, and whether it may be empty."""
    if terminal.index >= 0:
        return terminal.bit, terminal.may_be_empty
    return (UNKNOWN if terminal.words is None else 0), terminal.may_be_empty
