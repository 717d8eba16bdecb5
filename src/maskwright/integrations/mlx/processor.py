"""The logits processor for mlx-lm.

With a draft model, the host calls it for the drafts and then again from the last settled token, so
the tokens that it is shown step back. It is then shown only the last token of the prompt.
"""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import apply_bitmask
from maskwright.integrations.mlx import seams
from maskwright.integrations.processors import Cursors, Generation


class ConstraintLogitsProcessor:
    """Keeps `generate`, `stream_generate` and `batch_generate` within a compiled constraint.

    One processor serves any number of outputs, in turn or at once. `stop_token_ids` are those that
    the host stops at beyond the vocabulary's EOS ids. `lead_in` allows a first space that is no
    part of the value: by default, if the tokenizer drops it. A failure raises `RuntimeError`.
    """

    def __init__(
        self,
        compiled: CompiledConstraint,
        *,
        stop_token_ids: Iterable[int] = (),
        lead_in: bool | None = None,
    ) -> None:
        seams.check()
        self._cursors = Cursors(compiled, stop_token_ids, lead_in)
        self._batched: WeakKeyDictionary[Any, Generation] = WeakKeyDictionary()
        self._last: Generation | None = None

    def __call__(self, tokens: Any, logits: Any) -> Any:
        def start(max_tokens: int | None) -> Generation:
            return Generation(self._cursors.new(max_tokens), tokens.tolist())

        generation = seams.state_of_sequence(self, self._batched, start)
        if generation is None:
            if self._last is None or not self._last.could_reach(tokens.tolist()):
                self._last = start(None)
            generation = self._last
        output = tokens[generation.prompt_length :].tolist()
        mask = generation.mask_after(output, logits.shape[-1])
        if (error := generation.cursor.error) is not None:
            raise RuntimeError(f"the constraint failed: {error}")
        masked = logits[:]  # In MLX this is a new array, and the caller's stays as it is.
        apply_bitmask(masked, mask)
        return masked
