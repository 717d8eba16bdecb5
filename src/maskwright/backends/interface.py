"""The seam between the backends and everything that uses masks."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from maskwright.constraints import Constraint
from maskwright.vocabulary import Vocabulary


class Matcher(Protocol):
    """One sequence's position in a constraint. Use it from one thread at a time.

    Its stop tokens are the vocabulary's EOS ids plus the request's own. Each is allowed exactly
    when the output is complete, and never as text. After one is accepted the matcher is finished:
    its mask holds the stop tokens only, and accepting another one succeeds and counts as a token.
    """

    def fill_bitmask(self, mask: NDArray[np.int32], row: int = 0) -> None:
        """Overwrite one row with the tokens allowed next. Words past the vocabulary become 0."""

    def accept(self, token: int) -> bool:
        """Advance by one token. False, for any id that is not allowed, changes nothing."""

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of the tokens would be accepted in turn. Changes nothing."""

    def rollback(self, n: int) -> None:
        """Undo the last `n` accepted tokens, and any failure that they led to."""

    def fork(self) -> "Matcher":
        """An independent copy, with the same history."""

    def forced_tokens(self) -> list[int]:
        """The text that must come next, split as the tokenizer would. Never a stop token."""

    def completion(self) -> list[int]:
        """A short run of tokens after which the output is complete, without the stop token."""

    @property
    def is_accepting(self) -> bool:
        """Whether the output is complete, so that a stop token may come next."""

    @property
    def is_finished(self) -> bool:
        """Whether a stop token has been accepted."""

    @property
    def error(self) -> str | None:
        """Why the matcher failed, if it did. It then masks in stop tokens and accepts nothing."""


class BackendConstraint(Protocol):
    """What a backend makes of a constraint. Any number of threads may share it."""

    @property
    def backend(self) -> str:
        """The name of the backend that enforces it."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is ignored as an annotation, or enforced more narrowly than was asked."""

    @property
    def nbytes(self) -> int:
        """About how much memory it holds now. This can grow as it is used."""

    def warm(self) -> None:
        """Make the masks that an output is likely to need, so that its steps do not have to.

        It takes about a millisecond, and at most some tens of them, without the GIL. It changes
        no mask, and only the first call does anything.
        """

    def matcher(self, stop_token_ids: Iterable[int] = ()) -> Matcher:
        """A matcher at the start of the output."""


class CompiledConstraint(BackendConstraint, Protocol):
    """A constraint bound to a vocabulary. Any number of threads may share it."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The tokens that its masks range over."""


class Backend(Protocol):
    """An engine, built from a `Vocabulary` and `Limits`. Any number of threads may share it."""

    def compile(self, constraint: Constraint) -> BackendConstraint:
        """Raises `ConstraintError` for whatever it would not enforce."""
