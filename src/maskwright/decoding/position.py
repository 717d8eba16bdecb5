"""Which tokens may come next in a sequence: its constraint, its reasoning and its stop rules.

A position is a function of the tokens that it has taken. `advance` takes exactly the tokens that
`fill` allows, but for those that have an `in_place_of`.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.native import NativeMatcher
from maskwright.decoding.budget import BudgetCursor
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.prelude import Phase, Prelude, Written
from maskwright.decoding.rows import bit_row, byte_tokens, free_row, stop_row, whole_row
from maskwright.decoding.rules import DecodingRules
from maskwright.vocabulary import Vocabulary


class Stretch(NamedTuple):
    """A run of steps in which nothing changes but the cursor, which the kernel can take alone."""

    until: float
    """It holds while the sequence has fewer tokens than this."""
    notable: frozenset[int]
    """These tokens end it."""
    source: NativeMatcher | NDArray[np.int32] | None
    """What the kernel fills its rows from: the matcher, or one row for all. None if it cannot."""
    matched: list[int] | None
    """The cursor's own list of tokens, if the source is its matcher."""
    held_stops: tuple[int, ...]


NO_STRETCH = Stretch(0, frozenset(), None, None, ())

PositionMark = tuple[Prelude, list[int], int] | None
"""The prelude, the cursor's tokens and the reasoning's length. None once the answer has begun."""


