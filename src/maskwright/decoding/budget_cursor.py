"""Finishing within a token budget, for a host that can only mask and cannot append tokens."""

import math
from collections.abc import Iterable, Sequence
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import NativeMatcher
from maskwright.decoding.budget import closings_of
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.rows import bit_row, has_token
from maskwright.decoding.rules import RequestError

_MOST_STATES = 4096

_COUNT_SLACK = 128
"""In tokens. Where a state is known only with another count of characters, leave this much more."""

_longest_runs: WeakKeyDictionary[CompiledConstraint, dict[tuple[int, int], float]]
_longest_runs = WeakKeyDictionary()
"""By state and mask, the longest closing run that one more token can make necessary."""


class BudgetCursor(Cursor):
    """A cursor whose masks bar each token after which `max_tokens` could not close the output.

    It fails at once if no output fits. Call it from the host's step: near the end of the budget,
    a mask inside a free string costs some milliseconds.
    """

    def __init__(
        self,
        compiled: CompiledConstraint,
        stop_token_ids: Iterable[int] = (),
        *,
        max_tokens: int,
    ) -> None:
        super().__init__(compiled, stop_token_ids)
        self._max_tokens = max_tokens
        self._longest_runs = _longest_runs.setdefault(compiled, {})
        self._known = closings_of(compiled)
        self._closings: list[list[int]] = []
        """The closing run at the start, and after each token."""
        try:
            if self.error is None:
                self._closings.append(self._known.first(self, max_tokens))
        except RequestError as error:
            self.fail(str(error))

    @property
    def native(self) -> None:
        """The kernel does not know the budget."""

    def accept(self, token: int) -> bool:
        """Advance by one token, if the output can still be closed after it."""
        if not super().accept(token):
            return False
        try:
            closing = self._closing()
        except Exception as error:
            return not self._break(error)
        if closing is None or len(closing) > self._max_tokens - len(self.tokens) + self.is_finished:
            self.rollback(1)
            return False
        self._closings.append(closing)
        return True

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of the tokens it would accept in turn."""
        return self._validate_on_fork(tokens)

    def rollback(self, count: int) -> None:
        """Undo the last tokens that it accepted."""
        super().rollback(count)
        del self._closings[len(self.tokens) + 1 :]

    def fork(self) -> "BudgetCursor":
        """An independent copy."""
        twin = super().fork()
        twin._closings = self._closings.copy()
        return twin

    def fill(self, mask: NDArray[np.int32], row: int = 0) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        super().fill(mask, row)
        if self.is_finished or self.error is not None:
            return
        try:
            self._narrow(mask, row)
        except Exception as error:
            self._break(error)
            super().fill(mask, row)

    def _closing(self) -> list[int] | None:
        """A closing run after the token that was just taken. It fits if any that is found does."""
        room = self._max_tokens - len(self.tokens)
        return [] if self.is_finished else self._known.after(self, self._closings[-1], room)

    def _narrow(self, mask: NDArray[np.int32], row: int) -> None:
        matcher, words = cast(NativeMatcher, self.matcher), mask[row]
        room = self._max_tokens - len(self.tokens) - 1
        row_key, longest_runs = hash(words.tobytes()), self._longest_runs
        exact, rough = (matcher._state_key(True), row_key), (~matcher._state_key(False), row_key)
        longest = longest_runs.get(exact, longest_runs.get(rough, math.inf) + _COUNT_SLACK)
        if longest <= room:
            return

        # The tokens of a group lead to one state, so one closing run serves them all.
        groups = [np.frombuffer(ids, np.uint32) for ids in matcher._group_tokens(mask, row)]
        lengths = [self._closing_length(int(ids[0])) for ids in groups]
        if len(longest_runs) >= _MOST_STATES:
            longest_runs.clear()
        longest_runs[exact] = longest = max(lengths, default=0)
        longest_runs[rough] = max(longest, longest_runs.get(rough, 0))
        if longest > room:
            ways_out = [stop for stop in self.stops if has_token(words, stop)]
            kept = [np.array(ways_out + self._closings[-1][:1], np.uint32)]
            kept += [ids for ids, length in zip(groups, lengths, strict=True) if length <= room]
            allowed = bit_row(self.vocabulary, np.concatenate(kept))
            words[: len(allowed)] = allowed

    def _closing_length(self, token: int) -> float:
        if not super().accept(token):
            return math.inf
        closing = self._closing()
        super().rollback(1)
        return math.inf if closing is None else len(closing)
