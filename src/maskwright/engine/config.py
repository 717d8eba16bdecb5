"""The settings of an `Engine`. A bad value raises `ValueError` here, before a model is loaded."""

from dataclasses import dataclass, field
from typing import Literal

from maskwright.decoding import ReasoningMarkers
from maskwright.limits import Limits


@dataclass(frozen=True, kw_only=True)
class SpeculativeConfig:
    """How tokens are drafted. The fields are those of vLLM's `--speculative-config`."""

    method: Literal["ngram", "draft_model"]

    model: str | None = None
    """The draft model's name or folder. It must have the main model's vocabulary."""

    num_speculative_tokens: int = 4

    max_model_len: int | None = None
    """A sequence that is longer than this goes on without drafts."""

    prompt_lookup_min: int = 2
    prompt_lookup_max: int = 4
    """The shortest and the longest run of tokens that the n-gram drafter looks up."""

    def __post_init__(self) -> None:
        if self.method not in ("ngram", "draft_model"):
            raise ValueError(f'method must be "ngram" or "draft_model", not {self.method!r}')
        if self.method == "draft_model" and not isinstance(self.model, str):
            raise ValueError('the method "draft_model" needs a model: a name or a folder')
        _check_counts(
            self,
            "num_speculative_tokens",
            "max_model_len",
            "prompt_lookup_min",
            "prompt_lookup_max",
        )
        if self.prompt_lookup_min > self.prompt_lookup_max:
            raise ValueError("prompt_lookup_min must not be above prompt_lookup_max")


@dataclass(frozen=True, kw_only=True)
class EngineConfig:
    """Everything about an engine but its model."""

    revision: str | None = None
    """The branch, tag or commit of a model on the hub. The default is its main branch."""

    chat_template: str | None = field(default=None, repr=False)
    """A Jinja template's text, to use in place of the model's own."""

    device: str = "auto"
    """A torch device, or "auto" for the accelerator that torch offers, else the CPU."""

    dtype: str = "auto"
    """float32, bfloat16 or float16. "auto" is float32 on a CPU and the model's own elsewhere."""

    max_model_len: int | None = None
    """The most tokens in a prompt and its output together. The default is the model's."""

    max_num_seqs: int = 16
    """The most sequences that run in one step."""

    max_num_batched_tokens: int = 256
    """The most tokens that run in one step. A longer prompt is read over several steps."""

    max_cached_tokens: int | None = None
    """The most tokens in all KV caches. The default is 32,768, or `max_model_len` if larger."""

    max_waiting: int | None = None
    """With this many sequences compiling or waiting, `submit` raises `QueueFullError`.

    One request or group counts for at most a quarter of it, so that it cannot shut others out.
    """

    enable_prefix_caching: bool = True
    """Keep what was read in the room that `max_cached_tokens` leaves, for prompts that share it."""

    backend: str = "auto"
    """The backend for requests that name none."""

    limits: Limits = field(default_factory=Limits)

    reasoning: ReasoningMarkers | str | None = None
    """How the model marks its reasoning: a parser's name in vLLM, custom markers, or "none".

    The default is what the chat template shows.
    """

    constraint_drafts: int = 15
    """The most tokens that a constraint drafts for one sequence in a step. 0 turns that off."""

    speculative: SpeculativeConfig | None = None
    """A further source of drafts, for free sequences too."""

    jump_forward: bool = True
    """Append text that the constraint forces without sampling it."""

    def __post_init__(self) -> None:
        _check_counts(
            self,
            "max_model_len",
            "max_num_seqs",
            "max_num_batched_tokens",
            "max_cached_tokens",
            "max_waiting",
        )
        if self.constraint_drafts != 0:
            _check_counts(self, "constraint_drafts")
        if self.max_cached_tokens and self.max_cached_tokens < (self.max_model_len or 0):
            raise ValueError("max_cached_tokens must hold one sequence of max_model_len tokens")
        if self.dtype not in DTYPES:
            raise ValueError(f"dtype must be one of {', '.join(DTYPES)}, not {self.dtype!r}")
        if isinstance(self.reasoning, str) and self.reasoning != "none":
            ReasoningMarkers.named(self.reasoning)


DTYPES = ("auto", "float32", "float", "bfloat16", "float16", "half", "float64")


def _check_counts(config: object, *names: str) -> None:
    for name in names:
        value = getattr(config, name)
        if value is None and getattr(type(config), name) is None:
            continue
        if type(value) is not int or value < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
