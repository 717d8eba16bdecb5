"""What a toolset refuses, and how tools reach a prompt."""

import subprocess
import sys
from dataclasses import dataclass

import pytest
from text_outputs import COMPILER
from tool_calls import allows, read, values, written

import maskwright as mw
from maskwright.limits import Limits
from maskwright.tools import Tool, ToolCall, Toolset
from maskwright.tools.families import FORMATS
from maskwright.tools.prompt import with_tools_as_text

FINE = Tool("fine", {"properties": {"a": {"type": "integer"}}}, "Does well.")
MISSPELT = {"properties": {"a/b": {"type": "intger"}}}


@pytest.mark.parametrize("format", ["hermes", "qwen3_xml", "gemma4"])
@pytest.mark.parametrize(
    ("tools", "options", "location"),
    [
        ([], {}, "/tools"),
        ([FINE, Tool('a"b')], {}, "/tools/1/name"),
        ([FINE, Tool("")], {}, "/tools/1/name"),
        ([FINE, FINE], {}, "/tools/1/name"),
        ([Tool("list", {"type": "array"})], {}, "/tools/0/parameters/type"),
        ([FINE, Tool("bad", MISSPELT)], {}, "/tools/1/parameters/properties/a~1b/type"),
        (
            [FINE, Tool("bad", MISSPELT)],
            {"choice": Tool("bad", MISSPELT)},
            "/tools/1/parameters/properties/a~1b/type",
        ),
        ([FINE], {"answer": mw.JsonSchema(MISSPELT)}, "/answer/properties/a~1b/type"),
    ],
)
def test_an_error_is_located_in_the_tool_at_fault(
    byte_vocabulary, format, tools, options, location
):
    with pytest.raises(mw.ConstraintError) as caught:
        toolset = Toolset(tools, format, **options)
        try:
            mw.Compiler(byte_vocabulary, "native").compile(toolset.constraint)
        except mw.ConstraintError as error:
            raise toolset.locate(error) from None
    assert caught.value.location == location


def test_an_unknown_format_or_choice_is_named():
    with pytest.raises(ValueError, match=r"pythonix.*hermes"):
        Toolset([FINE], "pythonix")
    with pytest.raises(ValueError, match="other"):
        Toolset([FINE], choice=Tool("other"))


def test_parameters_may_be_a_python_type():
    @dataclass
    class Dig:
        depth: int

    assert Tool("dig", Dig).schema["properties"]["depth"]["type"] == "integer"


def test_a_conversation_with_tools_becomes_plain_text():
    call = {"function": {"name": "fine", "arguments": {"a": 1}}}
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": "Yes.", "tool_calls": [call]},
        {"role": "tool", "content": "one"},
        {"role": "tool", "content": "two"},
    ]
    system, user, assistant, results = with_tools_as_text(messages, [FINE], FORMATS["hermes"])
    assert system["content"].startswith("Be kind.\n\n")
    assert '"name": "fine", "description": "Does well."' in system["content"]
    assert user == messages[1]
    assert assistant["content"] == (
        'Yes.\n<tool_call>\n{"name": "fine", "arguments": {"a": 1}}\n</tool_call>'
    )
    assert results == {
        "role": "user",
        "content": "<tool_response>\none\n</tool_response>\n<tool_response>\ntwo\n</tool_response>",
    }
    assert messages[0]["content"] == "Be kind."


def test_tools_need_neither_torch_nor_the_server():
    code = "import sys, maskwright.tools; sys.exit(bool({'torch', 'fastapi'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


FAMILIES = ["hermes", "llama3_json", "mistral", "qwen3_xml", "pythonic", "openai"]


@pytest.mark.parametrize("format", FAMILIES)
def test_a_call_to_a_tool_that_is_not_allowed_is_neither_a_call_nor_text(format):
    tools = [FINE, Tool("other")]
    some, none = Toolset(tools, format, allowed=["fine"]), Toolset(tools, format, choice="none")
    assert values(read(some, written(some, {}, "fine"))) == [("fine", {})]
    assert not allows(some, written(some, {}, "other"))
    assert not allows(none, written(none, {}, "fine"))
    assert read(none, "No [calls] {here}.").content == "No [calls] {here}."


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize(("options", "most"), [({}, 64), ({"max_tool_calls": 3}, 3)])
def test_a_run_of_calls_is_bounded(choice, options, most):
    toolset, call = Toolset([FINE], choice=choice, **options), ToolCall("fine", "{}")
    assert read(toolset, toolset.format.write([call] * most)).calls == (call,) * most
    assert not allows(toolset, toolset.format.write([call] * (most + 1)))


