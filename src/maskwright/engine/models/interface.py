"""What the scheduler needs of a model: KV caches, and a forward pass over chunks of tokens."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]
"""One row of logits, or several. They are NumPy's, so that a runner need not use torch."""


class KVCache(Protocol):
    """What a model keeps of one sequence's first `length` tokens."""

    length: int

    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on, if there are any."""


class BlockCache(ABC):
    """A `KVCache` whose entries can be copied out and in, as the prefix cache needs."""

    length: int

    @abstractmethod
    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on, if there are any."""

    @abstractmethod
    def block(self, start: int, count: int) -> Any:
        """A copy of some tokens' entries."""

    @abstractmethod
    def load(self, blocks: Sequence[Any]) -> None:
        """Append the entries in the blocks, as if the model had just read their tokens."""


@dataclass(frozen=True)
class Chunk:
    """The tokens that follow those in a cache. Logits are wanted after the last `wanted` ones."""

    cache: Any
    """From the `new_cache` of the runner that gets the chunk."""
    tokens: Sequence[int]
    wanted: int = 1
    is_probe: bool = False
    """A probe leaves the cache as it was, so one run can hold many probes of one cache."""


class TokenHistory:
    """Stands in for a cache, and holds just the tokens."""

    def __init__(self) -> None:
        self.length = 0
        self._tokens: list[int] = []

    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on, if there are any."""
        self.length = min(self.length, length)

    def followed_by(self, chunk: Chunk) -> list[int]:
        """All the tokens, with the chunk's. Those stay, unless it is a probe."""
        self._tokens[self.length :] = chunk.tokens
        if not chunk.is_probe:
            self.length = len(self._tokens)
        return self._tokens


class Runner(Protocol):
    """A model, ready to run."""

    @property
    def can_truncate(self) -> bool:
        """Whether its caches can forget tokens, as speculation needs."""

    def new_cache(self) -> KVCache:
        """An empty cache."""

    def run(self, chunks: Sequence[Chunk]) -> Sequence[Logits | Exception]:
        """Add each chunk to its cache. Returns its rows of logits, or the error that it caused."""


@dataclass(frozen=True)
class LoadedModel:
    """A runner, and the longest sequence that its model allows, if it names one."""

    runner: Runner
    max_length: int | None


def each_alone(run: Callable[[Chunk], Logits], chunks: Sequence[Chunk]) -> list[Logits | Exception]:
    """Run the chunks one by one, so that an error belongs to the chunk that caused it."""
    results: list[Logits | Exception] = []
    for chunk in chunks:
        try:
            results.append(run(chunk))
        except Exception as error:
            results.append(error)
    return results
