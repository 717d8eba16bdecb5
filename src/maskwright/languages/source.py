"""A text that is being read, and the errors that point into it."""

from dataclasses import dataclass

from maskwright.errors import ConstraintError, LimitError, UnsupportedError, line_and_column
from maskwright.languages.budget import Budget
from maskwright.limits import Limits


@dataclass(frozen=True)
class Source:
    """A regex or a grammar. `pointer` is its place in the JSON document that holds it, if any."""

    text: str
    budget: Budget
    pointer: str = ""
    whole: "Source | None" = None
    start: int = 0

    @property
    def limits(self) -> Limits:
        """The limits under which it is read."""
        return self.budget.limits

    def spend(self, steps: float, offset: int) -> None:
        """Count the work of reading up to a character."""
        try:
            self.budget.spend(steps)
        except LimitError as error:
            raise LimitError(error.reason, self.locate(offset)) from None

    def excerpt(self, start: int, end: int) -> "Source":
        """A part of the text, whose errors still point into the whole."""
        return Source(self.text[start:end], self.budget, self.pointer, self, start)

    def locate(self, offset: int) -> str:
        """The location of a character, as `ConstraintError` gives it."""
        if self.whole is not None:
            return self.whole.locate(self.start + offset)
        place = line_and_column(self.text, offset)
        return f"{self.pointer}, {place}" if self.pointer else place

    def note(self, offset: int) -> str:
        """A location for later use. Finding it takes work, which is counted."""
        self.spend(1 + offset // 4096, offset)
        return self.locate(offset)

    def error(self, reason: str, offset: int) -> ConstraintError:
        """The error for something malformed."""
        return ConstraintError(reason, self.locate(offset))

    def unsupported(self, reason: str, offset: int) -> UnsupportedError:
        """The error for something well formed that cannot be enforced."""
        return UnsupportedError(reason, self.locate(offset))

    def too_deep(self, what: str, offset: int) -> LimitError:
        """The error for `what`, which went past the limit `nesting`."""
        reason = f"{what} nests too deeply"
        return LimitError.past("nesting", self.limits.nesting, reason, self.locate(offset))
