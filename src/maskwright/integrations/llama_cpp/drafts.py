"""Drafts for llama-cpp-python: see `integrations.lookahead`.

Its own `draft_model` would need the logits of every token of the prompt, and shows the drafts to
the other processors as if they were output.
"""

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.decoding import SequenceState
from maskwright.integrations.llama_cpp import seams
from maskwright.integrations.lookahead import Lookahead
from maskwright.integrations.stand_ins import StandIn

_Logits = NDArray[np.float32]


def start_drafting(call: FrameType, sequence: SequenceState) -> None:
    """Draft in the running `Llama.generate`, if its model can take drafts back."""
    llm = seams.model_of(call)
    if llm.draft_model is None and not seams.has_recurrent_state(llm):
        StandIn.during(call, llm, "eval", _Eval(llm, sequence))


class _Eval:
    """Leaves the model as `Llama.eval` would, but for drafts in its cache, which any eval drops."""

    def __init__(self, llm: Any, sequence: SequenceState) -> None:
        self._llm = llm
        self._lookahead: Lookahead[tuple[_Logits, _Logits]] | None = Lookahead(sequence, llm)

    def __call__(self, original: Callable[[Sequence[int]], None], tokens: Sequence[int]) -> None:
        llm = self._llm
        if len(tokens) != 1:  # The caller has sent tokens of its own into the generator.
            self._lookahead = None
        if self._lookahead is None:
            return original(tokens)
        room = min(llm.n_batch, llm.n_ctx() - llm.n_tokens) - 1
        (kept, sampled), ahead = self._lookahead.step(tokens[0], room, self._run)
        sampled[:] = kept[-1 - ahead]
        return seams.count_as_evaluated(llm, sampled)

    def _run(self, tokens: list[int]) -> tuple[_Logits, _Logits]:
        """A copy of the logits, and the host's own last row, which it samples from."""
        logits = seams.decode(self._llm, tokens)
        return logits.copy(), logits[-1]
