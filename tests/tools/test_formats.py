"""Each format's constraint and parser, held to what the model families really write."""

import json
import random

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maskwright as mw
from maskwright.tools import Reply, Tool, ToolCall, Toolset
from maskwright.tools.families import format_named

DIG = Tool(
    "dig",
    {
        "type": "object",
        "properties": {"depth": {"$ref": "#/$defs/value"}},
        "required": ["depth"],
        "$defs": {"value": {"type": "integer"}},
    },
)
SOW = Tool(
    "sow",
    {
        "type": "object",
        "properties": {
            "seed": {"$ref": "#/$defs/value"},
            "rows": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["seed"],
        "$defs": {"value": {"type": "string"}},
    },
)
REST = Tool("rest")
TOOLS = [DIG, SOW, REST]
DIG_3 = ToolCall("dig", '{"depth": 3}')
SOW_RYE = ToolCall("sow", '{"seed": "rye"}')

V11 = mw.Vocabulary([b"[ARGS]", b"</s>"], eos_token_ids=[1], special_token_ids=[0])
SPELLINGS = {
    "hermes": ("hermes", None),
    "llama3_json": ("llama3_json", None),
    "mistral": ("mistral", None),
    "mistral_v11": ("mistral", V11),
    "qwen3_xml": ("qwen3_xml", None),
}
TWO_CALLS = {
    "hermes": '<tool_call>\n{"name": "dig", "arguments": {"depth": 3}}\n</tool_call>\n'
    '<tool_call>\n{"name": "sow", "arguments": {"seed": "rye"}}\n</tool_call>',
    "llama3_json": '{"name": "dig", "parameters": {"depth": 3}}; '
    '{"name": "sow", "parameters": {"seed": "rye"}}',
    "mistral": '[TOOL_CALLS][{"name": "dig", "arguments": {"depth": 3}}, '
    '{"name": "sow", "arguments": {"seed": "rye"}}]',
    "mistral_v11": '[TOOL_CALLS]dig[ARGS]{"depth": 3}[TOOL_CALLS]sow[ARGS]{"seed": "rye"}',
    "qwen3_xml": "<tool_call>\n<function=dig>\n<parameter=depth>\n3\n</parameter>\n</function>\n"
    "</tool_call>\n<tool_call>\n<function=sow>\n<parameter=seed>\nrye\n</parameter>\n</function>\n"
    "</tool_call>",
}


class Spelling:
    def __init__(self, name, compiler):
        self.name = name
        self.format, self.vocabulary = SPELLINGS[name]
        self.compiler = compiler

    def toolset(self, tools=TOOLS, **options):
        return Toolset(tools, self.format, vocabulary=self.vocabulary, **options)

    def write(self, *calls):
        return format_named(self.format, self.vocabulary).write(calls)

    def allows(self, toolset, text):
        tokens = [*text.encode(), 256]
        return self.compiler.compile(toolset.constraint).matcher().validate(tokens) == len(tokens)

    def read(self, toolset, text):
        """The reply, which must be allowed, and be the same when it comes a letter at a time."""
        assert self.allows(toolset, text)
        assert streamed(toolset, text) == toolset.parse(text)
        return toolset.parse(text)


def streamed(toolset, pieces, complete=True):
    parser = toolset.parser()
    return sum(map(parser.feed, pieces), Reply()) + parser.finish(complete=complete)


@pytest.fixture(scope="module")
def compiler(byte_vocabulary):
    return mw.Compiler(byte_vocabulary, "native")


@pytest.fixture(params=SPELLINGS, scope="module")
def spelling(request, compiler):
    return Spelling(request.param, compiler)


def test_calls_are_written_as_the_chat_templates_write_them(spelling):
    assert spelling.write(DIG_3, SOW_RYE) == TWO_CALLS[spelling.name]


def test_auto_takes_text_and_then_calls(spelling):
    toolset = spelling.toolset()
    assert spelling.read(toolset, "No call: a < b [ { \n") == Reply("No call: a < b [ { \n")
    assert spelling.read(toolset, TWO_CALLS[spelling.name]) == Reply("", (DIG_3, SOW_RYE))
    assert spelling.read(toolset, "Digging.\n" + spelling.write(DIG_3)) == Reply(
        "Digging.", (DIG_3,)
    )


def test_required_takes_calls_only(spelling):
    toolset = spelling.toolset(choice="required")
    assert spelling.read(toolset, TWO_CALLS[spelling.name]).calls == (DIG_3, SOW_RYE)
    for text in ("", "No.", "Well. " + spelling.write(DIG_3)):
        assert not spelling.allows(toolset, text)


def test_a_named_tool_is_called_once(spelling):
    toolset = spelling.toolset(choice=SOW)
    assert spelling.read(toolset, spelling.write(SOW_RYE)).calls == (SOW_RYE,)
    assert not spelling.allows(toolset, spelling.write(DIG_3))
    assert not spelling.allows(toolset, spelling.write(SOW_RYE, SOW_RYE))


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_without_parallel_calls_there_is_one_at_most(spelling, choice):
    toolset = spelling.toolset(choice=choice, parallel=False)
    assert spelling.read(toolset, spelling.write(DIG_3)).calls == (DIG_3,)
    assert not spelling.allows(toolset, TWO_CALLS[spelling.name])


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("dig", '{"depth": "rye"}'),  # It fits the other tool's "#/$defs/value".
        ToolCall("dig", "{}"),
        ToolCall("dig", '{"depth": 3, "width": 1}'),
        ToolCall("rest", '{"hours": 1}'),
        ToolCall("mow", "{}"),
    ],
)
def test_arguments_must_fit_their_own_tool(spelling, call):
    assert not spelling.allows(spelling.toolset(), spelling.write(call))


