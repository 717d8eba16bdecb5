"""What the scheduler runs: one sequence of tokens with its KV cache."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from concurrent.futures import Future
from typing import Any

from maskwright.engine.models.interface import Chunk, KVCache
from maskwright.model.outputs import Update


class Task(ABC):
    """A `Generation` or a `Scoring`. Its cache always holds a prefix of its `tokens`."""

    def __init__(self, tokens: list[int], cache_salt: str | None, group: Hashable) -> None:
        self.tokens = tokens
        self.cache: KVCache | None = None
        self.cache_salt = cache_salt
        self.group = group
        """The scheduler takes turns between groups."""
        self.waiting: Future[Any] | None = None
        """Work of its own on another thread. It sits the steps out until that is done."""

    @property
    @abstractmethod
    def pending(self) -> list[int]:
        """The tokens that the model must read next."""

    @property
    @abstractmethod
    def reusable(self) -> int:
        """How many of the first tokens need no logits, and so can come from the prefix cache."""

    @abstractmethod
    def start(self, cache: KVCache) -> int:
        """Take a new cache, with any prefix in it. Returns how many prompt tokens that saves."""

    @abstractmethod
    def chunks(self, tokens: list[int]) -> list[Chunk]:
        """What the model must run to read these tokens: the first pending ones, and any drafts."""

    @abstractmethod
    def report(self) -> Update | None:
        """What is new since the last report."""

    @abstractmethod
    def fail(self, error: Exception) -> None:
        """End it at once with an error."""

    @abstractmethod
    def abort(self) -> None:
        """End it at once."""

    def resume(self) -> None:
        """Go on, now that what it was waiting for is done."""
        self.waiting = None

    def release(self) -> None:
        """Give up the cache. If it goes on, the model reads its tokens again."""
        self.cache = None
