"""Chooses a token from a row of logits.

A sample is the largest logit after Gumbel noise is added, and the noise depends on the seed and
the position only. So a sequence comes out the same however it is batched, preempted or drafted,
and a draft model that samples with the same noise tends to choose what the main model will.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from maskwright.bitmask import apply_bitmask
from maskwright.engine.request import SamplingParams

_GREEDY_BELOW = 1e-5
_LIKELY_NUCLEUS = 512


class Sampler:
    """The sampling of one of a request's outputs. It keeps no state between calls."""

    def __init__(self, params: SamplingParams, prompt: Sequence[int], seed: int, index: int):
        self._params = params
        self._prompt = prompt
        self._stream = (seed % (1 << 64), index)

    def choose(self, logits: Tensor, mask: NDArray[np.int32] | None, output: Sequence[int]) -> int:
        """The token that follows `output`. The logits are left as they are."""
        params = self._params
        scores = logits.to(torch.float32, copy=True)
        self._adjust(scores, output)
        if mask is not None:
            apply_bitmask(scores, mask)
        if params.temperature >= _GREEDY_BELOW:
            scores = (scores - scores.max()) / params.temperature
            scores = _keep_likeliest(scores, params) + self._noise(scores, len(output))
        best, token = scores.max(0)
        if not best.isfinite():
            raise ArithmeticError("the model's logits are not finite: try another dtype")
        return int(token)

    def _adjust(self, scores: Tensor, output: Sequence[int]) -> None:
        params = self._params
        if params.logit_bias:
            scores[list(params.logit_bias)] += scores.new_tensor(list(params.logit_bias.values()))
        if params.repetition_penalty != 1:
            seen = torch.tensor(list({*self._prompt, *output}), device=scores.device)
            old, penalty = scores[seen], params.repetition_penalty
            scores[seen] = torch.where(old > 0, old / penalty, old * penalty)
        if output and (params.presence_penalty or params.frequency_penalty):
            counts = Counter(output)
            repeats = scores.new_tensor(list(counts.values()))
            scores[list(counts)] -= params.presence_penalty + params.frequency_penalty * repeats

    def _noise(self, scores: Tensor, position: int) -> Tensor:
        seed = np.random.SeedSequence([position, *self._stream]).generate_state(1, np.uint64)
        generator = torch.Generator(scores.device).manual_seed(int(seed[0]))
        uniform = torch.rand(len(scores), generator=generator, device=scores.device)
        return uniform.clamp_(min=1e-30).log_().neg_().log_().neg_()


def _keep_likeliest(scores: Tensor, params: SamplingParams) -> Tensor:
    """Apply `min_p`, `top_k` and `top_p` in turn, to scores whose largest is 0."""
    if params.min_p > 0:
        scores = scores.masked_fill(scores.exp() < params.min_p, -torch.inf)
    if 0 < params.top_k < len(scores):
        scores = _only(scores, scores.topk(params.top_k).indices)
    if params.top_p < 1:
        probabilities = scores.softmax(0)
        top = probabilities.topk(min(_LIKELY_NUCLEUS, len(scores)))  # Far cheaper than a sort.
        if top.values.sum() < params.top_p:
            top = probabilities.topk(len(scores))
        count = int((top.values.cumsum(0) < params.top_p).sum()) + 1
        scores = _only(scores, top.indices[:count])
    return scores


def _only(scores: Tensor, tokens: Tensor) -> Tensor:
    return torch.full_like(scores, -torch.inf).index_copy_(0, tokens, scores[tokens])
