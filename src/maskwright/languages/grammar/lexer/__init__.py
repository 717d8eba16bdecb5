"""Lark's contextual lexer, compiled away: each terminal gets a guard on the text that follows it.

| Module | Its job |
|---|---|
| `table` | The distinct terminals, and which wins where several match |
| `positions` | Which terminals can come at, and after, each place in the rules |
| `contexts` | The same for the start of a rule, at each of its uses |
| `guards`, `pieces` | From those, the texts and the guards of one use of a terminal |
| `gaps` | The same for ignored text |
| `laziness`, `lookahead`, `lookbehind` | What a regex says about where its match ends |
| `overlaps`, `algebra` | Questions about regular languages, for the kernel and for their trees |
"""

from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.contexts import Contexts
from maskwright.languages.grammar.lexer.gaps import Gaps, separators_of
from maskwright.languages.grammar.lexer.guards import Guards, Use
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
from maskwright.languages.regex.measures import matches_empty
from maskwright.languages.simplify import EMPTY
from maskwright.program.regular import Regular

__all__ = ["Lexer"]


class Lexer:
    """A `TerminalWriter`. A rule's context is the set of terminals that compete at its start."""

    def __init__(self, rules: Rules, context: Context, is_whole: bool) -> None:
        """`is_whole` says that the output ends with this grammar."""
        self._rules = rules
        self._context = context
        self._is_whole = is_whole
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

    def start_context(self) -> int:
        """The context of the grammar's root."""
        return self._contexts.start

    def context_of(self, use: syntax.Name, context: int) -> int:
        """The context of a rule that is used in a rule with this context."""
        return self._contexts.of_callee(self._positions.of[id(use)], context)

    def ending(self) -> int:
        """The node for the ignored text that may stand only at the very end."""
        return self._gaps.at_end() if self._is_whole else EMPTY

    def terminal(self, expression: Expression, context: int) -> int:
        """The node for a use of a terminal, with the gap after it."""
        graph, terminal = self._context.graph, self._table.find(expression)
        if terminal.index < 0:  # It is the empty text, or it quotes a text and so has no rivals.
            is_empty = terminal.words is not None
            return EMPTY if is_empty else graph.series([graph.text(terminal.language), self.gap])
        position = self._positions.of[id(expression)]
        context, follow = self._contexts.at(position, context), self._positions.follow(position)
        key = terminal, context & (terminal.rivals | follow), follow
        if key in self._nodes:
            return self._nodes[key]

        def surely_offers(terminals: int) -> bool:
            self._depends_on_position = True
            return self._positions.surely_offers(position, terminals)

        self._depends_on_position = False
        use = Use(terminal, context, follow, surely_offers)
        node = self._write(use, self._guards.pieces(use))
        if not self._depends_on_position:
            self._nodes[key] = node
        return node

    def _write(self, use: Use, pieces: list[Piece]) -> int:
        graph, gaps, terminal = self._context.graph, self._gaps, use.terminal
        is_guarded = any(piece.allowed for piece in pieces)
        gap = gaps.after_guard if is_guarded else gaps.usual
        if use.follow & gaps.swallowed and use.surely_offers(use.follow & ~gaps.swallowed):
            gap = gaps.before_any
        elif not use.follow & ~gaps.swallowed and not is_guarded:
            gap = gaps.before_swallowed
        node = graph.series([gaps.leading_to(terminal), any_piece(pieces, self._context), gap])
        may_be_empty = not terminal.is_literal and matches_empty(terminal.language)
        return graph.repeat(node, 0, 1) if may_be_empty else node

    def _classify(self, expression: Expression) -> tuple[int, bool]:
        if isinstance(expression, syntax.TokenSet):
            return TOKEN, False
        if isinstance(expression, (syntax.Json, syntax.Nested)):
            return UNKNOWN, isinstance(expression, syntax.Nested)
        if (
            isinstance(expression, syntax.Name)
            and self._rules.definitions[expression.name].most_tokens
        ):
            return UNKNOWN, True
        terminal = self._table.find(expression)
        terminal.uses += 1
        return bit_of(terminal)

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
