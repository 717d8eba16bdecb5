"""A batch of sequences: compiles their constraints in the background, and fills their masks.

The manager keeps no reference to a sequence, so one that is dropped leaves nothing behind.
"""

import math
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import accumulate
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import fill_stretches
from maskwright.bitmask import allocate_bitmask
from maskwright.compiler import Compiler
from maskwright.compiler.futures import in_thread, on_cancel, pending, settle
from maskwright.constraints import Constraint
from maskwright.decoding.cpus import usable_cpus
from maskwright.decoding.rules import DecodingRules, check_whole
from maskwright.decoding.sequence import SequenceState
from maskwright.forking import reset_after_fork

_DEFAULT_RULES = DecodingRules()
_TIME_BOUNDS = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 1.0, math.inf)


@dataclass(frozen=True)
class Started:
    """A request that is ready for its first token."""

    sequences: list[SequenceState]
    compiled: CompiledConstraint | None = None
    compile_seconds: float = 0.0


@dataclass(frozen=True)
class BatchMasks:
    """The masks for one step. Sequence `i` has `len(drafts[i]) + 1` rows, from `offsets[i]` on."""

    bitmask: NDArray[np.int32]
    """A view of the manager's buffer, which the next `fill` overwrites."""
    offsets: list[int]
    drafts: list[list[int]]
    """Each sequence's drafts, cut where they stop being allowed."""
    rows: list[int]
    """The rows to apply. The others belong to free sequences, and allow everything."""
    unfilled: list[int] = field(default_factory=list)
    """With an `allowance`: the indices of the sequences whose rows are left to the caller."""


@dataclass(frozen=True, kw_only=True)
class BatchStats:
    """Totals since the manager was made."""

    compiles: int = 0
    """Constraints that were asked for and not refused, cache hits included."""
    compile_cache_hits: int = 0
    compile_seconds: float = 0.0
    masks: int = 0
    mask_seconds: float = 0.0
    backends: Mapping[str, int] = field(default_factory=dict)
    mask_times: Mapping[float, int] = field(default_factory=dict)
    """How many steps' masks took at most that many seconds, and more than the bound before."""


