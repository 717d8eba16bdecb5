"""Counts the work of one compile, so that a costly constraint is refused instead of stalling."""

from collections.abc import Callable

from maskwright.errors import LimitError
from maskwright.limits import Limits


class Budget:
    """Counts steps of a few microseconds each against the caller's `compile_work`.

    `error` makes the exception for going past it, where the default `LimitError` does not serve.
    """

    def __init__(self, limits: Limits, error: Callable[[], Exception] | None = None) -> None:
        self.limits = limits
        self.spent: float = 0
        self._error = error
        self._paid: set[str] = set()

    def spend(self, steps: float = 1) -> None:
        """Raises once the steps add up to too many."""
        self.spent += steps
        if self.spent > self.limits.compile_work:
            if self._error is not None:
                raise self._error()
            what = "the constraint is too large to build"
            raise LimitError.past("compile_work", self.limits.compile_work, what)

    def spend_once(self, name: str, steps: int) -> None:
        """Count work whose result is kept under this name, the first time only."""
        if name not in self._paid:
            self._paid.add(name)
            self.spend(steps)
