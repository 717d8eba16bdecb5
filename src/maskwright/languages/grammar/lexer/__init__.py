"""Reads a grammar as Lark's LALR parser does, with its contextual or its basic lexer.

The kernel builds the same LALR automaton as Lark, and works out which texts the lexer reads as
which terminal in each state (kernel/lalr/). The result is one `Lr` node. If Lark could not build
its parser, every parse is kept and the longest match wins, as in llguidance. If the lexer turns out
to change nothing, the grammar is written like GBNF, which every backend can run.

| Module | Its job |
|---|---|
| `productions` | The rules as plain productions |
| `terminals` | The distinct terminals, and Lark's order of them |
| `preference`, `lookbehind` | What a regex says about where its match ends, and what came before |
| `indentation` | The newline and the brackets, for `%declare _INDENT _DEDENT` |
"""

from collections import Counter
from collections.abc import Callable
from enum import IntEnum

from maskwright._kernel import OutOfWork, analyse_lark
from maskwright.errors import LimitError
from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lexer.indentation import mark_indentation
from maskwright.languages.grammar.lexer.productions import Productions
from maskwright.languages.grammar.lexer.terminals import Flag, Terminal, TerminalTable
from maskwright.languages.grammar.syntax import Expression, Rules
from maskwright.languages.regex.marks import LOOKBEHIND
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.simplify import Embedded
from maskwright.languages.simplify.termination import never_finishes
from maskwright.languages.texts import add_language, add_literals
from maskwright.program import regular
from maskwright.program.nodes import Lr
from maskwright.program.regular import UNBOUNDED, Kind, Regular

__all__ = ["Lexer"]

_MANY_CHARACTERS = 8
_CHARACTERS_PER_LIMIT = 1000
"""A grammar may take `automaton_work` once more for each so many characters, up to the next."""
_LARGE_GRAMMAR = 50_000
_SHARE_FOR_ONE_TERMINAL = 100

_DEPARTURES = (
    "the longest match of {0} would leave no way to write {1} after it, so it may also end "
    "earlier, unlike in Lark",
    "Lark's lexer would read {1} in place of {0}, so both are kept, and the longest match decides",
    "{0} can never win where {1} can come too",
    "Lark's parser would always go on with {0}, which leaves no way to write an alternative, so a "
    "rule may also end before it",
    "Lark's parser would take a closing {0} for an opening one, so both readings are kept",
)


class _Outcome(IntEnum):
    """kernel/lalr/analysis.hpp has the same numbers."""

    TABLE = 0
    NEEDS_NO_LEXER = 1
    NOT_LALR = 2
    NO_OUTPUT = 3
    BARE_NEWLINE = 4


