"""Words a reply of `/v1/responses`: a list of items, each streamed from `added` to `done`."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from maskwright.engine import Token
from maskwright.server.clients import Client
from maskwright.server.errors import ApiError
from maskwright.server.events import (
    Arguments,
    Call,
    CallEnd,
    Delta,
    Finish,
    HiddenReasoning,
    Part,
    Reasoning,
    Reply,
    Text,
    Usage,
    arguments_object,
)
from maskwright.server.request import Json
from maskwright.server.wires.responses_reader import ENCRYPTED_REASONING, ResponsesRequest
from maskwright.server.wires.responses_tools import SEARCH_TOOL
from maskwright.server.wires.tokens import chat_logprobs

_ECHOED = (
    *("instructions", "previous_response_id", "metadata", "store", "max_output_tokens"),
    *("tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "top_logprobs"),
)
"""The request's fields that a response repeats."""


@dataclass(frozen=True)
class _Kind:
    """How one kind of item streams its text."""

    type: str
    id_prefix: str
    text_events: str | None = None
    """What the names of its `.delta` and `.done` events have after `response.`, if it has any."""
    text_key: str = ""
    part_events: str | None = None
    """The same for the `.added` and `.done` events of the one part that holds its text, if any."""
    part_index: str | None = None


_MESSAGE = _Kind("message", "msg", "output_text", "text", "content_part", "content_index")
_REASONING = _Kind("reasoning", "rs", "reasoning_text", "text", "content_part", "content_index")
_SUMMARY = _Kind(
    "reasoning", "rs", "reasoning_summary_text", "text", "reasoning_summary_part", "summary_index"
)
_HIDDEN = _Kind("reasoning", "rs")
_SEARCH_CALL = _Kind("tool_search_call", "ts")
_FUNCTION_CALL = _Kind("function_call", "fc", "function_call_arguments", "arguments")
_CUSTOM_CALL = _Kind("custom_tool_call", "ctc", "custom_tool_call_input", "input")


@dataclass
class _OpenItem:
    kind: _Kind
    fields: Json
    """Those that are known from its start."""
    pieces: list[str] = field(default_factory=list)
    logprobs: list[Json] = field(default_factory=list)

    def part(self) -> Json:
        text = "".join(self.pieces)
        if self.kind is _MESSAGE:
            logprobs = list(self.logprobs)
            return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}
        return {"type": "summary_text" if self.kind is _SUMMARY else "reasoning_text", "text": text}


