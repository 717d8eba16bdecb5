"""The content blocks of `/v1/messages` as chat messages.

A tool's result is a block in the user's turn there, and a message of its own in a chat template.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from maskwright.server.clients import Client
from maskwright.server.request import Json, call_in_history, result_in_history, tools_found
from maskwright.server.wires.decoding import Fields, checked, refusal, type_of
from maskwright.server.wires.warnings import leave_out_reasoning, warn

_BILLING_LINE = "x-anthropic-billing-header"
"""Claude Code starts its system prompt with this. The line differs from request to request, so
keeping it would defeat the prefix cache.
"""


def _blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


Blocks = Annotated[list[Json], BeforeValidator(_blocks)]


class Turn(Fields):
    role: Literal["user", "assistant", "system"]
    content: Blocks


class _Text(Fields):
    text: str


class _Thinking(Fields):
    thinking: str
    signature: str = ""


class _ToolUse(Fields):
    id: str
    name: str
    input: Any = Field(default={})


class _ToolResult(Fields):
    tool_use_id: str
    content: Blocks = Field(default=[])
    is_error: bool = False
    status: str = "completed"


class _ToolReference(Fields):
    tool_name: str


class _DocumentSource(Fields):
    type: Literal["text", "content"]
    media_type: str = "text/plain"
    data: str = ""
    content: Blocks = Field(default=[])


class _Citations(Fields):
    enabled: Literal[False] = False


class _Document(Fields):
    source: _DocumentSource
    title: str = ""
    context: str = ""
    citations: _Citations = _Citations()


class _SearchResult(Fields):
    source: str
    title: str = ""
    content: Blocks
    citations: _Citations = _Citations()


def system_text(blocks: Sequence[Json]) -> str:
    """The text of the `system` field."""
    texts = (_text(block, f"system.{index}") for index, block in enumerate(blocks))
    return "\n".join(text for text in texts if not text.startswith(_BILLING_LINE))


def referenced_tools(turns: Sequence[Turn]) -> set[str]:
    """The tools that searches have found. Call this on turns that `messages_of` has checked."""
    results = (b for turn in turns for b in turn.content if b.get("type") == "tool_result")
    blocks = (block for result in results for block in _blocks(result.get("content") or []))
    return {block["tool_name"] for block in blocks if block.get("type") == "tool_reference"}


def messages_of(turns: Sequence[Turn], client: Client) -> list[Json]:
    """At least one message for each run of turns of one role, which Anthropic takes as one turn."""
    runs: list[tuple[str, list[tuple[Json, str]]]] = []
    for number, turn in enumerate(turns):
        if not runs or runs[-1][0] != turn.role:
            runs.append((turn.role, []))
        places = (f"messages.{number}.content.{index}" for index in range(len(turn.content)))
        runs[-1][1].extend(zip(turn.content, places, strict=True))
    return [message for role, blocks in runs for message in _messages(role, blocks, client)]


def _messages(role: str, blocks: Sequence[tuple[Json, str]], client: Client) -> Iterator[Json]:
    texts, thoughts, calls, results = [], [], [], []
    for block, place in blocks:
        match role, type_of(block, place, ""):
            case "assistant", "thinking":
                thoughts.append(_thought(checked(_Thinking, block, place), place, client))
            case "assistant", "redacted_thinking":
                leave_out_reasoning(place)
            case "assistant", "tool_use":
                use = checked(_ToolUse, block, place)
                calls.append(call_in_history(use.id, use.name, use.input))
            case "user", "tool_result":
                results.append(_result(checked(_ToolResult, block, place), place))
            case "assistant", kind if kind.endswith(("_tool_use", "_tool_result")):
                warn(place, f'blocks of the type "{kind}" are left out, as hosted tools are')
            case _:
                texts.append(_text(block, place))
    yield from results
    if texts or not results:
        optional = {"reasoning": "\n".join(filter(None, thoughts)), "tool_calls": calls}
        message = {"role": role, "content": "\n".join(texts)}
        yield message | {key: value for key, value in optional.items() if value}


def _thought(block: _Thinking, place: str, client: Client) -> str:
    if block.thinking or not block.signature:
        return block.thinking
    if (text := client.decrypt(block.signature)) is None:
        leave_out_reasoning(place)
    return text or ""


def _result(result: _ToolResult, place: str) -> Json:
    text = _joined(result.content, f"{place}.content")
    has_failed = result.is_error or result.status == "failed"
    return result_in_history(result.tool_use_id, f"Error: {text}" if has_failed else text)


def _joined(blocks: Sequence[Json], place: str) -> str:
    return "\n".join(_text(block, f"{place}.{index}") for index, block in enumerate(blocks))


def _text(block: Json, place: str) -> str:
    match kind := block.get("type"):
        case "text":
            return checked(_Text, block, place).text
        case "tool_reference":
            return tools_found([checked(_ToolReference, block, place).tool_name])
        case "document":
            document = checked(_Document, block, place)
            source = document.source
            body = source.data or _joined(source.content, f"{place}.source.content")
            return "\n".join(filter(None, (document.title, document.context, body)))
        case "search_result":
            found = checked(_SearchResult, block, place)
            body = _joined(found.content, f"{place}.content")
            return "\n".join(filter(None, (found.title, found.source, body)))
    raise refusal(f"{place}.type", f'this server takes no block of the type "{kind}" here')
