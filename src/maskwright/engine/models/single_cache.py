"""Runs a host's model that has one KV cache, as llama.cpp and MLX give it.

The cache holds the tokens that ran last. Each chunk winds it back to what the two have in common,
so a request reads only what the one before it did not.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from maskwright.engine.models.interface import Chunk, Logits, TokenHistory, each_alone


class Context(Protocol):
    """A model with its one cache."""

    can_truncate: bool
    """Whether `rewind` can keep part of the cache."""

    def held(self) -> Sequence[int] | NDArray[np.intc]:
        """The tokens in the cache."""

    def rewind(self, length: int) -> int:
        """Keep the first `length` tokens, or else none. Returns how many are left."""

    def read(self, tokens: list[int], wanted: int) -> Logits:
        """Add the tokens to the cache. Returns the logits after the last `wanted` ones."""


class SingleCacheRunner:
    """See `Runner`. Give it one sequence at a time, or they undo each other's work."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.can_truncate = context.can_truncate

    def new_cache(self) -> TokenHistory:
        """An empty history."""
        return TokenHistory()

    def run(self, chunks: Sequence[Chunk]) -> Sequence[Logits | Exception]:
        """Add each chunk to its history. Returns its rows of logits, or its error."""
        return each_alone(self._forward, chunks)

    def _forward(self, chunk: Chunk) -> Logits:
        tokens, held = chunk.cache.followed_by(chunk), self._context.held()
        shared = min(len(held), len(tokens) - chunk.wanted)
        differences = np.flatnonzero(np.not_equal(held[:shared], tokens[:shared]))
        shared = int(differences[0]) if len(differences) else shared
        if shared == len(tokens):  # What the cache holds beyond may be the rest of this prompt.
            return np.empty((0, 0), np.float32)
        kept = self._context.rewind(shared) if shared < len(held) else shared
        return self._context.read(tokens[kept:], chunk.wanted)
