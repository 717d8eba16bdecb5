"""Futures that can be cancelled until the moment that they are done.

An executor's future refuses `cancel()` once its job has started. These stay pending instead, and
whoever runs the job watches for the cancellation with `on_cancel`.
"""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def pending() -> Future[Any]:
    """A new future. Cancelling it also wakes those in `concurrent.futures.wait`."""
    future: Future[Any] = Future()
    future.add_done_callback(lambda done: done.cancelled() and done.set_running_or_notify_cancel())
    return future


def on_cancel(future: Future[Any], action: Callable[[], object]) -> None:
    """Run the action when the future is cancelled, or now if it already is."""
    future.add_done_callback(lambda done: done.cancelled() and action())


def settle(future: Future[T], job: Callable[[], T]) -> None:
    """Run the job, and give the future its result or its exception, unless it was cancelled."""
    with suppress(InvalidStateError):
        try:
            result = job()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)


def in_thread(job: Callable[[], object]) -> None:
    """Run the job on a thread of its own. A pool's idle threads would not survive `fork()`."""
    Thread(target=job, name="maskwright-compile", daemon=True).start()