@pytest.mark.parametrize("format", ["hermes", "llama3_json", "mistral", "qwen3_xml"])
def test_text_may_follow_calls_and_stand_between_them(format):
    toolset = Toolset([FINE], format, max_tool_calls=3)
    call = written(toolset, {"a": 1}, "fine")
    reply = read(toolset, f"{call}\nAnd then:\n{call}\nDone; <b>.")
    assert (reply.content, len(reply.calls)) == ("And then:\nDone; <b>.", 2)
    assert not allows(toolset, f"{call} a {call} b {call} c {call}")


@pytest.mark.parametrize(
    ("options", "most"), [({"parallel": False}, 1), ({"max_tool_calls": 2}, 2)]
)
def test_no_text_follows_the_last_call_that_the_bound_allows(options, most):
    toolset = Toolset([FINE], **options)
    text = toolset.format.write([ToolCall("fine", "{}")] * most)
    assert allows(toolset, text + "\n") and not allows(toolset, text + '\n{"name": "fine"')


def test_choice_none_bars_the_inner_markers_too():
    toolset = Toolset([FINE], "qwen3_xml", choice="none")
    assert allows(toolset, "<b>A function.</b>")
    assert not allows(toolset, "<function=fine>") and not allows(toolset, "{}</tool_call>")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_tool_calls": 0}, "max_tool_calls"),
        ({"allowed": ["gone"]}, "gone"),
        ({"allowed": [], "choice": "required"}, "no tool"),
    ],
)
def test_options_that_allow_nothing_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        Toolset([FINE], **options)


@pytest.mark.parametrize("strict", [True, False])
def test_the_callers_limits_hold_for_the_repairs_and_the_parser(strict):
    schema, value = {"type": "dict" if not strict else "object"}, {}
    for _ in range(Limits().nesting + 8):
        schema, value = {"properties": {"a": schema}, "required": ["a"]}, {"a": value}
    limits = Limits(nesting=2 * Limits().nesting)
    with pytest.raises(mw.ConstraintError, match="nesting"):
        COMPILER.compile(Toolset([Tool("f", schema, strict=strict)], "qwen3_xml").constraint)
    toolset = Toolset([Tool("f", schema, strict=strict)], "qwen3_xml", limits=limits)
    assert len(toolset.warnings) == (not strict)
    assert values(toolset.parse(written(toolset, value))) == [("f", value)]


@pytest.mark.parametrize("format", ["hermes", "qwen3_xml", "gemma4", "pythonic"])
def test_a_custom_tool_takes_one_text_that_fits_its_pattern(format):
    toolset = Toolset([Tool.custom("f", input=mw.Regex(r'say "\w+"\n'))], format)
    assert read(toolset, written(toolset, {"input": 'say "hi"\n'})).calls == (
        ToolCall("f", 'say "hi"\n'),
    )
    assert not allows(toolset, written(toolset, {"input": "say hi"}))


@pytest.mark.parametrize(
    ("format", "eos"),
    [("apertus", "<|tools_suffix|>"), ("hermes", "</tool_call>"), ("glm47", "</tool_call>")],
)
def test_a_last_marker_that_is_an_eos_token_need_not_be_in_the_text(format, eos):
    tokens = [*(bytes([byte]) for byte in range(256)), eos.encode()]
    vocabulary = mw.Vocabulary(tokens, eos_token_ids=[256], special_token_ids=[256])
    toolset = Toolset([Tool("f", {"properties": {"a": {}}})], format, vocabulary=vocabulary)
    text = written(toolset, {"a": "x"}).removesuffix(eos)
    matcher = mw.Compiler(vocabulary, "native").compile(toolset.constraint).matcher()
    assert all(map(matcher.accept, [*text.encode(), 256]))
    assert values(toolset.parse(text)) == [("f", {"a": "x"})]


def test_whitespace_never_forces_a_call_in_place_of_an_answer():
    toolset = Toolset([FINE], answer=mw.Choice(["yes"]))
    assert not COMPILER.compile(toolset.constraint).matcher().accept(ord("\n"))
