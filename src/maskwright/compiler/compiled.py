"""What `Compiler.compile` returns: a backend's result, with what it takes to make it again."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from maskwright.backends.interface import BackendConstraint, CompiledConstraint, Matcher
from maskwright.constraints import Constraint
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

if TYPE_CHECKING:
    from maskwright.compiler.core import Compiler


@dataclass(frozen=True, eq=False, repr=False)
class Compiled:
    """See `CompiledConstraint`. It pickles as its source, and unpickling compiles that again."""

    _built: BackendConstraint
    _constraint: Constraint
    _requested_backend: str
    _limits: Limits
    vocabulary: Vocabulary
    warnings: tuple[str, ...]

    @property
    def backend(self) -> str:
        """The name of the backend that enforces it."""
        return self._built.backend

    @property
    def nbytes(self) -> int:
        """About how much memory it holds now."""
        return self._built.nbytes

    def warm(self) -> None:
        """Make the masks that an output is likely to need."""
        self._built.warm()

    def matcher(self, stop_token_ids: Iterable[int] = ()) -> Matcher:
        """A matcher at the start of the output."""
        return self._built.matcher(stop_token_ids)

    def __deepcopy__(self, memo: object) -> "Compiled":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.vocabulary, self._limits, self._requested_backend, self._constraint)

    def __repr__(self) -> str:
        return f"<{type(self._constraint).__name__} compiled by {self.backend}>"


def _restore(
    vocabulary: Vocabulary, limits: Limits, backend: str, constraint: Constraint
) -> CompiledConstraint:
    return _compiler(vocabulary, limits, backend).compile(constraint)


@lru_cache(maxsize=1)
def _compiler(vocabulary: Vocabulary, limits: Limits, backend: str) -> "Compiler":
    """The constraints of one pickle share their vocabulary, so they can share a compiler too."""
    from maskwright.compiler.core import Compiler

    return Compiler(vocabulary, backend, limits=limits)
