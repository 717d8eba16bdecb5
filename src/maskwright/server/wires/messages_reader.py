"""Reads a body of `/v1/messages`, as Anthropic defines it, with vLLM's additions."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from maskwright.server.request import (
    Conversation,
    Json,
    NeutralRequest,
    OfferedTool,
    Structure,
    ToolChoice,
)
from maskwright.server.wires.bodies import NOT_OFFERED, OFF, ConversationBody, Effort
from maskwright.server.wires.decoding import Fields, checked, refusal
from maskwright.server.wires.messages_blocks import Blocks, Turn, messages_of, system_text
from maskwright.server.wires.structured import NamedSchema, Source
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
    type: Literal["enabled", "adaptive", "disabled"]
    budget_tokens: int | None = Field(default=None, ge=0)
    display: Literal["summarized", "omitted"] = "summarized"


class ChosenTool(Fields):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool = False


class _ToolType(Fields):
    type: str = "custom"


class _Tool(Fields):
    name: str
    description: str = ""
    input_schema: Json
    input_examples: list[Json] = Field(default=[])
    strict: bool = False


def _keeps_everything(management: Any) -> Any:
    """Agents ask to keep all thinking blocks, which needs nothing done. Other edits are refused."""
    edits = management.get("edits") if isinstance(management, dict) else None
    for edit in edits if isinstance(edits, list) else ():
        match edit:
            case {"type": str(kind), "keep": "all" | {"type": "all"}} if "clear_thinking" in kind:
                continue
        raise ValueError("editing the context is not supported here")
    return management


class CountTokensBody(ConversationBody):
    not_offered: ClassVar[Mapping[str, tuple[Any, ...]]] = {
        **NOT_OFFERED,
        **dict.fromkeys(("compaction", "container", "mcp_servers", "resumption", "thread"), OFF),
    }

    messages: list[Turn] = Field(min_length=1)
    system: Blocks = Field(default=[])
    tool_choice: ChosenTool = ChosenTool()
    thinking: Thinking | None = None
    output_config: OutputConfig = OutputConfig()
    output_format: OutputFormat | None = None
    """The older name of `output_config.format`."""
    stop_sequences: list[str] | None = None
    context_management: Annotated[Json, BeforeValidator(_keeps_everything)] = Field(default={})

    def formats(self) -> Iterator[Source]:
        if self.output_config.format is not None:
            yield self.output_config.format.source("output_config.format")
        if self.output_format is not None:
            yield self.output_format.source("output_format")
        yield from super().formats()


class MessagesBody(CountTokensBody):
    max_tokens: int


def read_messages(body: CountTokensBody, structure: Structure) -> NeutralRequest:
    """Raises `ApiError` for a block or a tool that this server does not take."""
    messages = messages_of(body.messages)
    if system := system_text(body.system):
        messages.insert(0, {"role": "system", "content": system})
    # The reply goes on from an assistant's message at the end, and starts afresh if that is empty.
    last = messages[-1]
    is_prefill = last["role"] == "assistant" and "tool_calls" not in last
    if is_prefill and not last["content"] and len(messages) > 1:
        messages, is_prefill = messages[:-1], False

    # As at Anthropic, a client that does not ask for thinking gets none.
    thinking = body.thinking
    thinks = thinking is not None and thinking.type != "disabled"
    budget = thinking.budget_tokens if thinking is not None and thinks else None
    conversation = Conversation(
        messages=messages,
        tools=[_tool(tool, index) for index, tool in enumerate(body.tools)],
        tool_choice=_tool_choice(body.tool_choice, body.max_tool_calls),
        documents=body.documents,
        template_variables=body.chat_template_kwargs,
        continue_final_message=is_prefill,
        thinking=thinks,
        reasoning_effort=body.output_config.effort,
    )
    request = body.neutral(
        conversation, structure, stop=body.stop_sequences, thinking_token_budget=budget
    )
    shows_thinking = thinks and thinking is not None and thinking.display != "omitted"
    return replace(
        request,
        include_reasoning=body.include_reasoning and shows_thinking,
        field_names={"stop": "stop_sequences"},
    )


def _tool(data: Any, index: int) -> OfferedTool:
    place = f"tools.{index}"
    if (kind := checked(_ToolType, data, place).type) != "custom":
        raise refusal(
            f"{place}.type",
            f'"{kind}" is one of Anthropic\'s own tools, which this server does not have; it takes '
            "tools with an input_schema",
        )
    fields = checked(_Tool, data, place)
    examples = (f"Example: {json.dumps(one, ensure_ascii=False)}" for one in fields.input_examples)
    description = "\n".join((fields.description, *examples))
    tool = Tool(fields.name, fields.input_schema, description, strict=fields.strict)
    return OfferedTool(tool, f"/tools/{index}", "input_schema")


def _tool_choice(choice: ChosenTool, max_calls: int) -> ToolChoice:
    if choice.type == "tool" and choice.name is None:
        raise refusal("tool_choice.name", 'the type "tool" needs a name')
    return ToolChoice(
        mode=_MODES[choice.type],
        names=[choice.name] if choice.type == "tool" and choice.name is not None else None,
        parallel=not choice.disable_parallel_tool_use,
        max_calls=max_calls,
    )
