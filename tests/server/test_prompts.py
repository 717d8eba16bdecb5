"""What each wire's history becomes, under chat templates that know more or less."""

import json

import pytest

from maskwright.engine import Engine, ReasoningMarkers
from maskwright.server import ServerConfig
from maskwright.server.clients import Client
from maskwright.server.service import Service
from maskwright.server.store import ResponseStore, StoreMemory
from maskwright.server.wires.bodies import check_body
from maskwright.server.wires.chat_reader import ChatBody, read_chat
from maskwright.server.wires.messages_reader import CountTokensBody, read_messages
from maskwright.server.wires.responses_reader import ResponsesBody, read_responses
from maskwright.tools import detect_format

TURNS = "{% for m in messages %}[{{ m.role }}] {{ m.content }}{% endfor %}"
CALLS_IN_PROSE = (
    "{% for m in messages %}{% for call in m.tool_calls or [] %}"
    "I used {{ call.function.name }}.{% endfor %}{% endfor %}"
)
CLOCK = {"name": "clock", "description": "Tells the time.", "parameters": {"type": "object"}}
TOOLS = [{"type": "function", "function": CLOCK}]
CLIENT = Client(1, ResponseStore(StoreMemory(0)))
HELLO = {"role": "user", "content": "Hello"}


def chat(messages, **fields):
    return read_chat(*check_body({"messages": messages, **fields}, ChatBody))


@pytest.fixture(scope="module")
def engine(random_model):
    with Engine(str(random_model)) as engine:
        yield engine


@pytest.fixture
def render(engine, monkeypatch):
    own_template = engine.tokenizer.chat_template

    def render(request, template=None, **settings):
        monkeypatch.setattr(engine.tokenizer, "chat_template", template or own_template)
        service = Service(engine, ServerConfig(**settings))
        service.plan(request)
        return engine.tokenizer.decode(service.tokenize(request))

    return render


def called(arguments, **fields):
    call = {"id": "1", "function": {"name": "clock", "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call], **fields}


def test_one_conversation_is_one_prompt_on_every_wire(render):
    result = {"role": "tool", "tool_call_id": "1", "content": "Noon"}
    turn = called('{"zone": 1}', reasoning="Hm.", content="Wait.")
    system = {"role": "developer", "content": "Be brief."}
    expected = render(chat([system, HELLO, turn, result], tools=TOOLS))
    for text in (json.dumps(TOOLS), "Be brief.", "<think>Hm.</think>Wait.", "=zone>\n1\n", "Noon"):
        assert text in expected

    thought = {"type": "reasoning", "summary": [], "encrypted_content": CLIENT.encrypt("Hm.")}
    items = [HELLO, thought, {"role": "assistant", "content": "Wait."}]
    items += [
        {"type": "function_call", "call_id": "1", "name": "clock", "arguments": '{"zone": 1}'},
        {"type": "function_call_output", "call_id": "1", "output": "Noon"},
    ]
    body = {"instructions": "Be brief.", "input": items, "tools": [{"type": "function", **CLOCK}]}
    request = read_responses(*check_body(body, ResponsesBody), CLIENT)
    assert render(request) == expected

    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "a"},
        {"type": "text", "text": "Wait."},
        {"type": "tool_use", "id": "1", "name": "clock", "input": {"zone": 1}},
    ]
    result = {"type": "tool_result", "tool_use_id": "1", "content": "Noon"}
    turns = [HELLO, {"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    body = {"system": "Be brief.", "messages": turns, "thinking": {"type": "adaptive"}}
    body["tools"] = [CLOCK | {"input_schema": CLOCK["parameters"]}]
    assert render(read_messages(*check_body(body, CountTokensBody), CLIENT)) == expected


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        (
            [{"role": "system", "content": "One"}, {"role": "developer", "content": "Two"}, HELLO],
            ["One", "Two"],
        ),
        ([HELLO, called('{"zone": "UT'), HELLO], ["=clock>"]),
        ([HELLO, called("null"), called(None), called(""), HELLO], ["=clock>"]),
        (
            [
                HELLO,
                {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, "Hi"]},
                HELLO,
            ],
            ["<think>Hm.</think>Hi"],
        ),
    ],
)
def test_histories_as_agents_send_them(render, messages, words):
    prompt = render(chat(messages, tools=TOOLS, thinking_token_budget=-1))
    assert [word for word in words if word not in prompt] == []


def test_a_template_that_ignores_tools_has_them_in_the_system_message(render):
    prompt = render(chat([HELLO], tools=TOOLS), TURNS, tool_call_parser="hermes")
    assert prompt.startswith('[system] You can call these tools:\n{"name": "clock"')
    assert prompt.endswith("</tool_call>[user] Hello")


def test_documents_go_to_the_template_or_else_into_the_system_message(render):
    request = chat([HELLO], documents=[{"title": "Tides", "text": "High at noon."}])
    reads = "{% for d in documents or [] %}({{ d.text }}){% endfor %}"
    assert render(request, reads + TURNS) == "(High at noon.)[user] Hello"
    assert render(request, TURNS).endswith('"text": "High at noon."}[user] Hello')


def test_template_variables_and_the_effort_reach_the_template(render):
    request = chat([HELLO], chat_template_kwargs={"mood": "calm"}, reasoning_effort="low")
    template = "{{ mood }} {{ reasoning_effort }} {{ enable_thinking }}" + TURNS
    assert render(request, template) == "calm low True[user] Hello"


