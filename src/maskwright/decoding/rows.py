"""From tokens to a row of a bitmask."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary import Vocabulary


def bit_row(vocabulary: Vocabulary, tokens: Iterable[int]) -> NDArray[np.int32]:
    """A bitmask row that allows just these tokens."""
    bits = np.zeros(-(-vocabulary.size // 32) * 32, np.bool_)
    bits[list(tokens)] = True
    return np.packbits(bits, bitorder="little").view("<i4")


@lru_cache(maxsize=4)
def whole_row(vocabulary: Vocabulary) -> NDArray[np.int32]:
    """The row that allows every token, and no padding. Callers share it, so it is read-only."""
    row = bit_row(vocabulary, range(len(vocabulary.tokens)))
    row.flags.writeable = False
    return row
