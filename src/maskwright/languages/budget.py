"""The work that reading and building one regex, grammar or tag may take."""

from maskwright.errors import LimitError
from maskwright.limits import Limits


class Budget:
    """Counts steps of a few microseconds each against `compile_work`."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.spent = 0
        self._paid: set[str] = set()

    def spend(self, steps: int) -> None:
        """Raises `LimitError` once the steps add up to too many."""
        self.spent += steps
        if self.spent > self.limits.compile_work:
            what = "the constraint is too large to build"
            raise LimitError.past("compile_work", self.limits.compile_work, what)

    def spend_once(self, name: str, steps: int) -> None:
        """Count work whose result is kept under this name, the first time only."""
        if name not in self._paid:
            self._paid.add(name)
            self.spend(steps)
