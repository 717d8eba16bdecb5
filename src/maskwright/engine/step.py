"""One step: drafts, masks, a forward pass, and the tokens that come of it."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from maskwright.decoding import BatchManager
from maskwright.decoding.draft_cost import DraftCost
from maskwright.engine.drafters import Drafter, Drafts
from maskwright.engine.draws import DrawingRunner
from maskwright.engine.generation import Generation, Plan
from maskwright.engine.models.interface import Runner
from maskwright.engine.patience import Patience
from maskwright.engine.scheduler import Share
from maskwright.engine.scoring import Scoring

_MASK_ALLOWANCE = 200_000
"""The work that one sequence's masks may take within the batch's call: about 2 ms."""

_LONGEST_DECODE = 16
"""A step in which a sequence reads more tokens than this is reading a prompt."""


class Stepper:
    """Runs what the scheduler has decided. An error ends only the sequence that it belongs to."""

    def __init__(self, runner: Runner, batch: BatchManager, drafters: Sequence[Drafter]) -> None:
        self._runner = runner
        self._batch = batch
        self._drafters = drafters
        self._cost = DraftCost()
        self.totals: Counter[str] = Counter()
        """By the names in `EngineStats`."""

    def step(self, shares: Sequence[Share]) -> None:
        """Move each sequence on by its share, unless its masks are not ready."""
        began, patience = time.perf_counter(), Patience()
        plans = self._plans(shares, patience)
        shares = [share for share in shares if share.task.waiting is None]
        chunks, draws, counts = [], [], []
        for share in shares:
            plan = plans.get(share.task, Plan())
            own = share.task.chunks(share.tokens + plan.drafts)
            chunks += own
            draws += [plan.draws if plan.needs_only_picks else []] * len(own)
            counts.append((own, plan))
        if not chunks:
            return
        runner = self._runner
        results: Any = iter(
            runner.draw(chunks, draws) if isinstance(runner, DrawingRunner) else runner.run(chunks)
        )

        before = self.totals.copy()
        for share, (own, plan) in zip(shares, counts, strict=True):
            task, outputs = share.task, list(islice(results, len(own)))
            try:
                for output in outputs:
                    if isinstance(output, Exception):
                        raise output
                if isinstance(task, Scoring):
                    task.take(own, outputs)
                elif isinstance(task, Generation):
                    task.take(outputs[0], plan, patience, self.totals)
            except Exception as error:
                task.fail(error)
        self.totals["steps"] += 1
        if all(share.samples and len(share.tokens) <= _LONGEST_DECODE for share in shares):
            rows, added = sum(len(chunk.tokens) for chunk in chunks), self.totals - before
            kept = rows - added["drafts_proposed"] + added["drafts_accepted"]
            self._cost.record(rows, kept, time.perf_counter() - began)

    def _plans(self, shares: Sequence[Share], patience: Patience) -> dict[object, Plan]:
        """The drafts and the draws of each sequence that chooses a token in this step."""
        generations = {s.task: s for s in shares if isinstance(s.task, Generation)}
        rooms = {g: share.draft_room for g, share in generations.items() if g.ready is None}
        drafts: Drafts = {generation: [] for generation in rooms}
        for drafter in self._drafters:
            drafter.extend(drafts, rooms, self._cost.min_odds)
        asking = [generation for generation in rooms if generations[generation].samples]
        for generation in asking:
            generation.state.propose(drafts[generation])

        filled = self._batch.fill([g.state for g in asking], allowance=_MASK_ALLOWANCE)
        constrained, unfilled = set(filled.rows), set(filled.unfilled)
        for index, generation in enumerate(asking):
            first, allowed = filled.offsets[index], filled.drafts[index]
            if index in unfilled:
                generation.make_masks(allowed, patience)
            else:
                rows = filled.bitmask[first : first + len(allowed) + 1]
                generation.ready = allowed, rows if first in constrained else None
        return {
            generation: generation.plan(share.draft_room)
            for generation, share in generations.items()
            if share.samples and generation.waiting is None
        }
