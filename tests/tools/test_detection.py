"""A chat template gives the format of its calls, and the markers of its reasoning."""

import json
import re
from functools import cache

import pytest
from chat_templates import (
    CONTENT,
    JSON_CALL,
    SHAPES,
    TAGGED_JSON,
    THOUGHT,
    TOOL_LIST,
    calls,
    members,
    reply,
    template,
)
from tool_calls import allows, read, values

import maskwright as mw
from maskwright.tools import Tool, Toolset, detect_format, detect_reasoning

PLOT = {"properties": {"wet": {"type": "boolean"}, "name": {"type": "string"}}, "type": "object"}
PROPERTIES = {
    "seed": {"type": "string"},
    "rows": {"type": "integer"},
    "depth": {"type": ["number", "null"]},
    "covered": {"type": "boolean"},
    "plots": {"type": "array", "items": PLOT},
}
TOOLS = [Tool("sow", {"properties": PROPERTIES, "required": ["seed", "rows"]}), Tool("rest")]
DEFINITIONS = [tool.definition for tool in TOOLS]
RYE = {"seed": "rye", "rows": 3}
RICH = {
    "seed": 'a "b" it\'s\n  \\n <i>& é',
    "rows": -3,
    "depth": None,
    "covered": True,
    "plots": [{"wet": False, "name": "7"}, {"wet": True}],
}
ONE_CALL_A_TURN = ("bare JSON, one call a turn", "channels")
NO_TEXT_BESIDE_CALLS = (*ONE_CALL_A_TURN, "bare Python list")


def rendered(shape, *wanted, content=None):
    tool_calls = [
        {
            "id": f"functions.{name}:{at}" if shape == "name only in the id" else f"abcdefgh{at}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": json.dumps(arguments) if shape == "arguments as text" else arguments,
            },
        }
        for at, (name, arguments) in enumerate(wanted)
    ]
    return reply(SHAPES[shape], DEFINITIONS, content=content, tool_calls=tool_calls)


@cache
def toolset_for(shape, choice="auto"):
    return Toolset(TOOLS, detect_format(SHAPES[shape]), choice=choice)


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize("shape", SHAPES)
def test_what_the_template_writes_is_admitted_and_parses_back(shape, choice):
    toolset = toolset_for(shape, choice)
    turns = [[("sow", RYE)], [("sow", RICH)], [("rest", {})]]
    turns += [[("sow", RYE), ("rest", {}), ("sow", RYE)]] * (shape not in ONE_CALL_A_TURN)
    for wanted in turns:
        found = read(toolset, rendered(shape, *wanted))
        assert (found.content, values(found)) == ("", wanted)
    for wrong in ({"rows": "many"}, {"covered": 2}, {"plots": [{"wet": "very"}]}):
        assert not allows(toolset, rendered(shape, ("sow", RYE | wrong)))


@pytest.mark.parametrize("shape", SHAPES)
def test_content_comes_without_the_templates_markup(shape):
    toolset = toolset_for(shape)
    assert read(toolset, rendered(shape, content="Hello.")).content == "Hello."
    if shape not in NO_TEXT_BESIDE_CALLS:
        found = read(toolset, rendered(shape, ("sow", RYE), content="Sowing."))
        assert (found.content, values(found)) == ("Sowing.", [("sow", RYE)])


@pytest.mark.parametrize("shape", SHAPES)
def test_choice_none_bars_the_templates_calls(shape):
    toolset = toolset_for(shape, "none")
    assert allows(toolset, rendered(shape, content="Hello."))
    assert not allows(toolset, rendered(shape, ("sow", RYE)))


def test_channels_admit_the_spellings_that_only_the_model_uses():
    text = (
        '<|channel|>commentary to=functions.sow <|constrain|>json<|message|>{"seed":"rye","rows":3}'
    )
    assert values(read(toolset_for("channels"), text + "<|call|>")) == [("sow", RYE)]


def test_a_template_that_prints_calls_only_before_a_later_message():
    head = "{% if messages[-1].role == 'assistant' %}{% set messages = messages[:-1] %}{% endif %}"
    text = template(CONTENT + calls(JSON_CALL, ", ", "<CALLS>[", "]</CALLS>"), head=head)
    call = '{"name": "rest", "arguments": {}}'
    found = read(Toolset(TOOLS, detect_format(text)), f"Soon.<CALLS>[{call}, {call}]</CALLS>")
    assert (found.content, values(found)) == ("Soon.", [("rest", {})] * 2)


