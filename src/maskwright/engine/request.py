"""What a caller asks of the engine. A bad value raises `RequestError`, which names the field."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from maskwright.constraints import Constraint
from maskwright.decoding import RequestError

MAX_LOGPROBS = 20


class QueueFullError(RuntimeError):
    """The engine already has `max_waiting` requests that have not started."""


@dataclass(frozen=True, kw_only=True)
class SamplingParams:
    """How tokens are chosen and when an output ends. The names and meanings are vLLM's."""

    n: int = 1
    temperature: float = 1.0
    """0 is greedy."""
    top_p: float = 1.0
    top_k: int = 0
    """0 or -1 keeps every token."""
    min_p: float = 0.0
    seed: int | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    logit_bias: Mapping[int, float] = field(default_factory=dict)

    logprobs: int | None = None
    """Report each token's log probability, and those of this many of the likeliest tokens."""
    report_overruled: bool = False
    """Fill in `Token.overruled`."""

    max_tokens: int | None = None
    """The default, and the most, is what the model's context has left."""
    min_tokens: int = 0
    ignore_eos: bool = False
    stop: Sequence[str] = ()
    stop_token_ids: Sequence[int] = ()
    thinking_token_budget: int | None = None
    finish_within_budget: bool = False
    """Close a constrained output validly before `max_tokens` runs out."""
    jump_forward: bool | None = None
    """Overrides the engine's setting."""

    def __post_init__(self) -> None:
        stop = (self.stop,) if isinstance(self.stop, str) else tuple(self.stop)
        object.__setattr__(self, "stop", stop)
        object.__setattr__(self, "stop_token_ids", tuple(self.stop_token_ids))
        object.__setattr__(self, "logit_bias", dict(self.logit_bias))

        _check_whole("n", self.n, 1)
        _check_whole("top_k", self.top_k, -1)
        _check_whole("min_tokens", self.min_tokens, 0)
        for name, least, most in (
            ("seed", -(1 << 63), (1 << 64) - 1),
            ("logprobs", 0, MAX_LOGPROBS),
            ("max_tokens", 1, math.inf),
            ("thinking_token_budget", 0, math.inf),
        ):
            if getattr(self, name) is not None:
                _check_whole(name, getattr(self, name), least, most)
        _check_number("temperature", self.temperature, 0, 1e6)
        _check_number("top_p", self.top_p, 0, 1)
        _check_number("min_p", self.min_p, 0, 1)
        _check_number("presence_penalty", self.presence_penalty, -2, 2)
        _check_number("frequency_penalty", self.frequency_penalty, -2, 2)
        _check_number("repetition_penalty", self.repetition_penalty, 1e-6, 1e6)
        for token, bias in self.logit_bias.items():
            _check_whole("logit_bias", token, 0)
            _check_number("logit_bias", bias, -100, 100)
        for token in self.stop_token_ids:
            _check_whole("stop_token_ids", token, 0)
        if not all(isinstance(text, str) and text for text in stop):
            raise RequestError("each stop string must be text, and not empty", "stop")
        if self.max_tokens is not None and self.min_tokens > self.max_tokens:
            raise RequestError("min_tokens must not be above max_tokens", "min_tokens")


@dataclass(frozen=True)
class Request:
    """One prompt, and `params.n` outputs for it."""

    prompt: str | Sequence[int]
    """Text, which is tokenized as it stands, or token ids, as `Engine.chat_prompt` returns."""

    constraint: Constraint | None = None
    params: SamplingParams = field(default_factory=SamplingParams)

    backend: str | None = None
    """Overrides the engine's setting."""

    thinking: bool | None = None
    """Whether the output starts with reasoning, on an engine that has reasoning markers.

    False constrains the first token. Otherwise it reasons, unless the prompt has closed that.
    """


def _check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise RequestError(f"{name} must be a whole number {bounds}, not {value!r}", name)


def _check_number(name: str, value: object, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise RequestError(f"{name} must be a number from {least} to {most}, not {value!r}", name)
