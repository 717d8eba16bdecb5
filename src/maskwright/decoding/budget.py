"""Finishing within a token budget.

A closing run is a list of tokens that completes the output. One token can make the shortest such
run longer by any amount, so a token is taken only if some closing run still fits after it. Checking
a run is cheap and searching for one is not, so known runs are tried first.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import NativeMatcher
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.lead_in import spaced_tokens
from maskwright.decoding.rows import bit_row, tokens_in
from maskwright.decoding.rules import DecodingRules, RequestError
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell

_MOST_TOKENS = 20_000
"""What one constraint keeps of its closing runs, at about 40 bytes a token."""

_MOST_STATES = 4096

_COUNT_SLACK = 128
"""In tokens. Where a state is known only with another count of characters, leave this much more."""


@dataclass
class _Known:
    """What the sequences of one constraint have found, by matcher state.

    It only saves time. The run that a sequence gets depends on its own tokens alone, so neither a
    draft nor another request can change an output.
    """

    runs: dict[int, list[int]] = field(default_factory=dict)
    """What the matcher's search gave."""
    tokens_in_runs: int = 0
    longest: dict[tuple[int, int], float] = field(default_factory=dict)
    """By state and mask, the longest closing run that one more token can make necessary."""

    def keep(self, state: int, run: list[int]) -> None:
        if self.tokens_in_runs > _MOST_TOKENS:
            self.runs, self.tokens_in_runs = {}, 0
            self.longest.clear()
        self.runs[state] = run
        self.tokens_in_runs += len(run) + 2


_known: WeakKeyDictionary[CompiledConstraint, _Known] = WeakKeyDictionary()


