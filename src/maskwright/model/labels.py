"""The labels of a scored request, and the arithmetic on their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BLANK_TEXTS = ("N/A", "", "...")
"""Each stands in for the user's text, to find what the model prefers whatever the text is."""


@dataclass(frozen=True)
class Labels:
    """What a `Scoring` needs besides the prompt."""

    names: Sequence[str]
    spellings: Sequence[Sequence[int]]
    """Each label's tokens. Where a lead-in space is allowed each label has two, side by side."""
    end_tokens: Sequence[int]
    """Any of these ends a label, so that "card" gets no credit for "card declined"."""
    blank_prompts: Sequence[list[int]]


def probabilities(names: Sequence[str], scores: NDArray[np.float64]) -> dict[str, float]:
    """The softmax of the scores, by label."""
    return dict(zip(names, np.exp(scores - np.logaddexp.reduce(scores)).tolist(), strict=True))


def subtract_batch_mean(rows: Sequence[Mapping[str, float]]) -> list[dict[str, float]]:
    """Calibrate the `probabilities` of a batch by each label's mean log probability over it.

    This assumes that the labels are about equally common in the batch: where one dominates, it
    moves right answers away from that label. Raises `ValueError` for a single row.
    """
    if not rows:
        return []
    names = list(rows[0])
    if len(rows) == 1 or any(row.keys() != rows[0].keys() for row in rows):
        raise ValueError("the batch's mean needs at least two texts, with the same labels")
    table = np.array([[row[name] for name in names] for row in rows], np.float64)
    scores = np.log(table.clip(min=np.finfo(np.float64).tiny))
    return [probabilities(names, row) for row in scores - scores.mean(axis=0)]
