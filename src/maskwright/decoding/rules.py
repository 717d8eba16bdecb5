"""The settings of one sequence, and the error that refuses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from maskwright.decoding.reasoning import ReasoningMarkers
from maskwright.vocabulary import Vocabulary

FinishReason = Literal["stop", "length", "abort", "error"]

MAX_STOP_STRINGS = 10_000
MAX_STOP_LENGTH = 1_024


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
    keep_stop_string: bool = False
    """The text ends after its stop string, and must be valid with it."""

    reasoning: ReasoningMarkers | None = None
    """Set if the output starts as reasoning, or may. See `after_prompt`."""
    reasoning_opened: bool = True
    """False if it reasons only after writing the start marker."""
    allows_gap: bool = True
    """False bars whitespace around the markers, for a host that would leave it in the answer."""
    thinking_token_budget: int | None = None
    """After this many tokens of reasoning, the end marker is forced."""

    finish_within_budget: bool = False
    """Close a constrained output validly before `max_tokens` runs out. A schema can ask too."""

    lead_in: bool = False
    """Let a constrained answer start with a space, which is left out of its text."""
    answer_prefix: str = ""
    """The start of a constrained answer, which the prompt already holds."""
    skip_special_tokens: bool = True
    """Leave special tokens out of a free answer's text."""

    can_append: bool = True
    """False for a host that can only mask: then no token is ever put in place of a sampled one."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "stop", checked_stops(self.stop))
        object.__setattr__(self, "stop_token_ids", tuple(self.stop_token_ids))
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

    def after_prompt(self, prompt: Sequence[int], vocabulary: Vocabulary) -> "DecodingRules":
        """The rules with the reasoning as the prompt leaves it: not begun, opened, or over."""
        markers = self.reasoning
        if markers is None or markers.closed_in(prompt, vocabulary):
            return replace(self, reasoning=None)
        return replace(self, reasoning_opened=markers.opened_in(prompt, vocabulary))


def checked_stops(stop: str | Sequence[str]) -> tuple[str, ...]:
    """The stop strings. Raises `RequestError` for an empty one, and past the limits."""
    stops = (stop,) if isinstance(stop, str) else tuple(stop)
    if len(stops) > MAX_STOP_STRINGS:
        reason = f"there are {len(stops):,} stop strings, and the limit is {MAX_STOP_STRINGS:,}"
        raise RequestError(reason, "stop")
    if not all(isinstance(text, str) and text for text in stops):
        raise RequestError("each stop string must be text, and not empty", "stop")
    if (longest := max(map(len, stops), default=0)) > MAX_STOP_LENGTH:
        reason = f"a stop string has {longest:,} characters, and the limit is {MAX_STOP_LENGTH:,}"
        raise RequestError(reason, "stop")
    return stops


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    """Raises `RequestError` unless the field's value is an integer within the bounds."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise RequestError(f"{name} must be a whole number {bounds}, not {value!r}", name)
