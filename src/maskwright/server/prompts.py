"""Turns a conversation into a prompt, whether or not the chat template knows about tools."""

import inspect
from typing import Any

from maskwright.engine import Engine, RequestError
from maskwright.server.errors import ApiError
from maskwright.server.wire import ChatBody, FunctionTool, Message
from maskwright.tools import Tool
from maskwright.tools.formats import ToolFormat
from maskwright.tools.prompt import with_tools_as_text

_USER = {"role": "user", "content": "Hello"}
_SYSTEM = {"role": "system", "content": "Be brief."}
_TOOL = {
    "type": "function",
    "function": {
        "name": "wait",
        "description": "Waits.",
        "parameters": {"type": "object", "properties": {}},
    },
}


class ChatTemplate:
    """The engine's chat template, and what it was found to leave out."""

    def __init__(self, engine: Engine, format: ToolFormat) -> None:
        self._engine = engine
        self._format = format
        self._shows_tools = self._shows([_USER], [_TOOL])
        self._shows_system = self._shows([_SYSTEM, _USER], None)
        # These steer the tokenizer, and one replaces the template: none is a template's variable.
        parameters = inspect.signature(engine.tokenizer.apply_chat_template).parameters
        self._reserved = {*parameters, "self", "messages", "conversations"} - {"documents"}

    def prompt(self, body: ChatBody) -> list[int]:
        """The token ids for a request's messages and tools."""
        if reserved := sorted(self._reserved & body.chat_template_kwargs.keys()):
            raise ApiError(
                f"{reserved[0]} is not a variable of the chat template", "chat_template_kwargs"
            )
        messages = [_for_template(message) for message in body.messages]
        tools = [tool.model_dump(exclude_none=True) for tool in body.tools]
        if not self._shows_tools:
            offered = [] if body.tool_choice == "none" else [tool_of(tool) for tool in body.tools]
            messages, tools = with_tools_as_text(messages, offered, self._format), []
        if not self._shows_system:
            messages = _without_system(messages)
        ending = body.model_dump(
            include={"add_generation_prompt", "continue_final_message"}, exclude_none=True
        )
        return self._engine.chat_prompt(
            messages, tools=tools or None, **ending, **body.chat_template_kwargs
        )

    def _shows(self, messages: list[dict[str, str]], tools: list[Any] | None) -> bool:
        """Whether this makes a prompt other than the user's message alone does."""
        try:
            plain = self._engine.chat_prompt([_USER])
            return self._engine.chat_prompt(messages, tools=tools) != plain
        except RequestError:
            return False


def tool_of(tool: FunctionTool) -> Tool:
    """A tool from the wire."""
    return Tool(tool.function.name, tool.function.parameters, tool.function.description or "")


def _for_template(message: Message) -> dict[str, Any]:
    fields = message.model_dump(exclude_none=True)
    if message.role == "developer":
        fields["role"] = "system"
    if not message.tool_calls:
        fields.pop("tool_calls", None)  # Templates test for the key, not for its value.
    if reasoning := message.reasoning or message.reasoning_content:
        fields |= {"reasoning": reasoning, "reasoning_content": reasoning}
    return fields


def _without_system(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The messages, with the system's words put before the user's first ones."""
    match messages:
        case [{"role": "system"} as system, {"role": "user"} as user, *rest]:
            return [user | {"content": f"{system['content']}\n\n{user['content']}"}, *rest]
    return messages
