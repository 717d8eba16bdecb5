"""Puts tools into a conversation as plain text, for a chat template that knows nothing of them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskwright.tools.formats import ToolFormat
from maskwright.tools.tool import Tool, ToolCall

_EXAMPLE = ToolCall("TOOL_NAME", '{"ARGUMENT": "VALUE"}')


def with_tools_as_text(
    messages: Iterable[Mapping[str, Any]],
    tools: Sequence[Tool],
    format: ToolFormat,
    *,
    keeps_results: bool = False,
) -> list[dict[str, Any]]:
    """The messages, with the tools described in the system message.

    Earlier calls are written as the model would write them, and their results come from the user
    unless `keeps_results`. An earlier call's arguments must be a dict.
    """
    plain: list[dict[str, Any]] = []
    previous_role = None
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "tool" and not keeps_results:
            result = f"<tool_response>\n{content}\n</tool_response>"
            if previous_role == "tool":  # Many templates insist that the speakers take turns.
                plain[-1]["content"] += "\n" + result
            else:
                plain.append({"role": "user", "content": result})
        elif calls := message.get("tool_calls"):
            written = format.write(_call(**call["function"]) for call in calls)
            plain.append({"role": role, "content": f"{content}\n{written}" if content else written})
        else:
            plain.append(dict(message))
        previous_role = role

    if not tools:
        return plain
    if plain and plain[0]["role"] == "system":
        plain[0]["content"] += "\n\n" + _instructions(tools, format)
        return plain
    return [{"role": "system", "content": _instructions(tools, format)}, *plain]


def _call(name: str, arguments: Mapping[str, Any]) -> ToolCall:
    return ToolCall(name, json.dumps(arguments, ensure_ascii=False))


def _instructions(tools: Sequence[Tool], format: ToolFormat) -> str:
    listing = "\n".join(
        json.dumps(
            {
                "name": tool.name,
                "description": tool.definition["function"].get("description", ""),
                "parameters": tool.definition["function"].get("parameters", {}),
            },
            ensure_ascii=False,
        )
        for tool in tools
    )
    return (
        f"You can call these tools:\n{listing}\n\nTo call one, write:\n{format.write([_EXAMPLE])}"
    )
