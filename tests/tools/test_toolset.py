"""What a toolset refuses, and how tools reach a prompt."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

import maskwright as mw
from maskwright.tools import Tool, Toolset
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
