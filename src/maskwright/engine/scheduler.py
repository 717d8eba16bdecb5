"""Decides which sequences run in a step, and how many tokens each gets.

A free place goes to the group that has the fewest sequences running, and within a group to the one
that came first. A group with no place takes one from a group that has several. When the caches are
full the newest sequence gives its own up and waits, so the oldest always moves on, and every
sequence finishes. The prefix cache has the room that is left.
"""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import takewhile

from maskwright.engine.generation import Generation
from maskwright.engine.models.interface import BlockCache, KVCache
from maskwright.engine.prefix_cache import BLOCK_TOKENS, PrefixCache
from maskwright.engine.task import Task

_FEWEST_SHARED = 4
"""Fewer tokens are read sooner than they are waited for."""


@dataclass(frozen=True)
class Share:
    """A sequence's part in one step."""

    task: Task
    tokens: list[int]
    """The pending tokens that the model reads now."""
    samples: bool
    """Whether those are all of them, so that a new token can be chosen."""
    draft_room: int


class Scheduler:
    """Holds every sequence that is not over. `drafts` gives the most that one may have."""

    def __init__(
        self,
        new_cache: Callable[[], KVCache],
        prefixes: PrefixCache | None,
        *,
        max_seqs: int,
        step_tokens: int,
        cache_tokens: int,
        drafts: Callable[[Task], int],
    ) -> None:
        self._new_cache = new_cache
        self.prefixes = prefixes
        self._max_seqs = max_seqs
        self._step_tokens = step_tokens
        self._cache_tokens = cache_tokens
        self._drafts = drafts
        self._waiting: OrderedDict[Hashable, deque[Task]] = OrderedDict()
        self.running: list[Task] = []
        self.preemptions = self.prefix_hits = 0

    def add(self, task: Task) -> None:
        """Queue a sequence behind the others of its group."""
        self._waiting.setdefault(task.group, deque()).append(task)

    def remove(self, task: Task) -> None:
        """Drop a sequence, and its caches."""
        task.release()
        if task in self.running:
            self.running.remove(task)
        else:
            self._dequeue(task)

    def schedule(self) -> list[Share]:
        """The next step. It is empty only if there are no sequences, or all are waiting."""
        while len(self.running) > 1 and self._needed(*self.running) > self._cache_tokens:
            self._preempt(self.running[-1])
        self._admit()
        if self.prefixes is not None:
            self.prefixes.resize(self._cache_tokens - self._needed(*self.running))

        # Pending tokens come before anyone's drafts, which may be wasted.
        budget = self._step_tokens
        reads = []
        for at, task in enumerate(self.running):
            if task.waiting is not None:
                continue
            if budget and (task.cache is not None or self._start(task, self.running[:at])):
                pending = task.pending
                goes_on = isinstance(task, Generation) and not task.state.is_finished
                reads.append((task, pending[:budget], goes_on and len(pending) <= budget))
                budget -= min(len(pending), budget)
        shares = []
        for task, tokens, samples in reads:
            room = min(self._drafts(task), budget) if samples else 0
            budget -= room
            shares.append(Share(task, tokens, samples, room))
        return shares

    def keep_prefix(self, task: Task, old_length: int) -> None:
        """Offer the prefix cache the blocks that a step has completed in a task's cache."""
        cache = task.cache
        if self.prefixes is None or not isinstance(cache, BlockCache):
            return
        if cache.length // BLOCK_TOKENS > old_length // BLOCK_TOKENS:
            self.prefixes.store(task.tokens, task.cache_salt, cache)

    def _start(self, task: Task, older: list[Task]) -> bool:
        """Give the task a cache, unless an older task is about to read the tokens it needs next.

        The prefix cache has whole blocks. What an older task shares beyond those is copied from it.
        """
        cache = self._new_cache()
        if self.prefixes is not None and isinstance(cache, BlockCache):
            blocks = self.prefixes.find(task.tokens[: task.reusable], task.cache_salt)
            start = len(blocks) * BLOCK_TOKENS
            sharers: list[tuple[int, BlockCache]] = [
                (_shared_after(start, task, other), other.cache)
                for other in older
                if other.waiting is None and isinstance(other.cache, BlockCache)
            ]
            count, source = max(sharers, key=lambda pair: pair[0], default=(0, cache))
            if count >= _FEWEST_SHARED:
                if source.length < start + count:
                    return False
                blocks.append(source.block(start, count))
            cache.load(blocks)
        self.prefix_hits += task.start(cache)
        return True

    def _preempt(self, task: Task) -> None:
        """Send a running sequence back to the head of the queue, without its caches."""
        self.running.remove(task)
        task.release()
        self._waiting.setdefault(task.group, deque()).appendleft(task)
        self._waiting.move_to_end(task.group, last=False)
        self.preemptions += 1

    def _admit(self) -> None:
        while self._waiting:
            places = Counter(task.group for task in self.running)
            task = self._waiting[min(self._waiting, key=places.__getitem__)][0]
            displaced = None
            if len(self.running) >= self._max_seqs:
                displaced = max(reversed(self.running), key=lambda other: places[other.group])
                if places[task.group] or places[displaced.group] == 1:
                    break
            staying = [other for other in self.running if other is not displaced]
            if staying and self._needed(*staying, task) > self._cache_tokens:
                break
            if displaced is not None:
                self._preempt(displaced)
            self._waiting.move_to_end(task.group)
            self._dequeue(task)
            self.running.append(task)

    def _dequeue(self, task: Task) -> None:
        queue = self._waiting[task.group]
        queue.remove(task)
        if not queue:
            del self._waiting[task.group]

    def _needed(self, *tasks: Task) -> int:
        """The most that their caches can hold after this step."""
        return sum(len(task.tokens) + self._drafts(task) for task in tasks)


def _shared_after(start: int, task: Task, other: Task) -> int:
    """How many tokens of one block, from `start` on, the task could take from the other."""
    if task.cache_salt != other.cache_salt or task.tokens[:start] != other.tokens[:start]:
        return 0
    own = task.tokens[start : min(start + BLOCK_TOKENS, task.reusable)]
    pairs = zip(own, other.tokens[start:], strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
