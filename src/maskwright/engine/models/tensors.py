"""What the runners over torch share."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maskwright.engine.models.interface import Logits


def as_logits(rows: Tensor) -> Logits:
    """The rows in the CPU's memory. A float32 tensor that is there already is not copied."""
    return rows.float().numpy(force=True)


def upload(device: torch.device, *arrays: NDArray[Any]) -> list[Tensor]:
    """The arrays on the device, by one copy that nothing waits for. They hold int32 or float32."""
    sizes, is_pinned = [array.size for array in arrays], device.type == "cuda"
    staging = torch.empty(sum(sizes), dtype=torch.int32, pin_memory=is_pinned)
    np.concatenate([array.view(np.int32).ravel() for array in arrays], out=staging.numpy())
    parts = staging.to(device, non_blocking=is_pinned).split_with_sizes(sizes)
    return [
        part.view(torch.float32 if array.dtype == np.float32 else torch.int32).view(array.shape)
        for part, array in zip(parts, arrays, strict=True)
    ]


def are_close(actual: Logits, expected: Logits, dtype: torch.dtype) -> bool:
    """Whether two ways to run a model of that type gave the same logits, but for rounding."""
    tolerance = max(1e-4, 8 * torch.finfo(dtype).eps)
    return bool(np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected))
