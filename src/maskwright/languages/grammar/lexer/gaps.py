"""The nodes for ignored text, which follows the longest match too.

Spaces and closed comments can follow any terminal. A comment that runs to the end of its line must
be followed by a newline. If newlines are not ignored themselves, such a comment is offered only in
front of the terminals that can end it, and at the end of the output.
"""

from functools import cached_property

from maskwright.languages.context import Context
from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.guards import Guards
from maskwright.languages.grammar.lexer.overlaps import Verdict
from maskwright.languages.grammar.lexer.pieces import Piece, any_piece, unmerged
from maskwright.languages.grammar.lexer.table import Terminal
from maskwright.languages.grammar.syntax import Rules
from maskwright.languages.simplify import EMPTY
from maskwright.languages.texts import compact_union
from maskwright.program.regular import NOTHING, UNBOUNDED, Kind, Regular, repeat


def separators_of(ignored: list[Terminal]) -> Regular:
    """The class of characters that are ignored one by one, or `NOTHING`."""
    found = [characters for terminal in ignored if (characters := _characters(terminal))]
    return compact_union(found) if found else NOTHING


class Gaps:
    """A gap is all the ignored text between two terminals. Each of its nodes may be empty."""

    def __init__(
        self,
        rules: Rules,
        ignored: list[Terminal],
        used: list[Terminal],
        guards: Guards,
        context: Context,
    ) -> None:
        self._guards = guards
        self._context = context
        graph, follow = context.graph, sum(terminal.bit for terminal in used)
        plain: dict[Terminal, Regular] = {}
        guarded: list[Piece] = []
        for terminal in ignored:
            characters = _characters(terminal)
            pieces = [] if characters else guards.ignored_pieces(terminal, follow)
            if any(piece.allowed for piece in pieces):
                guarded += pieces
                if rules.ignores_once:
                    reason = f"ignore_once is not supported with {terminal.label}: it has no end"
                    raise rules.source.unsupported(reason, terminal.offset)
            else:
                whole = algebra.without_empty(terminal.language)
                plain[terminal] = whole if rules.ignores_once else characters or whole
                guards.separators |= terminal.bit

        self._leading = [piece for piece in guarded if not guards.is_separable(piece.extensions)]
        comments = [piece for piece in guarded if guards.is_separable(piece.extensions)]
        self._comments = comments
        self._spaces: tuple[Regular, int] | None = None
        self.usual = EMPTY
        if plain:
            one, most = compact_union(list(plain.values())), 1 if rules.ignores_once else UNBOUNDED
            self._spaces = one, most
            self.usual = graph.series([graph.text(repeat(one, 0, most)), self._more()])

        self.swallowed = 0
        """The terminals that a run of ignored spaces would take in, such as `"\\n"` under `WS`."""
        self.touched = 0
        """Those, and the terminals of which it would take in a start that it cannot be part of."""
        self.before_swallowed = self.before_any = EMPTY
        """The gaps for where only swallowed terminals can follow, and for where others can too."""
        runs = [terminal for terminal in plain if _is_run(terminal)]
        is_shared = any(terminal.shares_start for terminal in used)
        if is_shared and len(runs) == 1 and not rules.ignores_once:
            others = [Piece(plain[terminal]) for terminal in plain if terminal is not runs[0]]
            self._part_from_run(runs[0], others, comments, used)

    @cached_property
    def after_guard(self) -> int:
        """The usual gap, in a form that is never merged with the terminal that follows it."""
        return self._context.graph.series([self._unmerged_spaces(), self._more()])

    def _unmerged_spaces(self) -> int:
        if self._spaces is None:
            return EMPTY
        one, most = self._spaces
        return self._context.graph.repeat(
            unmerged(Piece(repeat(one, 1, most)), self._context), 0, 1
        )

    def _more(self) -> int:
        """Any number of comments, each with the spaces after it."""
        if not self._comments:
            return EMPTY
        graph, comment = self._context.graph, any_piece(self._comments, self._context)
        return graph.repeat(graph.series([comment, self._unmerged_spaces()]))

    def leading_to(self, terminal: Terminal) -> int:
        """The node for the comments that may stand in front of this terminal only."""
        if not self._leading:
            return EMPTY
        verdict = self._guards.verdict
        pieces = [p for p in self._leading if verdict(p.extensions, terminal) == Verdict.FREE]
        return self._context.graph.repeat(any_piece(pieces, self._context))

    def at_end(self) -> int:
        """The node for those comments at the end of the output."""
        return self._context.graph.repeat(any_piece(self._leading, self._context))

    def _part_from_run(
        self, run: Terminal, others: list[Piece], comments: list[Piece], used: list[Terminal]
    ) -> None:
        """Find the terminals that compete with the run, and make gaps that keep them from it."""
        context, graph, guards = self._context, self._context.graph, self._guards
        spaces = guards.ignored_pieces(run, sum(terminal.bit for terminal in used))
        if len(spaces) != 1 or spaces[0].allowed is None:
            return
        swallowed = []
        for terminal in used:
            if guards.verdict(spaces[0].extensions, terminal) == Verdict.BLOCKED:
                swallowed.append(terminal)
            elif guards.splits_wrongly(run, terminal):
                self.touched |= terminal.bit
        self.swallowed = sum(terminal.bit for terminal in swallowed)
        self.touched |= self.swallowed
        if not self.touched:
            return
        run_or_none = graph.repeat(unmerged(Piece(run.language), context), 0, 1)

        def ending_in(pieces: list[Piece]) -> int:
            last = graph.one_of([unmerged(piece, context) for piece in pieces])
            return graph.repeat(graph.series([run_or_none, last]))

        def lets_through(comment: Piece) -> bool:
            return all(guards.verdict(comment.extensions, t) == Verdict.FREE for t in swallowed)

        self.before_swallowed = ending_in([*others, *filter(lets_through, comments)])
        last_run = graph.repeat(any_piece(spaces, context), 0, 1)
        self.before_any = graph.series([ending_in(others + comments), last_run])


def _characters(terminal: Terminal) -> Regular | None:
    """The class, if the terminal is one character or a run of them."""
    language = terminal.language
    if language.kind is Kind.REPEAT and language.numbers[0] <= 1 <= language.numbers[1]:
        language = language.parts[0]
    is_class = language.kind is Kind.CHARS
    merged = language if is_class else compact_union(algebra.flattened(language, Kind.UNION))
    return merged if merged.kind is Kind.CHARS and merged.numbers else None


def _is_run(terminal: Terminal) -> bool:
    language = terminal.language
    is_loop = language.kind is Kind.REPEAT and language.numbers[1] == UNBOUNDED
    return is_loop and _characters(terminal) is not None
