"""What the schemas of one compile share: its budget, its current keyword and its regex solver."""

from collections.abc import Callable
from typing import Any, TypeVar

from maskwright.errors import LimitError, UnsupportedError
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema.terms import NOWHERE, Path, locate
from maskwright.program.nodes import PLENTY
from maskwright.program.regular import ANYTHING, UNBOUNDED, Regular
from maskwright.program.solver import Solver

_Answer = TypeVar("_Answer", bool, int)


class SchemaContext:
    """`place` is the keyword being worked on, to which a refusal points."""

    def __init__(self, budget: Budget, quote_from: str | None = None) -> None:
        self.quote_from = quote_from
        self.budget = budget
        self.limits = budget.limits
        self.place: Path = NOWHERE
        self._solver = Solver(budget.limits)
        self._answers: dict[tuple[object, ...], Any] = {}

    def spend(self, steps: float) -> None:
        """Charge the budget, and locate its refusal at the current keyword."""
        try:
            self.budget.spend(steps)
        except LimitError:
            what = "the subschemas combine in too many ways to enforce exactly"
            raise self.past("compile_work", what) from None

    def past(self, limit: str, what: str) -> LimitError:
        """The error for going past a limit here."""
        return LimitError.past(limit, getattr(self.limits, limit), what, locate(self.place))

    def unsupported(self, reason: str) -> UnsupportedError:
        """The error for something here that cannot be enforced."""
        return UnsupportedError(reason, locate(self.place))

    def matches(self, language: Regular, text: str) -> bool:
        """Whether the text is in the language."""
        return language is ANYTHING or self._ask(Solver.matches, language, text)

    def has_text(self, language: Regular, least: int = 0, most: int = UNBOUNDED) -> bool:
        """Whether the language has a text of from `least` to `most` characters."""
        if language is ANYTHING:
            return least <= most
        return not self._ask(Solver.is_empty, language, least, most)

    def count(self, language: Regular, least: int = 0, most: int = UNBOUNDED) -> int:
        """How many texts of such a length the language has, up to `PLENTY`."""
        if language is ANYTHING and most > 1:
            return PLENTY
        return self._ask(Solver.count, language, least, most, PLENTY)

    def _ask(self, question: Callable[..., _Answer], *arguments: object) -> _Answer:
        key = (question, *arguments)
        answer: _Answer | None = self._answers.get(key)
        if answer is None:
            self.spend(1)
            try:
                answer = self._answers[key] = question(self._solver, *arguments)
            except LimitError as error:
                raise LimitError(error.reason, locate(self.place)) from None
        return answer
