"""Constrains transformers' `generate`.

`generate` tells a processor nothing but the tokens so far. Beam search reorders rows and assisted
generation steps back, yet in every mode a row is a prefix of some row of the last call, plus one
token. A call in which that does not hold therefore starts a new generation.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import LogitsProcessor

from maskwright.backends.interface import CompiledConstraint, Matcher
from maskwright.bitmask import allocate_bitmask, apply_bitmask

__all__ = ["ConstraintLogitsProcessor"]


@dataclass
class _Row:
    matcher: Matcher
    accepted: int = 0

    def branch(self, kept: int, token: int) -> None:
        """Go on with `token` after the first `kept` tokens of the output.

        The matcher stays before a token that it rejects. That is padding, a draft that is about
        to be dropped, or the token of a beam whose score is already minus infinity.
        """
        if self.accepted > kept:
            self.matcher.rollback(self.accepted - kept)
            self.accepted = kept
        if self.accepted == kept and self.matcher.accept(token):
            self.accepted += 1


class ConstraintLogitsProcessor(LogitsProcessor):
    """Keeps `generate` within a compiled constraint, or within one for each prompt.

    `None` in a list leaves that prompt free. `stop_token_ids` are those that `generate` stops at
    beyond the vocabulary's EOS ids. If a matcher fails, the call raises `RuntimeError`, since
    `generate` has no other way to tell that output from a finished one.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        compiled: CompiledConstraint | Sequence[CompiledConstraint | None],
        *,
        stop_token_ids: Iterable[int] = (),
    ) -> None:
        self._constraints = list(compiled) if isinstance(compiled, Sequence) else [compiled]
        for one in self._constraints:
            if one is not None and not hasattr(one, "matcher"):
                raise TypeError(
                    f"expected what Compiler.compile returns, not a {type(one).__name__}"
                )
        self._stop_token_ids = tuple(stop_token_ids)
        self.reset()

    def reset(self) -> None:
        """Take the next call's tokens as a prompt, even if they could continue the last output."""
        self._ids: NDArray[np.int64] = np.empty((0, 0), np.int64)
        self._prompt_length = 0
        self._rows: dict[int, _Row] = {}

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        ids = input_ids.cpu().numpy().copy()  # Beam search rewrites its tensor in place.
        parents = self._parents(ids)
        if parents is None:
            self._start(ids)
        else:
            self._advance(ids, parents)
        self._ids = ids

        mask = allocate_bitmask(len(ids), scores.shape[1])
        for at, row in self._rows.items():
            row.matcher.fill_bitmask(mask, at)
            if row.matcher.error is not None:
                raise RuntimeError(f"the constraint failed in row {at}: {row.matcher.error}")
        masked = scores.clone()  # `generate` may hand the original back as the raw logits.
        apply_bitmask(masked, mask, list(self._rows))

        # Where other processors, such as `min_new_tokens`, left no allowed token, they give way.
        empty = masked.amax(1).isneginf().tolist()
        if starved := [at for at in self._rows if empty[at]]:
            masked[starved] = 0
            apply_bitmask(masked, mask, starved)
        return masked  # type: ignore[return-value]

    def _prompts(self, rows: int) -> list[int]:
        """Each row's constraint, by index. A prompt's beams and samples are adjacent."""
        count = len(self._constraints)
        if count == 0 or rows % count:
            raise ValueError(f"{count} constraints do not fit a batch of {rows} rows")
        return [at // (rows // count) for at in range(rows)]

    def _parents(self, ids: NDArray[np.int64]) -> list[int] | None:
        """The row of the last call that each row continues, or None if these are new prompts."""
        shared = ids.shape[1] - 1
        if len(ids) != len(self._ids) or not self._prompt_length <= shared <= self._ids.shape[1]:
            return None
        if np.array_equal(ids[:, :shared], self._ids[:, :shared]):
            return list(range(len(ids)))
        prompts = self._prompts(len(ids))
        known = {(prompts[at], row[:shared].tobytes()): at for at, row in enumerate(self._ids)}
        keys = [(prompts[at], row[:shared].tobytes()) for at, row in enumerate(ids)]
        return [known[key] for key in keys] if all(key in known for key in keys) else None

    def _start(self, ids: NDArray[np.int64]) -> None:
        self._prompt_length = ids.shape[1]
        self._rows = {
            at: _Row(compiled.matcher(self._stop_token_ids))
            for at, prompt in enumerate(self._prompts(len(ids)))
            if (compiled := self._constraints[prompt]) is not None
        }

    def _advance(self, ids: NDArray[np.int64], parents: list[int]) -> None:
        before, taken = self._rows.copy(), set()
        for at in before:
            parent = before[parents[at]]
            shared = parents[at] in taken
            self._rows[at] = replace(parent, matcher=parent.matcher.fork()) if shared else parent
            taken.add(parents[at])
        kept = ids.shape[1] - 1 - self._prompt_length
        for at, row in self._rows.items():
            row.branch(kept, int(ids[at, -1]))
