"""What the runners over torch share."""

import numpy as np
import torch
from torch import Tensor

from maskwright.engine.models.interface import Logits


def as_logits(rows: Tensor) -> Logits:
    """The rows in the CPU's memory. A float32 tensor that is there already is not copied."""
    return rows.float().numpy(force=True)


def are_close(actual: Logits, expected: Logits, dtype: torch.dtype) -> bool:
    """Whether two ways to run a model of that type gave the same logits, but for rounding."""
    tolerance = max(1e-4, 8 * torch.finfo(dtype).eps)
    return bool(np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected))
