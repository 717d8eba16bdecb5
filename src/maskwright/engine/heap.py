"""Hands freed memory back to the system, where the C library is glibc.

Torch's tensors are aligned, and glibc often cannot fit one into the hole that another of the same
size has left. So the heap of a busy engine keeps growing, though most of it is free. `malloc_trim`
gives the free pages back, and changes no setting of the process.
"""

import ctypes
import sys
from collections.abc import Callable

_BUSY_SECONDS = 5.0
_IDLE_SECONDS = 1.0
"""How much work makes a trim worth its cost: the next step must fault its pages in again."""


def _find_trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


class HeapTrimmer:
    """Trims after a few seconds of work, or sooner when there is no request to keep waiting."""

    def __init__(self) -> None:
        self._trim = _find_trim()
        self._seconds = 0.0

    def worked(self, seconds: float, *, is_idle: bool) -> None:
        """Count a stretch of work, and trim if that is due."""
        self._seconds += seconds
        if self._trim and self._seconds >= (_IDLE_SECONDS if is_idle else _BUSY_SECONDS):
            self._trim(0)
            self._seconds = 0.0