class Lexer:
    """`opaque` gives the node for an expression that another reader takes, and else None."""

    def __init__(
        self,
        rules: Rules,
        context: Context,
        is_whole: bool,
        opaque: Callable[[Expression], int | None],
    ) -> None:
        self.node: int | None = None
        """The node for the whole grammar. None if it is to be written without a lexer."""
        self._rules = rules
        self._context = context
        self._is_whole = is_whole
        self._table = table = TerminalTable(rules, context, opaque)
        self._productions = productions = Productions(rules, table.symbols)
        self._isolated: dict[Terminal, Regular] = {}
        if rules.lexer == "basic":
            self._add_unused_terminals()
        mark_indentation(rules, table.all, productions)
        self._takes_first_match = table.is_as_in_lark or rules.lexer is not True
        self._resolves = table.is_as_in_lark and productions.is_as_in_lark
        is_alone = productions.options == [[(1,)]] and len(table.all) == 2 and not rules.ignored
        for terminal in table.all:
            if terminal.is_anchored and self._resolves and not is_alone:
                warning = (
                    "^ and $ are dropped, though in Lark they match only at the ends of the text"
                )
                rules.warn(warning, terminal.offset)
        size = min(len(rules.source.text), _LARGE_GRAMMAR)
        self._work = context.limits.automaton_work * (1 + size // _CHARACTERS_PER_LIMIT)
        try:
            self._analyse(_SHARE_FOR_ONE_TERMINAL if is_alone else 1)
        except OutOfWork:
            if not is_alone or (language := table.all[1].language) is None:
                what = "the terminals are too costly to compare (lexer=False does without that)"
                limit, location = context.limits.automaton_work, rules.source.locate(0)
                raise LimitError.past("automaton_work", limit, what, location) from None
            # Nothing follows the one terminal, so its lookaheads can be left to the masks.
            self._isolated[table.all[1]] = table.match_of(language, self._takes_first_match)[0]
        if is_whole and not any(map(_builds_words, table.all)):
            context.graph.is_tokenized = True

    def language_of(self, expression: Expression) -> Regular:
        """The texts that the lexer can read as a terminal that has no rivals."""
        terminal = self._table.find(expression)
        if terminal.flags & Flag.OPAQUE:
            return self._table.written(expression)
        language = self._isolated.get(terminal, terminal.language) or regular.EMPTY
        return regular.repeat(language, 0, 1) if terminal.may_be_empty else language

    def _analyse(self, share: int) -> None:
        rules, productions, terminals = self._rules, self._productions, self._table.all
        if not self._resolves:
            productions.remove_empty_rules()
        priorities = {at: rule.priority for at, rule in productions.definitions.items()}
        described, classes = self._table.for_kernel(self._takes_first_match)
        outcome, table, parts, isolated, departures, finishes, may_be_empty = analyse_lark(
            described,
            [(priorities.get(at, 0), options) for at, options in enumerate(productions.options)],
            classes,
            (
                self._takes_first_match,
                rules.lexer == "basic",
                rules.ignores_at_start,
                rules.ignores_once,
                self._resolves,
                rules.lexer is not True,
                self._is_whole,
            ),
            self._work // share,
        )
        finishes = finishes[len(terminals) :]
        is_stuck = outcome == _Outcome.NO_OUTPUT and finishes[0]
        if outcome == _Outcome.NOT_LALR or (is_stuck and self._resolves):
            if is_stuck:
                rules.warn("Lark's LALR parser would read no text, so every parse is kept", 0)
            self._takes_first_match, self._resolves = rules.lexer is not True, False
            return self._analyse(share)
        self._isolated = {terminals[at]: regular.from_code(code) for at, code in isolated.items()}
        if outcome == _Outcome.BARE_NEWLINE:
            newline = next(terminal for terminal in terminals if terminal.flags & Flag.NEWLINE)
            reason = f"{newline.label} must take the indentation too, as in /(\\r?\\n[\\t ]*)+/"
            raise rules.source.unsupported(reason, newline.offset)
        if is_stuck:
            self._do_without()
        for kind, first, second in departures if outcome != _Outcome.NO_OUTPUT else ():
            warning = _DEPARTURES[kind].format(terminals[first].label, terminals[second].label)
            rules.warn(warning, terminals[first].offset)
        if outcome != _Outcome.TABLE:
            return None
        empty = productions.empty_rules
        for at, rule in productions.definitions.items():
            if not finishes[at] and ~at not in empty:
                rules.warn(never_finishes(rule.name), rule.offset)
        graph, builder = self._context.graph, self._context.builder
        whole = Lr(
            tuple(self._part(terminals[at], code, words) for at, code, words in parts), table
        )
        self.node = graph.repeat(graph.add(Embedded(builder.add(whole))), int(not may_be_empty), 1)
        return None

    def _part(self, terminal: Terminal, code: bytes, words: list[int]) -> int:
        builder = self._context.builder
        if words:
            return add_literals(builder, map(terminal.words.__getitem__, words))
        if code:
            return add_language(builder, regular.from_code(code))
        return self._context.graph.export(terminal.node, builder.reserve())

    def _do_without(self) -> None:
        """The lexer leaves no output at all."""
        for terminal in self._table.all:
            language = terminal.language or regular.EMPTY
            if (
                terminal.flags & Flag.NEWLINE
                or has_assertion(language)
                or language.kinds & LOOKBEHIND
            ):
                reason = "no text can be split into terminals as this grammar needs"
                raise self._rules.source.unsupported(reason, terminal.offset)
        self._rules.warn("the longest match would leave no output, so terminals end anywhere", 0)

    def _add_unused_terminals(self) -> None:
        """Lark drops a rule that no other uses, again and again. A cycle of rules stays."""
        rules = {name: d for name, d in self._rules.definitions.items() if not d.terminal}
        parts = {name: syntax.walk(rule.body) for name, rule in rules.items()}
        callees = {
            name: {part.name for part in found if type(part) is syntax.Name} - {name}
            for name, found in parts.items()
        }
        for name, found in parts.items():  # A loop is a rule of its own, so this is a cycle too.
            loops = [part for part in found if type(part) is syntax.Loop and part.most == UNBOUNDED]
            inside = [part for loop in loops for part in syntax.walk(loop.body)]
            if any(type(part) is syntax.Name and part.name == name for part in inside):
                callees[name].add(name)
        callers = Counter(
            [self._rules.start, *(each for found in callees.values() for each in found)]
        )
        dropped = [name for name in rules if not callers[name]]
        for name in dropped:
            callers.subtract(callees[name])
            dropped += [
                callee for callee in callees[name] if callee in rules and not callers[callee]
            ]
        for name in rules.keys() - dropped:
            for part in parts[name]:
                named = (
                    self._rules.definitions.get(part.name) if type(part) is syntax.Name else None
                )
                if isinstance(part, (syntax.Word, syntax.Pattern)) or (named and named.terminal):
                    self._table.find(part)


def _builds_words(terminal: Terminal) -> bool:
    """Whether rules may build words out of it, as out of `DIGIT` or `" "`, or in `%lark`."""
    if terminal.language is None:
        return terminal.may_be_empty or bool(terminal.node)
    if terminal.flags & Flag.IGNORED:
        return False
    singles = [word for word in terminal.words if len(word) == 1]
    return (
        terminal.language.kind is Kind.CHARS or len(singles) >= _MANY_CHARACTERS or " " in singles
    )