@pytest.mark.parametrize(
    "assistant",
    [
        calls(JSON_CALL, "", "<CALLS>", "</CALLS><|eos|>")
        + "{% if m.content %}{{ m.content }}{{ '' if loop.last else '<|eos|>' }}{% endif %}",
        calls(JSON_CALL, "", "<CALLS>", "</CALLS><|eos|><|assistant|>") + CONTENT + "<|eos|>",
    ],
    ids=["a last text is left open", "an empty turn follows"],
)
def test_the_calls_are_whole_where_the_model_stops(assistant):
    toolset = Toolset(TOOLS, detect_format(template(assistant, ending="")))
    text = '<CALLS>{"name": "rest", "arguments": {}}</CALLS>'
    assert values(read(toolset, text)) == [("rest", {})]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_json_answer_may_have_the_whitespace_and_the_markup_of_content(shape):
    toolset = Toolset(TOOLS, detect_format(SHAPES[shape]), answer=mw.JsonObject())
    for lead in ("", "\n\n"):
        assert read(toolset, lead + rendered(shape, content='{"a": 1}')).content == '{"a": 1}'
    assert values(read(toolset, rendered(shape, ("sow", RYE)))) == [("sow", RYE)]


def test_markup_that_repeats_a_name_after_the_calls_is_no_error():
    after = "</CALLS> First: {{ m.tool_calls[0].function.name }}"
    assert detect_format(template(CONTENT + calls(JSON_CALL, ", ", "<CALLS>", after))) is None


def test_a_template_that_prints_values_carelessly_gets_the_named_format():
    text = template(
        calls("{{ call.name }}(" + members("{{ key }}={{ value }}") + ")", "", "[", "]")
    )
    assert detect_format(text).name == "pythonic"


def test_a_template_that_only_asks_for_calls_gets_the_format_that_it_asks_for():
    head = TOOL_LIST + 'Write <tool_call>{"name": ..., "arguments": ...}</tool_call>.'
    assert detect_format(template(CONTENT, head=head)).name == "hermes"


@pytest.mark.parametrize(
    "source", [template(CONTENT), template(CONTENT, head=""), "", None, "{% if", "{{ 1 / 0 }}"]
)
def test_a_template_without_calls_or_reasoning_has_neither(source):
    assert detect_format(source) is None and detect_reasoning(source) is None


def test_of_named_templates_the_one_for_tools_counts():
    source = {"default": template(CONTENT), "tool_use": SHAPES["tagged JSON"]}
    assert detect_format(source).name == "hermes"


def test_a_tokenizer_serves_as_its_template(smol_tokenizer, monkeypatch):
    assert detect_format(smol_tokenizer) is None
    monkeypatch.setattr(smol_tokenizer, "chat_template", SHAPES["parameters on their own lines"])
    assert detect_format(smol_tokenizer).name == "qwen3_xml"


def test_mistrals_control_token_settles_the_format_without_a_template():
    tokens = [b"[TOOL_CALLS]", b"</s>"]
    vocabulary = mw.Vocabulary(tokens, eos_token_ids=[1], special_token_ids=[0])
    assert detect_format(None, vocabulary).name == "mistral"


@pytest.mark.parametrize(
    ("shape", "pattern"),
    [
        ("tagged JSON", r"call_\w{24}"),
        ("list with ids", r"[A-Za-z0-9]{9}"),
        ("name only in the id", r"functions\.sow:4"),
    ],
)
def test_a_new_id_has_the_shape_that_the_template_takes(shape, pattern):
    assert re.fullmatch(pattern, toolset_for(shape).format.new_call_id("sow", 4))


PARTS = (
    "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content or [] %}"
    "{{ '[THINK]' + part.thinking + '[/THINK]' if part.type == 'thinking' else part.text }}"
    "{% endfor %}{% endif %}"
)
NEXT = "<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("source", "start", "end", "call_start"),
    [
        (SHAPES["tagged JSON"], "<think>", "</think>", "<tool_call>"),
        (template(THOUGHT + CONTENT), "<think>", "</think>", None),
        (template(THOUGHT + CONTENT, opening="<think>¶"), "<think>", "</think>", None),
        (template("{{ m.content.split('</think>')[-1] }}"), "<think>", "</think>", None),
        (template(PARTS + TAGGED_JSON), "[THINK]", "[/THINK]", "<tool_call>"),
        (
            SHAPES["channels"],
            "<|channel|>analysis<|message|>",
            NEXT + "<|channel|>final<|message|>",
            NEXT + " to=functions.",
        ),
    ],
    ids=["field", "no calls", "opened by the prompt", "cut off", "parts", "channels"],
)
def test_the_reasoning_markers_are_detected(source, start, end, call_start):
    markers = detect_reasoning(source)
    assert (markers.start, markers.end) == (start, end)
    assert call_start in markers.call_starts if call_start else not markers.call_starts
