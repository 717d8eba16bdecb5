"""What the scheduler needs of a model: KV caches, and a forward pass over chunks of tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor


class KVCache(Protocol):
    """What a model keeps of one sequence's first `length` tokens."""

    length: int

    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on, if there are any."""


@dataclass(frozen=True)
class Chunk:
    """The tokens that follow those in a cache. Logits are wanted after the last `wanted` ones."""

    cache: Any
    """From the `new_cache` of the runner that gets the chunk."""
    tokens: Sequence[int]
    wanted: int = 1
    is_probe: bool = False
    """A probe leaves the cache as it was, so one run can hold many probes of one cache."""


class Runner(Protocol):
    """A model, ready to run."""

    @property
    def can_truncate(self) -> bool:
        """Whether its caches can forget tokens, as speculation needs."""

    def new_cache(self) -> KVCache:
        """An empty cache."""

    def run(self, chunks: Sequence[Chunk]) -> Sequence[Tensor | Exception]:
        """Add each chunk to its cache. Returns its rows of logits, or the error that it caused."""


def each_alone(run: Callable[[Chunk], Tensor], chunks: Sequence[Chunk]) -> list[Tensor | Exception]:
    """Run the chunks one by one, so that an error belongs to the chunk that caused it."""
    results: list[Tensor | Exception] = []
    for chunk in chunks:
        try:
            results.append(run(chunk))
        except Exception as error:
            results.append(error)
    return results


def are_close(actual: Tensor, expected: Tensor) -> bool:
    """Whether two ways to run a model gave the same logits, but for rounding."""
    tolerance = max(1e-4, 8 * torch.finfo(expected.dtype).eps)
    return bool((actual - expected).float().norm() <= tolerance * expected.float().norm())
