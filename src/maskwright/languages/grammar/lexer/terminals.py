"""The distinct terminals of a grammar, in the order in which Lark's lexer tries them."""

import re
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from maskwright.errors import UnsupportedError
from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lark_patterns import (
    anonymous_terminals,
    has_loose_alternatives,
    pattern_length,
)
from maskwright.languages.grammar.lexer import lookbehind
from maskwright.languages.grammar.lexer.preference import preferred_match
from maskwright.languages.grammar.lexer.productions import Options
from maskwright.languages.grammar.syntax import Expression, Rules
from maskwright.languages.grammar.terminals import Terminals, shortest_matches, without_empty
from maskwright.languages.regex.marks import LAZY, LOOKBEHIND
from maskwright.languages.regex.measures import has_assertion, matches_empty, widths
from maskwright.languages.simplify.emptiness import Emptiness
from maskwright.program import regular
from maskwright.program.nodes import Tokens
from maskwright.program.regular import NOTHING, Kind, Regular

_ANCHORED = re.compile(r"^/\^.*/[^m/]*$|[^\\]\$/[^m/]*$")

_NAMED_MARKS = string.punctuation + " \t\n"

KernelTerminal = tuple[int, int, int, list[bytes], list[bytes]]


class Flag:
    """kernel/lalr/lexicon.hpp has the same numbers."""

    IGNORED = 1 << 0
    ANY_CASE = 1 << 1
    LAZY = 1 << 2
    """A rule with the option `lazy`: it ends at its first match, and its rivals end there too."""
    LONGEST = 1 << 3
    """It takes its longest match, whichever one `re` would prefer."""
    PLAIN = 1 << 4
    """On its own, it can be read as each of its texts."""
    LOOKS_AHEAD = 1 << 5
    OPAQUE = 1 << 6
    """Another reader takes its text, as for `%json`."""
    STOP = 1 << 7
    """A stop token, which takes no text and ends the output."""
    INDENT = 1 << 8
    DEDENT = 1 << 9
    NEWLINE = 1 << 10
    OPENS = 1 << 11
    CLOSES = 1 << 12


@dataclass(slots=True, eq=False)
class Terminal:
    """A named terminal, or a literal or a regex in a rule."""

    label: str
    offset: int
    flags: int = 0
    language: Regular | None = None
    """Without the empty text. None if the lexer reads no text for it."""
    words: tuple[str, ...] = ()
    """If it is a literal, or a list of them."""
    may_be_empty: bool = False
    priority: int = 0
    order: tuple[int, int, int] = (0, 0, 0)
    name: str = ""
    is_anchored: bool = False
    """Whether its regex starts with `^` or ends with `$`, which are dropped."""
    node: int = 0
    """If it is opaque, its node in the graph."""
    symbols: Options = field(default_factory=list)


