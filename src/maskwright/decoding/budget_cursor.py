"""Finishing within a token budget, for a host that can only mask and cannot append tokens."""

import math
from collections.abc import Iterable, Sequence
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import NativeMatcher
from maskwright.decoding.budget import Closing, closing_after, first_closing, spelled_out
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.rows import bit_row, has_token
from maskwright.decoding.rules import RequestError

_MOST_SEARCHES = 96
"""For one mask. Past this many, groups of tokens are barred unless they surely leave room."""

_MOST_STATES = 4096

_worst_bounds: WeakKeyDictionary[CompiledConstraint, dict[tuple[int, int], float]]
_worst_bounds = WeakKeyDictionary()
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
        self._worst_bounds = _worst_bounds.setdefault(compiled, {})
        self._closings: list[Closing] = []
        """The closing run at the start, and after each token."""
        try:
            if self.error is None:
                self._closings.append(first_closing(self, max_tokens))
        except RequestError as error:
            self.fail(str(error))

    @property
    def native(self) -> None:
        """The kernel does not know the budget."""

    def accept(self, token: int) -> bool:
        """Advance by one token, if the output can still be closed after it."""
        if not super().accept(token):
            return False
        fits, closing = True, None
        try:
            if not self.is_finished:
                room = self._max_tokens - len(self.tokens)
                fits, closing = closing_after(self, self._closings[-1], room)
        except Exception as error:
            return not self._break(error)
        self._closings.append(closing)
        if not fits:
            self.rollback(1)
        return fits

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

    def _narrow(self, mask: NDArray[np.int32], row: int) -> None:
        matcher, words = cast(NativeMatcher, self.matcher), mask[row]
        room = self._max_tokens - len(self.tokens) - 1
        state = matcher._state_key(), hash(words.tobytes())
        if self._worst_bounds.get(state, math.inf) <= room:
            return
        groups = matcher._successors(mask, row)
        if len(self._worst_bounds) >= _MOST_STATES:
            self._worst_bounds.clear()
        self._worst_bounds[state] = max((bound for bound, _ in groups), default=0)

        doubtful = [(bound, ids) for bound, ids in groups if bound > room]
        doubtful.sort(key=lambda group: (group[0], -len(group[1])))
        kept = [ids for bound, ids in groups if bound <= room]
        kept += [ids for _, ids in doubtful[:_MOST_SEARCHES] if self._fits(int(ids[0]))]
        if len(kept) == len(groups):
            return
        ways_out = [stop for stop in self.stops if has_token(words, stop)]
        ways_out += spelled_out(self, self._closings[-1])[:1]
        allowed = bit_row(self.vocabulary, np.concatenate([np.array(ways_out, np.uint32), *kept]))
        words[: len(allowed)] = allowed

    def _fits(self, token: int) -> bool:
        if fits := self.accept(token):
            self.rollback(1)
        return fits
