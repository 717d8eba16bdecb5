"""Questions about regular languages, which the kernel answers under one budget per compile."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from maskwright import _kernel
from maskwright.errors import LimitError
from maskwright.limits import Limits
from maskwright.program.regular import UNBOUNDED, Regular

_Answer = TypeVar("_Answer")


class Solver:
    """Raises `LimitError`, at `location`, once its answers have cost `automaton_work`."""

    def __init__(self, limits: Limits) -> None:
        self._budget = limits.automaton_work

    @cached_property
    def _kernel(self) -> _kernel.Solver:
        return _kernel.Solver(self._budget)

    def is_empty(
        self, language: Regular, least: int = 0, most: int = UNBOUNDED, location: str = ""
    ) -> bool:
        """Whether the language has no text of from `least` to `most` characters."""
        return self._ask(lambda: self._kernel.is_empty(language.code, least, most), location)

    def matches(self, language: Regular, text: str, location: str = "") -> bool:
        """Whether the text is in the language."""
        points = text.encode("utf-32-le", "surrogatepass")
        return self._ask(lambda: self._kernel.matches(language.code, points), location)

    def count(self, language: Regular, least: int, most: int, cap: int, location: str = "") -> int:
        """How many texts of from `least` to `most` characters it has, up to `cap` (< 2**40)."""
        return self._ask(lambda: self._kernel.count(language.code, least, most, cap), location)

    def _ask(self, question: Callable[[], _Answer], location: str) -> _Answer:
        try:
            return question()
        except _kernel.OutOfWork:
            what = "the patterns are too costly to analyse"
            raise LimitError.past("automaton_work", self._budget, what, location) from None
