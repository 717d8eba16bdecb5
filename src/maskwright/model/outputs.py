"""What a model tells a caller: that a request is admitted, its tokens, and running totals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from maskwright.decoding import FinishReason

Origin = Literal["sampled", "drafted", "jumped", "filler", "prompt"]
"""A filler is what `finish_within_budget` writes to close an output."""


class IncompleteOutputError(RuntimeError):
    """The output ended before it was complete. `text` is what there is of it."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(reason, text)
        self.text = text

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Admission:
    """A request has passed every check, and its constraint is compiled."""

    prompt_tokens: int
    backend: str | None = None
    """None without a constraint."""
    warnings: tuple[str, ...] = ()
    compile_seconds: float = 0.0
    prompt: tuple[int, ...] = field(default=(), repr=False)
    """The tokens that the model reads."""


@dataclass(frozen=True)
class Candidate:
    """A token with its log probability under the model, before any mask, penalty or temperature."""

    id: int
    bytes: bytes
    logprob: float


@dataclass(frozen=True)
class Token:
    """One token of an output, or of a prompt with `prompt_logprobs`."""

    id: int
    bytes: bytes
    """Its true bytes, which may start or end inside a character."""
    origin: Origin = field(compare=False)
    """Whether a token was drafted depends on the load, so tokens that differ in this are equal."""
    is_reasoning: bool = False
    """Whether it belongs to the reasoning, markers included."""
    logprob: float | None = None
    """Set for every token, jumped ones too, if the request asks for `logprobs`."""
    top_logprobs: tuple[Candidate, ...] = ()
    overruled: Candidate | None = None
    """With `report_overruled`: the model's likeliest token here, if the constraint barred it."""


@dataclass(frozen=True)
class Update:
    """What one step added to one of a request's `n` outputs.

    Joined, the texts are the whole output. They never split a character, and leave out the
    reasoning markers, the stop token and the stop string. A special token that the constraint
    names appears by its spelling. `tokens` holds every token, so their count is the usage.
    """

    index: int
    text: str = ""
    reasoning: str = ""
    tokens: tuple[Token, ...] = ()
    finish_reason: FinishReason | None = None
    """On an output's last update only: "stop", "length", "abort" or "error"."""
    stop_reason: int | str | None = None
    """The one of `stop_token_ids` or `stop` that ended it. None for an EOS token."""
    error: str | None = None
    """Why it failed, when `finish_reason` is "error"."""
    is_engine_fault: bool = False
    """Whether the model or the engine failed, and not the request's constraint or stop tokens."""
    cached_tokens: int = field(default=0, compare=False)
    """How many of the prompt's tokens came from the prefix cache. The last update has the count."""
    probabilities: Mapping[str, float] | None = None
    """With `score`: each label's probability. The text is the likeliest label."""
    prompt_logprobs: tuple[Token, ...] = ()
    """On the first update, if asked for: the prompt's tokens. The first has no log probability."""
    is_complete: bool = False
    """On an output's last update: whether it is valid and was not cut off."""
    unlisted_tokens: int = 0
    """How many tokens a server counted, if it did not list them."""


@dataclass(frozen=True)
class Output:
    """One whole output."""

    index: int
    text: str
    reasoning: str
    tokens: tuple[Token, ...]
    finish_reason: FinishReason
    stop_reason: int | str | None = None
    error: str | None = None
    parsed: Any = None
    """The value of a complete text under a JSON constraint, a Python type or a `Choice`."""
    cached_tokens: int = field(default=0, compare=False)
    probabilities: Mapping[str, float] | None = None
    prompt_logprobs: tuple[Token, ...] = ()
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """The `Admission`'s warnings."""
    is_complete: bool = False
    """Whether it is valid and was not cut off. One that `finish_within_budget` closed is."""
    partial: Any = None
    """For JSON that was cut off: its finished items and members, as plain data."""
    prompt_tokens: int = field(default=0, compare=False)
    completion_tokens: int = field(default=0, compare=False)
    """The usage. A server gives this count, but lists `tokens` only with `logprobs`."""

    @classmethod
    def joined(cls, updates: Iterable[Update]) -> "Output":
        """The output that all the updates with one index add up to."""
        parts = list(updates)
        last = parts[-1]
        if last.finish_reason is None:
            raise ValueError("the last update has no finish_reason: the output is not over")
        return cls(
            index=last.index,
            text="".join(part.text for part in parts),
            reasoning="".join(part.reasoning for part in parts),
            tokens=tuple(token for part in parts for token in part.tokens),
            finish_reason=last.finish_reason,
            stop_reason=last.stop_reason,
            error=last.error,
            cached_tokens=last.cached_tokens,
            probabilities=last.probabilities,
            prompt_logprobs=parts[0].prompt_logprobs,
            is_complete=last.is_complete,
            completion_tokens=sum(len(part.tokens) + part.unlisted_tokens for part in parts),
        )


@dataclass(frozen=True, kw_only=True)
class EngineStats:
    """A snapshot: four gauges, then totals since the engine started."""

    waiting: int = 0
    """Requests that are compiling, or have a sequence that has not started to run."""
    running: int = 0
    """Sequences that hold a KV cache."""
    cached_tokens: int = 0
    """In the caches of the running sequences."""
    prefix_cache_tokens: int = 0
    """In the prefix cache. With `cached_tokens`, at most `max_cached_tokens`."""

    steps: int = 0
    preemptions: int = 0
    prompt_tokens: int = 0
    prefix_cache_hits: int = 0
    """Prompt tokens that came from the prefix cache, for each of a request's `n` outputs."""
    generated_tokens: int = 0
    drafts_proposed: int = 0
    drafts_accepted: int = 0
    tokens_jumped: int = 0
    tokens_audited: int = 0
    """A sample of the tokens that were chosen under a mask."""
    tokens_overruled: int = 0
    """Those of the sample at which the mask barred the model's likeliest token."""
    compiles: int = 0
    """Constraints asked for, cache hits included."""
    compile_cache_hits: int = 0
    compile_seconds: float = 0.0
    masks: int = 0
    mask_seconds: float = 0.0
    mask_times: Mapping[float, int] = field(default_factory=dict)
    """How many steps' masks took at most that many seconds, and more than the bound before."""
    backends: Mapping[str, int] = field(default_factory=dict)
    """Admitted requests, by the backend that enforces their constraint."""
