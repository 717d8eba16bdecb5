"""Runs the work that can be slow for one sequence, so that it holds up no other."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from maskwright.compiler.futures import in_thread, pending, settle

_Result = TypeVar("_Result")

_STEP_SECONDS = 0.02
"""How long one step waits for all such work together."""

_LEAST_SECONDS = 0.001


class Patience:
    """One step's patience. A sequence whose work outlasts it sits out until that is done."""

    def __init__(self) -> None:
        self._seconds = _STEP_SECONDS

    def run(self, work: Callable[[], _Result]) -> Future[_Result]:
        """Starts the work on a thread of its own, and waits a little. Most work is done by then."""
        future: Future[_Result] = pending()
        began = time.monotonic()
        in_thread(lambda: settle(future, work))
        wait([future], max(self._seconds, _LEAST_SECONDS))
        self._seconds -= time.monotonic() - began
        return future
