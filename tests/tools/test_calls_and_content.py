"""A call is never lost, changed or invented."""

import pytest
from chat_templates import CONTENT, SHAPES, calls, members, template
from tag_formats import record
from text_outputs import COMPILER
from tool_calls import allows, read, values, written

import maskwright as mw
from maskwright.decoding import DecodingRules, ReasoningMarkers, SequenceState
from maskwright.tools import Reply, Tool, Toolset, detect_format, detect_reasoning, format_names

TEXT = {"type": "string"}
LS = Tool("ls", record(["path"], path=TEXT))
HERE = [("ls", {"path": "."})]
IN_FREE_TEXT = ["hermes", "qwen3_xml", "llama3_json", "mistral", "glm47", "gemma4", "xlam"]


@pytest.mark.parametrize("format", IN_FREE_TEXT)
@pytest.mark.parametrize(
    "example",
    [
        "Like this:\n```xml\n%s\n```\nSee?",
        "Like this: ```\n%s```",
        "1. Write\n   ````md\n```\n%s\n```\n   ````",
        "~~~\n%s\n~~~",
    ],
)
def test_a_call_in_a_code_block_is_content(format, example):
    toolset = Toolset([LS], format)
    call = written(toolset, {"path": "."}, "ls")
    assert read(toolset, example % call) == Reply(example % call)
    reply = read(toolset, f"{example % call}\n{call}")
    assert (reply.content, values(reply)) == (example % call, HERE)


@pytest.mark.parametrize("choice", ["auto", "none"])
def test_a_marker_in_a_code_span_is_content(choice):
    text = "Put `<tool_call>` or ``a <tool_call>`` first."
    assert read(Toolset([LS], choice=choice), text) == Reply(text)


@pytest.mark.parametrize(
    "before", ["Run `ls`.", "One ` mark.\n", "Type ``` first.\n", "Hello~~~\n", "```\na\n```"]
)
def test_a_call_after_code_or_a_stray_mark_is_a_call(before):
    toolset = Toolset([LS])
    assert values(read(toolset, before + written(toolset, {"path": "."}, "ls"))) == HERE
    assert not allows(toolset, before + written(toolset, {"path": 1}, "ls"))


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("llama3_json", 'Your file could be {"name": "shop"}.'),
        ("llama3_json", '{"name": "ls", "version": 1}'),
        ("llama3_json", '{"type": "function", "name": "main"}'),
        ("xlam", 'The list is [{"name": "Ada"}].'),
        ("phi4_mini_json", "Read functools[0] first."),
    ],
)
def test_json_that_only_begins_as_a_call_does_is_content(format, text):
    assert read(Toolset([LS], format), text) == Reply(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"name":"ls","parameters":{"path":"."}}',
        'Looking. {\n  "name": "ls",\n  "arguments": {"path": "."}\n}',
    ],
)
def test_a_call_without_a_marker_may_have_any_spacing(text):
    toolset = Toolset([LS], "llama3_json")
    assert values(read(toolset, text)) == HERE
    assert not allows(toolset, text.replace('"."', "1"))


@pytest.mark.parametrize(
    ("format", "outer"),
    [
        ("qwen3_xml", "<tool_call>\n"),
        ("minimax_m2", "<minimax:tool_call>\n"),
        ("minimax_m3", "]<]minimax[>[<tool_call>\n"),
        ("kimi_k2", "<|tool_calls_section_begin|>"),
        ("deepseek_v32", "<｜DSML｜function_calls>\n"),
    ],
)
def test_a_call_without_its_outer_marker_is_a_call(format, outer):
    toolset = Toolset([LS], format)
    reply = read(toolset, "Looking.\n" + written(toolset, {"path": "."}, "ls").replace(outer, ""))
    assert (reply.content, values(reply)) == ("Looking.", HERE)


def test_arguments_without_any_start_are_barred():
    text = "ls<arg_key>path</arg_key><arg_value>.</arg_value>"
    assert not allows(Toolset([LS], "glm47"), text)


THOUGHT = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("thought", ["", THOUGHT])
@pytest.mark.parametrize(
    "head",
    [
        "<|channel|>analysis to=functions.ls <|constrain|>json<|message|>",
        " to=functions.ls<|channel|>analysis<|message|>",
    ],
)
def test_a_call_on_the_analysis_channel_is_a_call(byte_vocabulary, is_named, thought, head):
    source = SHAPES["channels"]
    toolset = Toolset([LS], "openai" if is_named else detect_format(source))
    markers = ReasoningMarkers.named("openai_gptoss") if is_named else detect_reasoning(source)
    compiled = mw.Compiler(byte_vocabulary, "native").compile(toolset.constraint)
    sequence = SequenceState(
        byte_vocabulary, compiled, DecodingRules(reasoning=markers, reasoning_opened=False)
    )
    sequence.commit([*f'{thought}{head}{{"path": "."}}'.encode(), 256])
    delta = sequence.read()
    assert (delta.reasoning, values(toolset.parse(delta.text))) == ("Hm." * bool(thought), HERE)


