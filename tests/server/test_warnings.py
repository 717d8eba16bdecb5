"""Whatever a client sends is read, refused, or named in a warning."""

import pytest
from anthropic.types.beta.message_create_params import MessageCreateParamsBase
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from maskwright.server.wires.chat_reader import ChatBody
from maskwright.server.wires.messages_reader import MessagesBody
from maskwright.server.wires.responses_reader import ResponsesBody
from maskwright.server.wires.warnings import report_unknown

HELLO = {"role": "user", "content": "Hello"}
BODIES = {
    "chat/completions": {"messages": [HELLO], "max_tokens": 1},
    "completions": {"prompt": "Hello", "max_tokens": 1},
    "responses": {"input": [HELLO], "max_output_tokens": 1},
    "messages": {"messages": [HELLO], "max_tokens": 1},
}
CHAT = "chat/completions"
SCHEMA = {"type": "object"}
FORMAT = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}


def post(server, wire, fields):
    return server.http.post(f"/v1/{wire}", json=BODIES[wire] | fields)


def after(*blocks):
    return {"messages": [HELLO, {"role": "assistant", "content": list(blocks)}, HELLO]}


@pytest.mark.parametrize(
    ("wire", "fields", "words"),
    [
        *((wire, {"responseFormat": FORMAT}, 'mean "response_format"') for wire in BODIES),
        (CHAT, {"response_fromat": FORMAT}, 'mean "response_format"'),
        (CHAT, {"temprature": 0}, 'mean "temperature"'),
        (CHAT, {"messages": [{"role": "user", "contents": "a"}]}, "messages.0.contents"),
        (CHAT, {"extra_body": {"guided_regex": "a"}}, "looks like a constraint"),
        (CHAT, {"format": SCHEMA}, "looks like a constraint"),
        (CHAT, {"output_schema": SCHEMA}, "looks like a constraint"),
        (CHAT, {"generationConfig": {"responseSchema": SCHEMA}}, "looks like a constraint"),
        (CHAT, {"text": {"format": FORMAT}}, "looks like a constraint"),
        (CHAT, {"response_format": FORMAT | {"type": "json_object"}}, "response_format.type"),
        (CHAT, {"response_format": {"type": "text", "schema": SCHEMA}}, "response_format.schema"),
        (CHAT, {"tools": [{"function": {"name": "f", "paramters": SCHEMA}}]}, '"parameters"'),
        (CHAT, {"tools": [{"function": {"name": "f", "input_schema": SCHEMA}}]}, "input_schema"),
        (CHAT, {"tools": [{"function": {"name": "f"}, "parameters": SCHEMA}]}, "goes inside"),
        (CHAT, {"tools": [{"type": "fucntion", "name": "f"}]}, 'mean "function"'),
        ("responses", {"text": {"fromat": {"type": "json_object"}}}, 'mean "format"'),
        ("responses", {"text": {"format": {"type": "text", "schema": SCHEMA}}}, "format.schema"),
        ("messages", {"output_config": {"schema": SCHEMA}}, "output_config.schema"),
    ],
)
def test_a_slip_or_a_constraint_in_the_wrong_place_is_a_400(cramped, wire, fields, words):
    response = post(cramped, wire, fields)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


def test_a_key_with_two_values_is_a_400(cramped):
    body = b'{"prompt": "a", "guided_regex": "a", "guided_regex": "b"}'
    assert "two values" in cramped.http.post("/v1/completions", content=body).text


@pytest.mark.parametrize(
    ("wire", "fields", "place"),
    [
        *((wire, {"mirostat": 2}, "mirostat") for wire in BODIES),
        (CHAT, {"messages": [HELLO | {"weight": 0}] * 3}, "messages.0.weight"),
        (CHAT, {"max_completion_tokens": 2}, "max_tokens"),
        (CHAT, {"verbosity": "low"}, "verbosity"),
        (CHAT, {"web_search_options": {}}, "web_search_options"),
        (CHAT, {"tools": [{"type": "web_search"}]}, "tools.0"),
        ("responses", {"tools": [{"name": "f"}, {"type": "mcp"}]}, "tools.1"),
        ("responses", {"tools": [{"type": "tool_search"}]}, "tools.0"),
        ("responses", {"input": [HELLO, {"type": "web_search_call"}]}, "input.1"),
        ("responses", {"text": {"verbosity": "low"}}, "text.verbosity"),
        ("responses", {"reasoning": {"context": "all_turns"}}, "reasoning.context"),
        ("responses", {"include": ["web_search_call.results"]}, "include.0"),
        ("responses", {"context_management": [{"type": "compaction"}]}, "context_management"),
        ("messages", {"tools": [{"type": "web_search_20250305", "name": "web"}]}, "tools.0"),
        ("messages", {"thinking": {"type": "adaptive", "display": "titles"}}, "thinking.display"),
        ("messages", {"stop": "a", "stop_sequences": ["b"]}, "stop"),
        ("messages", {"context_management": {"edits": [{}]}}, "context_management.edits"),
        ("messages", after({"type": "redacted_thinking"}), "messages.1.content.0"),
        ("messages", after({"type": "server_tool_use"}), "messages.1.content.0"),
    ],
)
def test_what_has_no_effect_is_served_with_one_warning(cramped, wire, fields, place):
    (warning,) = post(cramped, wire, fields).json()["structured_outputs"]["warnings"]
    assert warning.startswith(f"{place}: ")


def test_a_body_that_a_worker_reads_keeps_its_warnings(server):
    reply = post(server, CHAT, {"mirostat": "." * 300_000}).json()
    assert "mirostat" in reply["structured_outputs"]["warnings"][0]


@pytest.mark.parametrize("wire", BODIES)
def test_bookkeeping_gives_no_warning(cramped, wire):
    fields = {"user": "a", "metadata": {"schema": "a"}, "store": False, "prompt_cache_key": "a"}
    reply = post(cramped, wire, fields)
    assert reply.status_code == 200 and "structured_outputs" not in reply.json()


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (CompletionCreateParamsBase, ChatBody),
        (ResponseCreateParamsBase, ResponsesBody),
        (MessageCreateParamsBase, MessagesBody),
    ],
)
def test_no_field_of_the_makers_clients_is_taken_for_a_slip(theirs, ours):
    unread = theirs.__annotations__.keys() - ours.model_fields.keys() - ours.not_offered.keys()
    assert unread
    report_unknown(dict.fromkeys(unread, "a"), ours.model_fields, "")
