"""Runs each sequence by itself, with the model's own cache.

This is right also for the models whose tokens cannot be packed into one row: recurrent and
convolutional layers, ALiBi, attention sinks. Sequences still share steps, but not forward passes.
"""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from maskwright.engine.models.interface import Chunk, Logits, each_alone
from maskwright.engine.models.tensors import are_close, as_logits

_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params", "state")


class ModelCache:
    """Whatever the model handed back as its cache."""

    def __init__(self) -> None:
        self.length = 0
        self.past: Any = None

    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on, if there are any."""
        if length < self.length:
            self.past.crop(length - self.length)
            self.length = length


class SeparateRunner:
    """See `Runner`. Raises `NotImplementedError` for a model that hands back no cache."""

    def __init__(self, model: Any, width: int) -> None:
        self._model = model
        self._width = width
        self._parameters = inspect.signature(model.forward).parameters
        self._cache_argument = next((n for n in _CACHE_ARGUMENTS if n in self._parameters), "")

        tokens = [width * n // 5 for n in range(1, 5)]
        cache = ModelCache()
        whole = self._forward(cache, tokens, 2)
        kinds = {type(layer) for layer in getattr(cache.past, "layers", [None])}
        self.can_truncate = kinds == {DynamicLayer}
        self.is_attention_only = kinds <= {DynamicLayer, DynamicSlidingWindowLayer}
        """Whether the model keeps keys and values, and no other state."""
        self._takes_chunks = self.is_attention_only or self._extends_by_chunks(tokens, whole)

    def new_cache(self) -> ModelCache:
        """An empty cache."""
        return ModelCache()

    def run(self, chunks: Sequence[Chunk]) -> Sequence[Logits | Exception]:
        """Add each chunk to its cache. Returns its rows of logits, or the error that it caused."""
        return each_alone(self._run_one, chunks)

    def _extends_by_chunks(self, tokens: list[int], expected: Logits) -> bool:
        """Whether a cache can take several tokens at once. Some recurrent layers take only one."""
        cache = ModelCache()
        self._forward(cache, tokens[:2], 0)
        try:
            return are_close(self._forward(cache, tokens[2:], 2), expected, self._model.dtype)
        except (RuntimeError, ValueError, AssertionError):
            return False

    @torch.inference_mode()
    def _run_one(self, chunk: Chunk) -> Logits:
        if chunk.is_probe:  # A recurrent state cannot be wound back.
            chunk = replace(chunk, cache=copy.deepcopy(chunk.cache))
        if self._takes_chunks or not chunk.cache.length:
            return self._forward(chunk.cache, chunk.tokens, chunk.wanted)
        first = len(chunk.tokens) - chunk.wanted
        steps = enumerate(chunk.tokens)
        return np.concatenate(
            [self._forward(chunk.cache, [t], int(at >= first)) for at, t in steps]
        )

    @torch.inference_mode()
    def _forward(self, cache: ModelCache, tokens: Sequence[int], wanted: int) -> Logits:
        device = self._model.device
        positions = torch.arange(cache.length, cache.length + len(tokens), device=device)
        offered = {
            "position_ids": positions[None],
            "cache_position": positions,
            "logits_to_keep": max(1, wanted),
            self._cache_argument: cache.past,
        }
        output = self._model(
            input_ids=torch.tensor([list(tokens)], device=device),
            use_cache=True,
            **{name: value for name, value in offered.items() if name in self._parameters},
        )
        cache.past = output.get(self._cache_argument)
        if cache.past is None:
            raise NotImplementedError(f"{type(self._model).__name__} hands back no cache")
        cache.length += len(tokens)
        logits = output.logits[0]
        return as_logits(logits[len(logits) - wanted :, : self._width])
