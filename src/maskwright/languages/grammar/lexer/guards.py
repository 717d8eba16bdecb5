"""Decides, for one use of a terminal, which texts it keeps and what may follow each of them.

A guard forbids the next terminal to start with an extension of the text, since the lexer would have
taken the longer match. No guard may leave a dead end. Mostly some ignored text can part the two
terminals. Where none can, a follower that the guard would shut out is exempt from it.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.algebra import SOMETHING, any_of, difference
from maskwright.languages.grammar.lexer.overlaps import NO_EXTENSIONS, Ending, Verdict, members
from maskwright.languages.grammar.lexer.pieces import Piece, Texts
from maskwright.languages.grammar.lexer.table import (
    END,
    NOT_TERMINALS,
    UNKNOWN,
    Terminal,
    TerminalTable,
)
from maskwright.languages.grammar.syntax import Rules
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.texts import compact_union
from maskwright.program import regular
from maskwright.program.regular import ANYTHING, NOTHING, Regular, concat, intersection
from maskwright.program.solver import Solver


class Use(NamedTuple):
    """A terminal at one position. The masks are sets of terminals."""

    terminal: Terminal
    context: int
    """Those of its rivals that the lexer tries here."""
    follow: int
    tried: Callable[[], int]
    """All that the lexer tries here."""
    ways_out: Callable[[], set[int]]
    """Sets of followers. A guard must let one of each through: see `Positions.ways_out`."""


class Guards:
    """`ignored` has the terminals of `%ignore`, and `separators` those that need no guard."""

    def __init__(
        self, rules: Rules, table: TerminalTable, ignored: int, widest: Callable[[], dict[int, int]]
    ) -> None:
        """`widest` gives, for each terminal's index, all that are ever tried beside it."""
        self.separators = 0
        self._widest = cache(widest)
        self._rules = rules
        self._table = table
        self._overlaps = table.overlaps
        self._ignored = ignored
        self._solver = Solver(rules.source.limits)
        self._looking_behind = sum(t.bit for t in table.terminals.values() if t.lookbehind)
        self._allowed: dict[tuple[int, int], Regular] = {}
        self._narrowest: dict[int, int | None] = {}
        self._languages: dict[Regular, int] = {}
        self._removed: dict[tuple[int, int, int], Regular | None] = {}
        self._separable: dict[int, bool] = {}
        self._settled: dict[tuple[int, int], int] = {}

    @cached_property
    def risky(self) -> int:
        """The terminals whose guards may bar a follower."""
        return sum(
            terminal.bit
            for terminal in self._table.terminals.values()
            if self._looking_behind
            or terminal.longer
            or terminal.words is None
            or len(terminal.words) > 1
            or terminal.violations is not NOTHING
            or terminal.inner_violations is not NOTHING
        )

    @cached_property
    def unwritable(self) -> int:
        """The terminals that lose all their texts to rivals in some of their uses."""
        terminals = self._table.terminals
        return sum(
            1 << index
            for index, context in self._widest().items()
            if self.lost_texts(terminals[index], context, warn=False) is None
        )

    def is_uncontested(self, terminal: Terminal) -> bool:
        """Whether it is one fixed text, which wins and may end wherever it stands."""
        return not (terminal.bit & self.risky or terminal.wins_ties or terminal.wins_prefixes)

    def pieces(self, use: Use) -> list[Piece]:
        """The texts that win at this use, grouped by their guards."""
        terminal = use.terminal
        removed = self.lost_texts(terminal, use.context)
        if removed is None:
            return []
        violations = self._violations(terminal, use.follow)
        rivals = terminal.longer & (use.context | terminal.everywhere) | violations
        if terminal.inner_violations is not NOTHING:
            rivals |= self._bit_of(terminal.inner_violations)
        if not terminal.is_literal or (terminal.words and len(terminal.words) > 1):
            rivals |= terminal.bit
        if violations:
            return self._with_lookaround(use, removed, rivals, violations)
        endings = self._endings(terminal, removed, rivals, use.follow)
        exemptions = [self._exempt(use, extensions) for _, extensions in endings]
        if any(exemptions) and len(endings) > 1 and not algebra.has_upper_count(terminal.language):
            exemptions = self._least_exemptions(exemptions, [texts for texts, _ in endings])
        pieces = []
        for (texts, extensions), exempt in zip(endings, exemptions, strict=True):
            self._warn_of_exemptions(terminal, extensions, exempt)
            is_free = exempt & UNKNOWN or (exempt and exempt == use.follow & ~NOT_TERMINALS)
            pieces.append(Piece(texts) if is_free else self._piece(texts, extensions, exempt))
        if all(piece.allowed is None for piece in pieces):
            return [Piece(self._texts(terminal, removed))]
        return pieces

    def ignored_pieces(self, terminal: Terminal, follow: int) -> list[Piece]:
        """The same for an ignored terminal. The caller has to avoid dead ends."""
        rivals = terminal.bit | self._violations(terminal, follow)
        endings = self._endings(terminal, NOTHING, rivals, follow)
        return [self._piece(texts, extensions, 0) for texts, extensions in endings]

    def splits_wrongly(self, run: Terminal, follower: Terminal) -> bool:
        """Whether the follower can start inside a run of spaces, and could not hold all of the run.

        With `/[^\\n]+/` under `WS`, the text `"\\n "` is one run, and leaves the follower nothing.
        """
        if not follower.shares_start & run.bit:
            return False
        texts = algebra.with_small_counts(follower.language)
        inside = intersection(texts, concat(run.language, ANYTHING))
        return not self._solver.is_empty(difference(concat(run.language, inside), texts))

    def is_separable(self, extensions: int) -> bool:
        """Whether some ignored text can follow without extending the match."""
        if extensions not in self._separable:
            verdicts = (self._verdict_on(extensions, at) for at in members(self.separators))
            self._separable[extensions] = any(verdict != Verdict.BLOCKED for verdict in verdicts)
        return self._separable[extensions]

    def verdict(self, extensions: int, follower: Terminal) -> int:
        """The worst `Verdict` on a follower, over all its uses."""
        if follower.index not in self._narrowest:
            removed = self.lost_texts(follower, self._widest().get(follower.index, 0), warn=False)
            index = None if removed is None else follower.index
            if removed is not None and removed is not NOTHING:
                index = self._bit_of(difference(follower.language, removed)).bit_length() - 1
            self._narrowest[follower.index] = index
        if (index := self._narrowest[follower.index]) is None:
            return max(Verdict.UNDECIDED, self._verdict_on(extensions, follower.index))
        return self._verdict_on(extensions, index)

    def _verdict_on(self, extensions: int, index: int) -> int:
        """The kernel is undecided wherever it meets a lookahead. The solver sees through those."""
        verdict = self._overlaps.verdict(extensions, index)
        if verdict != Verdict.UNDECIDED:
            return verdict
        if (extensions, index) not in self._settled:
            forbidden = concat(self._overlaps.language_of(extensions), ANYTHING)
            texts = algebra.with_small_counts(self._table.language_of(index))
            is_blocked = has_assertion(forbidden) and self._solver.is_empty(
                difference(texts, forbidden), least=1
            )
            self._settled[extensions, index] = Verdict.BLOCKED if is_blocked else verdict
        return self._settled[extensions, index]

    def lost_texts(self, terminal: Terminal, context: int, warn: bool = True) -> Regular | None:
        """The texts that rivals win from the terminal. None if that leaves it none."""
        ties, prefixes = terminal.wins_ties & context, terminal.wins_prefixes & context
        if not ties | prefixes:
            return NOTHING
        key = terminal.index, ties, prefixes
        if key not in self._removed:
            removed: Regular | None = self._winners(ties, prefixes)
            if self._leaves_nothing(terminal, removed):
                # A lazy regex that would end a rival for good is read as a plain one.
                lazy = sum(r.bit for r in self._rivals(ties | prefixes) if r.is_lazy_regex)
                lazy &= ~sum(r.bit for r in self._rivals(lazy) if r.priority > terminal.priority)
                removed = self._winners(ties & ~lazy, prefixes & ~lazy)
                removed = None if self._leaves_nothing(terminal, removed) else removed
            self._removed[key] = removed
        if warn and self._removed[key] is None:
            names = " or ".join(rival.label for rival in self._rivals(ties | prefixes)[:3])
            self._warn(terminal, f"{terminal.label} can never win where {names} can come too")
        return self._removed[key]

    def _rivals(self, mask: int) -> list[Terminal]:
        return [self._table.terminals[index] for index in members(mask & ~NOT_TERMINALS)]

    def _winners(self, ties: int, prefixes: int) -> Regular:
        self._rules.source.budget.spend((ties | prefixes).bit_count() / 4)
        same = [rival.in_isolation for rival in self._rivals(ties)]
        shorter = any_of([algebra.without_empty(r.in_isolation) for r in self._rivals(prefixes)])
        return any_of(
            [compact_union(same) if same else NOTHING, algebra.chain([shorter, SOMETHING])]
        )

    def _leaves_nothing(self, terminal: Terminal, removed: Regular | None) -> bool:
        if removed is NOTHING or removed is None:
            return False
        return self._solver.is_empty(difference(terminal.language, removed), least=1)

    def _texts(self, terminal: Terminal, removed: Regular) -> Texts:
        if terminal.words is None:
            return difference(terminal.language, removed)
        words = list(filter(None, terminal.words))
        if removed is NOTHING:
            return words
        return [word for word in words if not self._solver.matches(removed, word)]

    def _endings(
        self, terminal: Terminal, removed: Regular, rivals: int, follow: int
    ) -> list[tuple[Texts, int]]:
        texts, followers = self._texts(terminal, removed), follow & ~NOT_TERMINALS | self._ignored
        if not rivals or not followers or not texts:
            return [(texts, NO_EXTENSIONS)]
        self._rules.source.spend(2, terminal.offset)
        if isinstance(texts, list):
            endings = self._overlaps.endings(terminal.index, rivals, followers, texts)
            return [([texts[at] for at in ending.words], ending.extensions) for ending in endings]
        endings = self._overlaps.endings(terminal.index, rivals, followers)
        if len(endings) == 1:
            return [(texts, endings[0].extensions)]
        matches = any_of([self._table.language_of(index) for index in members(rivals)])
        return [(self._only(texts, ending, matches), ending.extensions) for ending in endings]

    def _only(self, texts: Regular, ending: Ending, matches: Regular) -> Regular:
        def quotients(suffixes: list[list[int]]) -> list[Regular]:
            self._rules.source.budget.spend(len(suffixes) * (1 + len(matches.code) // 1024))
            distinct = dict.fromkeys(map(tuple, suffixes))
            return [algebra.right_quotient(matches, suffix) for suffix in distinct]

        wanted, unwanted = quotients(ending.matching), quotients(ending.not_matching)
        return difference(intersection(texts, *wanted), any_of(unwanted))

    def _barred_followers(self, extensions: int, follow: int) -> tuple[int, int]:
        """The followers that the guard may bar, and those of them that it surely bars."""
        unsafe = blocked = 0
        for follower in self._rivals(follow):
            self._rules.source.budget.spend(1 / 8)
            verdict = self.verdict(extensions, follower)
            unsafe |= follower.bit * (verdict != Verdict.FREE)
            blocked |= follower.bit * (verdict == Verdict.BLOCKED)
        return unsafe, blocked

    def _exempt(self, use: Use, extensions: int) -> int:
        """The followers that a longest-match guard must let through."""
        if not extensions or self.is_separable(extensions):
            return 0
        if use.follow & UNKNOWN:
            return UNKNOWN
        exempt, blocked = self._barred_followers(extensions, use.follow)
        # In `(TEXT | call)*` nothing is lost if TEXT cannot follow TEXT: one TEXT has both texts.
        # So a follower that can also come in this terminal's place is barred, unless the output
        # needs it to end.
        barred = blocked and blocked & use.tried()
        for way_out in sorted(use.ways_out()) if barred else ():
            if not way_out & ~barred:
                barred &= ~way_out if way_out else 0
        return exempt & ~barred

    def _least_exemptions(self, exemptions: list[int], groups: list[Texts]) -> list[int]:
        """Drop the exemptions of texts that can be extended into texts that have fewer.

        With `NL: (/\\n/ | /#.*/)+`, no name can follow the text `#c`. That is no dead end, since
        the text can go on to `#c\\n`, which a name can follow.
        """
        fewest = min(exemptions, key=int.bit_count)
        languages = [any_of(map(regular.text, g)) if isinstance(g, list) else g for g in groups]
        pairs = list(zip(exemptions, languages, strict=True))
        goal = self._bit_of(any_of([texts for exempt, texts in pairs if exempt == fewest]))

        def can_grow(texts: Regular) -> bool:
            index = self._bit_of(texts).bit_length() - 1
            endings = self._overlaps.endings(index, goal, self._bit_of(SOMETHING))
            return all(ending.extensions for ending in endings)

        return [
            fewest if exempt == fewest or (not fewest & ~exempt and can_grow(texts)) else exempt
            for exempt, texts in pairs
        ]

    def _warn_of_exemptions(self, terminal: Terminal, extensions: int, exempt: int) -> None:
        blocked = self._barred_followers(extensions, exempt)[1] if exempt else 0
        for follower in self._rivals(blocked)[:3]:
            self._warn(
                terminal,
                f"the longest match of {terminal.label} would leave no way to write "
                f"{follower.label} after it, so it may also end earlier, unlike in Lark",
            )

    def _piece(self, texts: Texts, extensions: int, exempt: int) -> Piece:
        if not extensions:
            return Piece(texts)
        if (extensions, exempt) not in self._allowed:
            forbidden = concat(self._overlaps.language_of(extensions), ANYTHING)
            exempted = [
                concat(algebra.without_empty(t.language), ANYTHING) for t in self._rivals(exempt)
            ]
            self._allowed[extensions, exempt] = regular.union(
                regular.complement(forbidden), *exempted
            )
        return Piece(texts, self._allowed[extensions, exempt], extensions)

    def _violations(self, terminal: Terminal, follow: int) -> int:
        """The bits for what lookaround forbids: the terminal's own, and that of its followers."""
        violations = [terminal.violations]
        for follower in self._rivals(follow & self._looking_behind):
            assert follower.lookbehind is not None
            if algebra.may_contain(terminal.language, follower.lookbehind.barred):
                ending = intersection(
                    terminal.language, concat(ANYTHING, follower.lookbehind.barred)
                )
                violations.append(concat(ending, algebra.without_empty(follower.language)))
        found = any_of(violations)
        return 0 if found is NOTHING else self._bit_of(found)

    def _with_lookaround(
        self, use: Use, removed: Regular, rivals: int, violations: int
    ) -> list[Piece]:
        """Lookaround is always enforced. The longest match is dropped if both leave a dead end."""
        for chosen in (rivals, violations):
            pieces = []
            for texts, extensions in self._endings(use.terminal, removed, chosen, use.follow):
                for part, may_end in self._by_end(use.terminal, texts):
                    pieces.append((self._strict_piece(use, part, extensions, may_end), extensions))
            if all(piece is not None and piece.texts for piece, _ in pieces):
                break
        if any(piece is None for piece, _ in pieces):
            reason = (
                f"the lookaround at the edge of {use.terminal.label} can rule out all that may "
                "follow in some of its uses: give each use a rule of its own"
            )
            raise self._rules.source.unsupported(reason, use.terminal.offset)
        return [piece for piece, _ in pieces if piece is not None and piece.texts]

    def _by_end(self, terminal: Terminal, texts: Texts) -> list[tuple[Texts, bool]]:
        """The texts with which the output may end, and the others."""
        final = terminal.final_texts
        if final is None or final is NOTHING:
            return [(texts, final is None)]
        if isinstance(texts, list):
            texts = any_of(map(regular.text, texts))
        return [(intersection(texts, final), True), (difference(texts, final), False)]

    def _strict_piece(self, use: Use, texts: Texts, extensions: int, may_end: bool) -> Piece | None:
        """The piece with no follower exempt.

        It has no texts if nothing could ever follow it, and is None if that depends on the use.
        """
        unsafe, blocked = self._barred_followers(extensions, use.follow)
        piece = self._piece(texts, extensions, 0)
        if not may_end:
            piece = piece._replace(allowed=algebra.without_empty(piece.allowed or ANYTHING))
        if unsafe & ~blocked:
            label = use.terminal.label
            self._warn(use.terminal, f"a lookahead in {label} sees only the next terminal")
        if self.is_separable(extensions):
            return piece
        shut = blocked | use.follow & (UNKNOWN | (0 if may_end else END))
        if shut == use.follow and not shut & UNKNOWN:
            return Piece([])
        return piece if not shut or all(way & ~shut for way in use.ways_out()) else None

    def _bit_of(self, language: Regular) -> int:
        if language not in self._languages:
            self._languages[language] = self._table.add_language(language)
        return self._languages[language]

    def _warn(self, terminal: Terminal, warning: str) -> None:
        self._rules.warn(warning, terminal.offset)
