"""Whatever is put at any place of a body, the request is served or refused, and never crashes."""

import copy
from contextlib import suppress
from functools import partial

import pytest

from maskwright.engine import Engine, RequestError
from maskwright.server import ServerConfig
from maskwright.server.clients import Client
from maskwright.server.errors import ApiError
from maskwright.server.service import Service
from maskwright.server.store import ResponseStore, StoreMemory
from maskwright.server.wires.bodies import check_body
from maskwright.server.wires.chat_reader import ChatBody, read_chat
from maskwright.server.wires.messages_reader import MessagesBody, read_messages
from maskwright.server.wires.responses_reader import ResponsesBody, read_responses

CLIENT = Client(1, ResponseStore(StoreMemory(0)))
VALUES = [None, "", "a", -1, [], [[]], {}, {"type": {}}]
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
FORMAT = {"type": "json_schema", "schema": SCHEMA, "description": "A"}
TEXT = {"type": "text", "text": "Hi"}
GRAMMAR = {"type": "grammar", "syntax": "regex", "definition": "a"}

CHAT = {
    "messages": [
        {"role": "assistant", "content": [TEXT, {"type": "thinking", "thinking": [TEXT]}]},
        {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "a"},
    ],
    "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}],
    "tool_choice": {"type": "function", "function": {"name": "f"}},
    "response_format": {"type": "json_schema", "json_schema": FORMAT},
    "documents": [{"text": "a"}],
    "max_tool_calls": 1,
}
RESPONSES = {
    "input": [
        {"type": "message", "role": "user", "content": [TEXT]},
        {"type": "reasoning", "summary": [TEXT], "encrypted_content": CLIENT.encrypt("a")},
        {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": [TEXT]},
        {"type": "tool_search_call", "call_id": "2", "arguments": {}},
        {"type": "tool_search_output", "call_id": "2", "tools": [{"name": "h"}]},
        {"type": "agent_message", "author": "a", "recipient": "b", "content": [TEXT]},
    ],
    "tools": [
        {"type": "custom", "name": "f", "format": GRAMMAR},
        {"type": "tool_search", "execution": "client"},
        {"type": "namespace", "name": "n", "tools": [{"name": "g", "parameters": SCHEMA}]},
    ],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "f"}]},
    "text": {"format": FORMAT},
}
USE = {"type": "tool_use", "id": "1", "name": "f", "input": {}}
DOCUMENT = {"type": "document", "source": {"type": "text", "data": "a"}}
REFERENCE = {"type": "tool_reference", "tool_name": "f"}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": [DOCUMENT, REFERENCE]}
MESSAGES = {
    "max_tokens": 1,
    "system": [TEXT],
    "messages": [{"role": "assistant", "content": [USE]}, {"role": "user", "content": [RESULT]}],
    "tools": [{"name": "f", "input_schema": SCHEMA}],
    "tool_choice": {"type": "tool", "name": "f"},
    "thinking": {"type": "enabled", "budget_tokens": 1},
    "output_config": {"format": FORMAT},
}


def variants(data):
    """Copies of the data with one value replaced, at any depth."""
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        for value in (*VALUES, *variants(data[key])):
            changed = copy.copy(data)
            changed[key] = value
            yield changed


@pytest.fixture(scope="module")
def service(random_model):
    with Engine(str(random_model)) as engine:
        yield Service(engine, ServerConfig())


@pytest.mark.parametrize(
    ("valid", "kind", "read"),
    [
        (CHAT, ChatBody, read_chat),
        (RESPONSES, ResponsesBody, partial(read_responses, client=CLIENT)),
        (MESSAGES, MessagesBody, partial(read_messages, client=CLIENT)),
    ],
    ids=["chat", "responses", "messages"],
)
def test_no_value_crashes_a_reader(service, valid, kind, read):
    def prompt(body):
        request = read(*check_body(body, kind))
        service.plan(request)
        return service.tokenize(request)

    assert prompt(valid)
    for body in variants(valid):
        with suppress(ApiError, RequestError):
            prompt(body)
