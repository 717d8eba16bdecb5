"""One output as the engine holds it: its tokens, its caches, and what it has yet to report."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from maskwright.decoding import SequenceState
from maskwright.engine.models.interface import KVCache
from maskwright.engine.outputs import Candidate, Token, Update
from maskwright.engine.request import SamplingParams
from maskwright.engine.sampler import Sampler
from maskwright.vocabulary import Vocabulary

Mask = NDArray[np.int32] | None
"""A row of a bitmask, or None where any token may come."""


class Generation:
    """A prompt and one output for it. Its caches never hold a token that is not in `tokens`."""

    def __init__(
        self,
        prompt: Sequence[int],
        state: SequenceState,
        params: SamplingParams,
        vocabulary: Vocabulary,
        *,
        index: int,
        seed: int,
        jumps: bool,
    ) -> None:
        self.tokens = list(prompt)
        self.state = state
        self.sampler = Sampler(params, prompt, seed, index)
        self.jumps = jumps
        self.cache: KVCache | None = None
        self.draft_cache: KVCache | None = None

        self._index = index
        self._params = params
        self._vocabulary = vocabulary
        self._prompt_length = len(prompt)
        self._scores_all = params.logprobs is not None or params.report_overruled
        self._described = len(prompt)
        """The tokens from here on were jumped, and wait for their logits."""
        self._unreported: list[Token] = []
        self._is_engine_fault = False
        if jumps:
            self.tokens += state.jump()
        if not self._scores_all:
            self._describe_rest()

    @property
    def is_over(self) -> bool:
        """Whether the model has nothing more to do for it."""
        return self.state.is_finished and self._described == len(self.tokens)

    @property
    def pending(self) -> list[int]:
        """The tokens that the model must read before it can choose, or score, the last one."""
        end = len(self.tokens) - self.state.is_finished
        return self.tokens[0 if self.cache is None else self.cache.length : end]

    def rows_wanted(self, start: int, end: int) -> int:
        """How many of the last tokens in this range of positions have logits that are needed."""
        return max(0, end - max(start, self._described - 1))

    def take(self, logits: Tensor, drafts: Sequence[int], masks: Sequence[Mask]) -> int:
        """Use the rows that `rows_wanted` asked for. Returns how many drafts were accepted.

        Each token is chosen just as it would be without drafts. A draft only decides whether the
        next row is of use, which it is if the draft equals the token that came in its place.
        """
        first_draft, accepted = len(self.tokens), 0
        for row in logits:
            at = self._described
            draft = drafts[accepted] if first_draft <= at < first_draft + len(drafts) else None
            if at < len(self.tokens):
                self._describe("jumped", row)
            elif not self.state.is_finished:
                self._sample(row, masks[accepted], draft)
            if at >= first_draft:
                if self.tokens[at : at + 1] != [draft]:
                    break
                accepted += 1
        if not self._scores_all:
            self._describe_rest()
        for cache in (self.cache, self.draft_cache):
            if cache is not None:
                cache.truncate(first_draft + accepted)
        return accepted

    def fail(self, error: Exception) -> None:
        """End it at once with an error."""
        self._is_engine_fault = not self.state.is_finished
        self.state.fail(f"{type(error).__name__}: {error}")
        self._describe_rest()

    def abort(self) -> None:
        """End it at once."""
        self.state.abort()
        self._describe_rest()

    def release(self) -> None:
        """Give up the caches. If it goes on, the model reads its tokens again."""
        self.cache = self.draft_cache = None
        self.state.preempt()

    def report(self) -> Update | None:
        """What is new since the last report. Text waits until its tokens can go with it."""
        if self._described < len(self.tokens) or not (self._unreported or self.is_over):
            return None
        state, delta = self.state, self.state.read()
        tokens, self._unreported = tuple(self._unreported), []
        return Update(
            self._index,
            delta.text,
            delta.reasoning,
            tokens,
            state.finish_reason,
            state.stop_reason,
            state.error,
            self._is_engine_fault,
        )

    def _sample(self, logits: Tensor, mask: Mask, draft: int | None) -> None:
        token = self.sampler.choose(logits, mask, self.state.tokens)
        gained = self.state.commit([token])
        self.tokens += gained
        if gained == [token]:
            self._describe("drafted" if token == draft else "sampled", logits, mask)
        elif gained:  # The budget has put a closing run in its place.
            self._describe("jumped", logits)
        if self.jumps:
            self.tokens += self.state.jump()

    def _describe_rest(self) -> None:
        while self._described < len(self.tokens):
            self._describe("jumped", None)

    def _describe(
        self,
        origin: Literal["sampled", "drafted", "jumped"],
        logits: Tensor | None,
        mask: Mask = None,
    ) -> None:
        """Queue the first token that is not yet described, with the logits that came before it."""
        at = self._described
        token = self.tokens[at]
        logprob = overruled = None
        top: list[Candidate] = []
        if logits is not None and self._scores_all:
            logprobs = logits.float().log_softmax(0)
            count = self._params.logprobs
            best = logprobs.topk(min(count or 1, len(logprobs)))
            ranked = list(map(self._candidate, best.indices.tolist(), best.values.tolist()))
            if count is not None:
                logprob, top = float(logprobs[token]), ranked[:count]
            if self._params.report_overruled and self._bars(ranked[0], at, origin, mask):
                overruled = ranked[0]
        is_reasoning = at - self._prompt_length < self.state.reasoning_length
        text = self._vocabulary.tokens[token]
        self._unreported.append(
            Token(token, text, origin, is_reasoning, logprob, tuple(top), overruled)
        )
        self._described += 1

    def _candidate(self, token: int, logprob: float) -> Candidate:
        return Candidate(token, self._vocabulary.tokens[token], logprob)

    def _bars(self, candidate: Candidate, at: int, origin: str, mask: Mask) -> bool:
        if origin == "jumped":  # There was no mask, but there was only one text.
            forced = self._vocabulary.decode(self.tokens[at : at + len(candidate.bytes)])
            return not (forced.startswith(candidate.bytes) or candidate.bytes.startswith(forced))
        return mask is not None and not int(mask[candidate.id >> 5]) >> (candidate.id & 31) & 1
