"""What a caller asks of the engine. A bad value raises `RequestError`, which names the field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from maskwright.constraints import Constraint
from maskwright.decoding import DecodingRules, ReasoningMarkers, RequestError
from maskwright.decoding.rules import check_whole

MAX_LOGPROBS = 20


class EngineClosedError(RuntimeError):
    """The engine was closed before the request could start."""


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
        rules = decoding_rules(self, None, None)  # Checks the fields that it takes.
        object.__setattr__(self, "stop", rules.stop)
        object.__setattr__(self, "stop_token_ids", rules.stop_token_ids)
        object.__setattr__(self, "logit_bias", dict(self.logit_bias))

        check_whole("n", self.n, 1)
        check_whole("top_k", self.top_k, -1)
        if self.seed is not None:
            check_whole("seed", self.seed, -(1 << 63), (1 << 64) - 1)
        if self.logprobs is not None:
            check_whole("logprobs", self.logprobs, 0, MAX_LOGPROBS)
        _check_number("temperature", self.temperature, 0, 1e6)
        _check_number("top_p", self.top_p, 0, 1)
        _check_number("min_p", self.min_p, 0, 1)
        _check_number("presence_penalty", self.presence_penalty, -2, 2)
        _check_number("frequency_penalty", self.frequency_penalty, -2, 2)
        _check_number("repetition_penalty", self.repetition_penalty, 1e-6, 1e6)
        for token, bias in self.logit_bias.items():
            check_whole("logit_bias", token, 0)
            _check_number("logit_bias", bias, -100, 100)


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


def decoding_rules(
    params: SamplingParams, room: int | None, reasoning: ReasoningMarkers | None
) -> DecodingRules:
    """The parameters that `decoding` enforces, for a context with `room` tokens left."""
    limits = [limit for limit in (params.max_tokens, room) if limit is not None]
    return DecodingRules(
        max_tokens=min(limits, default=None),
        min_tokens=params.min_tokens,
        ignore_eos=params.ignore_eos,
        stop=params.stop,
        stop_token_ids=params.stop_token_ids,
        reasoning=reasoning,
        thinking_token_budget=params.thinking_token_budget,
        finish_within_budget=params.finish_within_budget,
    )


def _check_number(name: str, value: object, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise RequestError(f"{name} must be a number from {least} to {most}, not {value!r}", name)
