"""One step: drafts, masks, a forward pass, and the tokens that come of it."""

from collections.abc import Sequence

import torch

from maskwright.decoding import BatchManager
from maskwright.engine.drafters import Drafter
from maskwright.engine.generation import Generation, Mask
from maskwright.engine.models.interface import Chunk, Runner
from maskwright.engine.scheduler import Share


class Stepper:
    """Runs what the scheduler has decided. An error ends only the sequence that it belongs to."""

    def __init__(self, runner: Runner, batch: BatchManager, drafter: Drafter | None) -> None:
        self._runner = runner
        self._batch = batch
        self._drafter = drafter
        self.steps = self.drafts_proposed = self.drafts_accepted = 0

    @torch.inference_mode()
    def step(self, shares: Sequence[Share]) -> None:
        """Move each sequence on by its share."""
        if self._drafter is not None:
            self._drafter.propose(shares)
        drafts, masks = self._masks([share.generation for share in shares if share.samples])

        chunks = []
        for share in shares:
            generation = share.generation
            cache = generation.cache = generation.cache or self._runner.new_cache()
            tokens = share.tokens + drafts.get(generation, [])
            wanted = generation.rows_wanted(cache.length, cache.length + len(tokens))
            chunks.append(Chunk(cache, tokens, wanted))

        for share, logits in zip(shares, self._runner.run(chunks), strict=True):
            generation = share.generation
            own = drafts.get(generation, [])
            try:
                if isinstance(logits, Exception):
                    raise logits
                self.drafts_accepted += generation.take(logits, own, masks.get(generation, []))
                self.drafts_proposed += len(own)
            except Exception as error:
                generation.fail(error)
        self.steps += 1

    def _masks(
        self, generations: list[Generation]
    ) -> tuple[dict[Generation, list[int]], dict[Generation, list[Mask]]]:
        """Each sequence's allowed drafts, and its mask before each of them and after the last."""
        filled = self._batch.fill([generation.state for generation in generations])
        rows: list[Mask] = [None] * len(filled.bitmask)
        for row in filled.rows:
            rows[row] = filled.bitmask[row]
        drafts = dict(zip(generations, filled.drafts, strict=True))
        masks = {
            generation: rows[offset : offset + len(drafts[generation]) + 1]
            for generation, offset in zip(generations, filled.offsets, strict=True)
        }
        return drafts, masks
