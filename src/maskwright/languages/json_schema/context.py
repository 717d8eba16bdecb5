"""What the schemas of one compile share: its budget, its warnings, and its work on patterns."""

from collections.abc import Callable
from typing import Any, TypeVar

from maskwright.constraints.json_text import Path, locate
from maskwright.errors import ConstraintError, LimitError, UnsupportedError
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema.faults import Fault, Policy, refuse
from maskwright.languages.json_schema.terms import NOWHERE
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.regex.measures import surely_has_text
from maskwright.languages.source import Source
from maskwright.program.nodes import PLENTY, Node
from maskwright.program.regular import ANYTHING, UNBOUNDED, Regular
from maskwright.program.solver import Solver

_Answer = TypeVar("_Answer", bool, int)

_COST_OF_A_PLAIN_STEP = 1 / 8
"""Parsing a pattern is charged at this rate for one step per character, and in full beyond that.

`source_bytes` already bounds work that is linear in the schema. At the full rate, a large schema of
ordinary patterns would be refused.
"""


class SchemaContext:
    """`path` is the keyword being worked on, to which a refusal points.

    `quote_from` is the text that `"x-quote-from": true` stands for. `origins` has the containers of
    the schema being lowered, each with the path of a subschema that it was written for.
    """

    def __init__(
        self,
        budget: Budget,
        warnings: list[str],
        quote_from: str | None = None,
        policy: Policy = refuse,
    ) -> None:
        self.warnings = warnings
        self.budget = budget
        self.limits = budget.limits
        self.path: Path = NOWHERE
        self._solver: Solver | None = None  # Most schemas never ask it anything.
        self._answers: dict[tuple[object, ...], Any] = {}
        self._patterns: dict[tuple[str, Dialect], Regular] = {}
        self.quote_from = quote_from
        self.origins: list[tuple[Node, Path]] = []
        self.has_faults = False
        self._policy = policy

    @property
    def has_patterns(self) -> bool:
        """Whether any pattern has been read."""
        return bool(self._patterns)

    def pattern(self, pattern: str, path: Path, dialect: Dialect = Dialect.SCHEMA) -> Regular:
        """The strings in which a `pattern` finds a match. Each is read and charged only once."""
        language = self._patterns.get((pattern, dialect))
        if language is None:
            before = self.budget.spent
            source = Source(pattern, self.budget, locate(path))
            try:
                language = parse_dialect(source, dialect, "", self.warnings)
            except ConstraintError as error:
                self.fault(error, locate(path))
                return ANYTHING
            plain_steps = min(self.budget.spent - before, len(pattern))
            self.budget.spent -= plain_steps * (1 - _COST_OF_A_PLAIN_STEP)
            language = ANYTHING if language == ANYTHING else language
            self._patterns[pattern, dialect] = language
        return language

    def fault(
        self, error: ConstraintError, culprit: str | None = None, key: str | None = None
    ) -> None:
        """Hand a fault to the policy. If that returns, go on as if the culprit were not there.

        The culprit is by default at the error's location. A `LimitError` is always raised.
        """
        if isinstance(error, LimitError):
            raise error
        self.has_faults = True
        self._policy(Fault(error, error.location if culprit is None else culprit, key))

    def spend(self, steps: float) -> None:
        """Charge the budget, and locate its refusal at the current keyword."""
        try:
            self.budget.spend(steps)
        except LimitError:
            what = "the subschemas combine in too many ways to enforce exactly"
            raise self.past("compile_work", what) from None

    def past(self, limit: str, what: str) -> LimitError:
        """The error for going past a limit here."""
        return LimitError.past(limit, getattr(self.limits, limit), what, locate(self.path))

    def unsupported(self, reason: str) -> UnsupportedError:
        """The error for something here that cannot be enforced."""
        return UnsupportedError(reason, locate(self.path))

    def matches(self, language: Regular, text: str) -> bool:
        """Whether the text is in the language."""
        return language is ANYTHING or self._ask(Solver.matches, language, text)

    def has_text(self, language: Regular, least: int = 0, most: int = UNBOUNDED) -> bool:
        """Whether the language has a text of from `least` to `most` characters."""
        if language is ANYTHING:
            return least <= most
        if least == 0 and most == UNBOUNDED and surely_has_text(language):
            return True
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
            self._solver = self._solver or Solver(self.limits)
            try:
                answer = self._answers[key] = question(self._solver, *arguments)
            except LimitError as error:
                raise LimitError(error.reason, locate(self.path)) from None
        return answer
