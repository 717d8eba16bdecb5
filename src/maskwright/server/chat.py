"""`/v1/chat/completions`: messages and tools in, content, reasoning and tool calls out."""

import re
import secrets
import string
from collections.abc import Iterator
from http import HTTPStatus
from typing import Literal

from maskwright.engine import Engine, Output, Request, Update
from maskwright.errors import ConstraintError
from maskwright.server.config import ServerConfig
from maskwright.server.errors import ApiError
from maskwright.server.prompts import ChatTemplate, tool_of
from maskwright.server.replies import Json
from maskwright.server.sampling import read_sampling
from maskwright.server.structured import read_structure
from maskwright.server.tokens import chat_logprobs, token_details
from maskwright.server.wire import ChatBody, FunctionTool
from maskwright.tools import Reply, Tool, ToolCall, Toolset
from maskwright.tools.formats import format_named

_TOOL_POINTER = re.compile(r"^/tools/\d+")


class ChatJob:
    """One chat request. Building it checks everything that needs no compile."""

    id_prefix = "chatcmpl-"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def __init__(
        self, body: ChatBody, engine: Engine, template: ChatTemplate, config: ServerConfig
    ) -> None:
        if body.top_logprobs and not body.logprobs:
            raise ApiError("top_logprobs needs logprobs to be true", "top_logprobs")
        self.body = body
        self._format = format_named(config.tool_call_parser)
        self._structure = read_structure(body, has_tools=bool(body.tools))
        logprobs = body.top_logprobs if body.logprobs else None
        params = read_sampling(body, self._structure, logprobs, config.max_n)
        prompt = template.prompt(body)  # First: it refuses tools that are too large to be read.
        self._toolset = self._read_tools(engine, config.tool_call_parser)
        constraint = self._toolset.constraint if self._toolset else self._structure.constraint
        self.requests = [
            Request(prompt, constraint, params, self._structure.backend, _thinking(body))
        ]
        self._parsers = [self._toolset.parser() for _ in range(body.n)] if self._toolset else []
        self._calls = [0] * body.n

    def refusal(self, error: ConstraintError) -> ApiError:
        if self._toolset is None:
            return ApiError.of_constraint(error, self._structure.param)
        return self._tools_refusal(self._toolset.locate(error))

    def choice(self, output: Output) -> Json:
        reply = self._read(output)
        is_without_content = not reply.content and (reply.calls or output.reasoning)
        message: Json = {
            "role": "assistant",
            "content": None if is_without_content else reply.content,
            "reasoning": output.reasoning or None,
        }
        if reply.calls:
            message["tool_calls"] = [self._call(call) for call in reply.calls]
        return self._choice(output, message=message)

    def first_chunks(self) -> Iterator[Json]:
        for index in range(self.body.n):
            yield self._choice(Update(index), delta={"role": "assistant", "content": ""})

    def chunk(self, update: Update) -> Json | None:
        earlier_calls = self._calls[update.index]
        reply = self._read(update)
        calls = [
            {"index": index} | self._call(call)
            for index, call in enumerate(reply.calls, earlier_calls)
        ]
        parts = {"reasoning": update.reasoning, "content": reply.content, "tool_calls": calls}
        delta = {name: part for name, part in parts.items() if part}
        shows_tokens = self.body.logprobs or self.body.return_token_details
        if delta or update.finish_reason or (shows_tokens and update.tokens):
            return self._choice(update, delta=delta)
        return None

    def _read_tools(self, engine: Engine, format: str) -> Toolset | None:
        tools = [tool_of(tool) for tool in self.body.tools]
        choice = _tool_choice(self.body.tool_choice, tools)
        if choice is None:
            return None
        try:
            return Toolset(
                tools,
                format,
                choice=choice,
                parallel=self.body.parallel_tool_calls,
                answer=self._structure.constraint,
                whitespace=self._structure.whitespace,
                key_order=self._structure.key_order,
                extra_keys=self._structure.extra_keys,
                vocabulary=engine.vocabulary,
            )
        except ConstraintError as error:
            raise self._tools_refusal(error) from None

    def _tools_refusal(self, error: ConstraintError) -> ApiError:
        if error.location.startswith("/answer"):
            param = self._structure.param
            location = error.location.removeprefix("/answer").removeprefix(", ")
        else:
            param, location = "tools", _TOOL_POINTER.sub(r"\g<0>/function", error.location)
        return ApiError.of_constraint(ConstraintError(error.reason, location), param)

    def _read(self, part: Update | Output) -> Reply:
        if not self._parsers:
            return Reply(part.text)
        parser = self._parsers[part.index]
        reply = parser.feed(part.text)
        if part.finish_reason is not None:
            is_complete = part.finish_reason == "stop" or self._structure.finish_within_budget
            try:
                reply += parser.finish(complete=is_complete)
            except ValueError as error:
                raise ApiError(str(error), status=HTTPStatus.INTERNAL_SERVER_ERROR) from error
        self._calls[part.index] += len(reply.calls)
        return reply

    def _call(self, call: ToolCall) -> Json:
        alphabet = string.ascii_letters + string.digits
        letters = "".join(secrets.choice(alphabet) for _ in range(self._format.id_length))
        function = {"name": call.name, "arguments": call.arguments}
        return {"id": self._format.id_prefix + letters, "type": "function", "function": function}

    def _choice(self, part: Update | Output, **content: Json) -> Json:
        is_named = isinstance(self.body.tool_choice, FunctionTool)
        ends_in_calls = part.finish_reason == "stop" and self._calls[part.index] and not is_named
        choice = {
            "index": part.index,
            **content,
            "logprobs": chat_logprobs(part.tokens) if self.body.logprobs and part.tokens else None,
            "finish_reason": "tool_calls" if ends_in_calls else part.finish_reason,
            "stop_reason": part.stop_reason,
        }
        if self.body.return_token_details:
            return choice | {"token_details": token_details(part.tokens)}
        return choice


def _tool_choice(
    choice: Literal["none", "auto", "required"] | FunctionTool, tools: list[Tool]
) -> Literal["auto", "required"] | Tool | None:
    """None if the reply has no calls."""
    if choice == "none" or (choice == "auto" and not tools):
        return None
    if not tools:
        raise ApiError("tool_choice asks for a call, but the request has no tools", "tool_choice")
    if not isinstance(choice, FunctionTool):
        return choice
    for tool in tools:
        if tool.name == choice.function.name:
            return tool
    raise ApiError(
        f'tool_choice names "{choice.function.name}", which is not in tools', "tool_choice"
    )


def _thinking(body: ChatBody) -> bool | None:
    """False if the request turns thinking off, by Qwen's switch or by DeepSeek's."""
    switches = (body.chat_template_kwargs.get(name) for name in ("enable_thinking", "thinking"))
    return False if any(switch is False for switch in switches) else None
