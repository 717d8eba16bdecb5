"""Words a reply of `/v1/chat/completions`."""

from collections.abc import Iterator, Sequence

from maskwright.server.events import Call, CallEnd, Delta, Reasoning, Reply, Text, calls_of, text_of
from maskwright.server.request import Json
from maskwright.server.wires.chat_reader import ChatBody
from maskwright.server.wires.choices import ChoicesWriter
from maskwright.server.wires.tokens import chat_logprobs, prompt_logprobs


class ChatWriter(ChoicesWriter):
    id_prefix = "chatcmpl-"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def __init__(self, body: ChatBody, reply: Reply) -> None:
        super().__init__(body, reply)
        self._body = body
        choice = body.tool_choice
        self._names_a_tool = isinstance(choice, dict) and choice.get("type") != "allowed_tools"
        if body.return_token_ids:
            self._once["prompt_token_ids"] = reply.prompts[0]

    def whole(self, deltas: Sequence[Delta]) -> Json:
        if self._body.prompt_logprobs is not None:
            scored = [token for d in deltas if d.index == 0 for token in d.prompt_logprobs]
            self._once["prompt_logprobs"] = prompt_logprobs(scored)
        return super().whole(deltas)

    def _whole_choice(self, output: Delta) -> Json:
        content, reasoning = text_of(output, Text), text_of(output, Reasoning)
        calls = calls_of(output)
        message: Json = {
            "role": "assistant",
            "content": None if not content and (calls or reasoning) else content,
            "reasoning": reasoning or None,
        }
        # Nothing in a message could mark a call as cut short, so such a call is left out.
        if whole := [part.call for part in output.parts if isinstance(part, CallEnd)]:
            message["tool_calls"] = [_call(call, calls[call], is_new=True) for call in whole]
        return self._choice(output, message=message)

    def _first_choices(self) -> Iterator[Json]:
        for index in range(self._body.n):
            yield self._choice(Delta(index), delta={"role": "assistant", "content": ""})

    def _chunk_choice(self, delta: Delta) -> Json | None:
        fields = {
            "reasoning": text_of(delta, Reasoning),
            "content": text_of(delta, Text),
            "tool_calls": [
                {"index": call.index} | _call(call, arguments, is_new=call in delta.parts)
                for call, arguments in calls_of(delta).items()
            ],
        }
        news = {name: value for name, value in fields.items() if value}
        body = self._body
        shows_tokens = body.logprobs or body.return_token_details or body.return_token_ids
        if news or delta.finish or (shows_tokens and delta.tokens):
            return self._choice(delta, delta=news)
        return None

    def _choice(self, output: Delta, /, **content: object) -> Json:
        logprobs = chat_logprobs(output.tokens) if self._body.logprobs and output.tokens else None
        choice = super()._choice(output, **content, logprobs=logprobs)
        if choice["finish_reason"] == "tool_calls" and self._names_a_tool:
            choice["finish_reason"] = "stop"  # As OpenAI and vLLM have it.
        return choice


def _call(call: Call, arguments: str, *, is_new: bool) -> Json:
    kind, key = ("custom", "input") if call.is_custom else ("function", "arguments")
    if not is_new:
        return {kind: {key: arguments}}
    return {"id": call.id, "type": kind, kind: {"name": call.name, key: arguments}}
