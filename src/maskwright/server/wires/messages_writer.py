"""Words a reply of `/v1/messages`: a list of content blocks, each streamed from start to stop."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain

from maskwright.server.clients import Client
from maskwright.server.errors import ApiError
from maskwright.server.events import (
    Arguments,
    Call,
    CallEnd,
    Delta,
    Finish,
    HiddenReasoning,
    Reasoning,
    Reply,
    Text,
    arguments_object,
)
from maskwright.server.request import Json
from maskwright.server.wires.messages_reader import MessagesBody

_DELTAS = {
    "thinking": ("thinking_delta", "thinking"),
    "text": ("text_delta", "text"),
    "tool_use": ("input_json_delta", "partial_json"),
}
"""By a block's type, the type of its deltas and the key of their text."""

_THINKING = {"type": "thinking", "thinking": "", "signature": ""}


class MessagesWriter:
    """A `Writer`. It builds the whole message as it goes, from the blocks that it streams."""

    def __init__(self, body: MessagesBody, client: Client, reply: Reply) -> None:
        self._body = body
        self._client = client
        self._reply = reply
        self._content: list[Json] = []
        self._open: Json = {}
        """The block that is being written, as it was at its start. Empty between blocks."""
        self._pieces: list[str] = []
        self._is_hidden = False
        self._finish = Finish("stop")

    def whole(self, deltas: Sequence[Delta]) -> Json:
        for _ in chain(chain.from_iterable(map(self.events, deltas)), self._stop()):
            pass
        return self._message() | self._ending()

    def opening(self) -> Iterator[Json]:
        yield {"type": "message_start", "message": self._message()}

    def events(self, delta: Delta) -> Iterator[Json]:
        for part in delta.parts:
            match part:
                case Reasoning(text):
                    yield from self._continue(_THINKING)
                    yield self._add(text)
                case HiddenReasoning(text) if self._body.thinking.is_on:
                    yield from self._continue(_THINKING)
                    self._pieces.append(text)
                    self._is_hidden = True
                case Text(text):
                    yield from self._continue({"type": "text", "text": ""})
                    yield self._add(text)
                case Call(id=id, name=name):
                    yield from self._start(
                        {"type": "tool_use", "id": id, "name": name, "input": {}}
                    )
                case Arguments(_, text):
                    yield self._add(text)
                case CallEnd():
                    yield from self._stop(is_whole_call=True)
        self._finish = delta.finish or self._finish

    def keep_alive(self) -> Iterator[Json]:
        yield {"type": "ping"}

    def closing(self) -> Iterator[Json]:
        yield from self._stop()
        yield {"type": "message_delta", "delta": self._ending(), "usage": self._usage()}
        yield {"type": "message_stop"}

    def failure(self, error: ApiError) -> Iterator[Json]:
        yield error.anthropic_body()

    def _continue(self, block: Json) -> Iterator[Json]:
        if self._open != block:
            yield from self._start(block)

    def _start(self, block: Json) -> Iterator[Json]:
        yield from self._stop()
        self._open, self._pieces = block, []
        yield self._event("content_block_start", content_block=block)

    def _add(self, text: str) -> Json:
        self._pieces.append(text)
        kind, key = _DELTAS[self._open["type"]]
        return self._event("content_block_delta", delta={"type": kind, key: text})

    def _stop(self, *, is_whole_call: bool = False) -> Iterator[Json]:
        block, self._open = self._open, {}
        if not block:
            return
        text = "".join(self._pieces)
        if block["type"] == "thinking":
            if self._is_hidden:  # As at Anthropic, the signature then carries the thinking.
                signature, text = self._client.encrypt(text), ""
            else:  # Clients send a thinking block back only if it is signed. Nothing checks this.
                signature = hashlib.sha256(text.encode()).hexdigest()
            delta = {"type": "signature_delta", "signature": signature}
            yield self._event("content_block_delta", delta=delta)
            block = block | {"signature": signature}
        yield self._event("content_block_stop")
        if block["type"] != "tool_use":
            self._content.append(block | {block["type"]: text})
        elif is_whole_call:  # As an object, the input of a call that was cut would look whole.
            self._content.append(block | {"input": arguments_object(text)})

    def _event(self, name: str, **fields: object) -> Json:
        return {"type": name, "index": len(self._content), **fields}

    def _message(self) -> Json:
        return {
            "id": f"msg_{self._reply.id}",
            "type": "message",
            "role": "assistant",
            "model": self._reply.model,
            "content": list(self._content),
            "stop_reason": None,
            "stop_sequence": None,
            "usage": self._usage(),
            **self._reply.enforcement(),
        }

    def _ending(self) -> Json:
        finish = self._finish
        ending: Json = {"stop_reason": "end_turn", "stop_sequence": None}
        if finish.reason != "stop":
            ending["stop_reason"] = "max_tokens" if finish.reason == "length" else "tool_use"
        elif isinstance(finish.stop_reason, str):
            ending = {"stop_reason": "stop_sequence", "stop_sequence": finish.stop_reason}
        return ending | finish.additions()

    def _usage(self) -> Json:
        usage = self._reply.usage
        return {
            "input_tokens": usage.prompt_tokens - usage.cached_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        }
