"""The errors that refuse a constraint. Each says what is wrong and where."""


class ConstraintError(ValueError):
    """A constraint is malformed, admits no output, or cannot be enforced.

    `location` is a JSON pointer (empty for the whole document), `line L, column C`, or both.
    """

    def __init__(self, reason: str, location: str = "") -> None:
        super().__init__(reason, location)
        self.reason = reason
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}" if self.location else self.reason


class UnsupportedError(ConstraintError):
    """The constraint is well formed, but this backend cannot enforce it exactly."""


class LimitError(ConstraintError):
    """The constraint is past one of the `Limits`, which the message names."""

    @classmethod
    def past(cls, limit: str, value: float, what: str, location: str = "") -> "LimitError":
        """The error for `what`, which went past the field `limit`, now set to `value`."""
        return cls(f"{what} (the limit {limit} is {value:,})", location)


def line_and_column(text: str, offset: int) -> str:
    """The location of the character at `offset`."""
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"
