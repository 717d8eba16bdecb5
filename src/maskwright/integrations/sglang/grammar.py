"""One request's cursor, as SGLang's `BaseGrammarObject`.

SGLang's scheduler calls these methods, and an exception there stops the server. That holds even for
`accept_token`, when a tree of drafts is walked. So none of them raises: a grammar that has refused
a token allows stop tokens only, and `OutputWatch` fails its request.
"""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import apply_bitmask
from maskwright.constraints import Constraint
from maskwright.decoding.cursor import fill_cursors
from maskwright.decoding.rows import bit_row
from maskwright.integrations.cursors import RequestCursor
from maskwright.integrations.sglang.seams import is_past_reasoning

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Masks:
    """Makes, moves and applies a batch's bitmask. `is_pinned` speeds up the copy to a GPU."""

    is_pinned: bool = False

    def allocate(self, vocab_size: int, batch_size: int, device: object) -> "torch.Tensor":
        """A mask on the CPU, in which every token is allowed."""
        import torch

        shape = (batch_size, -(-vocab_size // 32))
        return torch.full(shape, -1, dtype=torch.int32, pin_memory=self.is_pinned)

    def move(self, vocab_mask: "torch.Tensor", device: Any) -> "torch.Tensor":
        """The mask on the logits' device."""
        return vocab_mask.to(device, non_blocking=True)

    def apply(self, logits: "torch.Tensor", vocab_mask: "torch.Tensor") -> None:
        """Blocks the logits of the tokens that the mask does not allow."""
        apply_bitmask(logits, vocab_mask)


class SglangGrammar:
    """Use it from one thread at a time."""

    def __init__(self, constraint: Constraint, compiled: CompiledConstraint, masks: Masks) -> None:
        super().__init__()
        self._masks = masks
        self.constraint = constraint
        self.place = RequestCursor(compiled)
        self.min_tokens = 0
        """While the answer is shorter, a stop token is allowed only if nothing else is."""
        self.refused = 0
        """How many tokens it was given from the first one that it did not allow."""

        # SGLang reads and writes these.
        self.finished = False
        self.current_token: int | None = None
        self.grammar_stats: Any = None

    def allocate_vocab_mask(
        self, vocab_size: int, batch_size: int, device: object
    ) -> "torch.Tensor":
        """A mask on the CPU, in which every token is allowed."""
        return self._masks.allocate(vocab_size, batch_size, device)

    @staticmethod
    def reset_vocab_mask(vocab_mask: "torch.Tensor") -> None:
        """Allow every token."""
        vocab_mask.fill_(-1)

    move_vocab_mask = staticmethod(Masks().move)
    apply_vocab_mask = staticmethod(Masks().apply)

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        """Take all of the tokens or none."""
        if self.refused or self.place.cursor.validate(tokens) < len(tokens):
            return False
        for token in tokens:
            self.accept_token(token)
        return True

    def accept_token(self, token: int) -> None:
        """Advance by one token, which may be a draft."""
        self.current_token = token
        if self.refused or not self.place.cursor.accept(token):
            self.refused += 1

    def rollback(self, k: int) -> None:
        """Undo the last `k` calls of `accept_token`."""
        undone = min(k, self.refused)
        self.refused -= undone
        self.place.cursor.rollback(k - undone)

    def is_terminated(self) -> bool:
        """Whether a stop token has been accepted."""
        return self.place.has_started and self.place.cursor.is_finished

    def fill_vocab_mask(self, vocab_mask: "torch.Tensor", idx: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        mask = vocab_mask.numpy()
        self.place.cursor.fill(mask, idx)
        self._adjust(mask[idx])

    @staticmethod
    def fill_vocab_mask_batched(
        entries: Iterable[tuple[int, Any]], vocab_mask: "torch.Tensor"
    ) -> None:
        """Fill each `(row, grammar)`: in one kernel call, but for those that still reason."""
        ours = []
        for row, grammar in entries:
            if isinstance(grammar, SglangGrammar):
                ours.append((row, grammar))
            elif grammar.grammar is not None and is_past_reasoning(grammar):
                ours.append((row, grammar.grammar))
            else:
                grammar.fill_vocab_mask(vocab_mask, row)
        mask = vocab_mask.numpy()
        fill_cursors([(grammar.place.cursor, row, ()) for row, grammar in ours], mask)
        for row, grammar in ours:
            if grammar.refused or grammar.min_tokens:
                grammar._adjust(mask[row])

    def copy(self) -> "SglangGrammar":
        """An independent copy."""
        twin = copy.copy(self)
        twin.place = self.place.fork()
        return twin

    def _adjust(self, words: NDArray[np.int32]) -> None:
        cursor = self.place.cursor
        if self.refused or len(cursor.tokens) < self.min_tokens:
            stops = bit_row(cursor.vocabulary, cursor.stops)
            if self.refused:
                words[:] = stops
            elif (words & ~stops).any():
                words &= ~stops


def grammar_inside(grammar: Any) -> SglangGrammar | None:
    """Our grammar, if a request's is one or has one inside its `ReasonerGrammarObject`."""
    inner = getattr(grammar, "grammar", grammar)
    return inner if isinstance(inner, SglangGrammar) else None
