"""The logits processor for mlx-lm.

With a draft model, the host calls it for the drafts and then again from the last settled token, so
the tokens that it is shown step back. It is then shown only the last token of the prompt.
"""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import apply_bitmask
from maskwright.decoding import ReasoningMarkers, SequenceState
from maskwright.integrations.mlx import seams
from maskwright.integrations.mlx.drafts import start_drafting
from maskwright.integrations.processors import Generation, Sequences


class ConstraintLogitsProcessor:
    """Keeps `generate`, `stream_generate` and `batch_generate` within a compiled constraint.

    One processor serves any number of outputs, in turn or at once. `stop_token_ids` are those that
    the host stops at beyond the vocabulary's EOS ids. `lead_in` allows a first space that is no
    part of the value: by default, if the tokenizer drops it. With `reasoning`, the model may reason
    before its answer. With `draft`, it checks guessed tokens in each pass, but not in a batch. A
    failure raises `RuntimeError`.
    """

    def __init__(
        self,
        compiled: CompiledConstraint,
        *,
        stop_token_ids: Iterable[int] = (),
        lead_in: bool | None = None,
        reasoning: ReasoningMarkers | None = None,
        draft: bool = False,
    ) -> None:
        seams.check()
        self._sequences = Sequences(compiled, stop_token_ids, lead_in, reasoning)
        self._draft = draft
        self._batched: WeakKeyDictionary[Any, Generation] = WeakKeyDictionary()
        self._last: Generation | None = None
        self.sequence: SequenceState | None = None
        """The output that started last. The host looks ahead, so have it `follow` the tokens."""

    def __call__(self, tokens: Any, logits: Any) -> Any:
        def start(max_tokens: int | None) -> Generation:
            shown = tokens.tolist()
            self.sequence = self._sequences.new(seams.whole_prompt() or shown, max_tokens)
            if self._draft:
                start_drafting(self.sequence)
            return Generation(self.sequence, shown)

        generation = seams.state_of_sequence(self, self._batched, start)
        if generation is None:
            if self._last is None or not self._last.could_reach(tokens.tolist()):
                self._last = start(None)
            generation = self._last
        output = tokens[generation.prompt_length :].tolist()
        mask = generation.mask_after(output, self._sequences.vocabulary.size)
        masked = logits[:]  # In MLX this is a new array, and the caller's stays as it is.
        apply_bitmask(masked, mask)
        return masked
