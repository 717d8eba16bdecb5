"""Threads for compiling, which stand aside while a step runs.

Compiling is mostly Python, so it holds the GIL. A forward pass gives the GIL up at each of its
thousands of operations, and would wait a whole switch interval to get it back every time. So a
worker pauses at its next function call once a step starts, and gets its turn between steps.
"""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Condition, Lock
from typing import TypeVar

T = TypeVar("T")

_WORKERS = 64
"""Threads start on demand. There are many so that quick jobs do not queue behind slow ones."""

_TURN = 0.3
"""The workers' turn after a step, as a share of the time that the step took."""

_LONGEST_PAUSE = 2.0
"""In seconds. A paused worker may hold a lock that the step needs, so no pause is for ever."""

_BETWEEN_STEPS = 0.01
"""In seconds. After their turn, workers wait this long for another step before they go on."""


class _FullCollections:
    """Makes Python's full garbage collections rare while any job runs, in any pool.

    A collection cannot pause, and a full one in the middle of a large compile takes as long as a
    step. By the end of the compile, most of what it would have had to visit is freed.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._jobs = 0
        self._thresholds = gc.get_threshold()

    @contextmanager
    def put_off(self) -> Iterator[None]:
        with self._lock:
            if not self._jobs:
                self._thresholds = young, middle, old = gc.get_threshold()
                gc.set_threshold(young, middle, max(old, 1000))
            self._jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    gc.set_threshold(*self._thresholds)


_full_collections = _FullCollections()


class Background:
    """A thread pool that takes turns with one stepping thread."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS, thread_name_prefix="maskwright-compile")
        self._changed = Condition()
        self._paused = False
        self._pause_ends = 0.0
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
        self._pause(_LONGEST_PAUSE)
        try:
            yield
        finally:
            with self._changed:
                self._paused = False
                self._changed.notify_all()
                # Taking the GIL back from a worker adds a switch interval to its turn.
                turn = _TURN * (time.perf_counter() - began) - sys.getswitchinterval()
                if not self._changed.wait_for(lambda: not self._working, max(turn, 0.001)):
                    self._pause(_BETWEEN_STEPS)

    def close(self) -> None:
        """Drop the jobs that have not started. The others run on, since nothing can stop them."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _pause(self, seconds: float) -> None:
        with self._changed:
            self._pause_ends = time.perf_counter() + seconds
            self._paused = True

    def _run(self, job: Callable[[], T]) -> T:
        with _full_collections.put_off():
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
                while self._paused and (left := self._pause_ends - time.perf_counter()) > 0:
                    self._changed.wait(left)
                self._paused = False
