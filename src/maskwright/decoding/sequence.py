"""One sequence from its first token to its finish reason.

Its state depends on the committed tokens only: drafts leave no trace. Once it is built it raises
nothing. A failure ends this sequence with the reason "error", and touches no other.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from maskwright.backends.interface import CompiledConstraint
from maskwright.decoding.budget import closing_after, first_closing
from maskwright.decoding.position import Position
from maskwright.decoding.reasoning import EndMarker, end_marker
from maskwright.decoding.rules import DecodingRules, FinishReason, RequestError
from maskwright.decoding.transcript import Delta, Transcript
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell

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
        self._marker = _checked_marker(vocabulary, rules)
        self._max_tokens = math.inf if rules.max_tokens is None else rules.max_tokens
        matcher = None if compiled is None else compiled.matcher(rules.stop_token_ids)

        budget = rules.thinking_token_budget
        thinking_limit = math.inf if budget is None else budget
        self._closing: list[int] | None = None
        """With `finish_within_budget`, a run that fits the budget and completes the answer."""
        if rules.finish_within_budget and matcher is not None and rules.max_tokens is not None:
            marker_tokens = 0 if self._marker is None else len(self._marker.run_from(0))
            self._closing = first_closing(matcher, rules.max_tokens, marker_tokens)
            if self._marker is not None:
                reserve = len(self._closing) + self._marker.longest_run
                thinking_limit = min(thinking_limit, rules.max_tokens - reserve)

        self._position = Position(vocabulary, matcher, rules, self._marker, thinking_limit)
        self._transcript = Transcript(rules.stop, rules.reasoning)
        self._drafts: list[int] = []

        self.tokens: list[int] = []
        """The committed tokens, with the stop token if there is one."""
        self.finish_reason: FinishReason | None = None
        self.stop_reason: int | str | None = None
        """The one of the rules' `stop_token_ids` or `stop` that ended the sequence."""
        self.error: str | None = None

    @property
    def is_finished(self) -> bool:
        """Whether the sequence is over, for any reason."""
        return self.finish_reason is not None

    @property
    def is_reasoning(self) -> bool:
        """Whether the end marker has yet to come."""
        return self._position.marker_state is not None

    @property
    def reasoning_length(self) -> int:
        """How many of the first tokens are reasoning, markers included."""
        return self._position.length - self._position.answer_length

    @property
    def is_complete(self) -> bool:
        """Whether the answer so far satisfies the constraint, if there is one."""
        matcher = self._position.matcher
        return not self.is_reasoning and (matcher is None or matcher.is_accepting)

    def commit(self, tokens: Iterable[int]) -> list[int]:
        """Append sampled tokens, and return those that the output gained.

        They differ from `tokens` only if the sequence ends here: it drops what follows its end, and
        `finish_within_budget` replaces a token that leaves no room to close with a closing run.
        A token that the mask did not allow fails the sequence.
        """
        self._drafts = []
        before = len(self.tokens)
        with self._contained():
            for token in tokens:
                if self.is_finished:
                    break
                self._take(int(token))
        return self.tokens[before:]

    def jump(self) -> list[int]:
        """Commit the tokens that must come next, and return them. They need no sampling.

        That includes the EOS token when the output can only end, unless the request has stop
        tokens of its own for the model to choose from.
        """
        before = len(self.tokens)
        with self._contained():
            while not self.is_finished and (forced := self._forced()):
                self.commit(forced)
        return self.tokens[before:]

    def propose(self, drafts: Iterable[int]) -> None:
        """Offer drafts to the next `BatchManager.fill`, and to no later one."""
        self._drafts = [int(token) for token in drafts]

    def preempt(self) -> None:
        """Forget the drafts. The rest stays valid, however the engine rebuilds its cache."""
        self._drafts = []

    def read(self) -> Delta:
        """The text and the reasoning that have become final since the last call."""
        return self._transcript.read()

    def fork(self) -> "SequenceState":
        """An independent copy, without the drafts."""
        twin = copy.copy(self)
        twin._position = self._position.fork()
        twin._transcript = self._transcript.fork()
        twin._drafts = []
        twin.tokens = self.tokens.copy()
        return twin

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

    def _take(self, token: int) -> None:
        matcher = self._position.matcher
        is_answer = not self.is_reasoning and token not in self._position.stops
        if is_answer and matcher is not None and self._closing is not None:
            room = int(self._max_tokens) - len(self.tokens) - 1
            closing = closing_after(matcher, self._closing, token, room)
            if closing is None:
                self._close_with(self._closing)
                return
            self._closing = closing

        stop_strings = self._append(token)
        if len(self.tokens) > self._rules.min_tokens:
            self._stop_at_string(stop_strings)
        if len(self.tokens) >= self._max_tokens:
            self._finish("length")

    def _close_with(self, closing: Sequence[int]) -> None:
        for token in closing:
            self._append(token)
        self._finish("length")

    def _append(self, token: int) -> list[tuple[int, str]]:
        """Advance by one token and record its text. Returns the stop strings that it completes."""
        state = self._position.marker_state
        if not self._position.advance(token):
            self.fail(self._refusal(token))
            return []
        self.tokens.append(token)

        if self._marker is not None and state is not None:
            text = self._marker.text_of(token)
            state, overrun = self._marker.step(state, token)
            if state is not None:
                self._transcript.add_reasoning(text, state)
                return []
            self._transcript.end_reasoning(text.removesuffix(overrun))
            return self._transcript.add_answer(overrun)
        if token in self._position.stops:
            self._finish("stop", token if token in self._rules.stop_token_ids else None)
            return []
        self._check_matcher()
        # A constraint allows a special token only where it names it, so there it is text.
        if self._position.matcher is None and token in self._vocabulary.special_token_ids:
            return []
        return self._transcript.add_answer(self._vocabulary.decode([token]))

    def _stop_at_string(self, found: list[tuple[int, str]]) -> None:
        for count, text in found:
            if not self.is_finished and self._is_complete_without(count):
                self._transcript.cut(count)
                self._finish("stop", text)

    def _is_complete_without(self, count: int) -> bool:
        """Whether the answer is valid without its last `count` bytes, which may split a token."""
        if self._position.matcher is None:
            return True
        undone, text = 0, b""
        while len(text) < count:
            undone += 1
            text = self._vocabulary.decode([self.tokens[-undone]]) + text
        kept = spell(self._vocabulary, text[: len(text) - count])
        probe = self._position.matcher.fork()
        probe.rollback(undone)
        if kept is None or not all(map(probe.accept, kept)):
            return False
        return probe.is_accepting and not probe.is_finished

    def _refusal(self, token: int) -> str:
        # A matcher may learn that it has failed only when it looks for the next tokens.
        stuck = self._position.can_only_stop()
        matcher = self._position.matcher
        if matcher is not None and matcher.error is not None:
            return matcher.error
        if stuck and not self.is_complete:
            return "no token can continue the output"
        return f"token {token} is not allowed after {len(self.tokens)} tokens of output"

    def _finish(self, reason: FinishReason, stop_reason: int | str | None = None) -> None:
        if not self.is_finished:
            self.finish_reason, self.stop_reason = reason, stop_reason
            self._drafts = []
            self._transcript.close()

    # What follows is shared with `BatchManager`, which fills the masks of many sequences at once.

    def _take_drafts(self) -> list[int]:
        """The drafts, once. The token that is sampled after them must fit the budget too."""
        drafts, self._drafts = self._drafts, []
        room = min(len(drafts), self._max_tokens - len(self.tokens) - 1)
        size = self._vocabulary.size
        foreign = (at for at, token in enumerate(drafts) if not 0 <= token < size)
        return [] if self.is_finished else drafts[: min(int(room), next(foreign, len(drafts)))]

    def _check_matcher(self) -> None:
        matcher = self._position.matcher
        if matcher is not None and matcher.error is not None:
            self.fail(matcher.error)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """Whatever a backend raises is this sequence's failure, and not its batch's."""
        try:
            yield
        except Exception as error:
            self.fail(f"{type(error).__name__}: {error}")


def _checked_marker(vocabulary: Vocabulary, rules: DecodingRules) -> EndMarker | None:
    if rules.reasoning is None:
        return None
    marker = end_marker(rules.reasoning, vocabulary)
    for token in marker.run_from(0):
        if token in rules.stop_token_ids:
            raise RequestError(
                f"the reasoning cannot end without the stop token {token}, "
                f"which is part of {rules.reasoning.end!r}",
                "stop_token_ids",
            )
    return marker