class BudgetCursor(Cursor):
    """A cursor that takes only the tokens after which the output can be closed within `limit`.

    An engine that can append puts `closing()` in place of another token. For one that cannot, the
    masks bar those, which near the end of the budget costs some milliseconds inside a free string.
    """

    def __init__(
        self, compiled: CompiledConstraint, vocabulary: Vocabulary, rules: DecodingRules
    ) -> None:
        super().__init__(compiled, vocabulary, rules)
        self.limit = 0
        """The most tokens that it may take, a stop token aside."""
        self.narrows = not rules.can_append
        self._known = _known.setdefault(compiled, _Known())
        self._runs: list[tuple[int, list[int]]] = []
        """Closing runs, each with the number of tokens after which it was found."""

    def start(self, max_tokens: int, marker_tokens: int) -> list[int]:
        """The run that closes an empty output. Raises `RequestError` if it does not fit."""
        try:
            if error := self.error:
                raise RuntimeError(error)
            closing = self.matcher.completion()
        except NotImplementedError as error:
            raise RequestError(
                f"finish_within_budget needs the native backend: {error}", "finish_within_budget"
            ) from None
        except RuntimeError as error:
            raise RequestError(
                f"found no output to finish with: {error}", "finish_within_budget"
            ) from None
        if self.is_at_lead_in and self.vocabulary.decode(closing[:1]).startswith(b" "):
            closing = [*(spell(self.vocabulary, b" ") or ()), *closing]  # The first is dropped.
        if (needed := marker_tokens + len(closing)) > max_tokens:
            raise RequestError(
                f"finish_within_budget needs {needed} tokens for the shortest valid output that "
                f"it knows, but max_tokens leaves {max_tokens}",
                "max_tokens",
            )
        self.limit, self._runs = max_tokens, [(0, closing)]
        return closing

    def closing_length_after(self, tokens: list[int]) -> float:
        """How many tokens would close an output that starts with these."""
        probe = self.fork()
        return len(probe.closing()) if all(map(probe.accept, tokens)) else math.inf

    @property
    def latest_run(self) -> list[int]:
        """The closing run that was found last. Inside a string or a number, it goes on to serve."""
        return self._runs[-1][1]

    @property
    def has_spare_token(self) -> bool:
        """Whether a token that is no part of the answer would leave room to close it."""
        return len(self.tokens) + len(self.closing()) < self.limit

    def closing(self) -> list[int]:
        """A run that closes the output from here, within the limit."""
        if self._runs[-1][0] < len(self.tokens):
            self._runs.append((len(self.tokens), self._find_run() or []))
        return self.latest_run

    def accept(self, token: int) -> bool:
        """Advance by one token, if the output can still be closed after it."""
        if not super().accept(token):
            return False
        try:
            if self._surely_fits():
                return True
            run = self._find_run()
        except Exception as error:
            return not self._break(error)
        if run is None or len(self.tokens) + len(run) > self.limit + self.is_finished:
            self.rollback(1)
            return False
        self._runs.append((len(self.tokens), run))
        return True

    def rollback(self, count: int) -> None:
        """Undo the last tokens that it accepted."""
        super().rollback(count)
        while self._runs and self._runs[-1][0] > len(self.tokens):
            self._runs.pop()

    def fork(self) -> "BudgetCursor":
        """An independent copy."""
        twin = super().fork()
        twin._runs = self._runs.copy()
        return twin

    def fill(self, mask: NDArray[np.int32], row: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        super().fill(mask, row)
        is_tight = self.narrows and self._failure is None and not self._surely_fits(1)
        if is_tight and not self.is_finished and self.error is None:
            self._narrow(mask, row)

    def _surely_fits(self, ahead: int = 0) -> bool:
        """Whether the kernel's bound on a closing run has room, after any `ahead` more tokens."""
        room = self.limit - len(self.tokens) - ahead
        return room >= 0 and cast(NativeMatcher, self.matcher)._closing_bound(room, ahead) <= room

    def _find_run(self) -> list[int] | None:
        """A run that closes the output after the last token. It fits, if any that is found does."""
        count, before = self._runs[-1]
        if self.is_finished:
            return []
        if count == len(self.tokens) - 1 and before[:1] == self.tokens[-1:]:
            return before[1:]
        room = self.limit - len(self.tokens)
        fitting = (run for run in self._guesses(before) if len(run) <= room and self._closes(run))
        return self._search() if (run := next(fitting, None)) is None else run

    def _closes(self, run: list[int]) -> bool:
        return self.matcher.validate([*run, self.vocabulary.eos_token_ids[0]]) > len(run)

    def _search(self) -> list[int] | None:
        state = cast(NativeMatcher, self.matcher)._state_key(True)
        if (run := self._known.runs.get(state)) is None or not self._closes(run):
            try:
                run = self.matcher.completion()
            except RuntimeError:  # The token leads to a failure, or past a limit.
                return None
            self._known.keep(state, run)
        if len(self.tokens) + len(run) > self.limit and self._surely_fits():
            # The bound is on the fewest tokens, and the tokenizer's own split can have more.
            return cast(NativeMatcher, self.matcher)._spell(self.vocabulary.decode(run))
        return run

    def _guesses(self, before: list[int]) -> Iterator[list[int]]:
        yield before
        yield before[1:]
        # In a text of a fixed length, the token takes the place of as much filler.
        texts = self.vocabulary.tokens
        left = len(texts[self.tokens[-1]])
        for at, token in enumerate(before):
            if left <= len(texts[token]):
                yield [*(spell(self.vocabulary, texts[token][left:]) or ()), *before[at + 1 :]]
                return
            left -= len(texts[token])

    def _narrow(self, mask: NDArray[np.int32], row: int) -> None:
        matcher, words = cast(NativeMatcher, self.matcher), mask[row]
        room = self.limit - len(self.tokens) - 1
        row_key, longest = hash(words.tobytes()), self._known.longest
        exact, rough = (matcher._state_key(True), row_key), (~matcher._state_key(False), row_key)
        if longest.get(exact, longest.get(rough, math.inf) + _COUNT_SLACK) <= room:
            return

        if len(longest) >= _MOST_STATES:
            longest.clear()
        if room > 0 and not self.is_at_lead_in:
            longest[exact] = matcher._closing_bound_after(mask, row, room)
            if longest[exact] <= room:
                return

        allowed = tokens_in(words)
        lengths = self._closing_lengths(allowed)[allowed]
        longest[exact] = lengths.max(initial=0)
        longest[rough] = max(longest[exact], longest.get(rough, 0))
        if longest[exact] > room:
            kept = allowed[(lengths <= room) | np.isin(allowed, list(self.stops))]
            words[:] = bit_row(self.vocabulary, np.append(kept, self.closing()[:1]).astype(int))

    def _closing_lengths(self, allowed: NDArray[np.intp]) -> NDArray[np.float32]:
        """By token, the length of the closing run after it. It is set for those in `allowed`."""
        matcher = cast(NativeMatcher, self.matcher)
        lengths = np.full(self.vocabulary.size, np.nan, np.float32)
        mask = bit_row(self.vocabulary, allowed)[None]
        spaced = spaced_tokens(self.vocabulary) if self.is_at_lead_in else None
        if spaced is not None:
            mask &= ~bit_row(self.vocabulary, spaced.ids)
        # The tokens of a group lead to one state, so one closing run serves them all.
        for group in matcher._group_tokens(mask, 0):
            ids = np.frombuffer(group, np.uint32)
            lengths[ids] = self._closing_length(int(ids[0]))
        if spaced is not None:  # After the lead-in, " Paris" is the token "Paris".
            lengths[spaced.spellable[spaced.is_single]] = lengths[spaced.heads[spaced.is_single]]
        lengths[list(self.stops)] = 0
        for token in allowed[np.isnan(lengths[allowed])].tolist():
            lengths[token] = self._closing_length(token)
        return lengths

    def _closing_length(self, token: int) -> float:
        if not super().accept(token):
            return math.inf
        half = max(self.limit - len(self.tokens), 0) // 2
        if (bound := cast(NativeMatcher, self.matcher)._closing_bound(half)) <= half:
            super().rollback(1)
            return bound
        run = self._search()  # Every token of the group finds this run, whatever came before.
        super().rollback(1)
        return math.inf if run is None else len(run)
