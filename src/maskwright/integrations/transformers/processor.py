"""The logits processor for transformers.

Beam search reorders rows and assisted generation steps back, yet in every mode a row is a prefix of
some row of the last call, plus one token. That is how each row finds its sequence.
"""

from collections.abc import Iterable, Sequence
from types import FrameType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import LogitsProcessor, StoppingCriteria, StopStringCriteria

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import allocate_bitmask, apply_bitmask
from maskwright.decoding import ReasoningMarkers, SequenceState, fill_sequences
from maskwright.integrations.processors import Sequences, host_calls, state_in
from maskwright.integrations.transformers.drafts import start_drafting

_Ids = NDArray[np.int64]
_MODULE = "transformers.generation.utils"


class _Batch:
    """The rows of one generation. `sequences` has those that are constrained."""

    def __init__(
        self, makers: Sequence[Sequences | None], ids: _Ids, max_length: int | None
    ) -> None:
        if not makers or len(ids) % len(makers):
            raise ValueError(f"{len(makers)} constraints do not fit a batch of {len(ids)} rows")
        # A prompt's beams and samples are adjacent.
        self._prompts = [at // (len(ids) // len(makers)) for at in range(len(ids))]
        self._makers = [makers[prompt] for prompt in self._prompts]
        self._ids, self._max_length = ids, max_length
        self.prompt_length = ids.shape[1]
        self.start_outputs_at(self.prompt_length)

    def start_outputs_at(self, length: int) -> None:
        """The tokens up to there are the prompt, and any start tokens that `generate` forces."""
        self.output_start = length
        room = None if self._max_length is None else self._max_length - length
        makers = ((at, maker) for at, maker in enumerate(self._makers) if maker)
        self.sequences = {at: maker.new(self._ids[at].tolist(), room) for at, maker in makers}

    def follow(self, ids: _Ids) -> bool:
        """Move each sequence to the end of its row. False if the rows continue none of the last."""
        parents = self._parents(ids)
        if parents is None:
            return False
        self._ids = ids
        before, taken = self.sequences.copy(), set()
        for at in before:
            parent = before[parents[at]]
            self.sequences[at] = parent.fork() if parents[at] in taken else parent
            taken.add(parents[at])
        kept = ids.shape[1] - 1 - self.output_start
        for at, sequence in self.sequences.items():
            sequence.rollback(max(len(sequence.tokens) - max(kept, 0), 0))
            # A sequence stays before a token that it rejects. That is padding, a draft that is
            # about to be dropped, or the token of a beam whose score is already minus infinity.
            if len(sequence.tokens) == kept:
                sequence.accept([int(ids[at, -1])])
        return True

    def is_complete(self, ids: _Ids, at: int) -> bool:
        """Whether a row may end as it stands. Beam search asks about more rows than it keeps."""
        own = at * len(self._ids) // len(ids)
        if own not in self.sequences:
            return True
        probe = self.sequences[own].fork()
        return probe.follow(ids[at, self.output_start :].tolist()) and probe.is_complete

    def _parents(self, ids: _Ids) -> list[int] | None:
        """The row of the last call that each row continues."""
        shared = max(ids.shape[1] - 1, self.prompt_length)
        if len(ids) != len(self._ids) or shared > min(ids.shape[1], self._ids.shape[1]):
            return None
        if np.array_equal(ids[:, :shared], self._ids[:, :shared]):
            return list(range(len(ids)))
        prompts = self._prompts
        known = {(prompts[at], row[:shared].tobytes()): at for at, row in enumerate(self._ids)}
        keys = [(prompts[at], row[:shared].tobytes()) for at, row in enumerate(ids)]
        return [known[key] for key in keys] if all(key in known for key in keys) else None


class _ValidStops(StoppingCriteria):
    """Lets a stop string end an output only if it is valid. `generate` leaves the string in it."""

    def __init__(self, stop_strings: StoppingCriteria, batch: _Batch) -> None:
        self._stop_strings, self._batch = stop_strings, batch

    def __call__(self, input_ids: Any, scores: Any, **options: Any) -> Any:
        is_done = self._stop_strings(input_ids, scores, **options)
        for at in is_done.nonzero().flatten().tolist():
            is_done[at] = self._batch.is_complete(input_ids.cpu().numpy(), at)
        return is_done


class ConstraintLogitsProcessor(LogitsProcessor):
    """Keeps `generate` within a compiled constraint, or within one for each prompt.

    `None` in a list leaves that prompt free. `stop_token_ids` are those that `generate` stops at
    beyond the vocabulary's EOS ids. `lead_in` allows a first space that is no part of the value: by
    default, if the tokenizer drops it. With `reasoning`, the model may reason before its answer.
    With `draft`, it checks guessed tokens in each pass, if there is one row. If a matcher fails,
    the call raises `RuntimeError`.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        compiled: CompiledConstraint | Sequence[CompiledConstraint | None],
        *,
        stop_token_ids: Iterable[int] = (),
        lead_in: bool | None = None,
        reasoning: ReasoningMarkers | None = None,
        draft: bool = False,
    ) -> None:
        given, stops = (
            compiled if isinstance(compiled, Sequence) else [compiled],
            (*stop_token_ids,),
        )
        self._makers = [
            None if one is None else Sequences(one, stops, lead_in, reasoning) for one in given
        ]
        self._draft = draft
        self.reset()

    def reset(self) -> None:
        """Take the next call's tokens as a prompt. Only a decoding loop of your own needs this."""
        self._last: _Batch | None = None

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        ids = input_ids.cpu().numpy().copy()  # Beam search rewrites its tensor in place.
        batch = self._batch_at(ids)
        if ids.shape[1] < batch.output_start:
            return scores

        size = max((maker.vocabulary.size for maker in self._makers if maker), default=1)
        mask, rows = allocate_bitmask(len(ids), size), list(batch.sequences)
        fill_sequences([(sequence, at, ()) for at, sequence in batch.sequences.items()], mask)
        for at, sequence in batch.sequences.items():
            if sequence.error is not None:
                raise RuntimeError(f"the constraint failed in row {at}: {sequence.error}")
        masked = scores.clone()  # `generate` may hand the original back as the raw logits.
        apply_bitmask(masked, mask, rows)

        empty = masked.amax(1).isneginf().tolist()
        starved = [at for at in rows if empty[at]]
        is_at_start = starved and ids.shape[1] == batch.output_start
        if is_at_start and all(_forces_start(scores[at], batch.sequences[at]) for at in rows):
            batch.start_outputs_at(ids.shape[1] + 1)
            return scores
        if self._draft and ids.shape == (1, batch.output_start) and rows:
            # There are more calls than these two if an assistant model drafts.
            calls = list(host_calls(_MODULE, ["_sample", "generate"]))
            if [call.f_code.co_name for call in calls] == ["_sample", "generate"]:
                start_drafting(calls[0], batch.sequences[0])
        if starved:  # Other processors, such as `min_new_tokens`, left no allowed token.
            masked[starved] = 0
            apply_bitmask(masked, mask, starved)
        return masked  # type: ignore[return-value]

    def _batch_at(self, ids: _Ids) -> _Batch:
        """The generation that the rows belong to, with its sequences at their ends."""
        # An assistant model's `generate` runs inside the main model's, and shares its processors.
        *_, call = None, *host_calls(_MODULE, ["generate"])
        if call is None:
            last = self._last
            if last is None or ids.shape[1] <= last.prompt_length or not last.follow(ids):
                last = self._last = _Batch(self._makers, ids, None)
            return last
        batch = state_in(call, self, lambda: self._start(call, ids))
        if not batch.follow(ids):
            raise RuntimeError("the constraint cannot follow this mode of generate")
        return batch

    def _start(self, call: FrameType, ids: _Ids) -> _Batch:
        variables = call.f_locals
        batch = _Batch(self._makers, ids, variables["prepared_stopping_criteria"].max_length)
        criteria = variables["prepared_stopping_criteria"]
        criteria[:] = [
            _ValidStops(one, batch) if isinstance(one, StopStringCriteria) else one
            for one in criteria
        ]
        return batch


def _forces_start(scores: torch.Tensor, sequence: SequenceState) -> bool:
    """Whether the one token left is no text, as `forced_bos_token_id` or a language's code."""
    left, vocabulary = scores.isfinite().nonzero().flatten().tolist(), sequence.vocabulary
    if len(left) != 1 or left[0] in sequence.stop_token_ids:
        return False
    return left[0] in vocabulary.special_token_ids or left[0] >= len(vocabulary.tokens)
