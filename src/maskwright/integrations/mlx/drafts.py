"""Drafts for mlx-lm: see `integrations.lookahead`.

Its own speculation takes a fixed number of drafts a pass, and samples each of them from a model.
"""

from collections.abc import Sequence
from typing import Any

from maskwright.decoding import SequenceState
from maskwright.integrations.lookahead import MOST_DRAFTS, Lookahead
from maskwright.integrations.mlx import seams


def start_drafting(sequence: SequenceState) -> None:
    """Draft in the running `generate_step`, if there is one."""
    variable = seams.model_variable()
    if variable is not None and not isinstance(variable.cell_contents, _Model):
        variable.cell_contents = _Model(variable.cell_contents, sequence)


class _Model:
    """Stands in for the model in one output. Between its calls, the cache holds no drafts."""

    def __init__(self, model: Any, sequence: SequenceState) -> None:
        self._model = model
        self._lookahead: Lookahead[Any] = Lookahead(sequence, model)
        self._trimmed = 0
        """How many drafts of the last pass are cut from the cache."""

    def __call__(self, inputs: Any, cache: Sequence[Any]) -> Any:
        import mlx.core as mx

        def run(tokens: list[int]) -> Any:
            logits = self._model(mx.array([tokens]), cache=cache)
            mx.eval(logits)
            self._trimmed = 0
            return logits

        logits, ahead = self._lookahead.step(inputs.item(), min(map(_room, cache)), run)
        # Trimming only moves an offset, so a negative count brings a draft's entry back.
        for layer in cache if ahead != self._trimmed else ():
            layer.trim(ahead - self._trimmed)
        self._trimmed = ahead
        return logits[:, : logits.shape[1] - ahead]


def _room(layer: Any) -> int:
    """How many drafts one layer's cache can take back."""
    match type(layer).__name__:
        case "KVCache" | "QuantizedKVCache":
            return MOST_DRAFTS
        case "RotatingKVCache":
            return int(layer.max_size - layer.offset - 2)
    return 0
