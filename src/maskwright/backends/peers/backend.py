"""The steps of a compile that every peer shares: lower, translate, refuse with the place."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Generic, NamedTuple, TypeVar

from maskwright.backends.peers.matcher import PeerConstraint, PeerState
from maskwright.backends.peers.refusal import Refusal, locate
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.constraints import Constraint
from maskwright.errors import UnsupportedError
from maskwright.languages import lower
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.program.nodes import Distinct
from maskwright.vocabulary import Vocabulary

Source = TypeVar("Source")


class Loaded(NamedTuple):
    """What a peer made of a source: a way to start a `PeerState`, and about how large that is."""

    start: Callable[[], PeerState]
    nbytes: Callable[[], int]


class PeerBackend(ABC, Generic[Source]):
    """A `Backend` around another engine, which reads constraints as a `Source`."""

    name: ClassVar[str]

    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        self._tokens = PeerTokens(vocabulary)
        self._limits = limits

    def compile(self, constraint: Constraint) -> PeerConstraint:
        """Raises `ConstraintError` as native does, and for whatever the peer cannot enforce."""
        try:
            source, warnings = self._prepare(constraint)
            loaded = self._load(source)
        except Refusal as refusal:
            reason = f"the {self.name} backend cannot enforce {refusal.what}"
            raise UnsupportedError(reason, locate(refusal, constraint, self._prepare)) from None
        return PeerConstraint(self.name, warnings, self._tokens, loaded.start, loaded.nbytes)

    def _prepare(self, constraint: Constraint) -> tuple[Source, tuple[str, ...]]:
        """The peer's source for the constraint, and the warnings."""
        lowered = lower(constraint, self._limits, self._tokens.names)
        if any(isinstance(node, Distinct) for node in lowered.program.nodes):
            raise Refusal("that keys or items do not repeat in this style", "uniqueItems")
        try:
            source, notes = self._write(constraint, lowered.program)
        except RecursionError:
            raise Refusal("a constraint that nests this deeply") from None
        own = (f"the {self.name} backend {note}" for note in sorted(notes))
        return source, (*lowered.warnings, *own)

    @abstractmethod
    def _write(self, constraint: Constraint, program: Program) -> tuple[Source, set[str]]:
        """The peer's source, and notes that each end the sentence "the backend …"."""

    @abstractmethod
    def _load(self, source: Source) -> Loaded:
        """Have the peer compile the source. Raises a `Refusal` if it will not."""
