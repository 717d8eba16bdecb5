"""A text that is being read, and the errors that point into it."""

from dataclasses import dataclass

from maskwright.errors import ConstraintError, LimitError, UnsupportedError
from maskwright.limits import Limits


@dataclass(frozen=True)
class Source:
    """A regex or a grammar. `pointer` is its place in the JSON document that holds it, if any."""

    text: str
    limits: Limits
    pointer: str = ""
    whole: "Source | None" = None
    start: int = 0

    def excerpt(self, start: int, end: int) -> "Source":
        """A part of the text, whose errors still point into the whole."""
        return Source(self.text[start:end], self.limits, self.pointer, self, start)

    def locate(self, offset: int) -> str:
        """The location of a character, as `ConstraintError` gives it."""
        if self.whole is not None:
            return self.whole.locate(self.start + offset)
        line = self.text.count("\n", 0, offset) + 1
        column = offset - self.text.rfind("\n", 0, offset)
        place = f"line {line}, column {column}"
        return f"{self.pointer}, {place}" if self.pointer else place

    def error(self, reason: str, offset: int) -> ConstraintError:
        """The error for something malformed."""
        return ConstraintError(reason, self.locate(offset))

    def unsupported(self, reason: str, offset: int) -> UnsupportedError:
        """The error for something well formed that cannot be enforced."""
        return UnsupportedError(reason, self.locate(offset))

    def past(self, limit: str, what: str, offset: int) -> LimitError:
        """The error for `what`, which went past the field `limit` of the limits."""
        return LimitError.past(limit, getattr(self.limits, limit), what, self.locate(offset))