class ResponsesWriter:
    """A `Writer` that also puts the finished response in the store, before the client has it."""

    def __init__(self, request: ResponsesRequest, client: Client, reply: Reply) -> None:
        self._request = request
        self._body = body = request.body
        self._client = client
        self._reply = reply
        wants_summary = body.reasoning.summary or body.reasoning.generate_summary
        self._reasoning_kind = _SUMMARY if wants_summary else _REASONING
        self._numbers = count()
        self._output: list[Json] = []
        self._open: _OpenItem | None = None
        self._unsent_tokens: list[Token] = []
        """The answer's tokens whose text has not come yet."""
        self._finish = Finish("stop")

    def whole(self, deltas: Sequence[Delta]) -> Json:
        *_, last = chain(chain.from_iterable(map(self.events, deltas)), self.closing())
        return dict(last["response"])

    def opening(self) -> Iterator[Json]:
        yield self._event("response.created", response=self._response("in_progress"))
        yield from self.keep_alive()

    def keep_alive(self) -> Iterator[Json]:
        yield self._event("response.in_progress", response=self._response("in_progress"))

    def events(self, delta: Delta) -> Iterator[Json]:
        if self._body.wants_logprobs:
            self._unsent_tokens += (token for token in delta.tokens if not token.is_reasoning)
        for part in delta.parts:
            yield from self._part_events(part)
        self._finish = delta.finish or self._finish

    def closing(self) -> Iterator[Json]:
        status = "incomplete" if self._finish.reason == "length" else "completed"
        if self._finish.reason == "stop":  # Clients look for a message, even an empty one.
            yield from self._continue(_MESSAGE)
        yield from self._close(status)
        response = (
            self._response(status)
            | {"usage": usage_of(self._reply.usage)}
            | self._finish.additions()
        )
        if status == "incomplete":
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        else:
            response["completed_at"] = int(time.time())
        if self._body.store:
            self._client.store.add(response, self._request.items)
        yield self._event(f"response.{status}", response=response)

    def failure(self, error: ApiError) -> Iterator[Json]:
        code = "server_error" if error.status >= 500 else "invalid_prompt"
        cause = {"code": code, "message": str(error), "param": error.param}
        # OpenAI documents the cause at the event's top, but its client raises only for `error`.
        yield self._event("error", **cause, error={"type": code, **cause})
        yield self._event("response.failed", response=self._response("failed") | {"error": cause})

    def _part_events(self, part: Part) -> Iterator[Json]:
        match part:
            case Reasoning(text):
                yield from self._continue(self._reasoning_kind)
                yield from self._add(text)
            case HiddenReasoning(text) if ENCRYPTED_REASONING in self._body.include:
                yield from self._continue(_HIDDEN)
                yield from self._add(text)
            case Text(text):
                yield from self._continue(_MESSAGE)
                yield from self._add(text)
            case Call() if part.name == SEARCH_TOOL and self._request.tools.has_search:
                search = {"call_id": part.id, "execution": "client", "arguments": {}}
                yield from self._begin(_SEARCH_CALL, search)
            case Call():
                fields = {"call_id": part.id, "name": part.name}
                if names := self._request.tools.namespaced.get(part.name):
                    fields["namespace"], fields["name"] = names
                yield from self._begin(_CUSTOM_CALL if part.is_custom else _FUNCTION_CALL, fields)
            case Arguments(_, text):
                yield from self._add(text)
            case CallEnd():
                self._unsent_tokens.clear()
                yield from self._close("completed")

    def _continue(self, kind: _Kind) -> Iterator[Json]:
        if self._open is None or self._open.kind is not kind:
            fields: Json = {"role": "assistant"} if kind is _MESSAGE else {"summary": []}
            yield from self._begin(kind, {**fields, "content": []})

    def _begin(self, kind: _Kind, fields: Json) -> Iterator[Json]:
        yield from self._close("completed")
        fields = {"type": kind.type, "id": f"{kind.id_prefix}_{uuid.uuid4().hex}", **fields}
        self._open = item = _OpenItem(kind, fields)
        empty = {kind.text_key: ""} if kind in (_FUNCTION_CALL, _CUSTOM_CALL) else {}
        yield self._item_event("added", fields | empty | {"status": "in_progress"})
        if kind.part_events:
            yield self._inner_event(item, f"{kind.part_events}.added", part=item.part())

    def _add(self, text: str) -> Iterator[Json]:
        if (item := self._open) is None:
            return
        item.pieces.append(text)
        if item.kind.text_events is None:
            return
        fields: Json = {"delta": text}
        if item.kind is _MESSAGE:
            fields["logprobs"] = chat_logprobs(self._unsent_tokens)["content"]
            item.logprobs += fields["logprobs"]
            self._unsent_tokens.clear()
        yield self._inner_event(item, f"{item.kind.text_events}.delta", **fields)

    def _close(self, status: str) -> Iterator[Json]:
        item, self._open = self._open, None
        if item is None:
            return
        kind, text = item.kind, "".join(item.pieces)
        done: Json = {kind.text_key: text}
        whole = item.fields | {"status": status}
        if kind is _MESSAGE:
            done["logprobs"] = item.logprobs
            whole["content"] = [item.part()]
        elif kind.type == "reasoning":
            whole["content"] = [] if kind is _HIDDEN else [{"type": "reasoning_text", "text": text}]
            whole["summary"] = [item.part()] if kind is _SUMMARY else []
            if ENCRYPTED_REASONING in self._body.include:
                whole["encrypted_content"] = self._client.encrypt(text)
        elif kind is _SEARCH_CALL:
            whole["arguments"] = arguments_object(text) if status == "completed" else {}
        else:
            done["name"] = item.fields["name"]
            whole[kind.text_key] = text
        if kind.text_events:
            yield self._inner_event(item, f"{kind.text_events}.done", **done)
        if kind.part_events:
            yield self._inner_event(item, f"{kind.part_events}.done", part=item.part())
        yield self._item_event("done", whole)
        self._output.append(whole)

    def _item_event(self, stage: str, item: Json) -> Json:
        name = f"response.output_item.{stage}"
        return self._event(name, output_index=len(self._output), item=item)

    def _inner_event(self, item: _OpenItem, event: str, /, **fields: object) -> Json:
        place = {"item_id": item.fields["id"], "output_index": len(self._output)}
        if item.kind.part_index:
            place[item.kind.part_index] = 0
        return self._event(f"response.{event}", **place, **fields)

    def _event(self, event: str, /, **fields: object) -> Json:
        return {"type": event, "sequence_number": next(self._numbers), **fields}

    def _response(self, status: str) -> Json:
        body, reply = self._body, self._reply
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": reply.created,
            "model": reply.model,
            "status": status,
            "output": list(self._output),
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "temperature": reply.params.temperature,
            "top_p": reply.params.top_p,
            "truncation": "disabled",
            "text": {"format": body.text.format},
            "reasoning": {"effort": body.reasoning.effort, "summary": body.reasoning.summary},
            **{name: getattr(body, name) for name in _ECHOED},
            **reply.enforcement(),
        }


def usage_of(usage: Usage) -> Json:
    """The usage as this API words it."""
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
    }
