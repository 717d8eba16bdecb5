"""A least-recently-used cache, bounded in bytes, for values that grow as they are used.

Its lock is never held while a value is built, so a slow build delays only those who want that key.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import islice
from threading import Lock
from typing import Generic, Protocol, TypeVar

from maskwright.forking import reset_after_fork

_ENTRY_BYTES = 512
"""The bookkeeping of one entry, counted so that weightless values cannot pile up."""


_RECENT = 32
"""Values grow most just after they are handed out, so this many of the last ones are watched."""

_SWEEP = 8
"""Once in this many uses, the watched values are weighed, and as many of the others."""


class _Weighable(Protocol):
    @property
    def nbytes(self) -> int: ...


K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=_Weighable)


@dataclass(frozen=True)
class CacheInfo:
    """A cache's counts. A miss starts a build; joining a build in progress is a hit."""

    hits: int
    misses: int
    entries: int
    nbytes: int


@dataclass(slots=True, eq=False)
class _Entry(Generic[V]):
    value: V
    overhead: int
    weight: int = 0


@dataclass(slots=True)
class _Build(Generic[V]):
    """A value on its way. The building thread holds `running` until it knows the outcome."""

    running: Lock
    value: V | None = None
    error: Exception | None = None


class Cache(Generic[K, V]):
    """Maps keys to values, within `capacity` bytes. Any number of threads may share it."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lock = Lock()
        self._entries: OrderedDict[K, _Entry[V]] = OrderedDict()  # Least recently used first.
        self._rota: OrderedDict[_Entry[V], None] = OrderedDict()  # Least recently weighed first.
        self._recent: dict[_Entry[V], None] = {}  # Last handed out last.
        self._builds: dict[K, _Build[V]] = {}
        self._hits = self._misses = self._nbytes = self._uses = 0
        reset_after_fork(self)

    def get(self, key: K) -> V | None:
        """The value, if it is ready. Never waits for a build, and never counts a miss."""
        with self._lock:
            return self._hit(key)

    def get_or_build(self, key: K, key_bytes: int, build: Callable[[K], V]) -> V:
        """The value, built once however many threads ask. They share an error too; none is kept."""
        while True:
            with self._lock:
                if (value := self._hit(key)) is not None:
                    return value
                if (pending := self._builds.get(key)) is None:
                    pending = self._builds[key] = _Build(Lock())
                    pending.running.acquire()
                    self._misses += 1
                    break
                self._hits += 1
            with pending.running:
                if pending.error is not None:
                    raise pending.error
                if pending.value is not None:
                    return pending.value
            # The building thread was interrupted, which is no verdict on the key.
        try:
            pending.value = build(key)
            return pending.value
        except Exception as error:
            pending.error = error
            raise
        finally:
            with self._lock:
                self._builds.pop(key, None)
                pending.running.release()
                if pending.value is not None:
                    self._insert(key, _Entry(pending.value, key_bytes + _ENTRY_BYTES))

    def info(self) -> CacheInfo:
        """The counts so far, with each entry at its last known weight."""
        with self._lock:
            return CacheInfo(self._hits, self._misses, len(self._entries), self._nbytes)

    def _after_fork(self) -> None:
        """The threads that were building are gone, and one may have left an update half done."""
        if self._lock.locked():
            self._entries, self._rota, self._recent = OrderedDict(), OrderedDict(), {}
            self._nbytes = 0
        self._lock = Lock()
        self._builds = {}

    def _hit(self, key: K) -> V | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._hits += 1
        self._entries.move_to_end(key)
        self._settle(key, entry)
        return entry.value

    def _insert(self, key: K, entry: _Entry[V]) -> None:
        self._entries[key] = entry
        self._rota[entry] = None
        self._settle(key, entry)

    def _settle(self, key: K, entry: _Entry[V]) -> None:
        """Weigh the entry and the one before it, and now and then others. Evict to capacity.

        A value grows after it is handed out, so one that is never asked for again is weighed too.
        """
        self._uses += 1
        self._recent.pop(entry, None)
        if self._uses % _SWEEP == 0:
            for other in [*islice(self._rota, _SWEEP), *self._recent]:
                self._weigh(other)
        elif self._recent:
            self._weigh(next(reversed(self._recent)))
        self._weigh(entry)
        self._recent[entry] = None
        if len(self._recent) > _RECENT:
            del self._recent[next(iter(self._recent))]
        if entry.weight > self._capacity:  # It can never fit, so it need not push the others out.
            self._evict(key)
        while self._nbytes > self._capacity:
            self._evict(next(iter(self._entries)))

    def _weigh(self, entry: _Entry[V]) -> None:
        weight = entry.overhead + entry.value.nbytes
        self._nbytes += weight - entry.weight
        entry.weight = weight
        self._rota.move_to_end(entry)

    def _evict(self, key: K) -> None:
        entry = self._entries.pop(key)
        del self._rota[entry]
        self._recent.pop(entry, None)
        self._nbytes -= entry.weight