def test_a_tool_without_parameters_gets_an_empty_object(spelling):
    call = ToolCall("rest", "{}")
    assert spelling.read(spelling.toolset(), spelling.write(call)).calls == (call,)


def test_a_schema_may_refer_to_its_own_root(spelling):
    tree = Tool("tree", {"properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}})
    toolset, call = spelling.toolset([DIG, tree]), ToolCall("tree", '{"kids": [{"kids": []}]}')
    assert spelling.read(toolset, spelling.write(call)).calls == (call,)
    assert not spelling.allows(toolset, spelling.write(ToolCall("tree", '{"kids": [3]}')))


def test_markers_inside_a_string_do_not_end_the_call(spelling):
    markers = '"} \\ }\n</function>\n</tool_call>\n}]; <tool_call>[TOOL_CALLS]é'
    arguments = {"seed": markers, "rows": [TWO_CALLS[spelling.name]]}
    call = ToolCall("sow", json.dumps(arguments, ensure_ascii=False))
    assert spelling.read(spelling.toolset(), spelling.write(call, DIG_3)) == Reply(
        "", (call, DIG_3)
    )


@pytest.mark.parametrize("answer", [None, mw.JsonObject()])
def test_a_half_written_call_is_neither_content_nor_a_call(spelling, answer):
    toolset, text = spelling.toolset(answer=answer), TWO_CALLS[spelling.name]
    replies = {streamed(toolset, text[:cut], complete=False) for cut in range(len(text) + 1)}
    assert replies == {Reply(), Reply("", (DIG_3,)), Reply("", (DIG_3, SOW_RYE))}


def test_a_reply_that_claims_to_be_complete_cannot_end_inside_a_call(spelling):
    with pytest.raises(ValueError, match="ends in a tool call"):
        spelling.toolset().parse(spelling.write(DIG_3)[:-3])


def test_with_an_answer_the_reply_is_calls_or_that_answer(spelling):
    person = {"properties": {"name": {"type": "string"}}, "required": ["name"], "type": "object"}
    toolset = spelling.toolset(answer=mw.JsonSchema(person))
    assert spelling.read(toolset, TWO_CALLS[spelling.name]) == Reply("", (DIG_3, SOW_RYE))
    for name in ("dig", TWO_CALLS[spelling.name]):
        answer = json.dumps({"name": name})
        assert spelling.read(toolset, answer) == Reply(answer)
    for text in ("Prose.", '{"name": 1}', '{"name": "a"}' + spelling.write(DIG_3)):
        assert not spelling.allows(toolset, text)


def test_an_answer_that_only_looks_like_a_call_is_content(spelling):
    unfit, fit = spelling.write(ToolCall("dig", '{"depth": "deep"}')), spelling.write(DIG_3)
    answers = [unfit, unfit[:1], f"{fit} and more", f"{fit} and {fit}"]
    toolset = spelling.toolset(answer=mw.Choice(answers))
    for answer in answers:
        assert spelling.read(toolset, answer) == Reply(answer)


@pytest.mark.parametrize(
    "answer",
    [
        mw.Regex("a[0-9]b"),
        mw.Grammar('root ::= "a" [0-9] "b"'),
        mw.Grammar('start: "a" /[0-9]/ "b"'),
        mw.StructuralTag({"format": {"type": "regex", "pattern": "a[0-9]b"}}),
        mw.StructuralTag(
            {
                "structures": [{"begin": "a", "schema": '{"type": "integer"}', "end": "b"}],
                "triggers": ["a"],
            }
        ),
    ],
)
def test_the_answer_may_be_any_kind_of_constraint(compiler, answer):
    hermes = Spelling("hermes", compiler)
    toolset = hermes.toolset(answer=answer)
    assert hermes.read(toolset, "a1b") == Reply("a1b")
    assert hermes.read(toolset, TWO_CALLS["hermes"]) == Reply("", (DIG_3, SOW_RYE))
    assert not hermes.allows(toolset, "axb")


def test_a_json_answer_with_llamas_keys_is_a_call_only_if_it_fits(compiler):
    llama = Spelling("llama3_json", compiler)
    text = '{"name": "dig", "parameters": {"depth": "deep"}}'
    assert llama.read(llama.toolset(answer=mw.JsonObject()), text) == Reply(text)


def test_xgrammar_reads_a_tag_without_free_text_as_we_do(spelling):
    import xgrammar
    from xgrammar.testing import _is_grammar_accept_string as accepts

    texts = ["", "Hi", "Hi " + spelling.write(DIG_3), TWO_CALLS[spelling.name], '{"a": 1}']
    texts += [spelling.write(SOW_RYE), spelling.write(ToolCall("dig", '{"depth": "x"}'))]
    for options in ({"choice": "required"}, {"choice": SOW}, {"answer": mw.JsonObject()}):
        toolset = spelling.toolset(**options)
        grammar = xgrammar.Grammar.from_structural_tag(toolset.constraint.text)
        for text in texts:
            assert accepts(grammar, text) == spelling.allows(toolset, text), (options, text)


@pytest.mark.parametrize("whitespace", ["bounded", "compact", " ?"])
@pytest.mark.parametrize(
    ("inside", "call"),
    [
        ("rest>\n", ToolCall("rest", "{}")),
        ("dig>\n<parameter=depth>3</parameter>\n", DIG_3),
    ],
)
def test_an_xml_call_has_no_blank_line(compiler, whitespace, inside, call):
    qwen = Spelling("qwen3_xml", compiler)
    text = f"<tool_call>\n<function={inside}</function>\n</tool_call>"
    assert qwen.read(qwen.toolset(whitespace=whitespace), text) == Reply("", (call,))


def test_llama_may_quote_a_tools_definition(compiler):
    llama, text = Spelling("llama3_json", compiler), '{"type": "function", "function": {}}'
    assert llama.read(llama.toolset(), text) == Reply(text)


def test_llamas_python_tag_is_its_special_token(llama3_vocabulary):
    toolset = Toolset(TOOLS, "llama3_json")
    text = '{"name": "dig", "parameters": {"depth": 3}}'
    tokens = [128_010, *llama3_vocabulary.encode(text), 128_009]
    matcher = mw.Compiler(llama3_vocabulary).compile(toolset.constraint).matcher()
    assert matcher.validate(tokens) == len(tokens)
    assert toolset.parse("<|python_tag|>" + text) == Reply("", (DIG_3,))


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"type": "string"}, "\n3\n", "3"),
        ({"type": "string"}, '\n"quoted"\n', '"quoted"'),
        ({"type": "string"}, "\n    indented\n\n", "    indented\n"),
        ({"type": "string"}, '1, "b": 2', '1, "b": 2'),
        ({"type": "integer"}, "\n3\n", 3),
        ({"type": ["string", "null"]}, "\nnull\n", None),
        ({"anyOf": [{"type": "integer", "maximum": 2}, {"type": "string"}]}, "\n3\n", "3"),
        ({"enum": ["true", 1]}, "\ntrue\n", "true"),
        ({}, '\n{"a": [true]}\n', {"a": [True]}),
        ({}, "\nNaN\n", "NaN"),
    ],
)
def test_an_xml_value_is_read_by_its_schema(compiler, schema, written, value):
    qwen = Spelling("qwen3_xml", compiler)
    text = (
        f"<tool_call>\n<function=f>\n<parameter=a>{written}</parameter>\n</function>\n</tool_call>"
    )
    (call,) = qwen.read(qwen.toolset([Tool("f", {"properties": {"a": schema}})]), text).calls
    assert json.loads(call.arguments) == {"a": value}


