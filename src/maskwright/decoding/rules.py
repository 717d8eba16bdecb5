"""The settings of one sequence, and the error that refuses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from maskwright.decoding.reasoning import ReasoningMarkers

FinishReason = Literal["stop", "length", "abort", "error"]


class RequestError(ValueError):
    """A request cannot be served as it stands. `param` names the field at fault."""

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


@dataclass(frozen=True, kw_only=True)
class DecodingRules:
    """When a sequence may stop, when it must, and whether it reasons first."""

    max_tokens: int | None = None
    """Counts every token: reasoning, markers and the stop token too."""
    min_tokens: int = 0
    ignore_eos: bool = False
    stop: Sequence[str] = ()
    stop_token_ids: Sequence[int] = ()

    reasoning: ReasoningMarkers | None = None
    """Set if the output starts as reasoning. `ReasoningMarkers.closed_in` helps to decide."""
    thinking_token_budget: int | None = None
    """After this many tokens of reasoning, the end marker is forced."""

    finish_within_budget: bool = False
    """Close a constrained output validly before `max_tokens` runs out."""

    def __post_init__(self) -> None:
        stop = (self.stop,) if isinstance(self.stop, str) else tuple(self.stop)
        object.__setattr__(self, "stop", stop)
        object.__setattr__(self, "stop_token_ids", tuple(self.stop_token_ids))
        if not all(isinstance(text, str) and text for text in stop):
            raise RequestError("each stop string must be text, and not empty", "stop")
        for token in self.stop_token_ids:
            check_whole("stop_token_ids", token, 0)
        check_whole("min_tokens", self.min_tokens, 0)
        if self.thinking_token_budget is not None:
            check_whole("thinking_token_budget", self.thinking_token_budget, 0)
        if self.max_tokens is not None:
            check_whole("max_tokens", self.max_tokens, 1)
            if self.min_tokens > self.max_tokens:
                raise RequestError(
                    f"min_tokens is {self.min_tokens}, but the output may have at most "
                    f"{self.max_tokens} tokens",
                    "min_tokens",
                )


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    """Raises `RequestError` unless the field's value is an integer within the bounds."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise RequestError(f"{name} must be a whole number {bounds}, not {value!r}", name)
