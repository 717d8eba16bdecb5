"""Lark's contextual lexer, compiled away: each terminal gets a guard on the text that follows it.

| Module | Its job |
|---|---|
| `table` | The distinct terminals, and which wins where several match |
| `positions` | Which terminals can come at, and after, each place in the rules |
| `guards` | From those two, the texts and the guards of one use of a terminal |
| `gaps` | The same for ignored text |
| `laziness`, `lookahead`, `lookbehind` | What a regex says about where its match ends |
| `overlaps`, `algebra` | Questions about regular languages, for the kernel and for their trees |
"""

from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.gaps import Gaps, separators_of
from maskwright.languages.grammar.lexer.guards import Guards, Piece, Use
from maskwright.languages.grammar.lexer.overlaps import members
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
from maskwright.languages.simplify import EMPTY, Embedded
from maskwright.program.nodes import Guarded, Literals, Text
from maskwright.program.regular import Regular

__all__ = ["Lexer"]

_MOST_COPIES = 64


class Lexer:
    """Writes the terminals of one grammar into the graph, each with the ignored text after it.

    A rule is written once for each `context` that it is used in: the terminals that compete with
    its first ones there. If that would take many copies, each rule gets the union of its contexts.
    """

    def __init__(self, rules: Rules, context: Context, is_whole: bool) -> None:
        """`is_whole` says that the output ends with this grammar."""
        self._rules = rules
        self._graph, self._builder = context.graph, context.builder
        self._is_whole = is_whole
        self._table = table = TerminalTable(rules, Terminals(rules, context.graph))
        self._positions = positions = Positions(rules, self._classify, END if is_whole else UNKNOWN)
        used = list(table.terminals.values())
        ignored = [terminal for item in rules.ignored for terminal in table.add_ignored(item)]
        ignored = [terminal for terminal in ignored if terminal.index >= 0]
        ignored_mask = sum(terminal.bit for terminal in ignored)
        separators = separators_of(ignored)
        table.relate(ignored_mask, separators)
        self._check_lookbehinds(used, ignored, separators)

        self._contexts = positions.contexts(table.keywords)
        self._relevant: dict[int, int] = {}
        self._merged = self._merge_contexts()
        self._guards = Guards(rules, table, ignored_mask)
        for position, bit in enumerate(positions.terminal):
            if bit > NOT_TERMINALS:
                index, widest = bit.bit_length() - 1, self._merged.get(positions.owner[position], 0)
                known = self._guards.contexts.get(index, 0)
                self._guards.contexts[index] = known | self._context_at(position, widest)
        self._is_exact = self._has_few_copies()

        self._gaps = Gaps(ignored, used, self._guards)
        self._nodes: dict[tuple[object, ...], int] = {}
        plain = self._gaps.plain
        self.gap = self._gap(self._graph.text(algebra.optional(plain)) if plain else EMPTY)
        # A guard sees the next terminal only, so the gap must not be merged with that one.
        spaces = self._embed(Piece(plain)) if plain else EMPTY
        self._gap_after_guard = self._gap(self._graph.repeat(spaces, 0, 1))

    def start_context(self) -> int:
        """The context of the grammar's root."""
        return self._positions.first[self._positions.start]

    def context_of(self, use: syntax.Name, context: int) -> int:
        """The context of a rule that is used in a rule with this `context`."""
        position = self._positions.of[id(use)]
        rule = self._positions.callee[position]
        if not self._is_exact:
            return self._merged[rule]
        return self._context_at(position, context) & self._relevant_to(rule)

    def ending(self) -> int:
        """The node for the ignored text that may stand only at the very end."""
        return self._graph.repeat(self._options(self._gaps.leading)) if self._is_whole else EMPTY

    def terminal(self, expression: Expression, context: int) -> int:
        """The node for a use of a terminal in a rule with this context."""
        graph, terminal = self._graph, self._table.find(expression)
        if terminal.index < 0:
            if terminal.words is not None:
                return EMPTY
            return graph.series([graph.text(terminal.language), self.gap])
        position = self._positions.of[id(expression)]
        positions = self._positions
        context = self._context_at(position, context | positions.first[positions.owner[position]])
        follow = positions.follow(position)
        key: tuple[object, ...] = terminal, context & (terminal.rivals | follow), follow
        if key not in self._nodes:
            asked = []

            def surely_offers(terminals: int) -> bool:
                asked.append(terminals)
                return self._positions.surely_offers(position, terminals)

            node = self._write(
                terminal, self._guards.pieces(Use(terminal, context, follow, surely_offers))
            )
            if asked:  # The answer holds for this position only.
                return node
            self._nodes[key] = node
        return self._nodes[key]

    def _write(self, terminal: Terminal, pieces: list[Piece]) -> int:
        graph = self._graph
        may_be_empty = not terminal.is_literal and matches_empty(terminal.language)
        leading = self._gaps.leading_to(terminal) if self._gaps.leading else []
        is_guarded = any(piece.allowed for piece in pieces)
        if may_be_empty and not (is_guarded or leading or self.gap != EMPTY):
            return graph.repeat(self._options(pieces, as_they_are=True), 0, 1)
        gap = self._gap_after_guard if is_guarded else self.gap
        node = graph.series([graph.repeat(self._options(leading)), self._options(pieces), gap])
        return graph.repeat(node, 0, 1) if may_be_empty else node

    def _options(self, pieces: list[Piece], as_they_are: bool = False) -> int:
        """A node for any of the pieces. It never matches the empty text, unless `as_they_are`."""
        graph, options = self._graph, []
        for piece in pieces:
            if piece.allowed is not None:
                options.append(self._embed(piece))
            elif isinstance(piece.texts, list):
                options.append(graph.literals(piece.texts))
            else:
                options.append(
                    graph.text(piece.texts if as_they_are else algebra.without_empty(piece.texts))
                )
        return graph.one_of(options)

    def _embed(self, piece: Piece) -> int:
        """A node that the simplifier leaves as it is."""
        texts, builder = piece.texts, self._builder
        node = builder.add(
            Literals(tuple(texts))
            if isinstance(texts, list)
            else Text(algebra.without_empty(texts))
        )
        if piece.allowed is not None:
            node = builder.add(Guarded(node, piece.allowed))
        return self._graph.add(Embedded(node))

    def _gap(self, spaces: int) -> int:
        graph = self._graph
        comments = graph.series([self._options(self._gaps.anywhere), self._spaces_after_comment()])
        return graph.series([spaces, graph.repeat(comments)])

    def _spaces_after_comment(self) -> int:
        plain = self._gaps.plain
        return self._graph.repeat(self._embed(Piece(plain)), 0, 1) if plain else EMPTY

    def _classify(self, expression: Expression) -> tuple[int, bool]:
        if isinstance(expression, syntax.TokenSet):
            return TOKEN, False
        if isinstance(expression, (syntax.Json, syntax.Nested)):
            return UNKNOWN, isinstance(expression, syntax.Nested)
        terminal = self._table.find(expression)
        terminal.uses += 1
        return bit_of(terminal)

    def _context_at(self, position: int, context: int) -> int:
        own = self._contexts[position]
        return own | context if context and self._positions.opens_rule(position) else own

    def _relevant_to(self, rule: int) -> int:
        """The terminals that bear on one that the rule can start with."""
        first = self._positions.first[rule] & ~NOT_TERMINALS
        if first not in self._relevant:
            self._graph.spend(first.bit_count() / 16)
            mask = 0
            for index in members(first):
                mask |= self._table.terminals[index].rivals
            self._relevant[first] = mask
        return self._relevant[first]

    def _merge_contexts(self) -> dict[int, int]:
        """For each rule, the union of its contexts."""
        positions = self._positions
        merged = dict.fromkeys(positions.calls, 0)
        merged[positions.start] = self.start_context()
        changed = list(merged)
        for rule in changed:
            self._graph.spend(len(positions.calls[rule]) / 8)
            for position in positions.calls[rule]:
                callee = positions.callee[position]
                context = self._context_at(position, merged[rule]) & self._relevant_to(callee)
                if context & ~merged[callee]:
                    merged[callee] |= context
                    changed.append(callee)
        return merged

    def _has_few_copies(self) -> bool:
        positions = self._positions
        copies = [(positions.start, self.start_context())]
        seen = set(copies)
        for rule, context in copies:
            for position in positions.calls[rule]:
                callee = positions.callee[position]
                copy = callee, self._context_at(position, context) & self._relevant_to(callee)
                if copy not in seen:
                    seen.add(copy)
                    copies.append(copy)
            if len(copies) > len(positions.calls) + _MOST_COPIES:
                return False
        return True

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
