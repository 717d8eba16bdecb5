"""Applies a bitmask to an MLX array, with operations that join the array's lazy graph."""

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray


def apply_with_mlx(logits: mx.array, mask: NDArray[np.int32], rows: list[int] | None) -> None:
    """Mask the logits in place. With one dimension they count as one row."""
    batch = logits.reshape(-1, logits.shape[-1])
    chosen = list(range(len(batch))) if rows is None else rows
    allowed = np.ones(batch.shape, np.bool_)
    words = mask[chosen].astype("<i4").view(np.uint8)
    allowed[chosen] = np.unpackbits(words, axis=1, count=batch.shape[1], bitorder="little")
    logits[:] = mx.where(mx.array(allowed), batch, -mx.inf).reshape(logits.shape)
