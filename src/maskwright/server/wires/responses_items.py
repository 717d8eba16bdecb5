"""The items of `/v1/responses` as chat messages.

That API has an item each for the reasoning, the text and the calls of one assistant turn, where a
chat template takes one message.
"""

import base64
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from maskwright.server.request import Json, call_in_history
from maskwright.server.store import ResponseStore
from maskwright.server.wires.decoding import Fields, checked, refusal
from maskwright.server.wires.openai_input import qualified_name, text_of_parts

_PACKED = "maskwright:"

_Text = Annotated[str, BeforeValidator(text_of_parts)]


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


def packed(reasoning: str) -> str:
    """An `encrypted_content`, which is all that some clients send back. It is only encoded."""
    return _PACKED + base64.b64encode(reasoning.encode()).decode()


def resolved(item: Json, place: str, store: ResponseStore) -> Json:
    """The item, or the stored one if it is a reference. A reference may leave its type out."""
    if item.get("type") == "item_reference" or (not item.get("type") and "role" not in item):
        return store.item(checked(_Reference, item, place).id, f"{place}.id")
    return item


def messages_of(items: Sequence[Json], first_index: int) -> list[Json]:
    """Raises `ApiError` for an item that it cannot read, counting from `first_index` in `input`."""
    messages: list[Json] = []
    for index, item in enumerate(items, first_index):
        place = f"input.{index}"
        match kind := item.get("type") or "message":
            case "message":
                _add_message(messages, checked(_Message, item, place))
            case "reasoning":
                if text := _reasoning_text(checked(_Reasoning, item, place), place):
                    messages.append({"role": "assistant", "content": "", "reasoning": text})
            case "function_call" | "custom_tool_call":
                call = checked(_Call, item, place)
                arguments = call.arguments if kind == "function_call" else {"input": call.input}
                name = qualified_name(call.namespace, call.name)
                calls = _assistant_turn(messages).setdefault("tool_calls", [])
                calls.append(call_in_history(call.call_id, name, arguments))
            case "function_call_output" | "custom_tool_call_output":
                result = checked(_Result, item, place)
                messages.append(
                    {"role": "tool", "tool_call_id": result.call_id, "content": result.output}
                )
            case _:
                raise refusal(f"{place}.type", f'this server takes no items of the type "{kind}"')
    return messages


def _add_message(messages: list[Json], message: _Message) -> None:
    if message.role != "assistant":
        messages.append({"role": message.role, "content": message.content})
        return
    turn = _assistant_turn(messages)
    turn["content"] = "\n".join(filter(None, (turn["content"], message.content)))


def _assistant_turn(messages: list[Json]) -> Json:
    """The assistant's message at the end, which is added if there is none."""
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": ""})
    return messages[-1]


def _reasoning_text(item: _Reasoning, place: str) -> str:
    if not item.content and item.encrypted_content.startswith(_PACKED):
        try:
            return base64.b64decode(item.encrypted_content.removeprefix(_PACKED)).decode()
        except ValueError:
            raise refusal(f"{place}.encrypted_content", "it is not as it was sent") from None
    return "\n".join(part.text for part in item.content or item.summary)
