"""Applies a bitmask on CUDA and ROCm. The kernel only stores: it never reads a logit."""

import torch
import triton
import triton.language as tl

_BLOCK = 4096


def apply_with_triton(logits: torch.Tensor, mask: torch.Tensor, rows: torch.Tensor | None) -> None:
    """Mask the logits in place. All three are on the current device.

    Triton's own errors become `RuntimeError`, so that a caller need not import it.
    """
    count, width = len(logits if rows is None else rows), logits.shape[1]
    if not (count and width):
        return
    try:
        _mask_block[count, triton.cdiv(width, _BLOCK)](
            logits,
            mask,
            None if rows is None else rows.contiguous(),
            min(len(logits), len(mask)),
            width,
            mask.shape[1],
            *logits.stride(),
            *mask.stride(),
            block=_BLOCK,
        )
    except triton.TritonError as error:
        raise RuntimeError(str(error)) from error


# Triton would compile again for a count that is 1, or a multiple of 16.
@triton.jit(do_not_specialize=["row_count"])  # type: ignore[untyped-decorator]
def _mask_block(  # type: ignore[no-untyped-def]  # Triton reads annotations as its own types.
    logits,
    mask,
    rows,
    row_count,
    width,
    words,
    logits_row_stride,
    logits_stride,
    mask_row_stride,
    mask_stride,
    block: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64)
    if rows is not None:
        row = tl.load(rows + row)
    token = tl.program_id(1).to(tl.int64) * block + tl.arange(0, block)
    # Rows that were already on the device have not been checked.
    inside = token < tl.where((row >= 0) & (row < row_count), width, 0)
    at = token >> 5
    word = tl.load(mask + row * mask_row_stride + at * mask_stride, inside & (at < words), other=0)
    blocked = (word >> (token & 31).to(tl.int32)) & 1 == 0
    target = logits + row * logits_row_stride + token * logits_stride
    tl.store(target, float("-inf"), inside & blocked)
