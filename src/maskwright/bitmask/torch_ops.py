"""Applies a bitmask with plain torch operations, which every device has."""

from functools import cache

import torch


def apply_with_torch(logits: torch.Tensor, mask: torch.Tensor, rows: torch.Tensor | None) -> None:
    """Mask the logits in place. All three are on one device, and nothing leaves it."""
    if rows is None:
        _mask_all(logits, mask)
    else:
        chosen = logits.index_select(0, rows)
        _mask_all(chosen, mask.index_select(0, rows))
        logits[rows] = chosen


def _mask_all(logits: torch.Tensor, mask: torch.Tensor) -> None:
    blocked = (mask[:, :, None] & _bits(mask.device)).eq(0).flatten(1)
    width = min(logits.shape[1], blocked.shape[1])
    logits[:, :width].masked_fill_(blocked[:, :width], -torch.inf)
    if width < logits.shape[1]:
        logits[:, width:].fill_(-torch.inf)


@cache
def _bits(device: torch.device) -> torch.Tensor:
    """Each bit of a word. Some accelerators run a shift on the host, but an AND by themselves."""
    return torch.tensor([*(1 << bit for bit in range(31)), -1 << 31], dtype=torch.int32).to(device)
