"""Runs a model that hands back no cache, by reading each sequence from its start at every step."""

from collections.abc import Sequence
from typing import Any

import torch

from maskwright.engine.models.interface import Chunk, Logits, TokenHistory, each_alone
from maskwright.engine.models.tensors import as_logits


class UncachedRunner:
    """See `Runner`."""

    can_truncate = True

    def __init__(self, model: Any, width: int) -> None:
        self._model = model
        self._width = width

    def new_cache(self) -> TokenHistory:
        """An empty history."""
        return TokenHistory()

    def run(self, chunks: Sequence[Chunk]) -> Sequence[Logits | Exception]:
        """Add each chunk to its history. Returns its rows of logits, or its error."""
        return each_alone(self._forward, chunks)

    @torch.inference_mode()
    def _forward(self, chunk: Chunk) -> Logits:
        tokens = chunk.cache.followed_by(chunk)
        ids = torch.tensor([tokens], device=self._model.device)
        logits = self._model(input_ids=ids, use_cache=False).logits
        return as_logits(logits[0, len(tokens) - chunk.wanted :, : self._width])
