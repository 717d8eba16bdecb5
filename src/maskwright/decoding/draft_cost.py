"""How many drafts are worth their time, as learnt from a model's own passes."""

from collections.abc import Sequence
from itertools import accumulate

_MEMORY = 0.98
"""What is left of the past after each pass."""


class DraftCost:
    """Learns what a draft adds to a pass over a changing batch, and so how likely one has to be."""

    _PRIOR_SHARE, _PRIOR_WEIGHT = 0.08, 10.0
    """Until the passes show otherwise, a draft adds this share of a pass's time."""

    def __init__(self) -> None:
        self._weight = self._rows = self._tokens = self._seconds = 0.0
        self._variance = self._covariance = 0.0

    def record(self, rows: int, tokens: int, seconds: float) -> None:
        """One pass: how many tokens it ran over, how many of those were kept, and its time."""
        if self._weight:  # A pause of the process says nothing of the pass.
            seconds = min(seconds, 2 * self._seconds * max(rows / self._rows, 1))
        self._weight = _MEMORY * self._weight + 1
        surplus = rows - self._rows
        self._rows += surplus / self._weight
        self._tokens += (tokens - self._tokens) / self._weight
        self._seconds += (seconds - self._seconds) / self._weight
        self._variance = _MEMORY * self._variance + surplus * (rows - self._rows)
        self._covariance = _MEMORY * self._covariance + surplus * (seconds - self._seconds)

    @property
    def min_odds(self) -> float:
        """The odds at which a draft gains as many tokens as its time would on average."""
        if not self._seconds:
            return 2 * self._PRIOR_SHARE
        prior = self._PRIOR_SHARE * self._PRIOR_WEIGHT
        share = (self._covariance / self._seconds + prior) / (self._variance + self._PRIOR_WEIGHT)
        return min(max(share * self._tokens, 0.03), 0.95)


class PassTimes:
    """The time of a pass over one sequence, for each number of tokens in it.

    It is far from a straight line. On a CPU, llama.cpp takes as long for 3 tokens as for 4, and
    twice as long for 2 as for 1.
    """

    _DOUBT = 0.2
    """A time that has been seen once may be too high by this share. That gets it tried again."""

    def __init__(self) -> None:
        self._seconds: dict[int, float] = {}
        self._counts: dict[int, float] = {}
        self._all_tokens = self._all_seconds = 0.0

    def record(self, rows: int, tokens: int, seconds: float) -> None:
        """One pass: how many tokens it ran over, how many of those were kept, and its time."""
        known = self._seconds.setdefault(rows, seconds)
        ratio = min(seconds / known, 2) if known else 1  # A pause of the process says little.
        count = self._counts[rows] = self._counts.get(rows, 0) + 1
        self._seconds[rows] *= ratio ** max(1 / count, 0.1)
        for size in self._seconds:  # A longer context or a busy machine slows every size.
            self._seconds[size] *= ratio**0.1
            self._counts[size] = max(self._counts[size] * _MEMORY**0.1, 0.5)
        self._all_tokens = _MEMORY * self._all_tokens + tokens
        self._all_seconds = _MEMORY * self._all_seconds + known * ratio

    def best_count(self, odds: Sequence[float]) -> int:
        """How many drafts to check, given the odds that each one and all before it are right."""
        if not self._all_seconds:
            return sum(one > 0.5 for one in odds)
        rate = self._all_tokens / self._all_seconds
        tokens = list(accumulate(odds, initial=0.0))
        return max(range(len(tokens)), key=lambda n: tokens[n] - rate * self._least(n + 1))

    def _least(self, rows: int) -> float:
        """The least that such a pass is likely to take."""
        if rows in self._seconds:
            return self._seconds[rows] * (1 - self._DOUBT / self._counts[rows])
        return max(
            seconds * min(rows / size, 1 + 0.02 * abs(rows - size))
            for size, seconds in self._seconds.items()
        )
