"""Checks a bitmask against its logits, and hands both to the code for the logits' device.

The device alone decides. Nothing asks which accelerators exist, since other devices' plugins
answer for CUDA and Triton too. Neither torch nor MLX is imported here: whoever holds one of their
arrays already has.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from operator import index
from subprocess import CalledProcessError
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

_INT32 = np.dtype(np.int32)

_log = logging.getLogger(__name__)
_triton_has_failed = False


def apply_bitmask(
    logits: NDArray[np.floating[Any]] | Tensor | Any,
    mask: NDArray[np.int32] | Tensor,
    rows: Iterable[int] | Tensor | None = None,
) -> None:
    """Set the logits of the tokens that the mask does not allow to minus infinity, in place.

    The logits are a NumPy array, a torch tensor or an MLX array.
    Row `r` of the mask goes with row `r` of the logits, and one dimension counts as one row.
    With `rows`, only those are touched. Logits past the end of the mask are blocked.
    """
    torch = sys.modules.get("torch")
    is_usual = rows is None and type(mask) is np.ndarray
    if is_usual and torch and isinstance(logits, torch.Tensor) and logits.is_cpu:
        # The checks below cost a third of masking a row, and the kernel makes its own.
        try:
            if not logits.requires_grad:
                return _cpu_kernel()(torch.to_dlpack(logits), mask, None, torch.get_num_threads())
        except (TypeError, IndexError):
            pass

    mlx = sys.modules.get("mlx.core")
    if mlx and isinstance(mask, mlx.array) and mask.dtype == mlx.int32:
        mask = np.array(mask)
    if isinstance(mask, np.ndarray) and mask.dtype == _INT32:
        mask = np.ascontiguousarray(mask)
    elif not (torch and isinstance(mask, torch.Tensor) and mask.dtype == torch.int32):
        raise TypeError(f"the mask must be an int32 array or tensor, not {_describe(mask)}")

    if torch and isinstance(logits, torch.Tensor) and logits.is_floating_point():
        logits, mask, rows = _as_batch(logits, mask, rows)
        # Autograd has to see the change, and it would not see the kernel's.
        if logits.is_cpu and not logits.requires_grad:
            _apply_on_cpu(torch.to_dlpack(logits), mask, rows, torch.get_num_threads())
        else:
            _apply_on_device(logits, mask, rows)
    elif isinstance(logits, np.ndarray) and logits.dtype.char in "efd" and logits.dtype.isnative:
        if not logits.flags.writeable:
            raise ValueError("the logits are read-only, and are masked in place")
        _apply_on_cpu(*_as_batch(logits, mask, rows), threads=1)
    elif mlx and isinstance(logits, mlx.array) and mlx.issubdtype(logits.dtype, mlx.floating):
        from maskwright.bitmask.mlx_ops import apply_with_mlx

        _, mask, rows = _as_batch(logits, np.asarray(mask), rows)
        apply_with_mlx(logits, mask, rows)
    else:
        raise TypeError(f"the logits must be a float array or tensor, not {_describe(logits)}")


def _as_batch(logits: Any, mask: Any, rows: Any) -> tuple[Any, Any, Any]:
    """Both with two dimensions, and the rows as a checked list unless they are on a device."""
    if logits.ndim != 2 or mask.ndim != 2:
        if not (1 <= logits.ndim <= 2 and 1 <= mask.ndim <= 2):
            raise ValueError(
                "the logits and the mask must have one or two dimensions, "
                f"not shapes {tuple(logits.shape)} and {tuple(mask.shape)}"
            )
        logits = logits[None] if logits.ndim == 1 else logits
        mask = mask[None] if mask.ndim == 1 else mask
    logit_rows, mask_rows = logits.shape[0], mask.shape[0]
    if rows is None:
        if logit_rows != mask_rows:
            raise ValueError(f"the logits have {logit_rows} rows, but the mask has {mask_rows}")
    elif getattr(rows, "is_cpu", True):  # Reading a device's tensor would stall its queue.
        rows = _checked_rows(rows, min(logit_rows, mask_rows))
    return logits, mask, rows


def _checked_rows(rows: Any, count: int) -> list[int]:
    checked = []
    for row in rows.tolist() if hasattr(rows, "tolist") else rows:
        if isinstance(row, bool):
            raise TypeError("rows must be indices, not flags")
        if not 0 <= index(row) < count:
            raise IndexError(f"row {row} is outside the {count} that the logits and the mask have")
        checked.append(index(row))
    return checked


def _apply_on_cpu(logits: object, mask: Any, rows: Any, threads: int) -> None:
    if not isinstance(mask, np.ndarray):
        mask = mask.cpu().contiguous().numpy()
    if not (rows is None or isinstance(rows, list)):
        rows = _checked_rows(rows, len(mask))
    _cpu_kernel()(logits, mask, rows, threads)


@cache
def _cpu_kernel() -> Callable[..., None]:
    """Loaded on first use, so that the vLLM plugin can be imported to report a broken kernel."""
    from maskwright import _kernel

    return _kernel.apply_bitmask


def _apply_on_device(logits: Tensor, mask: Any, rows: Any) -> None:
    import torch

    device = logits.device
    mask = torch.as_tensor(mask, device=device)
    if rows is not None:
        rows = torch.as_tensor(rows, dtype=torch.int64, device=device)
    # ROCm's device type is "cuda" too.
    if device.type == "cuda" and not logits.requires_grad:
        with torch.cuda.device(device):
            if _applied_with_triton(logits, mask, rows):
                return
    from maskwright.bitmask.torch_ops import apply_with_torch

    apply_with_torch(logits, mask, rows)


def _applied_with_triton(logits: Tensor, mask: Tensor, rows: Tensor | None) -> bool:
    """False if there is no Triton, as in torch for Windows, or if it cannot build its kernel."""
    global _triton_has_failed
    if _triton_has_failed or not find_spec("triton"):
        return False
    try:
        from maskwright.bitmask.triton_kernel import apply_with_triton

        apply_with_triton(logits, mask, rows)
    # Triton needs a C compiler, Python's headers, a cache folder, libcuda and a GPU that it knows.
    except (AssertionError, CalledProcessError, ImportError, OSError, RuntimeError) as error:
        _triton_has_failed = True
        _log.warning("Triton cannot build here, so masks use slower torch operations: %s", error)
        return False
    return True


def _describe(value: object) -> str:
    return str(getattr(value, "dtype", type(value).__name__))
