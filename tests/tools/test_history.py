"""Conversations as clients send them reach any chat template whole."""

import copy
from importlib.metadata import distribution

import pytest
from chat_templates import CONTENT, SHAPES, TAGGED_JSON, refusing, render, template
from transformers import MistralCommonBackend

import maskwright as mw
from maskwright.tools import HistoryAdapter, Tool, detect_format, format_named

TOOLS = [Tool("sow", {"properties": {"seed": {"type": "string"}}}, "Sows."), Tool("rest")]


def say(role, content, *calls):
    return {"role": role, "content": content, "tool_calls": list(calls)}


def call(id, arguments):
    return {"id": id, "type": "function", "function": {"name": "sow", "arguments": arguments}}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def prompt(source, messages, tools=TOOLS):
    given = copy.deepcopy(messages)
    adapter = HistoryAdapter(source, detect_format(source) or format_named("hermes"))
    text = render(source, *adapter.adapt(messages, tools))
    assert messages == given
    return text


def assert_in_order(text, *words):
    places = [text.index(word) for word in words]
    assert places == sorted(places)


ASK, AGAIN = say("user", "ASK"), say("user", "AGAIN")
RYE, OAT = call("call_1", '{"seed": "RYE"}'), call("call_2", {"seed": "OAT"})
TWO_CALLS = [
    ASK,
    say("assistant", None, RYE, OAT),
    result("call_2", "TWO"),
    result("call_1", "ONE"),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_history_with_several_calls_renders_in_every_shape(shape):
    text = prompt(SHAPES[shape], TWO_CALLS)
    assert_in_order(text, "ASK", "RYE", "ONE")
    assert_in_order(text, "RYE", "OAT", "TWO")
    assert '\\"seed' not in text


def test_where_a_turn_takes_one_call_each_is_followed_by_its_result():
    text = prompt(SHAPES["bare JSON, one call a turn"], TWO_CALLS)
    assert_in_order(text, "RYE", "ONE", "OAT", "TWO")


@pytest.mark.parametrize("arguments", ['{"seed": "ry', None, "", "null", "[1]"])
def test_earlier_arguments_that_are_no_object_are_shown_as_none(arguments):
    history = [ASK, say("assistant", None, call("a", arguments)), result("a", "ONE")]
    assert '{"name": "sow", "arguments": {}}' in prompt(SHAPES["tagged JSON"], history)


@pytest.mark.parametrize("thinking", ["HMM", [{"type": "text", "text": "HMM"}]])
def test_thinking_parts_go_where_the_template_reads_reasoning(thinking):
    parts = [{"type": "thinking", "thinking": thinking}, {"type": "text", "text": "YES"}]
    history = [ASK, say("assistant", parts), AGAIN]
    assert "<think>\nHMM\n</think>\n\nYES" in prompt(SHAPES["tagged JSON"], history)
    assert "<|assistant|>YES<|end_turn|>" in prompt(template(CONTENT), history)


PLAIN = "<|{{ m.role }}|>{{ m.content }}"


@pytest.mark.parametrize(
    "other",
    [
        PLAIN,
        refusing("m.role == 'developer' or (m.role == 'system' and not loop.first)") + PLAIN,
        refusing("m.role in ('system', 'developer')") + PLAIN,
        "{% if m.role != 'system' or m == messages | selectattr('role', 'eq', 'system') | list "
        f"| last %}}{PLAIN}{{% endif %}}",
    ],
    ids=["anywhere", "only first", "never", "only the last"],
)
def test_no_instruction_is_lost_wherever_the_template_takes_them(other):
    history = [say("system", "RULE"), say("developer", "HINT"), ASK, say("assistant", "YES")]
    text = prompt(template(CONTENT, other=other), [*history, say("developer", "LATE"), AGAIN])
    assert_in_order(text, "RULE", "HINT", "LATE", "AGAIN")


def test_speakers_take_turns_where_the_template_insists():
    rule = refusing("m.role == 'user' and loop.previtem and loop.previtem.role in ('user', 'tool')")
    source = template(CONTENT + TAGGED_JSON, other=rule + PLAIN)
    text = prompt(source, [say("user", "FIRST"), *TWO_CALLS, AGAIN])
    assert "FIRST\n\nASK" in text and "<|user|>AGAIN" in text


def test_mistrals_own_tokenizer_takes_what_its_validator_would_refuse():
    tekken = distribution("mistral-common").locate_file("mistral_common/data/tekken_240911.json")
    tokenizer = MistralCommonBackend(tekken)
    format = detect_format(
        tokenizer, mw.Vocabulary([b"[TOOL_CALLS]"], special_token_ids=[0], eos_token_ids=[0])
    )
    history = [say("system", "RULE"), say("developer", "HINT"), ASK, say("assistant", ""), AGAIN]
    history += [say("assistant", "SOWING", RYE, OAT), *TWO_CALLS[2:], say("user", "LAST")]
    messages, tools = HistoryAdapter(tokenizer, format).adapt(history, TOOLS)
    text = tokenizer.apply_chat_template(messages, tools=tools, tokenize=False)
    assert_in_order(text, "ASK", "AGAIN", "RYE", "OAT", "TWO", "Sows.", "RULE", "HINT", "LAST")


def test_a_template_that_knows_no_tools_gets_them_as_text():
    text = prompt(template(CONTENT, head=""), TWO_CALLS)
    assert_in_order(text, "Sows.", "ASK", '"arguments": {"seed": "RYE"}', "<tool_response>\nTWO")


def test_a_tool_that_the_template_cannot_print_is_shown_more_plainly():
    head = (
        "{% for tool in tools %}{{ tool.function.name + ': ' + tool.function.description }}"
        "{% for name, part in tool.function.parameters.properties.items() %}"
        "{{ ' ' + name + '=' + part.get('type', 'any') }}{% endfor %}.{% endfor %}"
    )
    odd = Tool("odd", {"properties": {"a": {"type": ["null", "integer"]}, "b": True}})
    text = prompt(template(CONTENT + TAGGED_JSON, head=head), [ASK], [*TOOLS, odd])
    assert text.startswith("sow: Sows. seed=string.rest: .odd:  a=integer b=any.")


def test_keywords_for_the_compiler_stay_out_of_the_prompt():
    quoting = Tool("cite", {"properties": {"a": {"type": "string", "x-quote-from": "DOCUMENT"}}})
    for source in (SHAPES["tagged JSON"], template(CONTENT, head="")):
        text = prompt(source, [ASK], [quoting])
        assert "cite" in text and "DOCUMENT" not in text
