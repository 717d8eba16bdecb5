"""Guesses at a sequence's next tokens that need no model, for the model to check in one pass.

The kernel guesses from the constraint, the output so far and the prompt: see kernel/draft/. What it
learns from one output for the next is whitespace and odds, and never text.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from maskwright import _kernel
from maskwright.backends.native import NativeBackend, NativeMatcher
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

if TYPE_CHECKING:
    from maskwright.decoding.sequence import SequenceState

MIN_ODDS = 0.1
"""Suits a pass in which each draft adds a few percent to the time."""


def draft_sequences(
    sequences: Sequence["SequenceState"], limits: Sequence[int], min_odds: float = MIN_ODDS
) -> list[list[int]]:
    """`SequenceState.draft` for each sequence with its limit, in one call of the kernel."""
    jobs = [_job(*pair) for pair in zip(sequences, limits, strict=True)]
    guesses = _kernel.draft_all(jobs, min_odds)
    return [_allowed(*pair) for pair in zip(sequences, guesses, strict=True)]


def _job(
    sequence: "SequenceState", limit: int
) -> tuple[_kernel.Drafter, list[int], NativeMatcher | None, int] | None:
    # The token that is sampled after the drafts has to fit the budget too.
    limit = min(limit, sequence._max_tokens - len(sequence.tokens) - 1)
    if limit <= 0 or sequence.is_finished:
        return None
    found = getattr(sequence._position.cursor, "matcher", None)
    matcher = found if isinstance(found, NativeMatcher) else None
    if sequence._drafter is None:
        habits = matcher.habits if matcher else _free_habits(sequence.vocabulary)
        prefix = sequence._rules.answer_prefix.encode(errors="replace")
        sequence._drafter = _kernel.Drafter(habits, sequence._prompt, prefix)
    return sequence._drafter, sequence.tokens, None if sequence.is_reasoning else matcher, limit


def _allowed(sequence: "SequenceState", guess: list[int]) -> list[int]:
    """The start of the guess that all of the sequence's rules allow, short of a stop token."""
    stops = sequence.stop_token_ids
    if not stops.isdisjoint(guess):
        guess = list(takewhile(lambda token: token not in stops, guess))
    return guess and guess[: sequence.validate(guess)]


@lru_cache(maxsize=4)
def _free_habits(vocabulary: Vocabulary) -> _kernel.Habits:
    """For sequences that have no constraint, or one from another backend."""
    return NativeBackend(vocabulary, Limits()).habits()


class DraftCost:
    """Learns from a model's passes what a draft costs, and so how likely one has to be."""

    _MEMORY = 0.98
    _PRIOR_SHARE, _PRIOR_WEIGHT = 0.08, 10.0
    """Until the passes show otherwise, a draft adds this share of a pass's time."""

    def __init__(self) -> None:
        self._weight = self._rows = self._tokens = self._seconds = 0.0
        self._variance = self._covariance = 0.0

    def record(self, rows: int, tokens: int, seconds: float) -> None:
        """One pass: how many tokens it ran over, how many of those were kept, and its time."""
        if self._weight:  # A pause of the process says nothing of the pass.
            seconds = min(seconds, 2 * self._seconds * max(rows / self._rows, 1))
        self._weight = self._MEMORY * self._weight + 1
        surplus = rows - self._rows
        self._rows += surplus / self._weight
        self._tokens += (tokens - self._tokens) / self._weight
        self._seconds += (seconds - self._seconds) / self._weight
        self._variance = self._MEMORY * self._variance + surplus * (rows - self._rows)
        self._covariance = self._MEMORY * self._covariance + surplus * (seconds - self._seconds)

    @property
    def min_odds(self) -> float:
        """The odds at which a draft gains as many tokens as its time would on average."""
        if not self._seconds:
            return 2 * self._PRIOR_SHARE
        prior = self._PRIOR_SHARE * self._PRIOR_WEIGHT
        share = (self._covariance / self._seconds + prior) / (self._variance + self._PRIOR_WEIGHT)
        return min(max(share * self._tokens, 0.03), 0.95)
