"""A batch of sequences: compiles their constraints in the background, and fills their masks.

The manager keeps no reference to a sequence, so one that is dropped leaves nothing behind.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Lock
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import NativeMatcher, fill_rows
from maskwright.bitmask import allocate_bitmask
from maskwright.compiler import Compiler
from maskwright.constraints import Constraint
from maskwright.decoding.background import Background
from maskwright.decoding.cpus import usable_cpus
from maskwright.decoding.rules import DecodingRules, check_whole
from maskwright.decoding.sequence import SequenceState

T = TypeVar("T")

_DEFAULT_RULES = DecodingRules()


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
        self._background = Background()
        self._buffer = allocate_bitmask(1, compiler.vocabulary.size)
        self._lock = Lock()
        self._backends: Counter[str] = Counter()
        self._hits = self._masks = 0
        self._compile_seconds = self._mask_seconds = 0.0

    def start(
        self,
        constraint: Constraint | None,
        rules: DecodingRules = _DEFAULT_RULES,
        *,
        n: int = 1,
        backend: str | None = None,
    ) -> Future[Started]:
        """Compile the constraint once, in the background, and make `n` sequences under it.

        The future raises `ConstraintError` or `RequestError` for a request that is refused.
        """
        check_whole("n", n, 1)

        def job() -> Started:
            compiled, seconds = (
                self._compile(constraint, backend) if constraint is not None else (None, 0.0)
            )
            first = SequenceState(self._compiler.vocabulary, compiled, rules)
            return Started([first, *(first.fork() for _ in range(n - 1))], compiled, seconds)

        return self._background.submit(job)

    def _aside(self, job: Callable[[], T]) -> Future[T]:
        """Run other long work in Python as a compile is run: in turns with the steps."""
        return self._background.submit(job)

    def stepping(self) -> AbstractContextManager[None]:
        """Wrap each step in this, so that compiles take turns with it and do not stall it."""
        return self._background.paused()

    def fill(self, sequences: Sequence[SequenceState]) -> BatchMasks:
        """The masks for the next token of each sequence, and for the one after each of its drafts.

        No row is empty. A sequence that is over, or fails here, gets one row of its stop tokens.
        """
        began = time.perf_counter()
        drafts = [sequence._take_drafts() for sequence in sequences]
        offsets = _offsets(drafts)
        if offsets[-1] > len(self._buffer):
            self._buffer = allocate_bitmask(2 * offsets[-1], self._compiler.vocabulary.size)
        mask = self._buffer

        for index, count in self._fill_rows(sequences, offsets, drafts).items():
            del drafts[index][count:]
        for sequence, kept in zip(sequences, drafts, strict=True):
            sequence._check_matcher()
            if sequence.is_finished:
                kept.clear()

        # Rows were set aside for every draft. Close the gaps that the cuts have left.
        packed = _offsets(drafts)
        rows: list[int] = []
        for index, sequence in enumerate(sequences):
            first, end = packed[index], packed[index + 1]
            if first != offsets[index]:
                mask[first:end] = mask[offsets[index] : offsets[index] + end - first]
            if sequence.is_finished or not sequence._position.is_free:
                rows += range(first, end)
                for row in range(first, end):
                    # Sampling a stop token from an empty row then fails the sequence, in `commit`.
                    if sequence.is_finished or not mask[row].any():
                        sequence._position.allow_stops(mask, row)

        self._masks += len(rows)
        self._mask_seconds += time.perf_counter() - began
        return BatchMasks(mask[: packed[-1]], packed[:-1], drafts, rows)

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
            )

    def close(self) -> None:
        """Cancel the compiles that have not begun, and take no more."""
        self._background.close()

    def __enter__(self) -> "BatchManager":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _compile(
        self, constraint: Constraint, backend: str | None
    ) -> tuple[CompiledConstraint, float]:
        began = time.perf_counter()
        cached = self._compiler.cached(constraint, backend)
        compiled = cached or self._compiler.compile(constraint, backend)
        seconds = time.perf_counter() - began
        with self._lock:
            self._backends[compiled.backend] += 1
            self._hits += cached is not None
            self._compile_seconds += seconds
        return compiled, seconds

    def _fill_rows(
        self, sequences: Sequence[SequenceState], offsets: list[int], drafts: list[list[int]]
    ) -> dict[int, int]:
        """Fill the rows of the live sequences. Returns, by index, how many drafts each allows."""
        counts = {}
        native = {}
        for index, sequence in enumerate(sequences):
            if sequence.is_finished:
                continue
            position = sequence._position
            if isinstance(position.matcher, NativeMatcher) and position.follows_matcher:
                native[index] = (position.matcher, offsets[index], drafts[index])
                continue
            with sequence._contained():
                counts[index] = position.fill_with_drafts(
                    self._buffer, offsets[index], drafts[index]
                )
        if native:
            passed = fill_rows(list(native.values()), self._buffer, self._threads)
            counts.update(zip(native, passed, strict=True))
        return counts


def _offsets(drafts: list[list[int]]) -> list[int]:
    """Each sequence's first row, and then the count of all rows."""
    offsets = [0]
    for tokens in drafts:
        offsets.append(offsets[-1] + len(tokens) + 1)
    return offsets