class Position:
    """One sequence's place in its life. `cursor` is None for a free output."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        cursor: Cursor | None,
        rules: DecodingRules,
        prelude: Prelude | None,
        thinking_limit: float = math.inf,
    ) -> None:
        self._vocabulary = vocabulary
        self._rules = rules
        self._prelude = prelude
        self._thinking_limit = thinking_limit
        self.cursor = cursor
        self.tokens: list[int] = []
        self._reasoning_length = 0

        every_stop = frozenset((*vocabulary.eos_token_ids, *rules.stop_token_ids))
        ignored = every_stop.difference(rules.stop_token_ids if rules.ignore_eos else every_stop)
        self.stops = every_stop - ignored if cursor is None else every_stop
        """The tokens that end the output. To a free output an ignored EOS is any other token."""
        self._ignored = frozenset() if cursor is None else ignored
        self._stop_row = stop_row(vocabulary, every_stop)

    @property
    def phase(self) -> Phase:
        """Where it stands."""
        return Phase.ANSWER if self._prelude is None else self._prelude.phase

    @property
    def is_reasoning(self) -> bool:
        """Whether the answer cannot go on from here."""
        return self._prelude is not None and not self._prelude.may_be_answer

    @property
    def reasoning_length(self) -> int:
        """How many of the first tokens are reasoning, markers included."""
        return len(self.tokens) if self.is_reasoning else self._reasoning_length

    @property
    def is_free(self) -> bool:
        """Whether any token at all may come next, now and from now on."""
        return self.cursor is None and self._prelude is None and not self._held_stops()

    def fork(self) -> "Position":
        """An independent copy."""
        twin = copy.copy(self)
        twin.cursor = None if self.cursor is None else self.cursor.fork()
        twin._prelude = copy.copy(self._prelude)
        twin.tokens = self.tokens.copy()
        return twin

    def mark(self) -> PositionMark:
        """What `restore` needs, to come back to here or to any later place in this stretch."""
        if self._prelude is None:
            return None
        matched = [] if self.cursor is None else self.cursor.tokens.copy()
        return copy.copy(self._prelude), matched, self._reasoning_length

    def restore(self, mark: PositionMark, length: int) -> None:
        """Go back to the first `length` tokens, in the stretch that the mark was made in."""
        dropped = len(self.tokens) - length
        del self.tokens[length:]
        if mark is not None:
            prelude, matched, self._reasoning_length = mark
            self._prelude = copy.copy(prelude)
            if self.cursor is not None:
                self._share_budget(len(matched))
                self.cursor.restart(matched)
        elif self.cursor is not None:
            self.cursor.rollback(dropped)

    def stretch(self) -> Stretch:
        """The stretch that starts here."""
        prelude, cursor, held = self._prelude, self.cursor, self._held_stops()
        is_early = len(self.tokens) < self._rules.min_tokens
        until = self._rules.min_tokens if is_early else math.inf
        if prelude is not None:
            if prelude.phase is not Phase.REASONING or prelude.held:
                return NO_STRETCH
            notable = prelude.markers.notable(self.stops)
            row = prelude.reasoning_row(cursor)
            return Stretch(min(until, self._thinking_limit), notable, row, None, held)
        if cursor is not None:
            return Stretch(until, self.stops, cursor.native, cursor.tokens, held)
        row = whole_row(self._vocabulary) if held else free_row(self._vocabulary)
        return Stretch(until, self.stops, row, None, held)

    def fill(self, mask: NDArray[np.int32], row: int) -> None:
        """Overwrite one row with the tokens that may come next."""
        words = mask[row]
        if forced := self._forced_marker():
            words[:] = bit_row(self._vocabulary, forced[:1])
            return
        if self._prelude is not None:
            self._prelude.fill(mask, row, self.cursor)
            if self.phase is not Phase.REASONING and not self.is_complete:
                words &= ~self._stop_row  # A stop token may be whitespace too.
        elif self.cursor is not None:
            self.cursor.fill(mask, row)
        else:
            words[:] = -1 if self.is_free else whole_row(self._vocabulary)
        if (held := self._held_stops()) and (words & ~self._stop_row).any():
            words &= ~bit_row(self._vocabulary, held)

    def advance(self, token: int) -> Written | None:
        """Take one token, and return the text that it settles. None changes nothing."""
        if not 0 <= token < self._vocabulary.size:
            return None
        is_matched = self.cursor is not None and not self.is_reasoning
        if token >= len(self._vocabulary.tokens) and not (is_matched or self.is_free):
            return None  # Padding, which `whole_row` leaves out.
        if (forced := self._forced_marker()) and token != forced[0]:
            return None
        was_reasoning = self.is_reasoning
        if token in self.stops:
            written = Written() if self._take_stop(token) else None
        elif self._prelude is not None:
            written = self._prelude.advance(token, self.answer_text(token), self.cursor)
        elif self.cursor is None or self.cursor.accept(token):
            written = Written(answer=self.answer_text(token))
        else:
            return None
        if written is not None:
            self.tokens.append(token)
            if self._prelude is not None and self.cursor is not None:
                self._share_budget(len(self.cursor.tokens))
            if was_reasoning or (self.phase is Phase.GAP and token not in self.stops):
                self._reasoning_length = len(self.tokens)
            if self.phase is Phase.ANSWER:
                self._prelude = None
        return written

    @property
    def is_complete(self) -> bool:
        """Whether the answer so far satisfies the constraint, if there is one."""
        return not self.is_reasoning and (self.cursor is None or self.cursor.is_complete)

    def in_place_of(self, token: int) -> list[int] | None:
        """What an output that can be appended to gains for a token that `advance` has refused.

        A stop token in the reasoning gives the end marker, and a token that leaves no room to close
        the answer gives the closing run. None means that the mask did not allow the token.
        """
        prelude, cursor = self._prelude, self.cursor
        if not self._rules.can_append or cursor is None or self._forced_marker():
            return None
        if prelude is not None and prelude.phase is Phase.REASONING:
            is_stop = token in self.stops and token not in self._held_stops()
            return prelude.markers.run_from(prelude.held) if is_stop else None
        if not isinstance(cursor, BudgetCursor) or token in self.stops or self.is_reasoning:
            return None
        is_gap = (
            prelude is not None and 0 <= token < self._vocabulary.size and prelude.is_gap(token)
        )
        return cursor.closing() if is_gap or cursor.validate([token]) else None

    def answer_text(self, token: int) -> bytes:
        """What a token adds to the answer. A special token that a constraint names is text."""
        skips = self.cursor is None and self._rules.skip_special_tokens
        is_skipped = skips and token in self._vocabulary.special_token_ids
        return b"" if is_skipped else self._vocabulary.decode([token])

    def written_in_stretch(self, tokens: Sequence[int]) -> Written:
        """The text of tokens that the current stretch has taken."""
        if self._prelude is not None:
            return Written(b"".join(map(self._prelude.markers.text_of, tokens)))
        return Written(answer=b"".join(map(self.answer_text, tokens)))

    def unsettled(self) -> Written:
        """The text that is still held back, since it may be the start of a marker."""
        return Written() if self._prelude is None else self._prelude.unsettled()

    def forced(self) -> list[int]:
        """The tokens that must come next, without a stop token."""
        if self._prelude is not None:
            return self._forced_marker()
        return [] if self.cursor is None else self.cursor.forced_tokens()

    def can_only_stop(self) -> bool:
        """Whether nothing but a stop token may come next."""
        if self.cursor is not None and self._prelude is None and not self.cursor.narrows:
            # Nearly always some single byte can follow, and that is quicker to find than a mask.
            others = (token for token in byte_tokens(self._vocabulary) if token not in self.stops)
            if any(self.cursor.validate([token]) for token in others):
                return False
        mask = np.empty((1, len(self._stop_row)), np.int32)
        self.fill(mask, 0)
        return not (mask[0] & ~self._stop_row).any()

    def allow_stops(self, mask: NDArray[np.int32], row: int) -> None:
        """Overwrite one row with the stop tokens, which is the mask of a sequence that is over."""
        mask[row] = self._stop_row

    def _take_stop(self, token: int) -> bool:
        if token in self._held_stops() and not self.can_only_stop():
            return False
        return self.cursor is None or (not self.is_reasoning and self.cursor.accept(token))

    def _share_budget(self, matched: int) -> None:
        """Leave the cursor what the reasoning and its markers have not used."""
        if isinstance(self.cursor, BudgetCursor) and self._rules.max_tokens is not None:
            self.cursor.limit = self._rules.max_tokens - len(self.tokens) + matched

    def _forced_marker(self) -> list[int]:
        prelude = self._prelude
        if prelude is None or len(self.tokens) < self._thinking_limit:
            return []
        return prelude.markers.run_from(prelude.held) if prelude.phase is Phase.REASONING else []

    def _held_stops(self) -> tuple[int, ...]:
        """The stop tokens that are barred while the output can go on.

        A host that cannot put the end marker in their place must not stop while reasoning.
        """
        needs_answer = self.is_reasoning and self.cursor is not None and not self._rules.can_append
        is_early = needs_answer or len(self.tokens) < self._rules.min_tokens
        return tuple(self.stops if is_early else self._ignored)
