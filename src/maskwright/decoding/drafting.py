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
from maskwright.decoding.prelude import Phase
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
    guesses = guess_sequences(sequences, limits, min_odds)
    return [_allowed(*pair) for pair in zip(sequences, guesses, strict=True)]


def guess_sequences(
    sequences: Sequence["SequenceState"], limits: Sequence[int], min_odds: float
) -> list[list[int]]:
    """The same before stops and budgets are checked, which `BatchManager.fill` does anyway."""
    jobs = [_job(*pair) for pair in zip(sequences, limits, strict=True)]
    return _kernel.draft_all(jobs, min_odds)


def draft_with_odds(
    sequence: "SequenceState", limit: int, min_odds: float
) -> tuple[list[int], list[float]]:
    """Its drafts, and for each the odds that it and all before it are right."""
    (drafts,) = draft_sequences([sequence], [limit], min_odds)
    return drafts, sequence._drafter.odds[: len(drafts)] if sequence._drafter else []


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
    position = sequence._position
    cursor = position.cursor
    has_other_rules = sequence._rules.stop or position.phase is not Phase.ANSWER
    if guess and (has_other_rules or cursor is None or cursor.narrows or not cursor.native):
        return guess[: sequence.validate(guess)]
    return guess


@lru_cache(maxsize=4)
def _free_habits(vocabulary: Vocabulary) -> _kernel.Habits:
    """For sequences that have no constraint, or one from another backend."""
    return NativeBackend(vocabulary, Limits()).habits()
