"""A small pool of worker processes, for Python work that would hold the host's GIL for long.

Workers are plain subprocesses. `multiprocessing` would import the user's script again, and cannot
start a process from a daemon process such as vLLM's engine.
"""

import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from threading import Condition, Timer
from typing import IO, Any, TypeVar, cast

from maskwright.compiler import worker
from maskwright.compiler.futures import in_thread, on_cancel, pending, settle
from maskwright.forking import reset_after_fork

T = TypeVar("T")

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {worker.__name__} import main; main()"


class WorkerDiedError(RuntimeError):
    """A worker process ended in the middle of a call, as when the system runs out of memory."""


class _Process:
    def __init__(self) -> None:
        self.popen = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Or NumPy starts a thread per core.
        )
        self._calls = cast(IO[bytes], self.popen.stdin)
        self._outcomes = cast(IO[bytes], self.popen.stdout)
        self.is_killed = False

    def exchange(self, call: bytes) -> bytes:
        worker.send(self._calls, call)
        return worker.receive(self._outcomes)

    def kill(self) -> None:
        self.is_killed = True
        self.popen.kill()

    def end(self) -> None:
        self.kill()
        self.popen.wait()
        self.close_pipes()

    def close_pipes(self) -> None:
        self._calls.close()
        self._outcomes.close()


class Workers:
    """Runs calls in at most `size` processes, which start on demand. For any number of threads."""

    def __init__(self, size: int = 4) -> None:
        self._size = size
        self._changed = Condition()
        self._idle: list[_Process] = []
        self._busy: dict[_Process, Future[Any]] = {}
        self._futures: set[Future[Any]] = set()
        reset_after_fork(self)
        weakref.finalize(self, _end_all, self._idle, self._busy)  # It also runs at exit.

    def submit(
        self, function: Callable[..., T], *arguments: object, seconds: float | None = None
    ) -> Future[T]:
        """Call an importable function in a worker. Cancelling the future kills that worker.

        The future raises what the function raises, `TimeoutError` if the call takes more than
        `seconds`, `WorkerDiedError`, or `OSError` if no process can be started.
        """
        future: Future[T] = pending()
        with self._changed:
            self._futures.add(future)
        future.add_done_callback(self._forget)
        in_thread(lambda: settle(future, lambda: self._call(future, function, arguments, seconds)))
        return future

    def stop_idle(self) -> None:
        """End the workers that have no call, or a cancelled one. Later calls start new ones."""
        with self._changed:
            idle, self._idle[:] = self._idle.copy(), []
            killed = [process for process in self._busy if process.is_killed]
        for process in idle:
            process.end()
        for process in killed:
            process.popen.wait()

    def close(self) -> None:
        """Cancel every call, and end every worker."""
        with self._changed:
            futures = list(self._futures)
        for future in futures:
            future.cancel()
        self.stop_idle()

    def _call(
        self, future: Future[T], function: Callable[..., T], arguments: Any, seconds: float | None
    ) -> T:
        call = pickle.dumps((function, arguments))
        process = self._take(future)
        on_cancel(future, lambda: self._kill(process, future))
        timer = Timer(seconds or 0, self._kill, [process, future])
        timer.daemon = True
        try:
            if seconds is not None:
                timer.start()
            outcome = process.exchange(call)
        except (EOFError, OSError):
            was_killed = process.is_killed
            process.end()
            if was_killed:
                raise TimeoutError from None
            code = process.popen.returncode
            how = f"signal {-code}" if code < 0 else f"exit status {code}"
            raise WorkerDiedError(f"a worker process ended with {how}") from None
        finally:
            timer.cancel()
            self._give_back(process)
        result, error = pickle.loads(outcome)
        if error is not None:
            raise error
        return cast(T, result)

    def _take(self, future: Future[Any]) -> _Process:
        with self._changed:
            self._changed.wait_for(lambda: future.cancelled() or len(self._busy) < self._size)
            if future.cancelled():
                raise CancelledError
            while self._idle and self._idle[-1].popen.poll() is not None:
                self._idle.pop().end()  # It died while it was idle, which is no call's fault.
            process = self._idle.pop() if self._idle else _Process()
            self._busy[process] = future
            return process

    def _give_back(self, process: _Process) -> None:
        with self._changed:
            self._busy.pop(process, None)
            self._changed.notify_all()
            if not process.is_killed:
                self._idle.append(process)
                return
        process.end()

    def _kill(self, process: _Process, future: Future[Any]) -> None:
        with self._changed:
            if self._busy.get(process) is future:  # Or else it has moved on to another call.
                process.kill()

    def _forget(self, future: Future[Any]) -> None:
        with self._changed:
            self._futures.discard(future)
            self._changed.notify_all()

    def _after_fork(self) -> None:
        """The workers are the parent's. While a child holds their pipes, they cannot see it go."""
        for process in [*self._idle, *self._busy]:
            process.close_pipes()
            process.popen.returncode = 0  # Keeps `Popen` from signalling it, or waiting for it.
        self._idle.clear()
        self._busy.clear()
        self._futures.clear()
        self._changed = Condition()


def _end_all(idle: list[_Process], busy: dict[_Process, Future[Any]]) -> None:
    for process in [*idle, *busy]:
        with suppress(OSError):
            process.kill()
            process.popen.wait()
    for process in idle:
        process.close_pipes()
