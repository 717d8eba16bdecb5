"""What a caller asks of a model. A bad value raises `RequestError`, which names the field."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from maskwright.constraints import Constraint
from maskwright.constraints.description import last_user_text, last_user_turn, text_of
from maskwright.decoding import DecodingRules, RequestError
from maskwright.decoding.rules import check_whole
from maskwright.vocabulary.control_tokens import as_data

MAX_LOGPROBS = 20


class EngineClosedError(RuntimeError):
    """The engine was closed before the request could start."""


class QueueFullError(RuntimeError):
    """The engine already has `max_waiting` sequences that have not started."""


class ServerUnavailableError(ConnectionError):
    """A server could not be reached, or kept failing. The same request may work later."""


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
    prompt_logprobs: int | None = None
    """The same for the prompt's tokens, which are then all read, whatever is cached."""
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
    skip_special_tokens: bool = True
    """Leave special tokens out of a free output's text."""

    def __post_init__(self) -> None:
        rules = decoding_rules(self, None)  # Checks the fields that it takes.
        object.__setattr__(self, "stop", rules.stop)
        object.__setattr__(self, "stop_token_ids", rules.stop_token_ids)
        object.__setattr__(self, "logit_bias", dict(self.logit_bias))

        check_whole("n", self.n, 1)
        check_whole("top_k", self.top_k, -1)
        if self.seed is not None:
            check_whole("seed", self.seed, -(1 << 63), (1 << 64) - 1)
        for name in ("logprobs", "prompt_logprobs"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), 0, MAX_LOGPROBS)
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
class Chat:
    """A prompt that the engine puts through the model's chat template."""

    messages: Sequence[Mapping[str, Any]]
    tools: Sequence[Mapping[str, Any]] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """These go to the tokenizer's `apply_chat_template`."""

    def __post_init__(self) -> None:
        messages = list(map(as_data, self.messages))
        if not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise RequestError("each message must be a dict with a role and content", "messages")
        object.__setattr__(self, "messages", messages)

    @property
    def user_text(self) -> str:
        """The text of the user's last message."""
        return last_user_text(self.messages)

    @property
    def continued_text(self) -> str:
        """With `continue_final_message`, the start of the answer that the model goes on from."""
        continues = self.options.get("continue_final_message") in (True, "content")
        return text_of(self.messages[-1]) if continues and self.messages else ""

    def with_user_text(self, text: str) -> "Chat":
        """A copy with another text in the user's last message."""
        at = last_user_turn(self.messages)
        messages = [{**m, "content": text} if i == at else m for i, m in enumerate(self.messages)]
        return replace(self, messages=messages)


@dataclass(frozen=True)
class Request:
    """One prompt, and `params.n` outputs for it."""

    prompt: str | Sequence[int] | Chat
    """A chat, or a raw prompt: token ids, or text that is tokenized as it stands."""

    constraint: Any = None
    """A constraint, or anything that `JsonSchema` takes, which gets `key_order="loose"`."""
    params: SamplingParams = field(default_factory=SamplingParams)

    backend: str | None = None
    """Overrides the engine's setting."""

    thinking: bool | None = None
    """Whether the output starts with reasoning, on an engine that has reasoning markers.

    False constrains the first token. Otherwise it may reason, unless the prompt has closed that.
    """

    _: KW_ONLY
    describe: bool | str | Constraint = True
    """Show the constraint in a chat. Another constraint, or a text, is shown in its place."""
    score: bool = False
    """Score each label of a `Choice` as a whole, and answer with the likeliest."""
    calibrate: bool = True
    """With `score`: subtract each label's log probability when `source` is blanked."""
    source: str | None = None
    """The request's own text, which `"x-quote-from": true` quotes and calibration blanks.

    The default is the user's last message. A raw prompt is quoted whole, and is not calibrated.
    """
    lead_in: bool | None = None
    """Allow a space before the answer, and leave it out. The default is true for raw text."""
    cache_salt: str | None = None
    """Only requests with the same salt share cached prefixes."""
    group: Hashable | None = None
    """Requests with the same value queue as one, so that others get their turn between them."""


def decoding_rules(params: SamplingParams, room: int | None) -> DecodingRules:
    """The parameters that `decoding` enforces, for a context with `room` tokens left."""
    limits = [limit for limit in (params.max_tokens, room) if limit is not None]
    return DecodingRules(
        max_tokens=min(limits, default=None),
        min_tokens=params.min_tokens,
        ignore_eos=params.ignore_eos,
        stop=params.stop,
        stop_token_ids=params.stop_token_ids,
        thinking_token_budget=params.thinking_token_budget,
        finish_within_budget=params.finish_within_budget,
        skip_special_tokens=params.skip_special_tokens,
    )


def _check_number(name: str, value: object, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise RequestError(f"{name} must be a number from {least} to {most}, not {value!r}", name)
