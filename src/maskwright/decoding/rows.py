"""From tokens to a row of a bitmask."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import shared_speller


def bit_row(vocabulary: Vocabulary, tokens: Iterable[int]) -> NDArray[np.int32]:
    """A bitmask row that allows just these tokens."""
    ids = tokens if isinstance(tokens, np.ndarray) else np.fromiter(tokens, np.uint32)
    bits = np.zeros(-(-vocabulary.size // 32) * 32, np.bool_)
    bits[ids] = True
    return np.packbits(bits, bitorder="little").view("<i4")


@lru_cache(maxsize=4)
def whole_row(vocabulary: Vocabulary) -> NDArray[np.int32]:
    """The row that allows every token, and no padding. Callers share it, so it is read-only."""
    row = bit_row(vocabulary, range(len(vocabulary.tokens)))
    row.flags.writeable = False
    return row


@lru_cache(maxsize=4)
def free_row(vocabulary: Vocabulary) -> NDArray[np.int32]:
    """The row of an unconstrained sequence, with every bit set. It is shared, and read-only."""
    row = np.full_like(whole_row(vocabulary), -1)
    row.flags.writeable = False
    return row


@lru_cache(maxsize=16)
def stop_row(vocabulary: Vocabulary, stops: frozenset[int]) -> NDArray[np.int32]:
    """The row that allows just the stop tokens. It is shared, and read-only."""
    row = bit_row(vocabulary, stops)
    row.flags.writeable = False
    return row


@lru_cache(maxsize=4)
def byte_tokens(vocabulary: Vocabulary) -> list[int]:
    """The ordinary tokens that are one printable character, or a line end."""
    ids = shared_speller(vocabulary).ids
    return [ids[text] for byte in (10, *range(32, 127)) if (text := bytes([byte])) in ids]


def has_token(row: NDArray[np.int32], token: int) -> bool:
    """Whether the row allows the token."""
    return bool(int(row[token >> 5]) >> (token & 31) & 1)


def tokens_in(row: NDArray[np.int32]) -> NDArray[np.intp]:
    """The tokens that a row allows, in order."""
    return np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little").view(np.bool_))
