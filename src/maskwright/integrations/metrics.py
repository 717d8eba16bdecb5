"""What a plugin adds to its host's `/metrics`, through the registry that the host reads.

Import it only in a process that the host has set up: `prometheus_client` decides on import whether
it shares its values with other processes.
"""

import time
from concurrent.futures import Future

from prometheus_client import Counter, Histogram

from maskwright.backends.interface import CompiledConstraint
from maskwright.compiler import Compiler
from maskwright.constraints import Constraint

_SECONDS = [float(f"{digit}e{power}") for power in range(-5, 2) for digit in (1, 3)]

COMPILE_SECONDS = Histogram(
    "maskwright_compile_duration_seconds",
    "Time to compile a constraint that was new.",
    buckets=_SECONDS,
)
MASK_SECONDS = Histogram(
    "maskwright_mask_duration_seconds", "Time to fill the masks of one step.", buckets=_SECONDS
)
REFUSALS = Counter("maskwright_refusals", "Requests whose constraint could not be enforced.")
FAILURES = Counter("maskwright_failures", "Constrained outputs that ended in an error.")


def timed_submit(compiler: Compiler, constraint: Constraint) -> "Future[CompiledConstraint]":
    """`compiler.submit`, which also records how long a compile takes."""
    start, is_new = time.perf_counter(), compiler.cached(constraint) is None
    pending = compiler.submit(constraint)
    if is_new:
        pending.add_done_callback(lambda _: COMPILE_SECONDS.observe(time.perf_counter() - start))
    return pending
