"""Chooses a token from a row of logits.

A sample is the largest logit after Gumbel noise is added, and the noise depends on the seed and
the position only. So a sequence comes out the same however it is batched, preempted or drafted,
and a draft model that samples with the same noise tends to choose what the main model will.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from maskwright.bitmask import apply_bitmask
from maskwright.engine.models.interface import Logits
from maskwright.model.request import SamplingParams

_GREEDY_BELOW = 1e-5
_NEGLIGIBLE = -40.0
"""No noise can lift a score that is this far below the largest."""


class Sampler:
    """The sampling of one of a request's outputs. It keeps no state between calls."""

    def __init__(self, params: SamplingParams, prompt: Sequence[int], seed: int, index: int):
        self._params = params
        self._prompt = prompt
        self._stream = (seed % (1 << 64), index)

    def choose(self, logits: Logits, mask: NDArray[np.int32] | None, output: Sequence[int]) -> int:
        """The token that follows `output`. The logits are left as they are."""
        params = self._params
        scores = logits.copy()
        self._adjust(scores, output)
        if mask is not None:
            apply_bitmask(scores, mask)
        best = int(scores.argmax())
        if not np.isfinite(scores[best]):
            raise ArithmeticError("the model's logits are not finite: try another dtype")
        if params.temperature < _GREEDY_BELOW:
            return best
        scores -= scores[best]
        scores /= params.temperature
        tokens = np.flatnonzero(scores >= _lowest_kept(scores, params))
        uniform = np.random.default_rng([len(output), *self._stream]).random(len(scores), "f4")
        noise = -np.log(-np.log(uniform[tokens].clip(min=1e-30)))
        return int(tokens[(scores[tokens] + noise).argmax()])

    def _adjust(self, scores: Logits, output: Sequence[int]) -> None:
        params = self._params
        if params.logit_bias:
            scores[list(params.logit_bias)] += list(params.logit_bias.values())
        if params.repetition_penalty != 1:
            seen = list({*self._prompt, *output})
            old, penalty = scores[seen], params.repetition_penalty
            scores[seen] = np.where(old > 0, old / penalty, old * penalty)
        if output and (params.presence_penalty or params.frequency_penalty):
            counts = Counter(output)
            repeats = np.array(list(counts.values()))
            scores[list(counts)] -= params.presence_penalty + params.frequency_penalty * repeats


def log_softmax(logits: Logits) -> Logits:
    """The log probabilities for a row of logits, or for each of several rows."""
    shifted: Logits = logits - logits.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def likeliest(logits: Logits, count: int) -> list[int]:
    """The tokens with the `count` largest logits in a row, from the largest down."""
    if count == 1:
        return [int(logits.argmax())]
    best = logits.argpartition(-min(count, len(logits)))[-count:]
    return list(map(int, best[np.argsort(-logits[best], kind="stable")]))


def _lowest_kept(scores: Logits, params: SamplingParams) -> float:
    """The lowest score that passes `min_p`, `top_k` and `top_p` in turn. The largest is 0."""
    lowest = math.log(params.min_p) if params.min_p > 0 else _NEGLIGIBLE
    if params.top_k <= 0 and params.top_p == 1:
        return lowest
    kept = np.sort(scores[scores >= lowest])[::-1]
    kept = kept[: params.top_k] if params.top_k > 0 else kept
    totals = np.exp(kept).cumsum(dtype=np.float64)
    return float(kept[np.searchsorted(totals, params.top_p * totals[-1])])
