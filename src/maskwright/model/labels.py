"""The labels of a scored request, and the arithmetic on their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from maskwright.constraints import Choice, Constraint
from maskwright.decoding import RequestError
from maskwright.model.outputs import Output
from maskwright.model.request import Chat, Request


@dataclass(frozen=True)
class Labels:
    """What a `Scoring` needs besides the prompt."""

    names: Sequence[str]
    spellings: Sequence[Sequence[int]]
    """Each label's tokens. Where a lead-in space is allowed each label has two, side by side."""
    end_tokens: Sequence[int]
    """Any of these ends a label, so that "card" gets no credit for "card declined"."""
    blank_prompts: Sequence[list[int]]


def labels_to_score(request: Request, constraint: Constraint | None) -> list[str]:
    """The labels, once each. Raises `RequestError` for what does not go with scoring."""
    params = request.params
    if params.n != 1:
        raise RequestError("a scored choice has one answer: n must be 1", "n")
    if params.logprobs is not None or params.prompt_logprobs is not None:
        raise RequestError("a scored choice has probabilities, and no logprobs", "logprobs")
    if params.logit_bias:
        raise RequestError("a scored choice is not sampled, and takes no logit_bias", "logit_bias")
    if isinstance(request.prompt, Chat) and request.prompt.continued_text:
        message = "score reads whole labels, and cannot continue a message"
        raise RequestError(message, "continue_final_message")
    if not (isinstance(constraint, Choice) and constraint.options):
        raise RequestError("score needs a choice, with at least one label", "score")
    return list(dict.fromkeys(constraint.options))


def calibrated(
    names: Sequence[str], own: NDArray[np.float64], blanks: Sequence[NDArray[np.float64]]
) -> dict[str, float]:
    """The labels' probabilities, from their log probabilities after a prompt and its blanks."""
    return probabilities(names, own - np.mean(blanks, axis=0) if blanks else own)


def likeliest(row: Mapping[str, float]) -> str:
    """The label with the highest probability. Their order does not break a tie."""
    return min(row, key=lambda label: (-row[label], label))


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


def less_batch_mean(outputs: list[Output], choice: Choice) -> list[Output]:
    """The outputs after `subtract_batch_mean`. Those that were refused stay as they are."""
    outputs = outputs.copy()
    scored = {at: o.probabilities for at, o in enumerate(outputs) if o.probabilities}
    if len(scored) < 2:
        return outputs
    for at, row in zip(scored, subtract_batch_mean(list(scored.values())), strict=True):
        best = likeliest(row)
        tokens = outputs[at].tokens if best == outputs[at].text else ()
        outputs[at] = replace(
            outputs[at], text=best, tokens=tokens, parsed=choice.parse(best), probabilities=row
        )
    return outputs
