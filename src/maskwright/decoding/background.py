"""Threads for compiling, which stand aside while a step runs.

Compiling is mostly Python, so it holds the GIL. A forward pass gives the GIL up at each of its
thousands of operations, and would wait a whole switch interval to get it back every time. So a
worker pauses at its next function call once a step starts, and gets its turn between steps.
"""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Condition
from typing import TypeVar

T = TypeVar("T")

_WORKERS = 64
"""Threads start on demand. There are many so that quick jobs do not queue behind slow ones."""

_TURN = 0.35
"""The workers' turn after a step, as a share of the time that the step took."""

_LONGEST_PAUSE = 2.0
"""In seconds. A paused worker may hold a lock that the step needs, so no pause is for ever."""


class Background:
    """A thread pool that takes turns with one stepping thread."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS, thread_name_prefix="maskwright-compile")
        self._changed = Condition()
        self._paused = False
        self._working = 0

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Run the job on a worker."""
        future = self._pool.submit(self._run, job)
        with self._changed:
            self._working += 1
        future.add_done_callback(self._done)
        return future

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the workers for the block, and then give them their turn if they have work."""
        began = time.perf_counter()
        self._paused = True
        try:
            yield
        finally:
            with self._changed:
                self._paused = False
                self._changed.notify_all()
                turn = _TURN * (time.perf_counter() - began)
                self._changed.wait_for(lambda: not self._working, turn)

    def close(self) -> None:
        """Drop the jobs that have not started. The others run on, since nothing can stop them."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _run(self, job: Callable[[], T]) -> T:
        profiler = sys.getprofile()
        sys.setprofile(self._at_each_call)
        try:
            return job()
        finally:
            sys.setprofile(profiler)

    def _done(self, future: object) -> None:
        with self._changed:
            self._working -= 1
            self._changed.notify_all()

    def _at_each_call(self, frame: object, event: str, argument: object) -> None:
        if self._paused:
            with self._changed:
                if not self._changed.wait_for(lambda: not self._paused, _LONGEST_PAUSE):
                    self._paused = False
