"""A request's tool calls: the constraint on them, and the events that an output's text makes."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Literal

from maskwright.engine import Engine
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.events import Arguments, Call, CallEnd, Part, Text
from maskwright.server.request import Conversation, Structure
from maskwright.tools import Reply, Tool, ToolFormat, Toolset

_TOOL_POINTER = re.compile(r"^/tools/(\d+)(/parameters|/input)?")


def check_tool_choice(conversation: Conversation) -> None:
    """Raises `ApiError` if `tool_choice` asks for a tool that the request does not have."""
    choice = conversation.tool_choice
    if choice.mode in ("required", "named") and not conversation.tools:
        message = "tool_choice asks for a call, but the request has no tools, or only hosted ones"
        raise ApiError(message, "tool_choice")
    if choice.mode == "required" and choice.names is not None and not choice.names:
        raise ApiError("tool_choice asks for a call, but allows no tool", "tool_choice")
    known = {offered.tool.name for offered in conversation.tools}
    for name in choice.names or ():
        if name not in known:
            message = f'tool_choice names "{name}", which is not in tools, or is a hosted tool'
            raise ApiError(message, "tool_choice")


class Calls:
    """The `Toolset` of a conversation that has tools. Its errors point into the request's body."""

    def __init__(
        self, conversation: Conversation, structure: Structure, format: ToolFormat, engine: Engine
    ) -> None:
        self._conversation = conversation
        self._param = structure.param
        self._format = format
        tools = [offered.tool for offered in conversation.tools]
        self._custom_names = {tool.name for tool in tools if tool.is_custom}

        wanted = conversation.tool_choice
        choice: Literal["none", "auto", "required"] | Tool
        if wanted.mode == "named":
            choice = next(tool for tool in tools if tool.name in (wanted.names or ()))
        else:
            choice = "none" if wanted.names is not None and not wanted.names else wanted.mode
        try:
            self._toolset = Toolset(
                tools,
                format,
                choice=choice,
                allowed=wanted.names if choice in ("auto", "required") else None,
                parallel=wanted.parallel,
                max_tool_calls=wanted.max_calls,
                answer=structure.constraint,
                whitespace=structure.whitespace,
                key_order=structure.key_order,
                extra_keys=structure.extra_keys,
                vocabulary=engine.vocabulary,
                limits=engine.config.limits,
            )
        except ConstraintError as error:
            raise self._refusal(error) from None
        self.constraint = self._toolset.constraint
        self.warnings = [self._in_body(warning) for warning in self._toolset.warnings]

    def refusal(self, error: ConstraintError) -> ApiError:
        """The 400 for an error from compiling `constraint`."""
        return self._refusal(self._toolset.locate(error))

    def reader(self) -> "CallReader":
        """A reader for one output."""
        messages = self._conversation.messages
        return CallReader(
            self._toolset,
            self._custom_names,
            earlier_calls=sum(len(message.get("tool_calls", ())) for message in messages),
            prefix=messages[-1]["content"] if self._conversation.continue_final_message else "",
        )

    def _refusal(self, error: ConstraintError) -> ApiError:
        if error.location.startswith("/answer"):
            param = self._param
            location = error.location.removeprefix("/answer").removeprefix(", ")
        else:
            param, location = "tools", self._in_body(error.location)
        return ApiError.of_constraint(ConstraintError(error.reason, location), param)

    def _in_body(self, text: str) -> str:
        """Rewrites the `Toolset`'s pointer at the start of the text into the wire's."""

        def pointer(found: re.Match[str]) -> str:
            offered = self._conversation.tools[int(found[1])]
            return f"{offered.place}/{offered.input_key}" if found[2] else offered.place

        return _TOOL_POINTER.sub(pointer, text)


class CallReader:
    """Splits one output's text into content and calls.

    `prefix` is the message that the output continues. The parser needs it to know where it stands,
    but the client has it already, so it is not given out again as content.
    """

    def __init__(
        self, toolset: Toolset, custom_names: set[str], *, earlier_calls: int, prefix: str
    ) -> None:
        self._parser = toolset.parser()
        self._format = toolset.format
        self._custom_names = custom_names
        self._earlier_calls = earlier_calls
        self._unread = prefix
        self._characters_to_skip = len(prefix)
        self._calls: list[Call] = []
        self.whole_calls = 0

    def feed(self, text: str) -> list[Part]:
        """What is settled now that `text` has come."""
        text, self._unread = self._unread + text, ""
        return list(self._parts(self._parser.feed(text)))

    def finish(self, *, complete: bool) -> list[Part]:
        """What was held back. `complete` is False if the token limit cut the output."""
        try:
            return list(self._parts(self._parser.finish(complete=complete)))
        except ValueError as error:
            raise ApiError(str(error), status=HTTPStatus.INTERNAL_SERVER_ERROR) from error

    def _parts(self, reply: Reply) -> Iterator[Part]:
        whole = self.whole_calls + len(reply.calls)
        for part in reply.parts:
            if isinstance(part, str):
                yield from self._ends(min(whole, len(self._calls)))
                if text := part[self._characters_to_skip :]:
                    yield Text(text)
                self._characters_to_skip = max(0, self._characters_to_skip - len(part))
                continue
            if part.name is not None:
                yield from self._ends(part.index)
                id = self._format.new_call_id(part.name, self._earlier_calls + part.index)
                self._calls.append(Call(part.index, id, part.name, part.name in self._custom_names))
                self._characters_to_skip = 0
                yield self._calls[-1]
            if part.arguments:
                yield Arguments(self._calls[part.index], part.arguments)
        yield from self._ends(whole)

    def _ends(self, count: int) -> Iterator[CallEnd]:
        """Ends those of the first `count` calls that are still open."""
        while self.whole_calls < count:
            self.whole_calls += 1
            yield CallEnd(self._calls[self.whole_calls - 1])
