"""Reads a body of `/v1/messages`, as Anthropic defines it, with vLLM's additions."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from maskwright.server.clients import Client
from maskwright.server.request import (
    Conversation,
    Json,
    NeutralRequest,
    OfferedTool,
    Structure,
    ToolChoice,
)
from maskwright.server.wires.bodies import NOT_OFFERED, OFF, ConversationBody, Effort, ignore_hint
from maskwright.server.wires.decoding import Fields, checked, refusal, type_of
from maskwright.server.wires.messages_blocks import (
    Blocks,
    Turn,
    messages_of,
    referenced_tools,
    system_text,
)
from maskwright.server.wires.openai_input import leave_out_hosted
from maskwright.server.wires.structured import NamedSchema, Source
from maskwright.server.wires.warnings import last_given, warn
from maskwright.tools import Tool

_MODES: Mapping[str, Literal["none", "auto", "required", "named"]] = {
    "none": "none",
    "auto": "auto",
    "any": "required",
    "tool": "named",
}


class OutputFormat(NamedSchema):
    type: Literal["json_schema"] = "json_schema"


class OutputConfig(Fields):
    format: OutputFormat | None = None
    effort: Effort | None = None


class Thinking(Fields):
    """As at Anthropic, a client that does not ask for thinking gets none."""

    type: Literal["enabled", "adaptive", "between_tools", "disabled"]
    """With "between_tools" a model may write notes between its calls, but does not think first."""
    budget_tokens: int | None = Field(default=None, ge=0)
    display: Literal["summarized", "omitted", "updates", "titles"] = "summarized"
    """Only "summarized" shows the thinking itself."""

    @property
    def is_on(self) -> bool:
        return self.type in ("enabled", "adaptive")


class ChosenTool(Fields):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool = False


class _Tool(Fields):
    name: str
    description: str = ""
    input_schema: Json
    input_examples: list[Json] = Field(default=[])
    strict: bool = False
    defer_loading: bool = False


class ContextManagement(Fields):
    edits: list[Json] = Field(default=[])


class CountTokensBody(ConversationBody):
    not_offered: ClassVar[Mapping[str, tuple[Any, ...]]] = {
        **NOT_OFFERED,
        **dict.fromkeys(("compaction", "container", "resumption", "thread"), OFF),
    }

    messages: list[Turn] = Field(min_length=1)
    system: Blocks = Field(default=[])
    tool_choice: ChosenTool = ChosenTool()
    thinking: Thinking = Thinking(type="disabled")
    output_config: OutputConfig = OutputConfig()
    output_format: OutputFormat | None = None
    """Anthropic's older name of `output_config.format`."""
    stop_sequences: list[str] | None = None
    context_management: ContextManagement = ContextManagement()

    def formats(self) -> Iterator[Source]:
        if self.output_config.format is not None:
            yield self.output_config.format.source("output_config.format")
        if self.output_format is not None:
            yield self.output_format.source("output_format")
        yield from super().formats()


class MessagesBody(CountTokensBody):
    max_tokens: int


def read_messages(body: CountTokensBody, structure: Structure, client: Client) -> NeutralRequest:
    """Raises `ApiError` for a block or a tool that this server does not take."""
    _warn_of_hints(body)
    messages = messages_of(body.messages, client)
    if system := system_text(body.system):
        messages.insert(0, {"role": "system", "content": system})
    # The reply goes on from an assistant's message at the end, and starts afresh if that is empty.
    last = messages[-1]
    is_prefill = last["role"] == "assistant" and "tool_calls" not in last
    if is_prefill and not last["content"] and len(messages) > 1:
        messages, is_prefill = messages[:-1], False

    thinking = body.thinking
    conversation = Conversation(
        messages=messages,
        tools=_tools(body.tools, {*referenced_tools(body.messages), body.tool_choice.name}),
        tool_choice=_tool_choice(body.tool_choice, body.max_tool_calls),
        documents=body.documents,
        template_variables=body.chat_template_kwargs,
        continue_final_message=is_prefill,
        thinking=thinking.is_on,
        reasoning_effort=body.output_config.effort,
    )
    budget = thinking.budget_tokens if thinking.is_on else None
    request = body.neutral(
        conversation,
        structure,
        stop=last_given({"stop": body.stop, "stop_sequences": body.stop_sequences}),
        thinking_token_budget=last_given(
            {"thinking_token_budget": body.thinking_token_budget, "thinking.budget_tokens": budget}
        ),
    )
    shows_thinking = thinking.is_on and thinking.display == "summarized"
    return replace(
        request,
        include_reasoning=body.include_reasoning and shows_thinking,
        field_names={"stop": "stop_sequences"},
    )


def _warn_of_hints(body: CountTokensBody) -> None:
    if body.thinking.display in ("updates", "titles"):
        warn("thinking.display", f"the model writes no {body.thinking.display}, so none are shown")
    for edit in body.context_management.edits:
        if edit.get("keep") not in ("all", {"type": "all"}):  # Agents ask to keep all thinking.
            ignore_hint("context_management", "context_management.edits")


def _tools(entries: list[Any], found: Collection[str | None]) -> list[OfferedTool]:
    """A deferred tool waits until it is found, unless the search is one that we cannot run."""
    tools, has_hosted_search = [], False
    for index, entry in enumerate(entries):
        if (kind := type_of(entry, f"tools.{index}", "custom")) == "custom":
            tools.append(_tool(entry, index))
        else:
            leave_out_hosted(kind, f"tools.{index}")
            has_hosted_search |= kind.startswith("tool_search")
    ready = [each for each in tools if not each.is_deferred or each.tool.name in found]
    return ready if ready and not has_hosted_search else tools


def _tool(data: Any, index: int) -> OfferedTool:
    fields = checked(_Tool, data, f"tools.{index}")
    examples = (f"Example: {json.dumps(one, ensure_ascii=False)}" for one in fields.input_examples)
    description = "\n".join((fields.description, *examples))
    tool = Tool(fields.name, fields.input_schema, description, strict=fields.strict)
    return OfferedTool(tool, f"/tools/{index}", "input_schema", fields.defer_loading)


def _tool_choice(choice: ChosenTool, max_calls: int) -> ToolChoice:
    if choice.type == "tool" and choice.name is None:
        raise refusal("tool_choice.name", 'the type "tool" needs a name')
    return ToolChoice(
        mode=_MODES[choice.type],
        names=[choice.name] if choice.type == "tool" and choice.name is not None else None,
        parallel=not choice.disable_parallel_tool_use,
        max_calls=max_calls,
    )