def fill_sequences(
    jobs: Sequence[tuple[SequenceState, int, Sequence[int]]],
    bitmask: NDArray[np.int32],
    threads: int = 1,
) -> list[int]:
    """For a host that lays out its own mask: fills the rows of each `(sequence, row, drafts)`.

    Those are `row`, and one more after each draft. Returns how many drafts each sequence allows.
    """
    sequences, rows = [job[0] for job in jobs], [job[1] for job in jobs]
    if jobs and bitmask.shape[1] == -(-sequences[0].vocabulary.size // 32):
        for sequence, _, drafts in jobs:
            sequence.propose(drafts)
        stretches = [sequence._stretch for sequence in sequences]
        filled = fill_stretches(stretches, bitmask, threads, first_rows=rows)
        if filled is None:
            raise ValueError(f"the jobs need more rows than the bitmask's {len(bitmask)}")
        _, allowed, others, _, _ = filled
    else:
        allowed, others = [list(job[2]) for job in jobs], list(range(len(jobs)))
    for index in others:
        sequences[index]._fill_with_care(bitmask, rows[index], allowed[index])
    return list(map(len, allowed))


class BatchManager:
    """Serves one decoding loop. `start` and `stats` are for any thread, the rest for the loop's.

    `threads` bounds the threads that fill masks. The default is the CPUs that the process may use.
    """

    def __init__(self, compiler: Compiler, *, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self._compiler = compiler
        cpus = usable_cpus()
        self._threads = min(threads or cpus, cpus)
        self._buffer = allocate_bitmask(1, compiler.vocabulary.size)
        self._is_closed = False
        self._after_fork()
        reset_after_fork(self)
        self._backends: Counter[str] = Counter()
        self._mask_times = dict.fromkeys(_TIME_BOUNDS, 0)
        self._hits = self._masks = 0
        self._compile_seconds = self._mask_seconds = 0.0

    def start(
        self,
        constraint: Constraint | None,
        rules: DecodingRules = _DEFAULT_RULES,
        *,
        n: int = 1,
        backend: str | None = None,
        prompt: Sequence[int] = (),
    ) -> Future[Started]:
        """Compile the constraint once, in the background, and make `n` sequences under it.

        The future raises `ConstraintError` or `RequestError` for a request that is refused.
        Cancelling it stops the compile, unless another request waits for the same constraint.
        """
        check_whole("n", n, 1)
        future: Future[Started] = pending()
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the batch manager is closed")
            self._starting.add(future)
        future.add_done_callback(self._starting.discard)

        def job() -> Started:
            compiled, seconds = None, 0.0
            if constraint is not None:
                compiled, seconds = self._compile(constraint, backend, future)
            first = SequenceState(self._compiler.vocabulary, compiled, rules, prompt=prompt)
            return Started([first, *(first.fork() for _ in range(n - 1))], compiled, seconds)

        def job_then_warm() -> None:
            settle(future, job)
            if not future.cancelled() and future.exception() is None:
                compiled = future.result().compiled
                if compiled is not None:
                    compiled.warm()  # The model is reading the prompt by now.

        in_thread(job_then_warm)
        return future

    def fill(self, sequences: Sequence[SequenceState], allowance: int | None = None) -> BatchMasks:
        """The masks for the next token of each sequence, and for the one after each of its drafts.

        No row is empty. A sequence that is over, or fails here, gets one row of its stop tokens.
        With an `allowance`, in steps of work of about 10 ns, a sequence whose masks might take more
        is left `unfilled`: give it to `fill_sequences` on another thread, while the rest go on.
        """
        began = time.perf_counter()
        stretches = [sequence._stretch for sequence in sequences]
        while not (filled := fill_stretches(stretches, self._buffer, self._threads, allowance)):
            self._buffer = allocate_bitmask(2 * len(self._buffer), self._compiler.vocabulary.size)
        offsets, drafts, others, some_are_free, is_cut = filled
        row, unfilled = offsets.pop(), [] if allowance is None else others
        for index in others if allowance is None else ():
            sequences[index]._fill_with_care(self._buffer, offsets[index], drafts[index])
        if is_cut or others:
            offsets, row = self._close_gaps(offsets, drafts)

        if some_are_free:
            bound = (index for index, stretch in enumerate(stretches) if not stretch.is_free)
            rows = [offsets[at] + n for at in bound for n in range(len(drafts[at]) + 1)]
        else:
            rows = list(range(row))
        seconds = time.perf_counter() - began
        self._masks += len(rows)
        self._mask_seconds += seconds
        self._mask_times[_TIME_BOUNDS[bisect_left(_TIME_BOUNDS, seconds)]] += bool(rows)
        return BatchMasks(self._buffer[:row], offsets, drafts, rows, unfilled)

    def stats(self) -> BatchStats:
        """The totals so far."""
        with self._lock:
            return BatchStats(
                compiles=self._backends.total(),
                compile_cache_hits=self._hits,
                compile_seconds=self._compile_seconds,
                masks=self._masks,
                mask_seconds=self._mask_seconds,
                backends=dict(self._backends),
                mask_times=self._mask_times.copy(),
            )

    def close(self) -> None:
        """Cancel the compiles, end their worker processes, and take no more."""
        with self._lock:
            self._is_closed = True
        for future in self._starting.copy():
            future.cancel()
        self._compiler._stop_idle_workers()

    def __enter__(self) -> "BatchManager":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _after_fork(self) -> None:
        self._lock = Lock()
        self._starting: set[Future[Started]] = set()

    def _compile(
        self, constraint: Constraint, backend: str | None, waiter: Future[Started]
    ) -> tuple[CompiledConstraint, float]:
        began = time.perf_counter()
        compiled = cached = self._compiler.cached(constraint, backend)
        if compiled is None:
            compiling = self._compiler.submit(constraint, backend)
            on_cancel(waiter, compiling.cancel)
            compiled = compiling.result()
        seconds = time.perf_counter() - began
        with self._lock:
            self._backends[compiled.backend] += 1
            self._hits += cached is not None
            self._compile_seconds += seconds
        return compiled, seconds

    def _close_gaps(self, offsets: list[int], drafts: list[list[int]]) -> tuple[list[int], int]:
        """Move the rows together where drafts were cut. Returns the offsets, and the row count."""
        *packed, count = accumulate([len(own) + 1 for own in drafts], initial=0)
        mask = self._buffer
        for old, new, own in zip(offsets, packed, drafts, strict=True):
            if old != new:
                mask[new : new + len(own) + 1] = mask[old : old + len(own) + 1]
        return packed, count
