"""One sequence's cursor, as vLLM's `StructuredOutputGrammar`.

vLLM's scheduler calls these methods, and an exception there kills the server. A cursor raises none.
One that has failed allows stop tokens only and then rejects them, which is how vLLM comes to end
that one request with an error.
"""

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from maskwright.backends.interface import CompiledConstraint
from maskwright.integrations.cursors import RequestCursor

if TYPE_CHECKING:
    import torch

_log = logging.getLogger("vllm.maskwright")


class VllmGrammar:
    """Use it from one thread at a time."""

    def __init__(
        self,
        compiled: CompiledConstraint,
        stop_token_ids: Iterable[int] = (),
        finishes_within_budget: bool = False,
    ) -> None:
        self.place = RequestCursor(compiled, stop_token_ids)
        self.finishes_within_budget = finishes_within_budget

    def reset(self) -> None:
        """Go back to the start of the output."""
        self.place.cursor.follow([])

    def accept_tokens(self, request_id: str, tokens: Sequence[int]) -> bool:
        """Take all of the tokens or none. They may be drafts, so a rejection is no fault."""
        cursor = self.place.cursor
        # Validating first also keeps a draft that is too costly from failing the cursor.
        if cursor.validate(tokens) == len(tokens) and all(map(cursor.accept, tokens)):
            return True
        if reason := cursor.error:
            _log.warning("Request %s has reached a dead end: %s", request_id, reason)
        return False

    def validate_tokens(self, tokens: Sequence[int]) -> list[int]:
        """The drafts that would be accepted, up to and including the first stop token."""
        cursor = self.place.cursor
        count = 0 if cursor.is_finished else cursor.validate(tokens)
        ends = (at + 1 for at in range(count) if tokens[at] in cursor.stops)
        return list(tokens[: next(ends, count)])

    def rollback(self, num_tokens: int) -> None:
        """Undo the last tokens that were accepted."""
        self.place.cursor.rollback(num_tokens)

    def fill_bitmask(self, bitmask: "torch.Tensor", batch_index: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        self.place.cursor.fill(bitmask.numpy(), batch_index)

    def is_terminated(self) -> bool:
        """Whether a stop token has been accepted, after which vLLM stops masking."""
        return self.place.has_started and self.place.cursor.is_finished
