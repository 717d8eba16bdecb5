"""A model's output layer, taken out of it so that only the logits that are needed get computed.

In a small model that layer is a third of the weights. A key or a comma leaves a few tokens to
choose from, which need a few of its rows, and a place after a rejected draft needs none.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from maskwright.decoding.rows import tokens_in
from maskwright.engine.draws import Draw, Pick
from maskwright.engine.models.interface import Logits
from maskwright.engine.models.tensors import as_logits

_NARROW_SHARE = 32
"""A mask that allows under one token in this many is quicker by its own rows of the weights."""


class Head(nn.Module):
    """From what a model returns to its first `width` logits. With no layer, it only cuts."""

    def __init__(self, width: int, layer: nn.Linear | None = None) -> None:
        super().__init__()
        self.width = width
        self.layer = nn.Identity() if layer is None else layer
        self.rows = None if layer is None else layer.weight.data
        """One for each token. `layer` may come to hold them in another order."""

    def forward(self, states: Tensor) -> Tensor:
        logits: Tensor = self.layer(states)
        return logits[:, : self.width]


class LazyPicks:
    """The draws of one pass on the CPU, each made when it is asked for. Ask for them in order."""

    def __init__(self, head: Head, states: Tensor, draws: Sequence[Draw]) -> None:
        self._head, self._states, self._draws = head, states, draws
        self._whole_rows: dict[int, Logits] = {}

    @torch.inference_mode()
    def __call__(self, at: int) -> Pick:
        draw, head = self._draws[at], self._head
        if head.rows is not None and draw.mask is not None and self._is_narrow(draw):
            tokens = tokens_in(draw.mask)
            logits = np.zeros(head.width, np.float32)
            logits[tokens] = as_logits(head.rows[torch.from_numpy(tokens)] @ self._states[at])
            return draw.pick(logits)
        if at not in self._whole_rows:
            # Reading the weights is most of the cost, so one product serves all that may follow.
            later = range(at + 1, len(self._draws))
            places = [at, *(place for place in later if not self._is_narrow(self._draws[place]))]
            self._whole_rows = dict(zip(places, as_logits(head(self._states[places])), strict=True))
        return draw.pick(self._whole_rows[at])

    def _is_narrow(self, draw: Draw) -> bool:
        if draw.mask is None or draw.is_audited or self._head.rows is None:
            return False
        allowed = np.count_nonzero(np.unpackbits(draw.mask.view(np.uint8)))
        return bool(allowed * _NARROW_SHARE < self._head.width)


def can_detach(model: Any) -> bool:
    """Whether the model at most scales what its output layer gives, as Granite and Cohere do.

    Scaling the layer's input then comes to the same. That is not so for Gemma's cap on logits.
    """
    layer = model.get_output_embeddings()
    if type(layer) is not nn.Linear or layer.bias is not None:
        return False
    ramp = torch.linspace(-200, 200, layer.out_features, device=model.device).to(model.dtype)
    with layer.register_forward_hook(lambda _, inputs, output: ramp.expand_as(output).clone()):
        ids = torch.zeros((1, 1), dtype=torch.long, device=model.device)
        logits = model(input_ids=ids, use_cache=False).logits[0, 0].float()
    scaled = ramp.float() * logits[0] / ramp[0]
    return logits.shape == scaled.shape and torch.allclose(logits, scaled, rtol=0.02)


@contextmanager
def detached(model: Any, width: int) -> Iterator[Head]:
    """Takes the output layer out. It stays out unless the block, which tries that, raises."""
    layer = model.get_output_embeddings()
    model.set_output_embeddings(nn.Identity())
    try:
        yield Head(width, layer)
    except Exception:
        model.set_output_embeddings(layer)
        raise
