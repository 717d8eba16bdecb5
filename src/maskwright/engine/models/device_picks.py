"""Masks and samples all the rows of a pass on an accelerator.

A step costs one copy to the device, from pinned memory, and one wait for it, which brings back the
tokens. The logits never leave the device.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from maskwright.bitmask import apply_bitmask
from maskwright.engine.draws import Draw, Pick
from maskwright.engine.models.tensors import upload
from maskwright.engine.sampler import NOT_FINITE, Edits, Settings, apply_edits, gumbel, lowest_kept


class DevicePicks:
    """Makes every draw at once, and may change the logits."""

    def __init__(self, logits: Tensor, draws: Sequence[Draw]) -> None:
        scores = logits.float().contiguous()
        width = scores.shape[1]
        masks = np.full((len(draws), -(-width // 32)), -1, np.int32)
        edits = []
        for row, draw in enumerate(draws):
            if draw.mask is not None:
                masks[row] = draw.mask[: masks.shape[1]]
            if (own := draw.sampler.edits(draw.output)) is not None:
                edits.append(own._replace(tokens=own.tokens + row * width))
        mask, columns, keys, *changes = upload(
            scores.device,
            masks,
            np.array([draw.sampler.settings for draw in draws], np.float32),
            np.array([draw.sampler.keys(draw.output) for draw in draws], np.int32),
            *map(np.concatenate, zip(*edits, strict=True)),
        )

        favourites = scores.argmax(1, keepdim=True)
        is_overruled = (mask.gather(1, favourites >> 5) >> (favourites & 31) & 1) == 0
        if changes:
            apply_edits(torch, scores.view(-1), Edits(changes[0].long(), *changes[1:]))
        apply_bitmask(scores, mask)
        best = scores.amax(1, keepdim=True)
        if any(draw.sampler.settings.noise for draw in draws):
            settings, tokens = (
                Settings(*columns.T[..., None]),
                torch.arange(width, device=mask.device),
            )
            scores = (scores - best) / settings.temperature
            lowest = settings.lowest
            if any(draw.sampler.cuts_tail for draw in draws):
                lowest = lowest_kept(torch, scores.sort(descending=True).values, tokens, settings)
            noise = settings.noise * gumbel(torch, tokens, *keys.long().T[..., None])
            scores = torch.where(scores >= lowest, scores + noise, -torch.inf)

        outcomes = torch.cat([scores.argmax(1, keepdim=True), is_overruled, best.isfinite()], 1)
        self._draws, self._outcomes = draws, outcomes.tolist()

    def __call__(self, at: int) -> Pick:
        token, is_overruled, is_finite = self._outcomes[at]
        if not is_finite:
            raise ArithmeticError(NOT_FINITE)
        return Pick(token, bool(is_overruled) if self._draws[at].is_audited else None)
