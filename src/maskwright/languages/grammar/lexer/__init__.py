"""Lark's contextual lexer, compiled away: each terminal gets a guard on the text that follows it.

In `start: NUM NUM`, the first `NUM` gets the guard "the next terminal starts with no digit", which
is what the longest match comes to. The kernel then needs no lexer. These words recur:

- A terminal's *rivals* are the others that can match at the same place, and its *followers* are
  those that can come after it.
- An *extension* of a text is what would make a longer match of it: after `12`, any digits.
- A *gap* is the ignored text between two terminals.

| Module | Its job |
|---|---|
| `table` | The distinct terminals, and which wins where several match |
| `positions` | Which terminals can come at, and after, each place in the rules |
| `contexts` | The same for the start of a rule, at each of its uses |
| `guards`, `pieces` | From those, the texts and the guards of one use of a terminal |
| `gaps` | The same for ignored text |
| `laziness`, `lookahead`, `lookbehind` | What a regex says about where its match ends |
| `departures` | Warnings about terminals that Lark itself would read otherwise |
| `overlaps`, `algebra` | Questions about regular languages, for the kernel and for their trees |
"""

from functools import partial

from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lexer import algebra, departures
from maskwright.languages.grammar.lexer.contexts import Contexts
from maskwright.languages.grammar.lexer.gaps import Gaps, separators_of
from maskwright.languages.grammar.lexer.guards import Guards, Use
from maskwright.languages.grammar.lexer.overlaps import Verdict, members
from maskwright.languages.grammar.lexer.pieces import Piece, any_piece
from maskwright.languages.grammar.lexer.positions import Positions
from maskwright.languages.grammar.lexer.table import (
    END,
    NOT_TERMINALS,
    TOKEN,
    UNKNOWN,
    Terminal,
    TerminalTable,
    bit_of,
)
from maskwright.languages.grammar.syntax import Expression, Rules
from maskwright.languages.grammar.terminals import Terminals
from maskwright.languages.simplify import EMPTY
from maskwright.program.regular import Kind, Regular
from maskwright.program.solver import Solver

__all__ = ["Lexer"]

_MANY_CHARACTERS = 8


