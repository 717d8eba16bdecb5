"""Reads a body of `/v1/responses`, as OpenAI defines it, with vLLM's additions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from maskwright.server.errors import ApiError
from maskwright.server.request import Conversation, Json, NeutralRequest, OfferedTool, Structure
from maskwright.server.store import ResponseStore
from maskwright.server.wires.bodies import NOT_OFFERED, OFF, ConversationBody, Effort
from maskwright.server.wires.decoding import Fields, checked
from maskwright.server.wires.openai_input import Named, qualified_name, read_tool, read_tool_choice
from maskwright.server.wires.responses_items import messages_of, resolved
from maskwright.server.wires.structured import NamedSchema, Source


class _FormatType(Fields):
    type: Literal["text", "json_object", "json_schema"]


class TextOptions(Fields):
    format: Json = Field(default={"type": "text"})
    verbosity: str = "medium"


class ReasoningOptions(Fields):
    effort: Effort | None = None
    summary: str | None = None
    generate_summary: str | None = None
    """The older name of `summary`."""
    mode: Literal["standard"] = "standard"
    context: Literal["auto"] = "auto"


class _Namespace(Named):
    tools: list[Any]


def _items(input: Any) -> Any:
    return [{"role": "user", "content": input}] if isinstance(input, str) else input


class ResponsesBody(ConversationBody):
    not_offered: ClassVar[Mapping[str, tuple[Any, ...]]] = {
        **NOT_OFFERED,
        **dict.fromkeys(("background", "context_management", "conversation", "prompt"), OFF),
        **dict.fromkeys(("enable_response_messages", "previous_input_messages", "request_id"), OFF),
        "messages": OFF,
    }

    input: Annotated[list[Json], BeforeValidator(_items)] = Field(default=[])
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
        match checked(_FormatType, self.text.format, "text.format").type:
            case "json_object":
                yield Source("text.format", "json_object", True)
            case "json_schema":
                yield checked(NamedSchema, self.text.format, "text.format").source("text.format")
        yield from super().formats()

    @property
    def wants_logprobs(self) -> bool:
        return self.top_logprobs > 0 or "message.output_text.logprobs" in self.include


@dataclass(frozen=True)
class ResponsesRequest:
    """The neutral request, and what the writer needs besides."""

    neutral: NeutralRequest
    body: ResponsesBody
    items: list[Json]
    """The whole history, with references resolved, to be stored with the response."""
    namespaced: Mapping[str, tuple[str, str]]
    """A tool's namespace and its name there, by the name that the model knows."""


def read_responses(
    body: ResponsesBody, structure: Structure, store: ResponseStore
) -> ResponsesRequest:
    """Raises `ApiError`: a 404 for an id that is not in the store, else a 400."""
    if body.text.verbosity != "medium":
        raise ApiError("text.verbosity is not supported here", "text.verbosity")
    earlier = store.history(body.previous_response_id) if body.previous_response_id else []
    items = [*earlier, *(resolved(item, f"input.{i}", store) for i, item in enumerate(body.input))]
    messages = messages_of(items, first_index=-len(earlier))
    if body.instructions:  # These hold for one response, so they are not among the stored items.
        messages.insert(0, {"role": "system", "content": body.instructions})
    if not messages:
        raise ApiError("input: there must be at least one message", "input")

    tools, namespaced = _tools(body.tools)
    conversation = Conversation(
        messages=messages,
        tools=tools,
        tool_choice=read_tool_choice(
            body.tool_choice, parallel=body.parallel_tool_calls, max_calls=body.max_tool_calls
        ),
        documents=body.documents,
        template_variables=body.chat_template_kwargs,
        reasoning_effort=body.reasoning.effort,
    )
    request = body.neutral(
        conversation,
        structure,
        max_tokens=body.max_output_tokens,
        logprobs=body.top_logprobs if body.wants_logprobs else None,
    )
    names = {"messages": "input", "max_tokens": "max_output_tokens"}
    return ResponsesRequest(replace(request, field_names=names), body, items, namespaced)


def _tools(entries: list[Any]) -> tuple[list[OfferedTool], dict[str, tuple[str, str]]]:
    tools: list[OfferedTool] = []
    namespaced = {}
    for index, entry in enumerate(entries):
        if not (isinstance(entry, dict) and entry.get("type") == "namespace"):
            tools.append(read_tool(entry, f"tools.{index}"))
            continue
        namespace = checked(_Namespace, entry, f"tools.{index}")
        for inner, member in enumerate(namespace.tools):
            tools.append(read_tool(member, f"tools.{index}.tools.{inner}", namespace))
            name, prefix = tools[-1].tool.name, qualified_name(namespace.name, "")
            namespaced[name] = namespace.name, name.removeprefix(prefix)
    return tools, namespaced
