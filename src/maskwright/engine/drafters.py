"""Guesses at the next few tokens, for the main model to check in one pass.

A drafter can only change the speed. Whatever it proposes, the output is the same.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from maskwright.decoding import BatchManager, SequenceState
from maskwright.decoding.drafting import guess_sequences
from maskwright.engine.generation import Generation
from maskwright.engine.models.interface import Chunk, Runner

Drafts = dict[Generation, list[int]]

_SURE = 0.8
"""A draft model is asked where the constraint's own guess is less likely than this."""


class Drafter(Protocol):
    """One source of drafts. The sources take turns, and each goes on from the ones before."""

    def extend(self, drafts: Drafts, rooms: Mapping[Generation, int], min_odds: float) -> None:
        """Add to each sequence's drafts, up to its room. Below `min_odds` a draft is a loss."""


@dataclass(frozen=True)
class ConstraintDrafter:
    """Proposes what a constraint makes likely, which takes no model."""

    most: int
    defers: bool
    """Whether a draft model comes next, and takes over where this one is unsure."""

    def extend(self, drafts: Drafts, rooms: Mapping[Generation, int], min_odds: float) -> None:
        """See `Drafter`. This one comes first."""
        bound = [one for one, room in rooms.items() if room and one.state.is_constrained]
        limits = [min(rooms[generation], self.most) for generation in bound]
        odds = max(min_odds, _SURE) if self.defers else min_odds
        guesses = guess_sequences([generation.state for generation in bound], limits, odds)
        drafts.update(zip(bound, guesses, strict=True))


@dataclass(frozen=True)
class NgramDrafter:
    """Proposes what followed the last few tokens when they last occurred, prompt included."""

    shortest: int
    longest: int
    max_length: int
    most: int

    def extend(self, drafts: Drafts, rooms: Mapping[Generation, int], min_odds: float) -> None:
        """See `Drafter`."""
        for generation, draft_room in rooms.items():
            own = drafts[generation]
            room = min(draft_room, self.most, self.max_length - len(generation.tokens)) - len(own)
            if room > 0:
                own += self.lookup(generation.tokens + own, room)

    def lookup(self, tokens: list[int], count: int) -> list[int]:
        """Up to `count` tokens after the latest earlier match of the longest suffix with one."""
        text = "".join(map(chr, tokens))  # One character for each token, for `str`'s fast search.
        for length in range(min(self.longest, len(tokens) - 1), self.shortest - 1, -1):
            at = text.rfind(text[-length:], 0, -1)
            if at >= 0:
                # If fewer than `count` tokens follow the match, the text is repeating: repeat them.
                loop = tokens[at + length : at + length + count]
                return (loop * count)[:count]
        return []


@dataclass(frozen=True)
class _Trial:
    """A copy of a sequence that the draft model carries on."""

    generation: Generation
    state: SequenceState
    room: int

    @property
    def drafts(self) -> list[int]:
        return self.state.tokens[len(self.generation.state.tokens) :]


@dataclass(frozen=True)
class ModelDrafter:
    """A smaller model that decodes ahead, under the same masks and with the same sampling."""

    runner: Runner
    batch: BatchManager
    max_length: int
    step_tokens: int
    """It reads a long prompt over several steps, as the main model does."""
    most: int
    """How many tokens it adds to the drafts that a sequence has."""

    def extend(self, drafts: Drafts, rooms: Mapping[Generation, int], min_odds: float) -> None:
        """See `Drafter`."""
        trials = self._catch_up({g: min(rooms[g], len(drafts[g]) + self.most) for g in rooms})
        for trial in trials:
            trial.state.commit(drafts[trial.generation][: trial.room])
        going = trials
        while going := [t for t in going if not t.state.is_finished and len(t.drafts) < t.room]:
            self._extend(going)
        drafts.update((trial.generation, trial.drafts[: trial.room]) for trial in trials)

    def _catch_up(self, rooms: Mapping[Generation, int]) -> list[_Trial]:
        """Start a trial for each sequence that the draft model can read to its end in this step."""
        trials, behind, budget = [], [], self.step_tokens
        for generation, draft_room in rooms.items():
            if len(generation.tokens) >= self.max_length:
                generation.draft_cache = None
                continue
            cache = generation.draft_cache = generation.draft_cache or self.runner.new_cache()
            unread = generation.tokens[cache.length :]
            room = min(draft_room, self.max_length - len(generation.tokens))
            if room and len(unread) <= budget:
                trials.append(_Trial(generation, generation.state.fork(), room))
                budget -= len(unread)
            elif tokens := unread[:-1][:budget]:
                behind.append(Chunk(cache, tokens, 0))
                budget -= len(tokens)
        self.runner.run(behind)
        return trials

    def _extend(self, trials: list[_Trial]) -> None:
        """Add one sampled token to each trial, and whatever the sequence would jump after it."""
        chunks = []
        for trial in trials:
            cache = trial.generation.draft_cache
            assert cache is not None
            chunks.append(Chunk(cache, (trial.generation.tokens + trial.drafts)[cache.length :]))
        masks = self.batch.fill([trial.state for trial in trials])
        for row, (trial, logits) in enumerate(zip(trials, self.runner.run(chunks), strict=True)):
            mask = masks.bitmask[row] if row in masks.rows else None
            try:
                if isinstance(logits, Exception):
                    raise logits
                token = trial.generation.sampler.choose(logits[0], mask, trial.state.tokens)
            except Exception:  # The sequence can do without these drafts.
                trial.state.abort()
                trial.generation.draft_cache = None
                continue
            trial.state.commit([token])
            if trial.generation.jumps:
                trial.state.jump()
