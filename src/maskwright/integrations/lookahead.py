"""Drafts for a host whose loop gives the model one token at a time.

A processor stands in for the model's forward pass. It runs the host's token and the drafts after it
in one pass, and keeps the logits. While the host goes on to sample those drafts, it is handed the
kept rows, and the model does not run. The host still samples every token itself, so its seeds, its
other processors and its stop rules work as they do without drafts.
"""

import time
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

from maskwright.decoding import SequenceState
from maskwright.decoding.draft_cost import PassTimes
from maskwright.decoding.drafting import draft_with_odds

_Result = TypeVar("_Result")

MOST_DRAFTS = 15
_LEAST_ODDS = 0.03

_times: dict[int, PassTimes] = {}
"""By the `id` of each live model, since MLX's cannot be hashed."""


class Lookahead(Generic[_Result]):
    """The passes of one output, from the one after its prompt on."""

    def __init__(self, sequence: SequenceState, model: object) -> None:
        if id(model) not in _times:
            _times[id(model)] = PassTimes()
            weakref.finalize(model, _times.pop, id(model))
        self._sequence, self._times = sequence, _times[id(model)]
        self._output: list[int] = []
        self._last: tuple[_Result, int, float] | None = None
        """The last pass's result, its number of rows and its seconds."""
        self._ahead: list[int] = []
        """Its drafts that the host has yet to sample."""

    def step(
        self, token: int, room: int, run: Callable[[list[int]], _Result]
    ) -> tuple[_Result, int]:
        """The result of a pass that holds this token, and how many tokens follow it there.

        `run` makes a pass over the token and at most `room` drafts, unless the last one serves.
        """
        self._output.append(token)
        if self._last is not None:
            result, rows, seconds = self._last
            if self._ahead[:1] == [token]:
                del self._ahead[0]
                return result, len(self._ahead)
            self._times.record(rows, rows - len(self._ahead), seconds)
        limit = min(room, MOST_DRAFTS) if self._sequence.follow(self._output) else 0
        drafts, odds = draft_with_odds(self._sequence, limit, _LEAST_ODDS)
        self._ahead = drafts[: self._times.best_count(odds)]
        began = time.perf_counter()
        result = run([token, *self._ahead])
        self._last = result, 1 + len(self._ahead), time.perf_counter() - began
        return result, len(self._ahead)
