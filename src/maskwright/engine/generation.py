"""One output as the engine holds it: its tokens, its caches, and what it has yet to report."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from maskwright.bitmask import allocate_bitmask
from maskwright.decoding import SequenceState, fill_sequences
from maskwright.decoding.rows import has_token
from maskwright.engine.draws import Draw, Picks
from maskwright.engine.models.interface import Chunk, KVCache, Logits
from maskwright.engine.patience import Patience
from maskwright.engine.sampler import Mask, Sampler, likeliest, log_softmax
from maskwright.engine.task import Task
from maskwright.model.outputs import Candidate, Origin, Token, Update
from maskwright.model.request import SamplingParams
from maskwright.vocabulary import Vocabulary

_Result = TypeVar("_Result")

_AUDIT_EVERY = 64
"""One place in this many gets all of its logits, to count how often masks overrule the model."""


@dataclass(frozen=True)
class Plan:
    """A sequence's step: a draw before each of its drafts, and one after the last."""

    drafts: list[int] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)
    needs_only_picks: bool = False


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
        self.ready: tuple[list[int], NDArray[np.int32] | None] | None = None
        """The allowed drafts and the masks for its next step. A free sequence has no masks."""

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
        self._has_budget = state.closing_length is not None
        self._first_filler: int | None = None
        self._use_result: Callable[[], None] | None = None
        self._abandoned: Update | None = None
        """Its last update, if it was ended while another thread held its state."""
        if params.prompt_logprobs is not None:
            self._record("prompt", None)  # No logits come before the first token.
        if jumps:
            self._run(state.jump, self.tokens.extend, Patience())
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

    def make_masks(self, drafts: list[int], patience: Patience) -> None:
        """Makes `ready` apart from the batch, since that can be slow."""
        masks = allocate_bitmask(len(drafts) + 1, self._vocabulary.size)

        def keep(counts: list[int]) -> None:
            self.ready = drafts[: counts[0]], masks

        self._await(patience.run(partial(fill_sequences, [(self.state, 0, drafts)], masks)), keep)

    def plan(self, draft_room: int) -> Plan:
        """Uses up `ready`."""
        assert self.ready is not None
        (drafts, masks), self.ready = self.ready, None
        drafts, output = drafts[:draft_room], self.state.tokens
        draws = [
            Draw(
                self.sampler,
                None if masks is None else masks[at],
                output + drafts[:at],
                is_audited=masks is not None and (len(self.tokens) + at) % _AUDIT_EVERY == 0,
            )
            for at in range(len(drafts) + 1)
        ]
        return Plan(drafts, draws, not self._needs_all_logits)

    def take(
        self, rows: Logits | Picks, plan: Plan, patience: Patience, totals: Counter[str]
    ) -> None:
        """Use the rows that `chunks` asked for, or the tokens that were drawn from them.

        Each token is chosen just as it would be without drafts. A draft only decides whether the
        next row is of use, which it is if the draft equals the token that came in its place.
        """
        first_draft, accepted, drafts = len(self.tokens), 0, plan.drafts
        for row in [None] * len(plan.draws) if callable(rows) else rows:
            at = self._recorded
            draft = drafts[accepted] if first_draft <= at < first_draft + len(drafts) else None
            if at < len(self.tokens):
                self._record("jumped", row)
            elif not self.state.is_finished:
                draw = plan.draws[accepted]
                pick = cast(Picks, rows)(accepted) if row is None else draw.pick(row)
                token, is_overruled = pick
                if is_overruled is not None:
                    totals.update(tokens_audited=1, tokens_overruled=is_overruled)
                origin: Origin = "drafted" if token == draft else "sampled"
                mask = None if row is None or draw.mask is None else draw.mask.copy()
                note = partial(self._note_gain, token, origin, row, mask)
                self._run(partial(self._commit, token), note, patience)
            if at >= first_draft:
                if self.tokens[at : at + 1] != [draft]:
                    break
                accepted += 1
        totals.update(drafts_proposed=len(drafts), drafts_accepted=accepted)
        if not self._needs_all_logits:
            self._record_rest()
        for cache in (self.cache, self.draft_cache):
            if cache is not None:
                cache.truncate(first_draft + accepted)

    def resume(self) -> None:
        """See `Task`."""
        use_result, self.waiting, self._use_result = self._use_result, None, None
        if use_result is not None and self._abandoned is None:
            use_result()
            if not self._needs_all_logits:
                self._record_rest()

    def fail(self, error: Exception) -> None:
        """End it at once with an error."""
        message = f"{type(error).__name__}: {error}"
        if self.waiting is not None:
            self._abandoned = Update(
                self._index, finish_reason="error", error=message, is_engine_fault=True
            )
            return
        self._is_engine_fault = not self.state.is_finished
        self.state.fail(message)
        self._record_rest()

    def abort(self) -> None:
        """End it at once."""
        if self.waiting is not None:
            self._abandoned = Update(self._index, finish_reason="abort")
            return
        self.state.abort()
        self._record_rest()

    def release(self) -> None:
        """Give up the caches. If it goes on, the model reads its tokens again."""
        super().release()
        self.draft_cache = None

    def report(self) -> Update | None:
        """What is new since the last report. Text waits until its tokens can go with it."""
        if self.waiting is not None:
            return self._abandoned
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

    def _run(
        self, work: Callable[[], _Result], use: Callable[[_Result], None], patience: Patience
    ) -> None:
        """Does work that appends tokens. Under a budget, a closing run can take seconds to find."""
        if self._has_budget:
            self._await(patience.run(work), use)
        else:
            use(work())

    def _await(self, future: Future[_Result], use: Callable[[_Result], None]) -> None:
        if future.done():
            use(future.result())
        else:
            self.waiting, self._use_result = future, lambda: use(future.result())

    def _commit(self, token: int) -> tuple[list[int], list[int], bool]:
        """What the output gained, what it then jumped, and whether a budget closed it instead."""
        was_reasoning, gained = self.state.is_reasoning, self.state.commit([token])
        is_closed = gained != [token] and not was_reasoning
        return gained, self.state.jump() if self.jumps else [], is_closed

    def _note_gain(
        self,
        token: int,
        origin: Origin,
        logits: Logits | None,
        mask: Mask,
        committed: tuple[list[int], list[int], bool],
    ) -> None:
        gained, jumped, is_closed = committed
        if is_closed:
            self._first_filler = len(self.tokens)
        self.tokens += gained
        if gained:
            self._record(origin if gained == [token] else "jumped", logits, mask)
        self.tokens += jumped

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
        if in_prompt or (self._first_filler is not None and at >= self._first_filler):
            origin = "prompt" if in_prompt else "filler"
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
        return origin != "filler" and mask is not None and not has_token(mask, candidate.id)
