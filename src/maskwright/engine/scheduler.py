"""Decides which sequences run in a step, and how many tokens each gets.

First come, first served. When the caches are full the newest sequence gives its own up and waits,
so the oldest always moves on, and every sequence finishes.
"""

from collections import deque
from dataclasses import dataclass

from maskwright.engine.generation import Generation


@dataclass(frozen=True)
class Share:
    """A sequence's part in one step."""

    generation: Generation
    tokens: list[int]
    """The pending tokens that the model reads now."""
    samples: bool
    """Whether those are all of them, so that a new token can be chosen."""
    draft_room: int


class Scheduler:
    """Holds every sequence that is not over. `drafts` is the most that one may have in a step."""

    def __init__(self, *, max_seqs: int, step_tokens: int, cache_tokens: int, drafts: int) -> None:
        self._max_seqs = max_seqs
        self._step_tokens = step_tokens
        self._cache_tokens = cache_tokens
        self._drafts = drafts
        self.waiting: deque[Generation] = deque()
        self.running: list[Generation] = []
        self.preemptions = 0

    def add(self, generation: Generation) -> None:
        """Queue a sequence behind all the others."""
        self.waiting.append(generation)

    def remove(self, generation: Generation) -> None:
        """Drop a sequence, and its caches."""
        generation.release()
        if generation in self.running:
            self.running.remove(generation)
        elif generation in self.waiting:
            self.waiting.remove(generation)

    def schedule(self) -> list[Share]:
        """The next step. It is empty only if there are no sequences."""
        self._preempt()
        self._admit()

        # Pending tokens come before anyone's drafts, which may be wasted.
        budget = self._step_tokens
        reads = []
        for generation in self.running:
            if budget:
                pending = generation.pending
                samples = len(pending) <= budget and not generation.state.is_finished
                reads.append((generation, pending[:budget], samples))
                budget -= min(len(pending), budget)
        shares = []
        for generation, tokens, samples in reads:
            room = min(self._drafts, budget) if samples else 0
            budget -= room
            shares.append(Share(generation, tokens, samples, room))
        return shares

    def _preempt(self) -> None:
        while len(self.running) > 1 and self._needed(*self.running) > self._cache_tokens:
            newest = self.running.pop()
            newest.release()
            self.waiting.appendleft(newest)
            self.preemptions += 1

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self._max_seqs:
            if self.running and self._needed(*self.running, self.waiting[0]) > self._cache_tokens:
                break
            self.running.append(self.waiting.popleft())

    def _needed(self, *generations: Generation) -> int:
        """The most that their caches can hold after this step."""
        return sum(len(generation.tokens) + self._drafts for generation in generations)
