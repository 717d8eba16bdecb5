"""Makes the buffer that matchers fill."""

import numpy as np
from numpy.typing import NDArray

_CACHE_LINE = 64


def allocate_bitmask(rows: int, vocabulary_size: int) -> NDArray[np.int32]:
    """A contiguous mask of shape (rows, ceil(vocabulary_size / 32)) that allows every token."""
    if rows < 0 or vocabulary_size < 1:
        raise ValueError(f"a bitmask cannot have {rows} rows of {vocabulary_size} tokens")
    words = (vocabulary_size + 31) // 32
    # NumPy aligns to 16 bytes, and a vector store that straddles cache lines costs double.
    buffer = np.full(rows * words + _CACHE_LINE // 4, -1, np.int32)
    start = -buffer.ctypes.data % _CACHE_LINE // 4
    return buffer[start : start + rows * words].reshape(rows, words)
