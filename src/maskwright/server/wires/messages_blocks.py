"""The content blocks of `/v1/messages` as chat messages.

A tool's result is a block in the user's turn there, and a message of its own in a chat template.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from maskwright.server.request import Json, call_in_history
from maskwright.server.wires.decoding import Fields, checked, refusal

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


class _ToolUse(Fields):
    id: str
    name: str
    input: Any = Field(default={})


class _ToolResult(Fields):
    tool_use_id: str
    content: Blocks = Field(default=[])
    is_error: bool = False


class _DocumentSource(Fields):
    type: Literal["text", "content"]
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


def messages_of(turns: Sequence[Turn]) -> list[Json]:
    """At least one message for each run of turns of one role, which Anthropic takes as one turn."""
    runs: list[tuple[str, list[tuple[Json, str]]]] = []
    for number, turn in enumerate(turns):
        if not runs or runs[-1][0] != turn.role:
            runs.append((turn.role, []))
        places = (f"messages.{number}.content.{index}" for index in range(len(turn.content)))
        runs[-1][1].extend(zip(turn.content, places, strict=True))
    return [message for role, blocks in runs for message in _messages(role, blocks)]


def _messages(role: str, blocks: Sequence[tuple[Json, str]]) -> Iterator[Json]:
    texts, thoughts, calls, results = [], [], [], []
    for block, place in blocks:
        match role, block.get("type"):
            case "assistant", "thinking":
                thoughts.append(checked(_Thinking, block, place).thinking)
            case "assistant", "redacted_thinking":
                pass  # Only Anthropic can read it.
            case "assistant", "tool_use":
                use = checked(_ToolUse, block, place)
                calls.append(call_in_history(use.id, use.name, use.input))
            case "user", "tool_result":
                results.append(_result(checked(_ToolResult, block, place), place))
            case _:
                texts.append(_text(block, place))
    yield from results
    if texts or not results:
        optional = {"reasoning": "\n".join(thoughts), "tool_calls": calls}
        message = {"role": role, "content": "\n".join(texts)}
        yield message | {key: value for key, value in optional.items() if value}


def _result(result: _ToolResult, place: str) -> Json:
    text = _joined(result.content, f"{place}.content")
    content = f"Error: {text}" if result.is_error else text
    return {"role": "tool", "tool_call_id": result.tool_use_id, "content": content}


def _joined(blocks: Sequence[Json], place: str) -> str:
    return "\n".join(_text(block, f"{place}.{index}") for index, block in enumerate(blocks))


def _text(block: Json, place: str) -> str:
    match kind := block.get("type"):
        case "text":
            return checked(_Text, block, place).text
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
