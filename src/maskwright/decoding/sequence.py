"""One sequence from its first token to its finish reason, in our engine and in every host.

Its state depends on its tokens only: drafts and steps back leave no trace. Once it is built it
raises nothing. A failure ends this sequence with the reason "error", and touches no other.
"""

import copy
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskwright._kernel import Drafter
from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import Stretch
from maskwright.decoding.admission import first_position
from maskwright.decoding.budget import BudgetCursor
from maskwright.decoding.drafting import MIN_ODDS, draft_sequences
from maskwright.decoding.position import NO_STRETCH, PositionMark
from maskwright.decoding.rules import DecodingRules, FinishReason
from maskwright.decoding.transcript import Delta, Transcript, TranscriptMark
from maskwright.vocabulary import Vocabulary

_DEFAULT_RULES = DecodingRules()


class _Checkpoint(NamedTuple):
    """The state before one token that went through the rules, or before a stretch of tokens."""

    length: int
    position: PositionMark
    transcript: TranscriptMark


class SequenceState:
    """The output of one sequence, constrained or free. Use it from one thread at a time.

    `prompt` is what drafts may copy from. Raises `RequestError` if the rules cannot be met.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        compiled: CompiledConstraint | None = None,
        rules: DecodingRules = _DEFAULT_RULES,
        *,
        prompt: Sequence[int] = (),
    ) -> None:
        self.vocabulary = vocabulary
        self._rules = rules
        self._prompt = prompt
        self._drafter: Drafter | None = None
        self._max_tokens = rules.max_tokens or sys.maxsize
        self._position = first_position(vocabulary, compiled, rules)
        drops_space = compiled is not None and rules.lead_in and not rules.answer_prefix
        self._transcript = Transcript(rules, drops_space)
        self._transcribed = 0
        """The tokens after these were taken in a stretch, and are not in the transcript yet."""
        self._checkpoints: list[_Checkpoint] = []
        self._stretch = Stretch(self._position.tokens, vocabulary.tokens)
        self._is_ended_for_good = False

        self.tokens = self._position.tokens
        """The committed tokens, with the stop token if there is one."""
        self.finish_reason: FinishReason | None = None
        self.stop_reason: int | str | None = None
        """The one of the rules' `stop_token_ids` or `stop` that ended the sequence."""
        self.error: str | None = None
        self._start_stretch()
        if rules.stop_token_ids:  # One of them may be the only way to start.
            self._check_cursor()

    @property
    def is_finished(self) -> bool:
        """Whether the sequence is over, for any reason."""
        return self.finish_reason is not None

    @property
    def is_constrained(self) -> bool:
        """Whether it has a constraint."""
        return self._position.cursor is not None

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
        """Whether the answer is valid and, once the sequence is over, was not cut off.

        An answer that `max_tokens` ended is complete if a budget closed it, or if nothing could
        have followed: `{"a":1}` is, but `12` might have become `123`.
        """
        position = self._position
        match self.finish_reason:
            case None:
                return position.is_complete
            case "stop":
                return not position.is_reasoning
            case "length" if position.cursor is not None and position.is_complete:
                return isinstance(position.cursor, BudgetCursor) or position.can_only_stop()
        return False

    @property
    def text(self) -> str:
        """The whole answer so far, whatever `read` has handed out."""
        self._transcribe()
        return self._transcript.answer

    @property
    def cut_bytes(self) -> int:
        """How many of the last bytes of its tokens are left out of the text, for a stop string."""
        return self._transcript.cut_bytes

    @property
    def stop_token_ids(self) -> frozenset[int]:
        """Every token that ends it."""
        return self._position.stops

    @property
    def closing_length(self) -> int | None:
        """Under `finish_within_budget`, how many tokens would complete the answer. Else None."""
        cursor = self._position.cursor
        return len(cursor.closing()) if isinstance(cursor, BudgetCursor) else None

    def fill_bitmask(self, bitmask: NDArray[np.int32], row: int = 0) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty.

        A sequence that is over, or fails here, allows its stop tokens only.
        """
        self._fill_with_care(bitmask, row, [])

    def commit(self, tokens: Iterable[int]) -> list[int]:
        """Append sampled tokens, and return those that the output gained.

        What follows the sequence's end is dropped, and a token that the mask did not allow fails
        the sequence. Under `can_append`, two kinds of token are replaced, and what follows them is
        dropped: one that leaves `finish_within_budget` no room, with a closing run, and a stop
        token in the reasoning of a constrained output, with the end marker.
        """
        try:
            # An engine calls this for every sequence at every step, so the usual case is one call.
            return self._stretch.commit(tokens) or self._commit_with_care(tokens)
        except Exception as error:  # It is this sequence's failure, and not its batch's.
            self._break(error)
            return []

    def accept(self, tokens: Sequence[int]) -> bool:
        """Append all of the tokens, or none. They may be drafts, so a refusal is no failure."""
        count = self._take_while_allowed(tokens)
        if count < len(tokens):
            self.rollback(count)
        return count == len(tokens)

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of the tokens `accept` would take. Nothing changes."""
        count = self._take_while_allowed(tokens)
        self.rollback(count)
        return count

    def rollback(self, count: int) -> None:
        """Undo the last `count` tokens, and any end that came of them, but for `abort` and `fail`.

        Text that `read` has handed out is not taken back.
        """
        if not 0 <= count <= len(self.tokens):
            self.fail(f"cannot roll back {count} of {len(self.tokens)} tokens")
        elif count and not self._is_ended_for_good:
            self._go_back(len(self.tokens) - count)

    def follow(self, tokens: Sequence[int]) -> bool:
        """Move to the place after `tokens`, which are the whole output so far.

        They may go on from its own, or step back. What follows its end is passed over. False leaves
        it before the first token that is not allowed, or says that it has failed.
        """
        tokens, own = list(tokens), self.tokens
        kept = min(len(tokens), len(own))
        if tokens[:kept] != own[:kept]:
            kept = next(at for at in range(kept) if tokens[at] != own[at])
        self.rollback(len(own) - kept)
        self._take_while_allowed(tokens[kept:])
        return self.finish_reason != "error" and (self.is_finished or len(own) == len(tokens))

    def stop_before(self, count: int, stop_string: str) -> bool:
        """End the answer without its last `count` bytes, if it is valid so. Returns whether it is.

        This is the rule for `stop`, offered to a host that finds stops of its own, as by a regex.
        """
        cursor = self._position.cursor
        if self.is_reasoning or not (cursor is None or cursor.is_complete_without(count)):
            return False
        if not self.is_finished:
            self._finish("stop", stop_string)
            self._transcript.cut_bytes = count
        return True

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

    def draft(self, k: int, min_odds: float = MIN_ODDS) -> list[int]:
        """Up to `k` allowed tokens that are likely to come next. It commits none of them.

        It stops where the odds that all of them are right fall under `min_odds`.
        """
        return draft_sequences([self], [k], min_odds)[0]

    def propose(self, drafts: Iterable[int]) -> None:
        """Offer drafts to the next `BatchManager.fill`, and to no later one."""
        self._stretch.propose(drafts)

    def preempt(self) -> None:
        """Forget the drafts. The rest stays valid, however the engine rebuilds its cache."""
        self._stretch.propose(())

    def read(self) -> Delta:
        """The text and the reasoning that have become final since the last call."""
        self._transcribe()
        return self._transcript.read(self.is_reasoning, self.is_finished)

    def fork(self) -> "SequenceState":
        """An independent copy, without the drafts."""
        twin = copy.copy(self)
        twin._position = self._position.fork()
        twin._transcript = self._transcript.fork()
        twin._drafter = self._drafter and self._drafter.fork()
        twin._checkpoints = self._checkpoints.copy()
        twin.tokens = twin._position.tokens
        twin._stretch = Stretch(twin.tokens, self.vocabulary.tokens)
        twin._start_stretch()
        return twin

    def __deepcopy__(self, memo: object) -> "SequenceState":
        return self.fork()

    def abort(self) -> None:
        """End the sequence, unless it is over already."""
        self._is_ended_for_good |= not self.is_finished
        self._finish("abort")

    def fail(self, error: str) -> None:
        """End the sequence with an error, unless it is over already."""
        self._is_ended_for_good |= not self.is_finished
        self._finish("error", error=error)

    def _break(self, error: Exception) -> None:
        self.fail(f"{type(error).__name__}: {error}")

    def _forced(self) -> list[int]:
        if self._position.is_free:
            return []
        if forced := self._position.forced():
            return forced if self._rules.can_append else forced[: self.validate(forced)]
        if self.is_complete and not self._rules.stop_token_ids and self._position.can_only_stop():
            return [self.vocabulary.eos_token_ids[0]]
        return []

    def _commit_with_care(self, tokens: Iterable[int]) -> list[int]:
        before, given = len(self.tokens), list(map(int, tokens))
        count = self._take_while_allowed(given)
        if count < len(given) and not self.is_finished:
            was_reasoning = self.is_reasoning
            replacement = self._position.in_place_of(given[count])
            if replacement is None:
                self._finish("error", error=self._refusal(given[count]))
            elif was_reasoning:
                self._take_while_allowed(replacement)
            else:
                for token in replacement:
                    self._take(token, stops_at_strings=False)
                self._finish("length")
        return self.tokens[before:]

    def _take_while_allowed(self, tokens: Sequence[int]) -> int:
        """Append tokens up to the first that is refused, or to the end. Returns how many."""
        before = len(self.tokens)
        try:
            if not self._stretch.commit(tokens):
                for token in map(int, tokens):
                    if not (self._stretch.commit([token]) or self._take(token)):
                        break
        except Exception as error:
            self._break(error)
        return len(self.tokens) - before

    def _take(self, token: int, stops_at_strings: bool = True) -> bool:
        """Append one token under all the rules. False changes nothing."""
        if self.is_finished:
            return False
        self._transcribe()
        checkpoint = self._checkpoint()
        written = self._position.advance(token)
        if written is None:
            return False
        self._checkpoints.append(checkpoint)
        self._transcribed = len(self.tokens)
        stop_strings = self._transcript.add(written)

        rules = self._rules
        if token in self._position.stops:
            self._finish("stop", token if token in rules.stop_token_ids else None)
        elif rules.stop_token_ids:  # One of them may be the only way on.
            self._check_cursor()
        if stops_at_strings and len(self.tokens) > rules.min_tokens:
            for count, text in stop_strings:
                kept = len(text) if rules.keep_stop_string else 0
                if self.stop_before(count - kept, text.decode(errors="replace")):
                    break
        if len(self.tokens) >= self._max_tokens:
            self._finish("length")
        self._start_stretch()
        return True

    def _checkpoint(self) -> _Checkpoint:
        return _Checkpoint(self._transcribed, self._position.mark(), self._transcript.mark())

    def _transcribe(self) -> None:
        if self._transcribed < len(self.tokens):
            self._checkpoints.append(self._checkpoint())
            tokens, self._transcribed = self.tokens[self._transcribed :], len(self.tokens)
            self._transcript.add(self._position.written_in_stretch(tokens))

    def _go_back(self, length: int) -> None:
        if self._drafter is not None:
            self._drafter.truncate(length)
        if length >= self._transcribed:  # Only the stretch has seen these tokens.
            self._position.restore(self._position.mark(), length)
            return
        while (checkpoint := self._checkpoints.pop()).length > length:
            pass
        self._position.restore(checkpoint.position, length)
        self._transcript.restore(checkpoint.transcript)
        self._transcribed = checkpoint.length
        self._transcribe()
        self._transcript.settle_reads()
        self.finish_reason = self.stop_reason = self.error = None
        self._start_stretch()

    def _start_stretch(self) -> None:
        """Tell the kernel how far `commit` and `BatchManager.fill` can go without the rules."""
        stretch = NO_STRETCH if self.is_finished else self._position.stretch()
        fill_until = int(min(stretch.until, self._max_tokens))
        # The token that ends a stretch goes through the rules, which start the next one.
        commit_until, cursor, closing = fill_until - 1, self._position.cursor, []
        watched = b"" if self.is_reasoning else self._transcript.watched_bytes
        if watched is None or (stretch.matched is not None and self._rules.stop_token_ids):
            commit_until = 0
        elif isinstance(cursor, BudgetCursor) and not self.is_reasoning:
            closing = [*cursor.latest_run, self.vocabulary.eos_token_ids[0]]
        self._stretch.start(
            stretch.source,
            stretch.matched,
            fill_until,
            max(commit_until, 0),
            stretch.notable,
            watched or b"",
            stretch.held_stops,
            closing,
            self._max_tokens,
            cursor is not None and cursor.narrows,
            not self.is_finished and self._position.is_free,
        )

    def _refusal(self, token: int) -> str:
        # A matcher may learn that it has failed only when it looks for the next tokens.
        stuck = self._position.can_only_stop()
        cursor = self._position.cursor
        if cursor is not None and (error := cursor.error):
            return error
        if stuck and not self.is_complete:
            return "no token can continue the output"
        return f"token {token} is not allowed after {len(self.tokens)} tokens of output"

    def _finish(
        self, reason: FinishReason, stop_reason: int | str | None = None, error: str | None = None
    ) -> None:
        if not self.is_finished:
            self._transcribe()
            self._transcript.add(self._position.unsettled())
            self.finish_reason, self.stop_reason, self.error = reason, stop_reason, error
            self.preempt()
            self._start_stretch()

    def _check_cursor(self) -> None:
        cursor = self._position.cursor
        if cursor is not None and (error := cursor.error):
            self._finish("error", error=error)

    def _fill_with_care(self, mask: NDArray[np.int32], row: int, drafts: list[int]) -> None:
        """Fill its rows one by one, under all the rules, and cut the drafts that are not usable."""
        words = -(-self.vocabulary.size // 32)
        if mask.shape[1] > words:  # The model has more logits than the vocabulary has tokens.
            own = np.empty((len(drafts) + 1, words), np.int32)
            self._fill_with_care(own, 0, drafts)
            rows = mask[row : row + len(drafts) + 1]
            rows[:, :words], rows[:, words:] = own[: len(rows)], 0
            return
        before, filled = len(self.tokens), 0
        try:
            while not self.is_finished:
                self._position.fill(mask, row + filled)
                self._check_cursor()
                if not self.is_finished:
                    filled += 1
                    if not self._take_while_allowed(drafts[filled - 1 : filled]):
                        break
            self.rollback(len(self.tokens) - before)
        except Exception as error:
            self._break(error)
        del drafts[0 if self.is_finished else filled - 1 :]
        if self.is_finished:
            self._position.allow_stops(mask, row)