def test_the_servers_setting_decides_for_a_response_format_that_does_not_say(render):
    schema = {"name": "a", "description": "A flag.", "schema": {"type": "boolean"}}
    request = chat([HELLO], response_format={"type": "json_schema", "json_schema": schema})
    assert "A flag." in render(request)
    assert render(request, describe=False) == render(chat([HELLO]))


@pytest.mark.parametrize(
    ("calls", "parser", "warns"),
    [("", "auto", False), (CALLS_IN_PROSE, "auto", True), (CALLS_IN_PROSE, "hermes", False)],
)
def test_a_tool_format_that_is_only_a_guess_gets_a_warning(
    engine, monkeypatch, calls, parser, warns
):
    monkeypatch.setattr(engine.tokenizer, "chat_template", TURNS + calls)
    monkeypatch.setattr(engine, "tool_format", detect_format(TURNS + calls))
    plan = Service(engine, ServerConfig(tool_call_parser=parser)).plan(chat([HELLO], tools=TOOLS))
    assert any("--tool-call-parser" in warning for warning in plan.warnings) == warns


THINK = ReasoningMarkers("<think>", "</think>")
CHANNELS = ReasoningMarkers("[idea]", "[end][final]", ["[end][call]"], "[final]")
SWITCHED_OFF = {"chat_template_kwargs": {"enable_thinking": False}}
SWITCHED_ON = {"chat_template_kwargs": {"enable_thinking": True}}


def message(**fields):
    return read_messages(*check_body({"messages": [HELLO], **fields}, CountTokensBody), CLIENT)


@pytest.mark.parametrize(
    ("markers", "asked", "thinking", "budget"),
    [
        (THINK, chat([HELLO]), None, None),
        (THINK, message(), None, 0),
        (THINK, message(**SWITCHED_ON), None, None),
        (THINK, message(thinking={"type": "enabled", "budget_tokens": 9}), None, 9),
        (THINK, chat([HELLO], **SWITCHED_OFF), False, 0),
        (CHANNELS, chat([HELLO], **SWITCHED_OFF), None, 0),
        (CHANNELS, chat([HELLO], reasoning_effort="none", tools=TOOLS), None, None),
    ],
)
def test_reasoning_is_off_where_the_template_has_no_switch(
    engine, monkeypatch, markers, asked, thinking, budget
):
    monkeypatch.setattr(engine.tokenizer, "chat_template", TURNS)
    monkeypatch.setattr(engine, "reasoning", markers)
    (request,) = Service(engine, ServerConfig()).plan(asked).engine_requests
    assert (request.thinking, request.params.thinking_token_budget) == (thinking, budget)


def responses(items, **fields):
    return read_responses(*check_body({"input": items, **fields}, ResponsesBody), CLIENT)


def messages(turns, **fields):
    return read_messages(*check_body({"messages": turns, **fields}, CountTokensBody), CLIENT)


def offered(request):
    return [each.tool.name for each in request.input.tools]


def test_a_deferred_tool_waits_for_its_search_on_responses(render):
    clock = {"type": "function", **CLOCK, "defer_loading": True}
    search = {"type": "tool_search", "execution": "client"}
    assert offered(responses([HELLO], tools=[clock, search])) == ["tool_search"]
    assert offered(responses([HELLO], tools=[clock, {"type": "tool_search"}])) == ["clock"]

    call = {"type": "tool_search_call", "call_id": "1", "arguments": {"query": "time"}}
    found = {"type": "tool_search_output", "call_id": "1", "tools": [clock]}
    added = {"type": "additional_tools", "role": "developer", "tools": [{"name": "bell"}]}
    request = responses([HELLO, call, found, added], tools=[clock, search])
    assert offered(request) == ["tool_search", "clock", "bell"]
    for text in ("=tool_search>", "=query>\ntime", "You can now call: clock", "Tells the time."):
        assert text in render(request)


def test_a_deferred_tool_waits_for_its_reference_on_messages(render):
    clock = {"name": "clock", "input_schema": {}, "defer_loading": True}
    tools = [{"name": "find", "input_schema": {}}, clock]
    assert offered(messages([HELLO], tools=tools)) == ["find"]
    hosted = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    assert offered(messages([HELLO], tools=[*tools, hosted])) == ["find", "clock"]

    use = {"type": "tool_use", "id": "1", "name": "find", "input": {}}
    found = [{"type": "tool_reference", "tool_name": "clock"}]
    result = {"type": "tool_result", "tool_use_id": "1", "content": found}
    turns = [HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    assert offered(messages(turns, tools=tools)) == ["find", "clock"]
    assert "You can now call: clock" in render(messages(turns, tools=tools))


def test_the_model_reads_a_message_from_another_agent(render):
    task = {"type": "encrypted_content", "encrypted_content": "Count the files."}
    content = [{"type": "input_text", "text": "Payload:"}, task]
    item = {"type": "agent_message", "author": "/root", "recipient": "/root/a", "content": content}
    assert "user\nMessage from /root to /root/a:\nPayload:\nCount the files." in render(
        responses([item])
    )


def test_the_context_of_the_current_turn_has_no_earlier_reasoning(render):
    old, new = ({"type": "reasoning", "content": [{"text": text}]} for text in ("Old.", "New."))
    items = [HELLO, old, {"role": "assistant", "content": "Hi"}, HELLO, new]
    assert "Old." in render(responses(items))
    prompt = render(responses(items, reasoning={"context": "current_turn"}))
    assert "Old." not in prompt and "New." in prompt


def test_thinking_between_tools_is_no_thinking_before_the_answer(render):
    prompt = render(messages([HELLO], thinking={"type": "between_tools"}))
    assert prompt.endswith("<think></think>")
