"""The fields that all wires share: vLLM's for sampling, constraints and the chat template."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BeforeValidator, Field

from maskwright.server.errors import ApiError
from maskwright.server.request import (
    DEFAULT_MAX_TOOL_CALLS,
    Conversation,
    Json,
    NeutralRequest,
    Questions,
    RawPrompts,
    Structure,
)
from maskwright.server.wires.decoding import Fields, checked, decode
from maskwright.server.wires.structured import ConstraintFields
from maskwright.server.wires.warnings import last_given, warn

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

OFF: tuple[Any, ...] = (False, "", [], {})
"""The values with which most fields ask for nothing."""

NOT_OFFERED: Mapping[str, tuple[Any, ...]] = {
    # OpenAI's.
    **dict.fromkeys(("audio", "functions", "moderation", "suffix"), OFF),
    "best_of": (1,),
    "function_call": ("none",),
    "modalities": ([], ["text"]),
    # vLLM's.
    **dict.fromkeys(("allowed_token_ids", "bad_words", "logits_processors", "vllm_xargs"), OFF),
    **dict.fromkeys(("chat_template", "prompt_embeds", "truncate_prompt_tokens"), OFF),
    **dict.fromkeys(("include_stop_str_in_output", "logprob_token_ids", "use_beam_search"), OFF),
    **dict.fromkeys(("ec_transfer_params", "kv_transfer_params"), OFF),
    **dict.fromkeys(("repetition_detection", "watermarking"), OFF),
    **dict.fromkeys(("return_prompt_text", "return_token_offsets"), OFF),
    **dict.fromkeys(("return_tokens_as_token_ids", "return_weight_versions"), OFF),
    # Other servers' names for a constraint.
    **dict.fromkeys(("ebnf", "grammar", "json_schema", "regex"), OFF),
    # Those that only some of our wires have.
    **dict.fromkeys(("add_special_tokens", "echo", "logprobs", "top_logprobs"), OFF),
    **dict.fromkeys(("chat_template_kwargs", "continue_final_message", "documents", "tools"), OFF),
    **dict.fromkeys(("return_token_details", "return_token_ids"), OFF),
    "n": (1,),
    "prompt_logprobs": (),
    "reasoning_effort": (),
}
"""Fields that would change the reply, with the values that would not. On a wire that does not read
the field, any other value is a 400.
"""


_NO_HOSTED_TOOLS = "hosted tools are left out, since this server runs none"

_HINTS: Mapping[str, str] = {
    "verbosity": "this hint is ignored: ask for a length in the prompt",
    "context_management": "this is ignored: the server never edits or compacts a conversation",
    "web_search_options": _NO_HOSTED_TOOLS,
    "mcp_servers": _NO_HOSTED_TOOLS,
}
"""Fields that we cannot follow, but without which a reply is still right. Each has its warning."""


class Sampling(Fields):
    """Named as in `SamplingParams`. None stands for the model's default."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repetition_penalty: float | None = None
    logit_bias: dict[int, float] | None = None
    max_tokens: int | None = None
    min_tokens: int | None = None
    ignore_eos: bool | None = None
    stop: Annotated[
        list[str] | None, BeforeValidator(lambda stop: [stop] if isinstance(stop, str) else stop)
    ] = None
    stop_token_ids: list[int] | None = None
    skip_special_tokens: bool | None = None
    thinking_token_budget: Annotated[
        int | None, BeforeValidator(lambda budget: None if budget == -1 else budget)
    ] = None


class Body(Sampling, ConstraintFields):
    """What every request for an output has."""

    not_offered: ClassVar[Mapping[str, tuple[Any, ...]]] = NOT_OFFERED
    limit_names: ClassVar[tuple[str, ...]] = ("max_tokens", "max_completion_tokens")

    model: str | None = None
    stream: bool = False
    max_completion_tokens: int | None = None
    include_reasoning: bool = True
    cache_salt: str | None = Field(default=None, min_length=1, max_length=1024)

    def unknown(self) -> Json:
        known = self.not_offered.keys() | _HINTS.keys()
        return {name: value for name, value in super().unknown().items() if name not in known}

    def token_limit(self) -> int | None:
        """The limit, under whichever of its names."""
        return last_given({name: getattr(self, name) for name in self.limit_names})

    def neutral(
        self, input: Conversation | RawPrompts | Questions, structure: Structure, **sampling: Any
    ) -> NeutralRequest:
        """The request. `sampling` has what the wire's own fields say, or None where they don't."""
        shared = {name: getattr(self, name) for name in Sampling.model_fields}
        fields: Json = {}
        for given in (shared, {"max_tokens": self.token_limit()}, sampling):
            fields |= {name: value for name, value in given.items() if value is not None}
        return NeutralRequest(
            input=input,
            structure=structure,
            sampling=fields,
            include_reasoning=self.include_reasoning,
            cache_salt=self.cache_salt,
        )


class ConversationBody(Body):
    """What every request that goes through the chat template has."""

    chat_template_kwargs: dict[str, Any] = Field(default={})
    documents: list[dict[str, Any]] = Field(default=[])
    max_tool_calls: int = Field(default=DEFAULT_MAX_TOOL_CALLS, ge=1, le=1_000_000)
    tools: list[Any] = Field(default=[])

    def has_tools(self) -> bool:
        return bool(self.tools)


def ignore_hint(name: str, place: str) -> None:
    """Warn that one of the hints which we cannot follow is at this place."""
    warn(place, _HINTS[name])


B = TypeVar("B", bound=Body)


def read_body(raw: bytes, kind: type[B]) -> tuple[B, Structure]:
    """The body and its constraint, checked. Raises `ApiError` with the field at fault.

    A large body is read in another process. So that little has to be unpickled, the body comes back
    without the fields that the constraint was made from: a constraint holds its schema as text.
    """
    return check_body(decode(raw), kind)


def check_body(data: Any, kind: type[B]) -> tuple[B, Structure]:
    """The same for a body that is decoded already."""
    body = checked(kind, data)
    for name, value in (body.model_extra or {}).items():
        if name in kind.not_offered and value not in kind.not_offered[name]:
            raise ApiError(f"{name} is not supported here", name)
        if name in _HINTS and value not in ("medium", []):
            ignore_hint(name, name)
    return body.model_copy(update=dict.fromkeys(ConstraintFields.model_fields)), body.structure()
