"""Compiles that nobody waits for on their own thread, and that stop when nobody wants them.

Each runs `Compiler.compile` on a thread. Lowering is Python and would hold the host's GIL, so a
large constraint is lowered in a worker process. The kernel then loads it without the GIL.

The languages load the kernel, so they are imported on first use: `import maskwright` must succeed
with a broken kernel, or vLLM would only log the error and serve without the plugin.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from threading import Lock
from typing import TYPE_CHECKING

from maskwright.backends.interface import CompiledConstraint
from maskwright.compiler.futures import in_thread, on_cancel, pending, settle
from maskwright.compiler.workers import WorkerDiedError, Workers
from maskwright.constraints import Choice, Constraint, Grammar, StructuralTag
from maskwright.constraints.size import checked_size
from maskwright.errors import ConstraintError, LimitError
from maskwright.forking import reset_after_fork
from maskwright.limits import Limits

if TYPE_CHECKING:
    from maskwright.languages import Lowered, TokenNames

# Within both of these, lowering takes some milliseconds, and is not worth a round trip.
_INLINE_BYTES = 16 << 10
_INLINE_WORK = 10_000


class _Abandoned(BaseException):
    """Every waiter has left. It is no `Exception`, so the cache gives it to no later caller."""


@dataclass(eq=False)
class _Job:
    """One compile. `outcome` is cancelled when the last of its waiters leaves."""

    outcome: Future[CompiledConstraint] = field(default_factory=pending)
    waiters: int = 0


_current_job: ContextVar[_Job | None] = ContextVar("job", default=None)


class Background:
    """The background compiles of one compiler."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._inline_limits = replace(limits, compile_work=min(limits.compile_work, _INLINE_WORK))
        self._workers = Workers()
        self._pickled_tokens: bytes | None = None
        self._after_fork()
        reset_after_fork(self)

    def submit(
        self, key: Hashable, compile: Callable[[], CompiledConstraint]
    ) -> Future[CompiledConstraint]:
        """Run `compile` on a thread, unless one with this key is running already."""
        with self._lock:
            job = self._jobs.setdefault(key, _Job())
            job.waiters += 1
            is_new = job.waiters == 1
        future: Future[CompiledConstraint] = pending()
        future.add_done_callback(lambda _: self._leave(key, job))
        job.outcome.add_done_callback(lambda outcome: settle(future, outcome.result))
        if is_new:
            in_thread(lambda: _run(job, compile))
        return future

    def lower(self, constraint: Constraint, tokens: TokenNames) -> Lowered:
        """Lower on this thread, unless it is a background compile's and the work is large."""
        lower, job = _lowering(), _current_job.get()
        if job is None:
            return lower(constraint, self._limits, tokens)
        if checked_size(constraint, self._limits) <= _INLINE_BYTES:
            try:
                return lower(constraint, self._inline_limits, tokens)
            except LimitError as error:
                if "compile_work" not in error.reason or self._inline_limits == self._limits:
                    raise
        return self._lower_in_worker(job, constraint, tokens)

    def stop_idle_workers(self) -> None:
        """End the worker processes that no compile is using."""
        self._workers.stop_idle()

    def _lower_in_worker(self, job: _Job, constraint: Constraint, tokens: TokenNames) -> Lowered:
        from maskwright.languages import Lowered, lower
        from maskwright.program.transfer import unpack

        if isinstance(constraint, Choice):
            constraint = Choice(constraint.options)  # A worker cannot import the user's `Enum`.
        pickled_tokens = None
        if isinstance(constraint, Grammar | StructuralTag):
            pickled_tokens = self._pickled_tokens = self._pickled_tokens or pickle.dumps(tokens)
        seconds = self._limits.compile_seconds
        call = self._workers.submit(
            _lower_and_pack, constraint, self._limits, pickled_tokens, seconds=seconds
        )
        on_cancel(job.outcome, call.cancel)
        try:
            packed, warnings = call.result()
        except CancelledError:
            raise _Abandoned from None
        except TimeoutError:
            what = "the constraint takes too long to compile"
            raise LimitError.past("compile_seconds", seconds, what) from None
        except WorkerDiedError as error:
            raise ConstraintError(f"the constraint could not be compiled: {error}") from None
        except OSError:  # This host cannot start processes.
            return lower(constraint, self._limits, tokens)
        return Lowered(unpack(packed), warnings)

    def _leave(self, key: Hashable, job: _Job) -> None:
        with self._lock:
            job.waiters -= 1
            if job.waiters:
                return
            self._jobs.pop(key, None)
        job.outcome.cancel()

    def _after_fork(self) -> None:
        self._lock = Lock()
        self._jobs: dict[Hashable, _Job] = {}


@cache
def _lowering() -> Callable[[Constraint, Limits, TokenNames], Lowered]:
    """An import statement costs a fiftieth of a usual compile, each time that it runs."""
    from maskwright.languages import lower

    return lower


def _run(job: _Job, compile: Callable[[], CompiledConstraint]) -> None:
    _current_job.set(job)
    with suppress(_Abandoned):
        settle(job.outcome, compile)


def _lower_and_pack(
    constraint: Constraint, limits: Limits, pickled_tokens: bytes | None
) -> tuple[bytes, tuple[str, ...]]:
    """What a worker runs."""
    from maskwright.languages import lower
    from maskwright.program.transfer import pack

    lowered = lower(constraint, limits, _tokens(pickled_tokens) if pickled_tokens else None)
    return pack(lowered.program), lowered.warnings


@lru_cache(maxsize=1)
def _tokens(pickled: bytes) -> TokenNames:
    tokens: TokenNames = pickle.loads(pickled)
    return tokens
