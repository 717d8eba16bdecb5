"""The soak's three wires behind one interface, each through its maker's own client.

`fields` are those of the request's body, with `max_tokens` for the token limit on every wire.
"""

import json
from dataclasses import dataclass, field
from typing import Any

HELLO = {"role": "user", "content": "Hello"}


@dataclass
class Answer:
    text: str = ""
    calls: list[str] = field(default_factory=list)
    """The arguments of each call that is known to be whole."""
    ending: str | None = None
    """In the words of chat completions."""
    earlier: Any = None
    """What the next turn needs of this one."""


class Wire:
    has_n = False

    def __init__(self, server):
        self.server = server


class Chat(Wire):
    name = "chat"
    has_n = True

    def create(self, fields, **options):
        return self.server.chat([HELLO], extra=fields, **options)

    def whole(self, fields):
        return [
            Answer(
                choice.message.content or "",
                [call.function.arguments for call in choice.message.tool_calls or ()],
                choice.finish_reason,
            )
            for choice in self.create(fields).choices
        ]

    def streamed(self, fields):
        answers = [Answer() for _ in range(fields.get("n", 1))]
        for chunk in self.create(fields, stream=True):
            (choice,) = chunk.choices
            answer = answers[choice.index]
            answer.text += choice.delta.content or ""
            for call in choice.delta.tool_calls or ():
                answer.calls += [""] * (call.index == len(answer.calls))
                answer.calls[call.index] += call.function.arguments
            answer.ending = choice.finish_reason
            if answer.ending == "length":
                answer.calls = answer.calls[:-1]
        return answers

    def format(self, schema):
        return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}

    def must_call(self, name, schema):
        tool = {"type": "function", "function": {"name": name, "parameters": schema}}
        return {"tools": [tool], "tool_choice": "required"}

    def with_result(self, answer):
        call = {"id": "1", "function": {"name": "f", "arguments": answer.calls[0]}}
        result = {"role": "tool", "tool_call_id": "1", "content": "Done"}
        return {"messages": [HELLO, {"role": "assistant", "tool_calls": [call]}, result]}


class Responses(Wire):
    name = "responses"

    def create(self, fields, **options):
        fields = {"input": [HELLO], **fields}
        limit = fields.pop("max_tokens")
        return self.server.client.responses.create(
            max_output_tokens=limit, extra_body=fields, **options
        )

    def whole(self, fields):
        return [self.answer(self.create(fields))]

    def streamed(self, fields):
        events = list(self.create(fields, stream=True))
        answer = self.answer(events[-1].response)
        deltas = (event.delta for event in events if event.type == "response.output_text.delta")
        assert "".join(deltas) == answer.text, answer
        return [answer]

    def answer(self, response):
        items = [item for item in response.output if item.type == "function_call"]
        calls = [item.arguments for item in items if item.status == "completed"]
        endings = {"completed": "tool_calls" if calls else "stop", "incomplete": "length"}
        return Answer(response.output_text, calls, endings.get(response.status), response)

    def format(self, schema):
        return {"text": {"format": {"type": "json_schema", "name": "reply", "schema": schema}}}

    def must_call(self, name, schema):
        tool = {"type": "function", "name": name, "parameters": schema}
        return {"tools": [tool], "tool_choice": "required"}

    def with_result(self, answer):
        call = next(item for item in answer.earlier.output if item.type == "function_call")
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "Done"}
        return {"previous_response_id": answer.earlier.id, "input": [result]}


class Messages(Wire):
    name = "messages"

    def create(self, fields, **options):
        return self.server.anthropic.messages.create(**self.arguments(fields), **options)

    def whole(self, fields):
        return [self.answer(self.create(fields))]

    def streamed(self, fields):
        with self.server.anthropic.messages.stream(**self.arguments(fields)) as stream:
            answer = self.answer(stream.get_final_message())
        if answer.ending == "length":
            answer.calls = answer.calls[:-1]
        return [answer]

    def arguments(self, fields):
        common = {"model": self.server.model, "messages": [HELLO]}
        return common | {"max_tokens": fields["max_tokens"], "extra_body": fields}

    def answer(self, message):
        text = "".join(block.text for block in message.content if block.type == "text")
        calls = [json.dumps(block.input) for block in message.content if block.type == "tool_use"]
        endings = {"end_turn": "stop", "max_tokens": "length", "tool_use": "tool_calls"}
        return Answer(text, calls, endings.get(message.stop_reason))

    def format(self, schema):
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def must_call(self, name, schema):
        return {"tools": [{"name": name, "input_schema": schema}], "tool_choice": {"type": "any"}}

    def with_result(self, answer):
        use = {"type": "tool_use", "id": "1", "name": "f", "input": json.loads(answer.calls[0])}
        result = {"type": "tool_result", "tool_use_id": "1", "content": "Done"}
        turns = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
        return {"messages": [HELLO, *turns]}


WIRES = [Chat, Responses, Messages]
