"""A draw is the choice of one token: what a runner must know to make it without handing out logits.

A runner can then compute only the logits that a mask allows, or sample a whole batch on its device.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from maskwright.decoding.rows import has_token
from maskwright.engine.models.interface import Chunk, Logits
from maskwright.engine.sampler import Mask, Sampler


class Pick(NamedTuple):
    """The outcome of a draw."""

    token: int
    is_overruled: bool | None
    """Whether the mask barred the model's likeliest token. None unless the draw is audited."""


@dataclass(frozen=True)
class Draw:
    """The token after `output`, which ends with the drafts before this place."""

    sampler: Sampler
    mask: Mask
    output: Sequence[int]
    is_audited: bool
    """Whether to find out if the mask overrules the model, which takes all of the logits."""

    def pick(self, logits: Logits) -> Pick:
        """Draws from a row on the CPU. Unless it is audited, barred tokens' logits may be any."""
        token = self.sampler.choose(logits, self.mask, self.output)
        if self.mask is None or not self.is_audited:
            return Pick(token, None)
        return Pick(token, not has_token(self.mask, int(logits.argmax())))


Picks = Callable[[int], Pick]
"""Gives the outcome of a chunk's draw by its index. One that is not asked for may cost nothing."""


@runtime_checkable
class DrawingRunner(Protocol):
    """A `Runner` that can choose the tokens itself."""

    def draw(
        self, chunks: Sequence[Chunk], draws: Sequence[Sequence[Draw]]
    ) -> Sequence[Logits | Picks | Exception]:
        """As `run`, but a chunk that has a draw for each wanted row gets `Picks` for its logits."""
