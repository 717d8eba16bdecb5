"""Keeps the keys and values of tokens that were read, so that a shared prefix is read only once.

Tokens are stored in blocks. A block is found by a digest of its tokens, all the tokens before them,
and the request's salt. A sequence gets a copy of the blocks, so they can be evicted at any time.
"""

from array import array
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import takewhile
from typing import Any

from maskwright.engine.models.interface import BlockCache

BLOCK_TOKENS = 16


class PrefixCache:
    """Evicts the least recently used block. A block always outlasts those that follow it."""

    def __init__(self) -> None:
        self._blocks: OrderedDict[bytes, Any] = OrderedDict()
        self._capacity = 0

    @property
    def tokens(self) -> int:
        """How many tokens it holds."""
        return len(self._blocks) * BLOCK_TOKENS

    def resize(self, tokens: int) -> None:
        """Hold at most this many tokens from now on."""
        self._capacity = max(0, tokens) // BLOCK_TOKENS
        self._evict_to(self._capacity)

    def find(self, tokens: Sequence[int], salt: str | None) -> list[Any]:
        """The blocks of the longest stored prefix of the tokens."""
        keys = list(takewhile(self._blocks.__contains__, _keys(tokens, salt)))
        self._touch(keys)
        return [self._blocks[key] for key in keys]

    def store(self, tokens: Sequence[int], salt: str | None, cache: BlockCache) -> None:
        """Copy the whole blocks that are new out of a cache, which holds a prefix of the tokens."""
        keys = list(_keys(tokens[: min(cache.length, self._capacity * BLOCK_TOKENS)], salt))
        known = list(takewhile(self._blocks.__contains__, keys))
        self._touch(known)
        self._evict_to(self._capacity - (len(keys) - len(known)))
        for at in range(len(known), len(keys)):
            self._blocks[keys[at]] = cache.block(at * BLOCK_TOKENS, BLOCK_TOKENS)
        self._touch(keys)

    def _touch(self, keys: list[bytes]) -> None:
        for key in reversed(keys):
            self._blocks.move_to_end(key)

    def _evict_to(self, count: int) -> None:
        while len(self._blocks) > count:
            self._blocks.popitem(last=False)


def _keys(tokens: Sequence[int], salt: str | None) -> Iterator[bytes]:
    key = sha256(ascii(salt).encode()).digest()
    for end in range(BLOCK_TOKENS, len(tokens) + 1, BLOCK_TOKENS):
        key = sha256(key + array("i", tokens[end - BLOCK_TOKENS : end]).tobytes()).digest()
        yield key
