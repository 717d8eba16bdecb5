"""One sequence's matcher, as vLLM's `StructuredOutputGrammar`.

vLLM's scheduler calls these methods, and an exception there kills the server. So none of them
raises. A grammar that has failed allows stop tokens only and then rejects them, which is how vLLM
comes to end that one request with an error.
"""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from maskwright.backends.interface import CompiledConstraint

if TYPE_CHECKING:
    import torch

_log = logging.getLogger("vllm.maskwright")


class VllmGrammar:
    """Use it from one thread at a time. `stops` are the EOS ids and the request's own."""

    def __init__(self, compiled: CompiledConstraint, stops: frozenset[int]) -> None:
        self._compiled = compiled
        self._stops = stops
        self.reset()

    def reset(self) -> None:
        """Go back to the start of the output."""
        self._matcher = self._compiled.matcher(self._stops)
        self._is_broken = False

    def accept_tokens(self, request_id: str, tokens: Sequence[int]) -> bool:
        """Take all of the tokens or none. They may be drafts, so a rejection is no fault."""
        if self._is_broken:
            return False
        matcher = self._matcher
        try:
            # Validating first also keeps a draft that is too costly from failing the matcher.
            if matcher.validate(tokens) == len(tokens):
                return all(map(matcher.accept, tokens))
            if reason := matcher.error:
                _log.warning("Request %s has reached a dead end: %s", request_id, reason)
        except Exception:
            self._break()
        return False

    def validate_tokens(self, tokens: Sequence[int]) -> list[int]:
        """The drafts that would be accepted, up to and including the first stop token."""
        if self._is_broken or self.is_terminated():
            return []
        try:
            count = self._matcher.validate(tokens)
        except Exception:
            self._break()
            return []
        ends = (at + 1 for at in range(count) if tokens[at] in self._stops)
        return list(tokens[: next(ends, count)])

    def rollback(self, num_tokens: int) -> None:
        """Undo the last tokens that were accepted."""
        try:
            self._matcher.rollback(num_tokens)
        except Exception:
            self._break()

    def fill_bitmask(self, bitmask: "torch.Tensor", batch_index: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        mask = bitmask.numpy()
        if not self._is_broken:
            try:
                self._matcher.fill_bitmask(mask, batch_index)
                return
            except Exception:
                self._break()
        words = mask[batch_index].view(np.uint32)
        words[:] = 0
        for token in self._stops:
            words[token >> 5] |= np.uint32(1 << (token & 31))

    def is_terminated(self) -> bool:
        """Whether a stop token has been accepted, after which vLLM stops masking."""
        return self._matcher.is_finished and not self._is_broken

    def _break(self) -> None:
        if not self._is_broken:
            _log.exception("A matcher raised, so its request fails")
        self._is_broken = True
