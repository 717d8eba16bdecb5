"""Chooses a token from a row of logits.

A sample is the largest logit after Gumbel noise is added, and the noise is a hash of the seed, the
position and the token. So a sequence comes out the same however it is batched, preempted or
drafted, and a draft model that samples with the same noise tends to choose what the main one will.

The arithmetic takes the array library as `xp`: NumPy for one row on the CPU, and torch for a whole
batch on a GPU.
"""

import math
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskwright.bitmask import apply_bitmask
from maskwright.engine.models.interface import Logits
from maskwright.model.request import SamplingParams

Mask = NDArray[np.int32] | None
"""A row of a bitmask, or None where any token may come."""

NOT_FINITE = "the model's logits are not finite: try another dtype"

_GREEDY_BELOW = 1e-5
_NEGLIGIBLE = -20.0
"""No noise can lift a score that is this far below the largest."""
_WORD = 0xFFFF_FFFF


class Settings(NamedTuple):
    """How a row is sampled. For a batch, each field is a column with one entry for each row."""

    temperature: Any
    noise: Any
    """1, or 0 for a greedy choice."""
    lowest: Any
    """The lowest score that `min_p` keeps, if the largest is 0."""
    top_k: Any
    top_p: Any


class Edits(NamedTuple):
    """What `logit_bias` and the penalties do to some tokens' logits. The arrays are parallel."""

    tokens: Any
    bias: Any
    repetition_penalty: Any
    deduction: Any


class Sampler:
    """The sampling of one of a request's outputs. It keeps no state between calls."""

    def __init__(self, params: SamplingParams, prompt: Sequence[int], seed: int, index: int):
        self._params = params
        self._repeatable = set(prompt) if params.repetition_penalty != 1 else None
        self._stream = f"{seed % (1 << 64)} {index} "
        is_greedy = params.temperature < _GREEDY_BELOW
        self.cuts_tail = not is_greedy and (params.top_k > 0 or params.top_p < 1)
        self.settings = Settings(
            temperature=1.0 if is_greedy else params.temperature,
            noise=float(not is_greedy),
            lowest=math.log(params.min_p) if params.min_p > 0 else _NEGLIGIBLE,
            top_k=min(params.top_k, _WORD) if params.top_k > 0 else math.inf,
            top_p=params.top_p if params.top_p < 1 else math.inf,
        )

    def choose(self, logits: Logits, mask: Mask, output: Sequence[int]) -> int:
        """The token that follows `output`. The logits are left as they are."""
        scores, settings = logits.copy(), self.settings
        if (edits := self.edits(output)) is not None:
            apply_edits(np, scores, edits)
        if mask is not None:
            apply_bitmask(scores, mask)
        best = int(scores.argmax())
        if not np.isfinite(scores[best]):
            raise ArithmeticError(NOT_FINITE)
        if not settings.noise:
            return best
        scores -= scores[best]
        scores /= settings.temperature
        tokens = np.flatnonzero(scores >= settings.lowest)
        if self.cuts_tail:
            ranked = -np.sort(-scores[tokens])
            lowest = lowest_kept(np, ranked, np.arange(len(tokens)), settings)
            tokens = tokens[scores[tokens] >= lowest]
        return int(tokens[(scores[tokens] + gumbel(np, tokens, *self.keys(output))).argmax()])

    def keys(self, output: Sequence[int]) -> tuple[int, int]:
        """Two 31-bit numbers that decide the noise after `output`."""
        digest = blake2b(f"{self._stream}{len(output)}".encode(), digest_size=8).digest()
        return int.from_bytes(digest[:4], "little") >> 1, int.from_bytes(digest[4:], "little") >> 1

    def edits(self, output: Sequence[int]) -> Edits | None:
        """The changes to the logits after `output`, if there are any."""
        params = self._params
        counts = Counter(output if params.presence_penalty or params.frequency_penalty else ())
        repeated = set() if self._repeatable is None else self._repeatable.union(output)
        if not (tokens := list(repeated.union(params.logit_bias, counts))):
            return None
        repeats = np.array([counts.get(token, 0) for token in tokens], np.float32)
        return Edits(
            np.array(tokens, np.int32),
            np.array([params.logit_bias.get(token, 0) for token in tokens], np.float32),
            np.array([params.repetition_penalty if t in repeated else 1 for t in tokens], "f4"),
            np.sign(repeats) * params.presence_penalty + repeats * params.frequency_penalty,
        )


def apply_edits(xp: Any, scores: Any, edits: Edits) -> None:
    """Changes the scores in place. They have one dimension."""
    old, penalty = scores[edits.tokens] + edits.bias, edits.repetition_penalty
    scores[edits.tokens] = xp.where(old > 0, old / penalty, old * penalty) - edits.deduction


def lowest_kept(xp: Any, ranked: Any, ranks: Any, settings: Settings) -> Any:
    """The lowest score that passes `min_p`, `top_k` and `top_p` in turn.

    `ranked` has a row's scores from the largest, which is 0, down. `ranks` counts from 0.
    """
    passes = (ranked >= settings.lowest) & (ranks < settings.top_k)
    weights = xp.exp(ranked) * passes
    totals = xp.cumsum(weights, -1)
    passes &= totals - weights < settings.top_p * totals[..., -1:]
    return xp.amin(xp.where(passes, ranked, 0), axis=-1, keepdims=True)


def gumbel(xp: Any, tokens: Any, first_key: Any, second_key: Any) -> Any:
    """Gumbel noise for each token. The integers have 64 bits, so no product overflows."""
    bits = (tokens + first_key) * 0x2C1B_3C6D & _WORD
    bits = (bits ^ bits >> 15 ^ second_key) * 0x297A_2D39 & _WORD
    bits = (bits ^ bits >> 16) * 0x45D9_F3B5 & _WORD
    uniform = (((bits ^ bits >> 15) >> 9) + 0.5) * 2.0**-23
    return -xp.log(-xp.log(uniform))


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
