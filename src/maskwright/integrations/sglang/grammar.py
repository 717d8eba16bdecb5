"""One request's answer, as SGLang's `BaseGrammarObject`.

SGLang's scheduler calls these methods, and an exception there stops the server. That holds even for
`accept_token`, when a tree of drafts is walked. So none of them raises: a grammar that has refused
a token only counts those that follow, and `finish.py` fails its request.
"""

import copy
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import apply_bitmask
from maskwright.constraints import Constraint
from maskwright.integrations.answers import Answer

if TYPE_CHECKING:
    import torch


class MaskMethods:
    """Makes, moves and applies a batch's bitmask, which SGLang asks of grammars and backends."""

    is_pinned = False
    """Whether masks are made in pinned memory, which speeds up the copy to a GPU."""

    def allocate_vocab_mask(
        self, vocab_size: int, batch_size: int, device: object
    ) -> "torch.Tensor":
        """A mask on the CPU, in which every token is allowed."""
        import torch

        shape = (batch_size, -(-vocab_size // 32))
        return torch.full(shape, -1, dtype=torch.int32, pin_memory=self.is_pinned)

    @staticmethod
    def reset_vocab_mask(vocab_mask: "torch.Tensor") -> None:
        """Allow every token."""
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: "torch.Tensor", device: Any) -> "torch.Tensor":
        """The mask on the logits' device."""
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: "torch.Tensor", vocab_mask: "torch.Tensor") -> None:
        """Blocks the logits of the tokens that the mask does not allow."""
        apply_bitmask(logits, vocab_mask)


class SglangGrammar(MaskMethods):
    """It is mixed into SGLang's base class. Use it from one thread at a time.

    A backend is not told whose grammar it makes, so `answer` is set when the request is admitted.
    """

    answer: Answer
    grammar_stats: Any

    def __init__(self, constraint: Constraint, compiled: CompiledConstraint) -> None:
        super().__init__()
        self.constraint, self.compiled = constraint, compiled
        self.stop_patterns: Sequence[re.Pattern[str]] = ()
        self.keeps_stop = False
        self.unread: list[int] = []
        """The tokens from the first one that was refused, or that came after the answer's end."""

    def accept_token(self, token: int) -> None:
        """Advance by one token, which may be a draft."""
        if self.unread or not self.answer.sequence.accept([token]):
            self.unread.append(token)
        elif self.stop_patterns:
            self._stop_at_pattern(token)

    def try_accept_tokens(self, tokens: Sequence[int]) -> bool:
        """Take all of the tokens, which start a tool call straight from the reasoning, or none.

        A budget keeps room for the shortest answer only, which a call may not be.
        """
        return not (self.unread or self.answer.has_budget) and self.answer.sequence.accept(tokens)

    def rollback(self, k: int) -> None:
        """Undo the last `k` tokens."""
        unread = min(k, len(self.unread))
        del self.unread[len(self.unread) - unread :]
        self.answer.sequence.rollback(k - unread)

    def is_terminated(self) -> bool:
        """Whether a stop token has been accepted. SGLang then drops what follows it."""
        sequence = self.answer.sequence
        return sequence.finish_reason == "stop" and not isinstance(sequence.stop_reason, str)

    def fill_vocab_mask(self, vocab_mask: "torch.Tensor", idx: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        self.answer.sequence.fill_bitmask(vocab_mask.numpy(), idx)

    def copy(self) -> "SglangGrammar":
        """An independent copy."""
        twin = copy.copy(self)
        twin.unread = self.unread.copy()
        if hasattr(self, "answer"):
            twin.answer = copy.copy(self.answer)
            twin.answer.sequence = self.answer.sequence.fork()
        return twin

    def _stop_at_pattern(self, token: int) -> None:
        """Ends the answer at a `stop_regex` that matches up to this token, if that is valid."""
        sequence = self.answer.sequence
        text = sequence.text
        old = len(text) - len(sequence.vocabulary.decode([token]).decode(errors="replace"))
        for pattern in self.stop_patterns:
            for match in pattern.finditer(text):
                # SGLang leaves a match in the text, unless the pattern is a plain string.
                is_cut = match[0] == pattern.pattern
                end = match.end() if self.keeps_stop else match.start()
                count = len(text[end:].encode()) if is_cut else 0
                if match.end() > old and sequence.stop_before(count, pattern.pattern):
                    return
