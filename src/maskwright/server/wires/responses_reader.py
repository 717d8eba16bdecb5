"""Reads a body of `/v1/responses`, as OpenAI defines it, with vLLM's additions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from maskwright.constraints.description import last_user_turn
from maskwright.server.clients import Client
from maskwright.server.errors import ApiError
from maskwright.server.request import Conversation, Json, NeutralRequest, Structure
from maskwright.server.wires.bodies import NOT_OFFERED, OFF, ConversationBody, Effort, ignore_hint
from maskwright.server.wires.decoding import Fields, checked, type_of
from maskwright.server.wires.openai_input import read_tool_choice
from maskwright.server.wires.responses_items import Items, messages_of, resolved
from maskwright.server.wires.responses_tools import ToolList
from maskwright.server.wires.structured import NamedSchema, Source
from maskwright.server.wires.warnings import warn

ENCRYPTED_REASONING = "reasoning.encrypted_content"
_LOGPROBS = "message.output_text.logprobs"


class _PlainFormat(Fields):
    type: Literal["text", "json_object", "json_schema"]


class TextOptions(Fields):
    format: Json = Field(default={"type": "text"})
    verbosity: str = "medium"


class ReasoningOptions(Fields):
    effort: Effort | None = None
    summary: str | None = None
    generate_summary: str | None = None
    """The older name of `summary`."""
    mode: str = "standard"
    context: Literal["auto", "current_turn", "all_turns"] = "auto"


class ResponsesBody(ConversationBody):
    not_offered: ClassVar[Mapping[str, tuple[Any, ...]]] = {
        **NOT_OFFERED,
        **dict.fromkeys(("background", "conversation", "prompt"), OFF),
        **dict.fromkeys(("enable_response_messages", "previous_input_messages", "request_id"), OFF),
        "messages": OFF,
    }
    limit_names = (*ConversationBody.limit_names, "max_output_tokens")

    input: Items = Field(default=[])
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool = True
    text: TextOptions = TextOptions()
    reasoning: ReasoningOptions = ReasoningOptions()
    tool_choice: Any = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: int | None = None
    include: list[str] = Field(default=[])
    top_logprobs: int = Field(default=0, ge=0, le=20)
    metadata: dict[str, str] = Field(default={})

    def formats(self) -> Iterator[Source]:
        if type_of(self.text.format, "text.format", "text") == "json_schema":
            yield checked(NamedSchema, self.text.format, "text.format").source("text.format")
        elif checked(_PlainFormat, self.text.format, "text.format").type == "json_object":
            yield Source("text.format", "json_object", True)
        yield from super().formats()

    @property
    def wants_logprobs(self) -> bool:
        return self.top_logprobs > 0 or _LOGPROBS in self.include


@dataclass(frozen=True, kw_only=True)
class ResponsesRequest(NeutralRequest):
    """With what the writer needs besides."""

    body: ResponsesBody
    items: list[Json]
    """The whole history, with references resolved, to be stored with the response."""
    tools: ToolList


def read_responses(body: ResponsesBody, structure: Structure, client: Client) -> ResponsesRequest:
    """Raises `ApiError`: a 404 for an id that is not in the client's store, else a 400."""
    _warn_of_hints(body)
    store, tools = client.store, ToolList(body.tools)
    earlier = store.history(body.previous_response_id) if body.previous_response_id else []
    items = [*earlier, *(resolved(item, f"input.{i}", store) for i, item in enumerate(body.input))]
    messages = messages_of(items, -len(earlier), client, tools)
    if body.reasoning.context == "current_turn":
        for message in messages[: last_user_turn(messages) or 0]:
            message.pop("reasoning", None)
    if body.instructions:  # These hold for one response, so they are not among the stored items.
        messages.insert(0, {"role": "system", "content": body.instructions})
    if not messages:
        raise ApiError("input: there must be at least one message", "input")

    choice = read_tool_choice(
        body.tool_choice, parallel=body.parallel_tool_calls, max_calls=body.max_tool_calls
    )
    conversation = Conversation(
        messages=messages,
        tools=tools.offered(choice.names or ()),
        tool_choice=choice,
        documents=body.documents,
        template_variables=body.chat_template_kwargs,
        reasoning_effort=body.reasoning.effort,
    )
    logprobs = body.top_logprobs if body.wants_logprobs else None
    request = replace(
        body.neutral(conversation, structure, logprobs=logprobs),
        field_names={"messages": "input", "max_tokens": "max_output_tokens"},
    )
    return ResponsesRequest(**vars(request), body=body, items=items, tools=tools)


def _warn_of_hints(body: ResponsesBody) -> None:
    if body.text.verbosity != "medium":
        ignore_hint("verbosity", "text.verbosity")
    if body.reasoning.mode != "standard":
        warn("reasoning.mode", "this hint is ignored: the model has one way to reason")
    if body.reasoning.context == "all_turns":
        warn("reasoning.context", "the chat template decides if the model reads earlier reasoning")
    for index, name in enumerate(body.include):
        if name not in (ENCRYPTED_REASONING, _LOGPROBS):
            warn(f"include.{index}", f'no reply of this server has "{name[:80]}"')
