"""The server's view of tools, in terms of the whole calls that `maskwright.tools` reads."""

import json
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from maskwright import tools
from maskwright.errors import ConstraintError
from maskwright.tools.formats import ToolFormat, format_named
from maskwright.tools.prompt import with_tools_as_text

__all__ = ["HistoryAdapter", "Reply", "Tool", "ToolFormat", "Toolset", "format_named"]
Reply = Any


@dataclass(frozen=True)
class Tool(tools.Tool):
    strict: bool = True
    is_custom = False

    @classmethod
    def custom(cls, *arguments: Any, **options: Any) -> "Tool":
        raise ConstraintError("custom tools are not supported")

    @property
    def definition(self) -> dict[str, Any]:
        fields = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": {k: v for k, v in fields.items() if v}}


class HistoryAdapter:
    def __init__(self, tokenizer: Any, format: Any) -> None:
        self._format, self._shows_tools = format, "tools" in str(tokenizer.chat_template)

    def adapt(self, messages: Any, offered: Any = ()) -> Any:
        messages = json.loads(json.dumps(messages))
        for message in messages:
            message["role"] = message["role"].replace("developer", "system")
            if "reasoning" in message:
                message["reasoning_content"] = message["reasoning"]
            for call in message.get("tool_calls", ()):
                arguments, call["function"]["arguments"] = call["function"]["arguments"], {}
                with suppress(ValueError):
                    parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
                    call["function"]["arguments"] = parsed or {}
        if self._shows_tools:
            return messages, [tool.definition for tool in offered] or None
        return with_tools_as_text(messages, offered, self._format), None


class Toolset:
    def __init__(self, offered: Any, format: Any, **options: Any) -> None:
        allowed, self.warnings, self.format = options.pop("allowed"), (), self
        del options["max_tool_calls"], options["limits"]
        self.constraint, self._inner, self._id_length = options["answer"], None, format.id_length
        if options["choice"] != "none":
            name = next((n for n, f in tools.formats.FORMATS.items() if f == format), "mistral")
            offered = [tool for tool in offered if allowed is None or tool.name in allowed]
            self._inner = tools.Toolset(offered, name, **options)
            self.constraint = self._inner.constraint

    def new_call_id(self, name: str, index: int) -> str:
        import secrets

        return secrets.token_hex(16)[: self._id_length]

    def locate(self, error: ConstraintError) -> ConstraintError:
        return self._inner.locate(error) if self._inner else error

    def parser(self) -> Any:
        inner, seen = self._inner and self._inner.parser(), []

        def parts(reply: tools.Reply) -> Any:
            deltas = [
                SimpleNamespace(index=i, **vars(c)) for i, c in enumerate(reply.calls, len(seen))
            ]
            seen.extend(deltas)
            return SimpleNamespace(calls=reply.calls, parts=[reply.content, *deltas])

        return SimpleNamespace(
            feed=lambda text: parts(inner.feed(text) if inner else tools.Reply(text)),
            finish=lambda complete: parts(
                inner.finish(complete=complete) if inner else tools.Reply()
            ),
        )
