"""Which tokens may come next in a sequence: its constraint, its reasoning and its stop rules.

A position is a function of the tokens that it has taken, and `advance` takes exactly the tokens
that `fill` allows.
"""

import copy
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import Matcher
from maskwright.decoding.reasoning import EndMarker
from maskwright.decoding.rows import bit_row, whole_row
from maskwright.decoding.rules import DecodingRules
from maskwright.vocabulary import Vocabulary


class Position:
    """One sequence's place in its life. It knows nothing of text."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        matcher: Matcher | None,
        rules: DecodingRules,
        marker: EndMarker | None,
        thinking_limit: float = math.inf,
    ) -> None:
        self._vocabulary = vocabulary
        self._rules = rules
        self._marker = marker
        self._thinking_limit = thinking_limit
        self.matcher = matcher
        self.length = 0
        self.answer_length = 0
        """The count of tokens after the reasoning."""
        self.marker_state: int | None = None if marker is None else 0
        """While it reasons, how much of the end marker has just come. None afterwards."""

        every_stop = frozenset((*vocabulary.eos_token_ids, *rules.stop_token_ids))
        ignored = every_stop.difference(rules.stop_token_ids if rules.ignore_eos else every_stop)
        self.stops = every_stop - ignored if matcher is None else every_stop
        """The tokens that end the output. To a free output an ignored EOS is any other token."""
        self._every_stop = every_stop
        self._ignored = frozenset() if matcher is None else ignored
        self._stop_row = bit_row(vocabulary, every_stop)
        self._early_row = bit_row(vocabulary, self.stops)
        self._ignored_row = bit_row(vocabulary, self._ignored)

    @property
    def is_free(self) -> bool:
        """Whether any token at all may come next, now and from now on."""
        return self.matcher is None and self.follows_matcher

    @property
    def follows_matcher(self) -> bool:
        """Whether the matcher alone decides the masks from now on."""
        return self.marker_state is None and self._held_stops() is None

    def fork(self) -> "Position":
        """An independent copy."""
        twin = copy.copy(self)
        twin.matcher = None if self.matcher is None else self.matcher.fork()
        return twin

    def fill(self, mask: NDArray[np.int32], row: int) -> None:
        """Overwrite one row with the tokens that may come next."""
        words = mask[row]
        if self.is_free:
            words[:] = -1
        elif forced := self._forced_marker():
            words[:] = bit_row(self._vocabulary, forced[:1])
        elif self._marker is not None and self.marker_state is not None:
            words[:] = whole_row(self._vocabulary) & ~self._stop_row
            if self.matcher is not None:  # The constraint starts at a token's edge.
                words &= ~self._marker.overruns[self.marker_state]
        else:
            if self.matcher is None:
                words[:] = whole_row(self._vocabulary)
            else:
                self.matcher.fill_bitmask(mask, row)
            held = self._held_stops()
            if held is not None and (words & ~self._stop_row).any():
                words &= ~held

    def fill_with_drafts(self, mask: NDArray[np.int32], row: int, drafts: Sequence[int]) -> int:
        """Fill `row`, and one more after each draft until one is refused. Returns how many passed.

        The position is left as it was.
        """
        self.fill(mask, row)
        trial = self.fork() if drafts else self
        for passed, token in enumerate(drafts):
            if token in self.stops or not trial.advance(token):
                return passed
            trial.fill(mask, row + passed + 1)
        return len(drafts)

    def advance(self, token: int) -> bool:
        """Take one token. False changes nothing."""
        if not 0 <= token < self._vocabulary.size:
            return False
        matched = self.matcher is not None and self.marker_state is None
        if token >= len(self._vocabulary.tokens) and not (matched or self.is_free):
            return False  # Padding, which `whole_row` leaves out.
        if self._marker is not None and self.marker_state is not None:
            state, overrun = self._marker.step(self.marker_state, token)
            if forced := self._forced_marker():
                if token != forced[0]:
                    return False
            elif token in self._every_stop or (overrun and self.matcher is not None):
                return False
            self.marker_state = state
        else:
            if token in self.stops and self._is_held(token) and not self.can_only_stop():
                return False
            if self.matcher is not None and not self.matcher.accept(token):
                return False
            self.answer_length += 1
        self.length += 1
        return True

    def forced(self) -> list[int]:
        """The tokens that must come next, without a stop token."""
        if self.marker_state is not None:
            return self._forced_marker()
        return [] if self.matcher is None else self.matcher.forced_tokens()

    def can_only_stop(self) -> bool:
        """Whether nothing but a stop token may come next."""
        mask = np.empty((1, len(self._stop_row)), np.int32)
        self.fill(mask, 0)
        return not (mask[0] & ~self._stop_row).any()

    def allow_stops(self, mask: NDArray[np.int32], row: int) -> None:
        """Overwrite one row with the stop tokens, which is the mask of a sequence that is over."""
        mask[row] = self._stop_row

    def _forced_marker(self) -> list[int]:
        if self._marker is None or self.length < self._thinking_limit:
            return []
        return self._marker.run_from(self.marker_state)

    def _is_held(self, stop: int) -> bool:
        return self.length < self._rules.min_tokens or stop in self._ignored

    def _held_stops(self) -> NDArray[np.int32] | None:
        """The stop tokens that `min_tokens` or `ignore_eos` bars while the output can go on."""
        if self.length < self._rules.min_tokens:
            return self._early_row
        return self._ignored_row if self._ignored else None
