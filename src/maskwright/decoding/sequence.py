"""One sequence from its first token to its finish reason.

Its state depends on the committed tokens only: drafts leave no trace. Once it is built it raises
nothing. A failure ends this sequence with the reason "error", and touches no other.
"""

import copy
import math
import sys
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import Stretch
from maskwright.decoding.budget import closings_of
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.marker_tokens import LONGEST_GAP, MarkerTokens, marker_tokens
from maskwright.decoding.position import NO_STRETCH, Position
from maskwright.decoding.prelude import Phase, Prelude
from maskwright.decoding.rules import DecodingRules, FinishReason, RequestError
from maskwright.decoding.transcript import Delta, Transcript
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell_with_special

_DEFAULT_RULES = DecodingRules()


class SequenceState:
    """The output of one sequence, constrained or free. Use it from one thread at a time.

    Raises `RequestError` if the rules cannot be met.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        compiled: CompiledConstraint | None = None,
        rules: DecodingRules = _DEFAULT_RULES,
    ) -> None:
        for token in rules.stop_token_ids:
            if token >= vocabulary.size:
                raise RequestError(
                    f"the stop token {token} is outside the vocabulary of {vocabulary.size:,}",
                    "stop_token_ids",
                )
        self._vocabulary = vocabulary
        self._rules = rules
        self._max_tokens = math.inf if rules.max_tokens is None else rules.max_tokens
        cursor = None if compiled is None else _checked_cursor(vocabulary, compiled, rules)
        markers = _checked_markers(vocabulary, rules, cursor)

        budget = rules.thinking_token_budget
        thinking_limit = math.inf if budget is None else budget
        self._first_closing: list[int] | None = None
        """With `finish_within_budget`, the run that completes an empty answer."""
        if rules.finish_within_budget and compiled and cursor and rules.max_tokens is not None:
            self._closings = closings_of(compiled)
            must_end = markers is not None and (rules.reasoning_opened or not markers.start)
            ending = len(markers.run_from(b"")) if markers and must_end else 0
            self._first_closing = self._closings.first(cursor, rules.max_tokens, ending)
            if markers is not None:
                room = rules.max_tokens - len(self._first_closing) - markers.longest_run
                thinking_limit = min(thinking_limit, room)
                opening = max(len(markers.start), len(markers.answer_start)) + LONGEST_GAP
                markers = markers if must_end or room >= opening else None
        self._closing = self._first_closing or []

        prelude = None if markers is None else Prelude(markers, rules.reasoning_opened)
        self._position = Position(vocabulary, cursor, rules, prelude, thinking_limit)
        drops_space = cursor is not None and rules.lead_in and not rules.answer_prefix
        self._transcript = Transcript(rules, drops_space)
        self._transcribed = 0
        """The tokens after these were taken in a stretch, and are not in the transcript yet."""
        self._stretch = Stretch(self._position.tokens, vocabulary.tokens)

        self.tokens = self._position.tokens
        """The committed tokens, with the stop token if there is one."""
        self.finish_reason: FinishReason | None = None
        self.stop_reason: int | str | None = None
        """The one of the rules' `stop_token_ids` or `stop` that ended the sequence."""
        self.error: str | None = None
        self._start_stretch()

    @property
    def is_finished(self) -> bool:
        """Whether the sequence is over, for any reason."""
        return self.finish_reason is not None

    @property
    def is_reasoning(self) -> bool:
        """Whether the end marker has yet to come."""
        return self._position.is_reasoning

    @property
    def reasoning_length(self) -> int:
        """How many of the first tokens are reasoning, markers included."""
        return self._position.reasoning_length

    @property
    def is_complete(self) -> bool:
        """Whether the answer so far satisfies the constraint, if there is one."""
        return self._position.is_complete

    def commit(self, tokens: Iterable[int]) -> list[int]:
        """Append sampled tokens, and return those that the output gained.

        They differ from `tokens` in three cases. What follows the sequence's end is dropped.
        `finish_within_budget` replaces a token that leaves no room to close with a closing run.
        A stop token in the reasoning of a constrained output is replaced with the end marker, and
        what follows it is dropped. A token that the mask did not allow fails the sequence.
        """
        try:
            # An engine calls this for every sequence at every step, so the usual case is one call.
            return self._stretch.commit(tokens) or self._commit_with_care(tokens)
        except Exception as error:  # The kernel ran out of memory, and took no token.
            self.fail(f"{type(error).__name__}: {error}")
            return []

    def jump(self) -> list[int]:
        """Commit the tokens that must come next, and return them. They need no sampling.

        That includes the EOS token when the output can only end, unless the request has stop
        tokens of its own for the model to choose from.
        """
        before = len(self.tokens)
        while not self.is_finished and (forced := self._forced()):
            self.commit(forced)
        self._check_cursor()
        return self.tokens[before:]

    def propose(self, drafts: Iterable[int]) -> None:
        """Offer drafts to the next `BatchManager.fill`, and to no later one."""
        self._stretch.propose(drafts)

    def preempt(self) -> None:
        """Forget the drafts. The rest stays valid, however the engine rebuilds its cache."""
        self._stretch.propose(())

    def read(self) -> Delta:
        """The text and the reasoning that have become final since the last call."""
        self._transcribe()
        return self._transcript.read()

    def fork(self) -> "SequenceState":
        """An independent copy, without the drafts."""
        twin = copy.copy(self)
        twin._position = self._position.fork()
        twin._transcript = self._transcript.fork()
        twin.tokens = twin._position.tokens
        twin._stretch = Stretch(twin.tokens, self._vocabulary.tokens)
        twin._start_stretch()
        return twin

    def __deepcopy__(self, memo: object) -> "SequenceState":
        return self.fork()

    def abort(self) -> None:
        """End the sequence, unless it is over already."""
        self._finish("abort")

    def fail(self, error: str) -> None:
        """End the sequence with an error, unless it is over already."""
        if not self.is_finished:
            self.error = error
            self._finish("error")

    def _forced(self) -> list[int]:
        if self._position.is_free:
            return []
        if forced := self._position.forced():
            return forced
        if self.is_complete and not self._rules.stop_token_ids and self._position.can_only_stop():
            return [self._vocabulary.eos_token_ids[0]]
        return []

    def _commit_with_care(self, tokens: Iterable[int]) -> list[int]:
        before = len(self.tokens)
        try:
            for token in map(int, tokens):
                if self.is_finished:
                    break
                if not self._stretch.commit([token]):
                    self._transcribe()
                    goes_on = self._take(token)
                    self._start_stretch()
                    if not goes_on:
                        break
        except Exception as error:  # It is this sequence's failure, and not its batch's.
            self.fail(f"{type(error).__name__}: {error}")
        return self.tokens[before:]

    def _start_stretch(self) -> None:
        """Tell the kernel how far `commit` and `BatchManager.fill` can go without the rules."""
        stretch = NO_STRETCH if self.is_finished else self._position.stretch()
        fill_until = int(min(stretch.until, self._max_tokens, sys.maxsize))
        # The token that ends a stretch goes through the rules, which start the next one.
        commit_until, cursor, closing = fill_until - 1, self._position.cursor, []
        watched = b"" if self.is_reasoning else self._transcript.watched_bytes
        if watched is None or (stretch.matched is not None and self._rules.stop_token_ids):
            commit_until = 0
        elif self._first_closing is not None and cursor and not self.is_reasoning:
            room = int(self._max_tokens) - len(self._closing) if cursor.tokens else 0
            commit_until = min(commit_until, room)
            closing = [*self._closing, self._vocabulary.eos_token_ids[0]]
        self._stretch.start(
            stretch.source,
            stretch.matched,
            fill_until,
            max(commit_until, 0),
            stretch.notable,
            watched or b"",
            stretch.held_stops,
            closing,
            not self.is_finished and self._position.is_free,
        )

    def _transcribe(self) -> None:
        if self._transcribed < len(self.tokens):
            tokens, self._transcribed = self.tokens[self._transcribed :], len(self.tokens)
            self._transcript.add(self._position.written_in_stretch(tokens))

    def _take(self, token: int) -> bool:
        """Take one token under all the rules. False if other tokens came in its place."""
        replacement = self._position.ends_reasoning(token)
        if not replacement and not self._leaves_room(token):
            for closing_token in self._closing:
                self._append(closing_token)
            self._finish("length")
            return False
        for taken in replacement or [token]:
            stop_strings = self._append(taken)
            if len(self.tokens) > self._rules.min_tokens:
                self._stop_at_string(stop_strings)
            if len(self.tokens) >= self._max_tokens:
                self._finish("length")
        return not replacement

    def _leaves_room(self, token: int) -> bool:
        """Whether the answer can still be closed after the token, if the budget asks for that."""
        position, cursor = self._position, self._position.cursor
        if self._first_closing is None or cursor is None or token in position.stops:
            return True
        if not cursor.tokens:
            self._closing = self._first_closing
        if position.is_reasoning:
            return True  # The thinking limit keeps the room.
        room = int(self._max_tokens) - len(self.tokens) - 1
        if not cursor.accept(token):  # It is part of a marker or of the gap, or is not allowed.
            return position.phase is not Phase.GAP or len(self._first_closing) <= room
        closing = self._closings.after(cursor, self._closing, room)
        cursor.rollback(1)
        if closing is None or len(closing) > room:
            return False
        self._closing = closing
        return True

    def _append(self, token: int) -> list[tuple[int, str]]:
        """Advance by one token and record its text. Returns the stop strings that it completes."""
        if self.is_finished:
            return []
        was_reasoning = self.is_reasoning
        written = self._position.advance(token)
        if written is None:
            self.fail(self._refusal(token))
            return []
        self._transcribed = len(self.tokens)
        stop_strings = self._transcript.add(written)
        if was_reasoning and not self.is_reasoning:
            self._transcript.end_reasoning()
        if token in self._position.stops:
            self._finish("stop", token if token in self._rules.stop_token_ids else None)
        elif self._rules.stop_token_ids:  # One of them may be the only way on.
            self._check_cursor()
        return stop_strings

    def _stop_at_string(self, found: Sequence[tuple[int, str]]) -> None:
        cursor = self._position.cursor
        for count, text in found:
            if not self.is_finished and (cursor is None or cursor.is_complete_without(count)):
                self._transcript.cut(count)
                self._finish("stop", text)

    def _refusal(self, token: int) -> str:
        # A matcher may learn that it has failed only when it looks for the next tokens.
        stuck = self._position.can_only_stop()
        cursor = self._position.cursor
        if cursor is not None and (error := cursor.error):
            return error
        if stuck and not self.is_complete:
            return "no token can continue the output"
        return f"token {token} is not allowed after {len(self.tokens)} tokens of output"

    def _finish(self, reason: FinishReason, stop_reason: int | str | None = None) -> None:
        if not self.is_finished:
            self._transcribe()
            self._transcript.add(self._position.unsettled())
            self._transcript.close()
            self.finish_reason, self.stop_reason = reason, stop_reason
            self.preempt()
            self._start_stretch()

    def _check_cursor(self) -> None:
        cursor = self._position.cursor
        if cursor is not None and (error := cursor.error):
            self.fail(error)

    def _fill_with_care(self, mask: NDArray[np.int32], row: int, drafts: list[int]) -> None:
        """Fill its rows one by one, under all the rules, and cut the drafts that are not usable."""
        try:
            if not self.is_finished:
                # The token that is sampled after the drafts has to fit the budget too.
                del drafts[int(min(len(drafts), self._max_tokens - len(self.tokens) - 1)) :]
                del drafts[self._position.fill_with_drafts(mask, row, drafts) :]
                self._check_cursor()
        except Exception as error:  # It is this sequence's failure, and not its batch's.
            self.fail(f"{type(error).__name__}: {error}")
        if self.is_finished:
            drafts.clear()
            self._position.allow_stops(mask, row)


