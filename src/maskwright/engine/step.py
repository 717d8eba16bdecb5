"""One step: drafts, masks, a forward pass, and the tokens that come of it."""

from collections.abc import Sequence
from itertools import islice

from maskwright.decoding import BatchManager
from maskwright.engine.drafters import Drafter
from maskwright.engine.generation import Generation, Mask
from maskwright.engine.models.interface import Logits, Runner
from maskwright.engine.scheduler import Share
from maskwright.engine.scoring import Scoring
from maskwright.engine.task import Task


class Stepper:
    """Runs what the scheduler has decided. An error ends only the sequence that it belongs to."""

    def __init__(self, runner: Runner, batch: BatchManager, drafter: Drafter | None) -> None:
        self._runner = runner
        self._batch = batch
        self._drafter = drafter
        self.steps = self.drafts_proposed = self.drafts_accepted = 0

    def step(self, shares: Sequence[Share]) -> None:
        """Move each sequence on by its share."""
        generations = {s.task: s for s in shares if isinstance(s.task, Generation)}
        if self._drafter is not None:
            self._drafter.propose({g: share.draft_room for g, share in generations.items()})
        drafts, masks = self._masks([g for g, share in generations.items() if share.samples])

        chunks = {s.task: s.task.chunks(s.tokens + drafts.get(s.task, [])) for s in shares}
        results = iter(self._runner.run([chunk for own in chunks.values() for chunk in own]))
        for task, own in chunks.items():
            try:
                logits = _raise_errors(list(islice(results, len(own))))
                if isinstance(task, Scoring):
                    task.take(own, logits)
                elif isinstance(task, Generation):
                    proposed = drafts.get(task, [])
                    self.drafts_accepted += task.take(logits[0], proposed, masks.get(task, []))
                    self.drafts_proposed += len(proposed)
            except Exception as error:
                task.fail(error)
        self.steps += 1

    def _masks(
        self, generations: list[Generation]
    ) -> tuple[dict[Task, list[int]], dict[Task, list[Mask]]]:
        """Each sequence's allowed drafts, and its mask before each of them and after the last."""
        filled = self._batch.fill([generation.state for generation in generations])
        rows: list[Mask] = [None] * len(filled.bitmask)
        for row in filled.rows:
            rows[row] = filled.bitmask[row]
        drafts: dict[Task, list[int]] = dict(zip(generations, filled.drafts, strict=True))
        masks: dict[Task, list[Mask]] = {
            generation: rows[offset : offset + len(drafts[generation]) + 1]
            for generation, offset in zip(generations, filled.offsets, strict=True)
        }
        return drafts, masks


def _raise_errors(results: list[Logits | Exception]) -> list[Logits]:
    for result in results:
        if isinstance(result, Exception):
            raise result
    return [result for result in results if not isinstance(result, Exception)]
