"""The items of `/v1/responses` as chat messages.

That API has an item each for the reasoning, the text and the calls of one assistant turn, where a
chat template takes one message.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from maskwright.server.clients import Client
from maskwright.server.request import Json, call_in_history, result_in_history, tools_found
from maskwright.server.store import ResponseStore
from maskwright.server.wires.decoding import Fields, checked, refusal, type_of
from maskwright.server.wires.openai_input import qualified_name, text_of_parts
from maskwright.server.wires.responses_tools import SEARCH_TOOL, ToolList
from maskwright.server.wires.warnings import leave_out_reasoning, warn

_CIPHERTEXT_START = "gAAAA"
"""How the Fernet tokens begin that OpenAI encrypts with."""

_Text = Annotated[str, BeforeValidator(text_of_parts)]


def _items(input: Any) -> Any:
    return [{"role": "user", "content": input}] if isinstance(input, str) else input


Items = Annotated[list[Json], BeforeValidator(_items)]


class _Reference(Fields):
    id: str


class _Message(Fields):
    role: Literal["system", "developer", "user", "assistant"]
    content: _Text = ""


class _ReasoningPart(Fields):
    text: str


class _Reasoning(Fields):
    content: list[_ReasoningPart] = Field(default=[])
    summary: list[_ReasoningPart] = Field(default=[])
    encrypted_content: str = ""


class _Call(Fields):
    call_id: str
    name: str
    namespace: str | None = None
    arguments: Any = "{}"
    input: str = ""


class _Result(Fields):
    call_id: str
    output: _Text = ""
    name: Any = None
    namespace: Any = None


class _AddedTools(Fields):
    role: Literal["developer"] = "developer"
    tools: list[Any]


class _SearchItem(Fields):
    """A search for tools, or its result."""

    execution: Literal["server", "client"] = "client"
    call_id: str | None = None
    arguments: Any = "{}"
    tools: list[Any] = Field(default=[])


def _agent_text(content: Any) -> Any:
    """Codex labels a task as encrypted even when it is the plain text that our model wrote."""

    def plain(part: Any) -> Any:
        match part:
            case {"type": "encrypted_content", "encrypted_content": str(text)}:
                if text.startswith(_CIPHERTEXT_START):
                    raise ValueError("only the server that encrypted this message can read it")
                return text
        return part

    return text_of_parts(list(map(plain, content)) if isinstance(content, list) else content)


class _AgentMessage(Fields):
    author: str
    recipient: str
    content: Annotated[str, BeforeValidator(_agent_text)]


def resolved(item: Json, place: str, store: ResponseStore) -> Json:
    """The item, or the stored one if it is a reference. A reference may leave its type out."""
    if item.get("type") == "item_reference" or (not item.get("type") and "role" not in item):
        return store.item(checked(_Reference, item, place).id, f"{place}.id")
    return item


def messages_of(
    items: Sequence[Json], first_index: int, client: Client, tools: ToolList
) -> list[Json]:
    """The messages. The tools that items bring are added to `tools`.

    Raises `ApiError` for an item that it cannot read, counting from `first_index` in `input`.
    """
    messages: list[Json] = []
    for index, item in enumerate(items, first_index):
        place = f"input.{index}"
        match kind := type_of(item, place, "message"):
            case "message":
                _add_message(messages, checked(_Message, item, place))
            case "reasoning":
                if text := _reasoning_text(checked(_Reasoning, item, place), place, client):
                    messages.append({"role": "assistant", "content": "", "reasoning": text})
            case "function_call" | "custom_tool_call":
                call = checked(_Call, item, place)
                arguments = call.arguments if kind == "function_call" else {"input": call.input}
                name = qualified_name(call.namespace, call.name)
                _add_call(messages, call_in_history(call.call_id, name, arguments))
            case "function_call_output" | "custom_tool_call_output":
                result = checked(_Result, item, place)
                messages.append(result_in_history(result.call_id, result.output))
            case "agent_message":
                sent = checked(_AgentMessage, item, place)
                text = f"Message from {sent.author} to {sent.recipient}:\n{sent.content}"
                messages.append({"role": "user", "content": text})
            case "additional_tools":
                tools.load(checked(_AddedTools, item, place).tools, f"{place}.tools")
            case "tool_search_call":
                search = checked(_SearchItem, item, place)
                _add_call(messages, call_in_history(search.call_id, SEARCH_TOOL, search.arguments))
            case "tool_search_output":
                search = checked(_SearchItem, item, place)
                names = tools.load(search.tools, f"{place}.tools")
                messages.append(result_in_history(search.call_id, tools_found(names)))
            case _ if kind.endswith(("_call", "_call_output", "_list_tools")):
                warn(place, f'items of the type "{kind}" are left out, as hosted tools are')
            case _:
                raise refusal(f"{place}.type", f'this server takes no items of the type "{kind}"')
    return messages


def _add_message(messages: list[Json], message: _Message) -> None:
    if message.role != "assistant":
        messages.append({"role": message.role, "content": message.content})
        return
    turn = _assistant_turn(messages)
    turn["content"] = "\n".join(filter(None, (turn["content"], message.content)))


def _add_call(messages: list[Json], call: Json) -> None:
    _assistant_turn(messages).setdefault("tool_calls", []).append(call)


def _assistant_turn(messages: list[Json]) -> Json:
    """The assistant's message at the end, which is added if there is none."""
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": ""})
    return messages[-1]


def _reasoning_text(item: _Reasoning, place: str, client: Client) -> str:
    if item.encrypted_content and not item.content:
        if (text := client.decrypt(item.encrypted_content)) is not None:
            return text
        leave_out_reasoning(f"{place}.encrypted_content")
    return "\n".join(part.text for part in item.content or item.summary)
