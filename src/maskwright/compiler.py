"""Compiles constraints for one vocabulary: chooses the backend, and keeps the results.

A constraint's backend depends on that constraint alone, never on what was compiled before it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from threading import Lock

from maskwright.backends.catalog import BACKENDS, build_backend, fallbacks, known_backend
from maskwright.backends.interface import Backend, CompiledConstraint, Matcher
from maskwright.cache import Cache, CacheInfo
from maskwright.constraints import Constraint
from maskwright.constraints.size import checked_size
from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

_DEFAULT_LIMITS = Limits()
_Key = tuple[Constraint, str]


class Compiler:
    """Turns constraints into masks over one vocabulary. Any number of threads may share it.

    `backend` is `native`, `guidance`, `xgrammar`, `outlines`, or `auto`: native, and an installed
    peer only for what native does not support. The default backend is built here, and each of
    the others when it is first used.
    """

    def __init__(
        self, vocabulary: Vocabulary, backend: str = "auto", *, limits: Limits = _DEFAULT_LIMITS
    ) -> None:
        if not isinstance(vocabulary, Vocabulary):
            found = type(vocabulary).__name__
            raise TypeError(f"expected a Vocabulary, not {found}: see Vocabulary.from_tokenizer")
        self._vocabulary = vocabulary
        self._limits = limits
        self._default = known_backend(backend)
        self._backends: dict[str, Backend] = {}
        self._building = {name: Lock() for name in BACKENDS}
        self._cache: Cache[_Key, CompiledConstraint] = Cache(limits.cache_bytes)
        self._backend("native" if backend == "auto" else backend)

    @property
    def vocabulary(self) -> Vocabulary:
        """The tokens that the masks range over."""
        return self._vocabulary

    @property
    def limits(self) -> Limits:
        """The bounds on work and memory."""
        return self._limits

    @property
    def backend(self) -> str:
        """The backend for constraints that name none."""
        return self._default

    def compile(self, constraint: Constraint, backend: str | None = None) -> CompiledConstraint:
        """The compiled constraint, from the cache if it is there.

        Raises `ConstraintError` for a constraint that is malformed or would not be enforced.
        """
        size = checked_size(constraint, self._limits)
        return self._cache.get_or_build(self._key(constraint, backend), size, self._build)

    def cached(
        self, constraint: Constraint, backend: str | None = None
    ) -> CompiledConstraint | None:
        """What `compile` would return, if that is in the cache. Never compiles and never waits."""
        return self._cache.get(self._key(constraint, backend))

    def cache_info(self) -> CacheInfo:
        """The cache's `hits`, `misses`, `entries` and `nbytes`."""
        return self._cache.info()

    def _key(self, constraint: Constraint, backend: str | None) -> _Key:
        return constraint, self._default if backend is None else known_backend(backend)

    def _build(self, key: _Key) -> CompiledConstraint:
        constraint, name = key
        if name != "auto":
            return self._backend(name).compile(constraint)
        try:
            return self._backend("native").compile(constraint)
        except UnsupportedError as refusal:
            for peer in fallbacks(constraint):
                try:
                    compiled = self._backend(peer).compile(constraint)
                except ConstraintError:  # It is not installed, or it refuses too.
                    continue
                return _Fallback(compiled, f"auto chose {peer}, since native refused: {refusal}")
            raise

    def _backend(self, name: str) -> Backend:
        if name not in self._backends:
            with self._building[name]:
                if name not in self._backends:
                    self._backends[name] = build_backend(name, self._vocabulary, self._limits)
        return self._backends[name]


@dataclass(frozen=True)
class _Fallback:
    """What a peer compiled in native's place. Its first warning gives the reason."""

    _compiled: CompiledConstraint
    _reason: str

    @property
    def backend(self) -> str:
        return self._compiled.backend

    @property
    def warnings(self) -> tuple[str, ...]:
        return (self._reason, *self._compiled.warnings)

    @property
    def nbytes(self) -> int:
        return self._compiled.nbytes

    def matcher(self, stop_token_ids: Iterable[int] = ()) -> Matcher:
        return self._compiled.matcher(stop_token_ids)
