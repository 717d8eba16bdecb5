"""One output as the engine holds it: its tokens, its caches, and what it has yet to report."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from maskwright.decoding import SequenceState
from maskwright.engine.models.interface import Chunk, KVCache, Logits
from maskwright.engine.sampler import Sampler, likeliest, log_softmax
from maskwright.engine.task import Task
from maskwright.model.outputs import Candidate, Origin, Token, Update
from maskwright.model.request import SamplingParams
from maskwright.vocabulary import Vocabulary

Mask = NDArray[np.int32] | None
"""A row of a bitmask, or None where any token may come."""


class Generation(Task):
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
        cache_salt: str | None,
        group: Hashable,
    ) -> None:
        super().__init__(list(prompt), cache_salt, group)
        self.state = state
        self.sampler = Sampler(params, prompt, seed, index)
        self.jumps = jumps
        self.draft_cache: KVCache | None = None

        self._index = index
        self._params = params
        self._vocabulary = vocabulary
        self._prompt_length = len(prompt)
        self._needs_all_logits = (
            params.logprobs is not None
            or params.prompt_logprobs is not None
            or params.report_overruled
        )
        self._recorded = len(prompt) if params.prompt_logprobs is None else 0
        """How many tokens have a `Token` record. The later ones wait for the logits before them."""
        self._cached_tokens: int | None = None
        self._unreported: list[Token] = []
        self._is_engine_fault = False
        if params.prompt_logprobs is not None:
            self._record("prompt", None)  # No logits come before the first token.
        if jumps:
            self.tokens += state.jump()
        if not self._needs_all_logits:
            self._record_rest()

    @property
    def is_over(self) -> bool:
        """Whether the model has nothing more to do for it."""
        return self.state.is_finished and self._recorded == len(self.tokens)

    @property
    def pending(self) -> list[int]:
        """The tokens that the model must read before it can choose, or score, the last one."""
        end = len(self.tokens) - self.state.is_finished
        return self.tokens[0 if self.cache is None else self.cache.length : end]

    @property
    def reusable(self) -> int:
        """How many of the first tokens need no logits, and so can come from the prefix cache."""
        return self._recorded - 1

    def start(self, cache: KVCache) -> int:
        """See `Task`. Starting again after a preemption saves nothing that the request counts."""
        self.cache = cache
        if self._cached_tokens is not None:
            return 0
        self._cached_tokens = min(cache.length, self._prompt_length)
        return self._cached_tokens

    def chunks(self, tokens: list[int]) -> list[Chunk]:
        """One chunk, which asks for the logits before each token that has no record yet."""
        assert self.cache is not None
        skipped = max(0, self.reusable - self.cache.length)
        return [Chunk(self.cache, tokens, max(0, len(tokens) - skipped))]

    def take(self, logits: Logits, drafts: Sequence[int], masks: Sequence[Mask]) -> int:
        """Use the rows that `chunks` asked for. Returns how many drafts were accepted.

        Each token is chosen just as it would be without drafts. A draft only decides whether the
        next row is of use, which it is if the draft equals the token that came in its place.
        """
        first_draft, accepted = len(self.tokens), 0
        for row in logits:
            at = self._recorded
            draft = drafts[accepted] if first_draft <= at < first_draft + len(drafts) else None
            if at < len(self.tokens):
                self._record("jumped", row)
            elif not self.state.is_finished:
                self._sample(row, masks[accepted], draft)
            if at >= first_draft:
                if self.tokens[at : at + 1] != [draft]:
                    break
                accepted += 1
        if not self._needs_all_logits:
            self._record_rest()
        for cache in (self.cache, self.draft_cache):
            if cache is not None:
                cache.truncate(first_draft + accepted)
        return accepted

    def fail(self, error: Exception) -> None:
        """End it at once with an error."""
        self._is_engine_fault = not self.state.is_finished
        self.state.fail(f"{type(error).__name__}: {error}")
        self._record_rest()

    def abort(self) -> None:
        """End it at once."""
        self.state.abort()
        self._record_rest()

    def release(self) -> None:
        """Give up the caches. If it goes on, the model reads its tokens again."""
        super().release()
        self.draft_cache = None
        self.state.preempt()

    def report(self) -> Update | None:
        """What is new since the last report. Text waits until its tokens can go with it."""
        if self._recorded < len(self.tokens) or not (self._unreported or self.is_over):
            return None
        state, delta = self.state, self.state.read()
        tokens = tuple(token for token in self._unreported if token.origin != "prompt")
        prompt = tuple(token for token in self._unreported if token.origin == "prompt")
        self._unreported = []
        return Update(
            self._index,
            delta.text,
            delta.reasoning,
            tokens,
            state.finish_reason,
            state.stop_reason,
            state.error,
            self._is_engine_fault,
            cached_tokens=self._cached_tokens or 0,
            prompt_logprobs=prompt,
            is_complete=state.is_finished and state.is_complete,
        )

    def _sample(self, logits: Logits, mask: Mask, draft: int | None) -> None:
        token = self.sampler.choose(logits, mask, self.state.tokens)
        gained = self.state.commit([token])
        self.tokens += gained
        if gained == [token]:
            self._record("drafted" if token == draft else "sampled", logits, mask)
        elif gained:  # `finish_within_budget` has replaced it by the tokens that close the output.
            self._record("jumped", logits)
        if self.jumps:
            self.tokens += self.state.jump()

    def _record_rest(self) -> None:
        while self._recorded < len(self.tokens):
            self._record("jumped", None)

    def _record(
        self,
        origin: Origin,
        logits: Logits | None,
        mask: Mask = None,
    ) -> None:
        """Queue the first token that is not yet recorded, with the logits that came before it."""
        at = self._recorded
        token = self.tokens[at]
        in_prompt = at < self._prompt_length
        origin = "prompt" if in_prompt else origin
        logprob = overruled = None
        top: list[Candidate] = []
        if logits is not None and self._needs_all_logits:
            logprobs = log_softmax(logits)
            count = self._params.prompt_logprobs if in_prompt else self._params.logprobs
            ranked = [self._candidate(t, float(logprobs[t])) for t in likeliest(logits, count or 1)]
            if count is not None:
                logprob, top = float(logprobs[token]), ranked[:count]
            if self._params.report_overruled and self._bars(ranked[0], at, origin, mask):
                overruled = ranked[0]
        is_reasoning = 0 <= at - self._prompt_length < self.state.reasoning_length
        text = self._vocabulary.tokens[token]
        self._unreported.append(
            Token(token, text, origin, is_reasoning, logprob, tuple(top), overruled)
        )
        self._recorded += 1

    def _candidate(self, token: int, logprob: float) -> Candidate:
        return Candidate(token, self._vocabulary.tokens[token], logprob)

    def _bars(self, candidate: Candidate, at: int, origin: str, mask: Mask) -> bool:
        if origin == "jumped":  # No mask was made, so compare with the text that was forced.
            forced = self._vocabulary.decode(self.tokens[at : at + len(candidate.bytes)])
            return not (forced.startswith(candidate.bytes) or candidate.bytes.startswith(forced))
        return mask is not None and not int(mask[candidate.id >> 5]) >> (candidate.id & 31) & 1