class TerminalTable:
    """Numbers the terminals as they come up. The first is the end of the text."""

    def __init__(
        self, rules: Rules, context: Context, opaque: Callable[[Expression], int | None]
    ) -> None:
        self.all = [Terminal("the end", 0)]
        self.is_as_in_lark = rules.is_as_in_lark
        """Whether the `lark` package could make a lexer of them."""
        self._rules = rules
        self._context = context
        self._opaque = opaque
        self._languages = Terminals(rules, context.graph)
        self._by_key: dict[object, Terminal] = {}
        self._named: dict[object, syntax.Name] = {}
        """Lark takes a literal or a regex in a rule for the terminal that is defined as it."""
        for name, definition in rules.definitions.items():
            if definition.terminal and not definition.may_use_rules:
                self._named[self._key(self._body(definition.body))] = syntax.Name(name, 0)
        for number, expression in enumerate(rules.ignored):
            if not isinstance(expression, syntax.Name):
                self._named.pop(self._key(expression), None)
            terminal = self.find(expression, f"__IGNORE_{number}")
            terminal.flags |= Flag.IGNORED
            if terminal.flags & Flag.OPAQUE:
                reason = "only a literal or a regex can be ignored"
                raise rules.source.unsupported(reason, terminal.offset)

    def symbols(self, expression: Expression) -> Options:
        """What stands for the terminal in a production."""
        return self.find(expression).symbols

    def find(self, expression: Expression, name: str = "") -> Terminal:
        """The terminal that an expression stands for. A new one gets the name, if it has none."""
        key = self._key(expression)
        if (terminal := self._by_key.get(key)) is None:
            is_alias = key in self._named and not isinstance(expression, syntax.Name)
            terminal = self.find(self._named[key]) if is_alias else self._new(expression, name)
            self._by_key[key] = terminal
        return terminal

    def written(self, expression: Expression) -> Regular:
        """The terminal's texts, whatever the lexer makes of them."""
        return self._languages.language(expression, 0)

    def for_kernel(self, takes_first_match: bool) -> tuple[list[KernelTerminal], list[bytes]]:
        """The terminals, and the classes of characters that their lookbehinds tell apart."""
        languages = [t.language for t in self.all if t.language and t.language.kinds & LOOKBEHIND]
        classes = lookbehind.classes_behind(languages)
        ranks = {terminal: rank for rank, terminal in enumerate(self._in_order())}
        found = []
        for terminal in self.all:
            flags, forms = terminal.flags, []
            codes: list[bytes] = []
            if (language := terminal.language) is not None:
                forms = [language]
                if language.kinds & LOOKBEHIND:
                    forms = [lookbehind.after_class(language, *pair) for pair in enumerate(classes)]
            for form in forms:
                own = form
                if not terminal.flags & Flag.PLAIN:
                    own, more = self.match_of(form, takes_first_match)
                    flags |= more & ~Flag.PLAIN if len(forms) > 1 else more
                codes += form.code, own.code
            words = [word.encode("utf-32-le", "surrogatepass") for word in terminal.words]
            found.append((flags, terminal.priority, ranks[terminal], words, codes))
        return found, [characters.code for characters in classes]

    def match_of(self, language: Regular, takes_first_match: bool) -> tuple[Regular, int]:
        """The texts that the lexer takes for a pattern, and the flags that go with them."""
        flags = Flag.LOOKS_AHEAD if has_assertion(language) else 0
        preferred, is_lazy = preferred_match(language, self._context.budget), language.kinds & LAZY
        if preferred and (takes_first_match or preferred.is_plain or is_lazy):
            return preferred.language, flags | Flag.PLAIN * preferred.is_plain
        if is_lazy and not flags:
            return shortest_matches(language), flags
        return language, flags | Flag.LONGEST

    def _in_order(self) -> list[Terminal]:
        """Where all else is equal, the name decides, even one that Lark has made up."""
        sizes = Counter(terminal.order for terminal in self.all)
        if any(
            sizes[t.order] > 1 and (t.flags & Flag.ANY_CASE or not t.words)
            for t in self.all
            if t.language
        ):
            taken, count = set(self._rules.definitions), 0
            for expression in anonymous_terminals(self._rules):
                if (terminal := self._by_key.get(self._key(expression))) and not terminal.name:
                    word = "".join(terminal.words).upper()
                    is_mark = len(word) == 1 and word in _NAMED_MARKS
                    if not is_mark and (not word.isidentifier() or word in taken):
                        word, count = f"__ANON_{count}", count + 1
                    terminal.name = word
                    taken.add(word)
        return sorted(self.all, key=lambda terminal: (terminal.order, terminal.name))

    def _key(self, expression: Expression) -> object:
        if type(expression) is syntax.Word:
            return expression.text
        if type(expression) is syntax.Name:
            return "name", expression.name
        if type(expression) is syntax.Pattern and expression.spelling:
            return "pattern", expression.spelling
        if type(expression) is syntax.TokenSet:
            return expression.members, expression.negated
        return id(expression)

    def _body(self, expression: Expression) -> Expression:
        """A terminal that is defined as another has that one's pattern."""
        for _ in self._rules.definitions:
            if (
                type(expression) is not syntax.Name
                or expression.name not in self._rules.definitions
            ):
                break
            expression = self._rules.definitions[expression.name].body
        return expression

    def _new(self, expression: Expression, name: str) -> Terminal:
        terminal = Terminal(syntax.label_of(expression), getattr(expression, "offset", 0))
        body, is_lazy = expression, False
        if type(expression) is syntax.Name:
            rule = self._rules.definitions[name := expression.name]
            terminal = Terminal(name, rule.offset, priority=rule.priority)
            body, is_lazy = expression if rule.may_use_rules else self._body(rule.body), rule.lazy
        terminal.name = name
        self._rules.source.spend(2, terminal.offset)
        if type(body) is syntax.Declared:
            terminal.flags = Flag.INDENT if body.name.endswith("INDENT") else Flag.DEDENT
        elif (node := self._opaque(expression)) is not None:
            self._make_opaque(terminal, node)
        else:
            self._make_text(terminal, expression, body)
            terminal.flags |= Flag.LAZY | Flag.PLAIN if is_lazy else 0
        if terminal.language is not NOTHING:
            terminal.symbols.append((len(self.all),))
            self.all.append(terminal)
        terminal.symbols += [()] * terminal.may_be_empty
        self.is_as_in_lark &= not terminal.may_be_empty
        return terminal

    def _make_opaque(self, terminal: Terminal, node: int) -> None:
        graph, tokens = self._context.graph, self._context.tokens
        terminal.flags, terminal.node, self.is_as_in_lark = Flag.OPAQUE, node, False
        if isinstance(named := graph.nodes[node], Tokens):
            if tokens is not None and not named.negated and tokens.stop_ids & set(named.ids):
                terminal.symbols.append((len(self.all),))
                self.all.append(Terminal(terminal.label, terminal.offset, Flag.STOP))
        else:
            terminal.may_be_empty = Emptiness(graph).is_nullable(node)

    def _make_text(self, terminal: Terminal, expression: Expression, body: Expression) -> None:
        rules = self._rules
        if type(body) is syntax.Word:
            terminal.words, terminal.may_be_empty = (body.text,), not body.text
            terminal.language = regular.text(body.text) if body.text else NOTHING
            terminal.flags, length = Flag.PLAIN, -len(body.text)
            terminal.order = -terminal.priority, length, length
            return
        language = self._languages.language(expression, terminal.offset)
        if language.kinds & 1 << Kind.EXCERPTS:
            return self._make_opaque(terminal, self._context.graph.text(language))
        try:
            language = lookbehind.with_leading_lookbehinds_only(language)
            if has_assertion(language) and lookbehind.looks_outside(language, Kind.BEHIND):
                raise UnsupportedError("this anchor or lookbehind cannot start a terminal")
        except UnsupportedError as error:
            raise rules.source.unsupported(error.reason, terminal.offset) from None
        least, most = widths(language)
        terminal.may_be_empty = not least and matches_empty(language)
        terminal.language = without_empty(language) if most else NOTHING
        terminal.is_anchored = type(body) is syntax.Pattern and bool(
            _ANCHORED.search(body.spelling)
        )
        if type(body) is syntax.Words:
            terminal.words, terminal.flags = body.texts, Flag.PLAIN
        elif type(body) is syntax.Pattern and body.word:
            terminal.words, terminal.flags = (body.word,), Flag.PLAIN | Flag.ANY_CASE
        elif type(body) is syntax.Pattern and "i" in body.spelling.rpartition("/")[2]:
            terminal.flags = Flag.ANY_CASE * body.spelling.startswith("/")
        elif has_loose_alternatives(body, rules):
            self.is_as_in_lark = False
            rules.warn(
                f"Lark joins the parts of {terminal.label} without brackets, and so reads a | in "
                "one of its regexes differently: put that regex's alternatives in a group",
                terminal.offset,
            )
        terminal.order = -terminal.priority, -most, -pattern_length(body, rules)