def test_a_declared_key_may_hold_the_end_of_a_key():
    schema = {"properties": {"Sent>": TEXT}, "additionalProperties": TEXT}
    toolset = Toolset([Tool("f", schema)], "qwen3_xml")
    assert values(read(toolset, written(toolset, {"Sent>": "x"}))) == [("f", {"Sent>": "x"})]
    for key in ("Date>", "a>b"):
        assert not allows(toolset, written(toolset, {key: "x"}))


def test_a_key_is_read_back_where_the_template_escapes_it():
    value = "{{ value if value is string else value | tojson }}"
    each = "<fn {{ call.name }}>" + members('<arg k="{{ key | e }}">' + value + "</arg>") + "</fn>"
    source = template(CONTENT + calls(each))
    toolset = Toolset([Tool("f", record(**{"R&D>": TEXT}))], detect_format(source))
    text = '<fn f><arg k="R&amp;D&gt;">x</arg></fn>'
    assert values(read(toolset, text)) == [("f", {"R&D>": "x"})]


def unescaped(quote):
    value = f"{{{{ key }}}}={quote}{{{{ value }}}}{quote}"
    value = (
        f"{{% if value is string %}}{value}{{% else %}}{{{{ key }}}}={{{{ value }}}}{{% endif %}}"
    )
    each = "{{ call.name }}(" + members(value, ", ") + ")"
    return template(CONTENT + calls(each, ", ", "<|tool_call_start|>[", "]<|tool_call_end|>"))


@pytest.mark.parametrize("source", [None, unescaped("'"), unescaped('"')])
@pytest.mark.parametrize(
    ("inside", "arguments"),
    [
        ("a='x', page[size]='9'", {"a": "x", "page[size]": "9"}),
        (r"a='x\ny\\ \d \', b=\x41'", {"a": "x\ny\\ \\d ', b=A"}),
        ("a='it's\nprint('x') now'", {"a": "it's\nprint('x') now"}),
    ],
)
def test_a_template_that_never_escapes_is_read_as_python_is(source, inside, arguments):
    format = detect_format(source) if source else "lfm2"
    toolset = Toolset([Tool("f", record(a=TEXT, **{"page[size]": TEXT}))], format)
    text = f"<|tool_call_start|>[f({inside})]<|tool_call_end|>"
    assert values(read(toolset, text)) == [("f", arguments)]


def test_a_key_that_would_be_read_as_part_of_a_string_is_refused():
    toolset = Toolset([Tool("f", record(a=TEXT, **{"b(c)": TEXT}))], "lfm2")
    with pytest.raises(mw.ConstraintError, match=r"b\(c\)"):
        COMPILER.compile(toolset.constraint)


SORTING = template(calls("<fn {{ call.name }}>{{ call.arguments | tojson(sort_keys=true) }}</fn>"))


@pytest.mark.parametrize("source", [None, SORTING])
def test_keys_may_come_sorted_where_the_template_sorts_them(source):
    inner = record(["y", "x"], y=TEXT, x=TEXT)
    tool = Tool("f", record(["to", "body"], to=inner, body=TEXT))
    toolset = Toolset([tool], detect_format(source) if source else "gemma4")
    arguments = {"body": "", "to": {"x": "1", "y": "2"}}
    assert values(read(toolset, written(toolset, arguments))) == [("f", arguments)]
    assert not allows(toolset, written(toolset, {"body": ""}))


@pytest.mark.parametrize("format", format_names())
def test_arguments_that_do_not_fit_are_never_a_call(format):
    toolset = Toolset([Tool("f", record(["a"], a={"type": "integer"}))], format, choice="required")
    fitting = written(toolset, {"a": 12345})
    for text in (fitting.replace("12345", "nope"), written(toolset, {"zzz": 1})):
        assert not toolset.parse(text, complete=False).calls
        with pytest.raises(ValueError, match="does not fit"):
            toolset.parse(text)


def test_a_call_that_fits_may_have_needless_escapes():
    toolset = Toolset([Tool("f", record(a=TEXT | {"pattern": "^é$"}))])
    text = written(toolset, {"a": "é"}).replace("é", "\\u00e9")
    assert values(toolset.parse(text)) == [("f", {"a": "é"})]