def _checked_cursor(
    vocabulary: Vocabulary, compiled: CompiledConstraint, rules: DecodingRules
) -> Cursor:
    prefix = rules.answer_prefix
    cursor = Cursor(
        compiled, rules.stop_token_ids, lead_in=rules.lead_in, prefix=prefix, vocabulary=vocabulary
    )
    if prefix and (error := cursor.error):
        raise RequestError(error, "answer_prefix")
    return cursor


def _checked_markers(
    vocabulary: Vocabulary, rules: DecodingRules, cursor: Cursor | None
) -> MarkerTokens | None:
    if rules.reasoning is None or rules.answer_prefix:
        return None

    def starts_an_answer(call: str) -> bool:
        tokens = spell_with_special(vocabulary, call.encode())
        return bool(cursor and tokens and cursor.validate(tokens) == len(tokens))

    # A budget reserves room for the shortest answer, which a call may not leave.
    calls = () if rules.finish_within_budget else rules.reasoning.call_starts
    markers = marker_tokens(rules.reasoning, vocabulary, tuple(filter(starts_an_answer, calls)))
    for token in markers.run_from(b""):
        if token in rules.stop_token_ids:
            raise RequestError(
                f"the reasoning cannot end without the stop token {token}, "
                f"which is part of {rules.reasoning.end!r}",
                "stop_token_ids",
            )
    return markers
