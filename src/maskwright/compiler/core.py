"""Compiles constraints for one vocabulary: chooses the backend, and keeps the results.

A constraint's backend depends on that constraint alone, never on what was compiled before it.
"""

from concurrent.futures import Future
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, cast

from maskwright.backends.catalog import BACKENDS, build_backend, fallbacks, known_backend
from maskwright.backends.interface import Backend, BackendConstraint, CompiledConstraint
from maskwright.cache import Cache, CacheInfo
from maskwright.compiler.background import Background
from maskwright.compiler.compiled import Compiled
from maskwright.compiler.futures import pending, settle
from maskwright.constraints import Constraint
from maskwright.constraints.size import checked_size
from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.forking import reset_after_fork
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

if TYPE_CHECKING:
    from maskwright.backends.native import NativeBackend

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
        self._background = Background(limits)
        self._after_fork()
        reset_after_fork(self)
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

    def submit(
        self, constraint: Constraint, backend: str | None = None
    ) -> Future[CompiledConstraint]:
        """`compile` in the background: a large constraint is lowered in a worker process.

        The future can be cancelled until it is done. That kills the worker, unless another caller
        waits for the same constraint.
        """
        job = partial(self.compile, constraint, backend)
        try:
            checked_size(constraint, self._limits)
            if (compiled := self.cached(constraint, backend)) is None:
                return self._background.submit(self._key(constraint, backend), job)
        except (TypeError, ValueError):
            compiled = None  # `compile` raises the same at once, into the future.
        future: Future[CompiledConstraint] = pending()
        settle(future, lambda: compiled or job())
        return future

    def cached(
        self, constraint: Constraint, backend: str | None = None
    ) -> CompiledConstraint | None:
        """What `compile` would return, if that is in the cache. Never compiles and never waits."""
        return self._cache.get(self._key(constraint, backend))

    def cache_info(self) -> CacheInfo:
        """The cache's `hits`, `misses`, `entries` and `nbytes`."""
        return self._cache.info()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Compiler, limits=self._limits), (self._vocabulary, self._default)

    def _stop_idle_workers(self) -> None:
        self._background.stop_idle_workers()

    def _after_fork(self) -> None:
        self._building = {name: Lock() for name in BACKENDS}

    def _key(self, constraint: Constraint, backend: str | None) -> _Key:
        return constraint, self._default if backend is None else known_backend(backend)

    def _build(self, key: _Key) -> CompiledConstraint:
        constraint, name = key
        built, notes = self._compile_with(constraint, name)
        warnings = (*notes, *built.warnings)
        return Compiled(built, constraint, name, self._limits, self._vocabulary, warnings)

    def _compile_with(
        self, constraint: Constraint, name: str
    ) -> tuple[BackendConstraint, tuple[str, ...]]:
        """The backend's result, and the reason if `auto` has fallen back on a peer."""
        if name not in ("auto", "native"):
            return self._backend(name).compile(constraint), ()
        native = cast("NativeBackend", self._backend("native"))
        try:
            lowered = self._background.lower(constraint, native.token_names)
            return native.load_lowered(constraint, lowered), ()
        except UnsupportedError as refusal:
            for peer in fallbacks(constraint) if name == "auto" else ():
                try:
                    built = self._backend(peer).compile(constraint)
                except ConstraintError:  # It is not installed, or it refuses too.
                    continue
                return built, (f"auto chose {peer}, since native refused: {refusal}",)
            raise

    def _backend(self, name: str) -> Backend:
        if name not in self._backends:
            with self._building[name]:
                if name not in self._backends:
                    self._backends[name] = build_backend(name, self._vocabulary, self._limits)
        return self._backends[name]