class Lexer:
    """A `TerminalWriter`. A rule's context is the set of terminals that compete at its start."""

    def __init__(self, rules: Rules, context: Context, is_whole: bool) -> None:
        """`is_whole` says that the output ends with this grammar."""
        self._rules = rules
        self._context = context
        self._is_whole = is_whole
        self._has_inner_grammar = False
        self._table = table = TerminalTable(rules, Terminals(rules, context.graph))
        self._positions = positions = Positions(rules, self._classify, END if is_whole else UNKNOWN)
        used = list(table.terminals.values())
        ignored = [terminal for item in rules.ignored for terminal in table.add_ignored(item)]
        ignored_mask, separators = sum(t.bit for t in ignored), separators_of(ignored)
        table.relate(ignored_mask, separators)
        self._check_lookbehinds(used, ignored, separators)
        self._contexts = Contexts(positions, table, context.budget)
        self._guards = Guards(rules, table, ignored_mask, self._contexts.widest)
        self._gaps = Gaps(rules, ignored, used, self._guards, context)
        self._nodes: dict[tuple[Terminal, int, int], int] = {}
        self._depends_on_position = False
        self.gap = self._gaps.usual
        self._uncontested = {} if self._gaps.touched else self._write_uncontested(used)
        if is_whole and not self._has_inner_grammar and not any(map(_is_character, used)):
            context.graph.is_tokenized = True

    def start_context(self) -> int:
        """The context of the grammar's root."""
        return 0

    def context_of(self, use: syntax.Name, context: int) -> int:
        """The context of a rule that is used in a rule with this context."""
        return self._contexts.of_callee(self._positions.of[id(use)], context)

    def opening(self) -> int:
        """The node for the ignored text before the first terminal."""
        gaps, positions = self._gaps, self._positions
        first = positions.first[positions.start]
        if not first & gaps.touched:
            return gaps.usual
        has_other = first & ~gaps.swallowed or positions.is_nullable
        return gaps.before_any if has_other else gaps.before_swallowed

    def ending(self) -> int:
        """The node for the ignored text that may stand only at the very end."""
        return self._gaps.at_end() if self._is_whole else EMPTY

    def terminal(self, expression: Expression, context: int) -> int:
        """The node for a use of a terminal, with the gap after it."""
        graph, terminal = self._context.graph, self._table.find(expression)
        if terminal.index < 0:  # It is the empty text, or it quotes a text and so has no rivals.
            is_empty = terminal.words is not None
            return EMPTY if is_empty else graph.series([graph.text(terminal.language), self.gap])
        if terminal in self._uncontested:
            return self._uncontested[terminal]
        position = self._positions.of[id(expression)]
        rivals = terminal.rivals and terminal.rivals & self._contexts.at(position, context)
        follow = self._positions.follow(position)
        key = terminal, rivals, follow
        if key in self._nodes:
            return self._nodes[key]
        self._depends_on_position = False
        tried, ways_out = partial(self._tried, position, context), partial(self._ways_out, position)
        pieces = self._guards.pieces(Use(terminal, rivals, follow, tried, ways_out))
        gap = self._gap_after(position, pieces)
        leading = self._gaps.leading_to(terminal)
        node = graph.series([leading, any_piece(pieces, self._context), gap])
        if terminal.may_be_empty:
            node = graph.repeat(node, 0, 1)
        if not self._depends_on_position:
            self._nodes[key] = node
        return node

    def undecided_ties(self, solver: Solver) -> list[tuple[int, str]]:
        """Offsets and warnings: see `departures`."""
        return list(departures.undecided_ties(self._table, self._positions, solver))

    def _write_uncontested(self, used: list[Terminal]) -> dict[Terminal, int]:
        """Most punctuation is the same at every position."""
        graph, gaps = self._context.graph, self._gaps
        return {
            terminal: graph.series(
                [gaps.leading_to(terminal), graph.literal(terminal.words[0]), gaps.usual]
            )
            for terminal in used
            if terminal.words and self._guards.is_uncontested(terminal)
        }

    def _tried(self, position: int, context: int) -> int:
        self._depends_on_position = True
        return self._contexts.at(position, context)

    def _ways_out(self, position: int) -> set[int]:
        self._depends_on_position = True
        return self._positions.ways_out(position, self._guards.risky, self._guards.unwritable)

    def _gap_after(self, position: int, pieces: list[Piece]) -> int:
        """Ignored spaces may not run into a follower that starts with one, such as a newline."""
        gaps, follow = self._gaps, self._positions.follow(position)
        guarded = [piece for piece in pieces if piece.allowed]
        plain = gaps.after_guard if guarded else gaps.usual
        if not follow & gaps.touched:
            return plain
        swallowed = follow & gaps.swallowed
        if not swallowed:
            return gaps.before_any
        self._depends_on_position = True
        # A swallowed follower that the guard bars can come neither directly nor after spaces.
        stuck = sum(
            1 << index
            for index in members(swallowed)
            if any(
                self._guards.verdict(piece.extensions, self._table.terminals[index]) != Verdict.FREE
                for piece in guarded
            )
        )
        if not stuck or all(way & ~stuck for way in self._ways_out(position)):
            if self._positions.always_offers(position, ~swallowed):
                return gaps.before_any
            if follow == swallowed and not stuck:
                return gaps.before_swallowed
        terminal = self._table.terminals[next(members(swallowed))]
        self._rules.warn(
            f"{terminal.label} may also follow ignored whitespace, which would take it in under "
            "Lark: leave its characters out of %ignore",
            terminal.offset,
        )
        return plain

    def _classify(self, expression: Expression) -> tuple[int, bool]:
        if type(expression) is syntax.Name:
            if self._rules.definitions[expression.name].most_tokens:
                return UNKNOWN, True
        elif type(expression) is syntax.TokenSet:
            return TOKEN, False
        elif type(expression) is syntax.Json:
            return UNKNOWN, False
        elif type(expression) is syntax.Nested:
            self._has_inner_grammar = True
            return UNKNOWN, True
        return bit_of(self._table.find(expression))

    def _check_lookbehinds(
        self, used: list[Terminal], ignored: list[Terminal], separators: Regular
    ) -> None:
        """A lookbehind is enforced by the guard of the terminal before, so there has to be one."""
        positions = self._positions
        for terminal in used + ignored:
            if (mark := terminal.lookbehind) is None:
                continue
            unguarded = [at for at, bit in enumerate(positions.terminal) if bit & NOT_TERMINALS]
            if terminal in ignored:
                cause = "it is ignored"
            elif algebra.may_contain(separators, mark.barred):
                cause = "ignored text would break it"
            elif not mark.may_start and positions.first[positions.start] & terminal.bit:
                cause = "the grammar can start with it"
            elif any(positions.follow(at) & terminal.bit for at in unguarded):
                cause = "it can follow a token, %json or %lark"
            else:
                continue
            reason = f"the lookbehind at the start of {terminal.label} is not supported: {cause}"
            raise self._rules.source.unsupported(reason, terminal.offset)


def _is_character(terminal: Terminal) -> bool:
    """Whether rules may build words out of it, as out of `DIGIT` or `" "`."""
    if terminal.words is None:
        return terminal.language.kind is Kind.CHARS
    singles = [word for word in terminal.words if len(word) == 1]
    return len(singles) >= _MANY_CHARACTERS or " " in singles
