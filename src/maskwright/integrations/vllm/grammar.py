"""One request's answer, as vLLM's `StructuredOutputGrammar`.

vLLM's scheduler calls these methods, and an exception there kills the server. A sequence raises
none. One that has failed allows stop tokens only and then rejects them, which is how vLLM comes to
end that one request with an error.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from maskwright.integrations.answers import Answer

if TYPE_CHECKING:
    import torch


class VllmGrammar:
    """It is mixed into vLLM's base class. Use it from one thread at a time."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer

    def accept_tokens(self, request_id: str, tokens: Sequence[int]) -> bool:
        """Take all of the tokens or none."""
        return self.answer.sequence.accept(tokens)

    def validate_tokens(self, tokens: Sequence[int]) -> list[int]:
        """The drafts that would be accepted."""
        return list(tokens[: self.answer.sequence.validate(tokens)])

    def rollback(self, num_tokens: int) -> None:
        """Undo the last tokens that were accepted."""
        self.answer.sequence.rollback(num_tokens)

    def reset(self) -> None:
        """Go back to the start of the answer."""
        self.answer.sequence.follow([])

    def fill_bitmask(self, bitmask: "torch.Tensor", batch_index: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        self.answer.sequence.fill_bitmask(bitmask.numpy(), batch_index)

    def is_terminated(self) -> bool:
        """Whether the answer has come to a valid stop."""
        return self.answer.sequence.finish_reason == "stop"