WIDE = Tool(
    "wide",
    {
        "type": "object",
        "properties": {
            "code": {"type": "string", "pattern": "^[a-c]{2}$"},
            "word": {"type": "string", "minLength": 2, "maxLength": 4},
            "size": {"type": ["integer", "string", "null"], "maximum": 9, "maxLength": 2},
            "mode": {"enum": ["1", 2, "a b", None]},
            "list": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
        },
        "required": ["code", "word", "size"],
    },
)


@settings(max_examples=25)
@given(seed=st.integers(0, 1 << 32))
def test_every_walk_through_the_masks_parses_into_calls_that_fit(spelling, seed):
    toolset = spelling.toolset([WIDE, DIG, REST], choice="required")
    matcher = spelling.compiler.compile(toolset.constraint).matcher()
    chance, mask, tokens = random.Random(seed), mw.allocate_bitmask(1, 257), []
    while len(tokens) < 300 and not matcher.is_accepting:
        matcher.fill_bitmask(mask, 0)
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
        tokens.append(int(chance.choice(allowed)))
        assert matcher.accept(tokens[-1])
    text = bytes(tokens + matcher.completion()).decode()

    reply = spelling.read(toolset, text)
    assert reply.calls and not reply.content
    for call in reply.calls:
        schema = {"wide": WIDE, "dig": DIG, "rest": REST}[call.name].schema
        jsonschema.validate(json.loads(call.arguments), schema)
