"""Chat templates that know more, or less, than SmolLM2's."""

import json

import pytest

from maskwright.engine import Engine
from maskwright.server.prompts import ChatTemplate
from maskwright.server.wire import ChatBody, read_body
from maskwright.tools.formats import FORMATS

TURNS = "{% for m in messages %}[{{ m.role }}] {{ m.content }}{% endfor %}"
TOOLS = [{"type": "function", "function": {"name": "clock"}}]
HELLO = {"role": "user", "content": "Hello"}


@pytest.fixture(scope="module")
def render(random_model):
    def render(template, messages, **fields):
        engine.tokenizer.chat_template = template
        body = read_body(json.dumps({"messages": messages, **fields}).encode(), ChatBody)
        return engine.tokenizer.decode(ChatTemplate(engine, FORMATS["hermes"]).prompt(body))

    with Engine(str(random_model)) as engine:
        yield render


def test_a_template_that_knows_tools_gets_them_and_the_calls_as_data(render):
    template = "{{ tools | tojson }}{{ (messages | last).tool_calls | default([]) | tojson }}"
    call = {"id": "1", "type": "function", "function": {"name": "clock", "arguments": '{"a": 1}'}}
    prompt = render(template, [HELLO, {"role": "assistant", "tool_calls": [call]}], tools=TOOLS)
    call["function"]["arguments"] = {"a": 1}
    assert prompt == json.dumps(TOOLS) + json.dumps([call])


def test_a_template_that_ignores_tools_has_them_in_the_system_message(render):
    prompt = render(TURNS, [HELLO], tools=TOOLS)
    assert prompt.startswith('[system] You can call these tools:\n{"name": "clock"')
    assert prompt.endswith("</tool_call>[user] Hello")


def test_a_template_that_refuses_a_system_message_has_them_in_the_users(render):
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    prompt = render(refusal + TURNS, [HELLO], tools=TOOLS)
    assert prompt.startswith("[user] You can call these tools:")
    assert prompt.endswith("\n\nHello")


def test_chat_template_kwargs_are_the_templates_variables(render):
    assert render("{{ mood }}" + TURNS, [HELLO], chat_template_kwargs={"mood": "calm"}) == (
        "calm[user] Hello"
    )
