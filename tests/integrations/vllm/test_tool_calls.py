"""Tools that are not strict, on XGrammar's real tags and a stand-in for vLLM's parsers."""

import pytest
from vllm_stand_ins import StructuredOutputsParams

import maskwright as mw
from maskwright.integrations.vllm import register
from maskwright.integrations.vllm.validation import constraint_in

BOOK = {
    "type": "object",
    "properties": {"nights": {"type": "integer"}, "city": {"type": "string"}},
    "required": ["nights"],
}
TOOLS = {"book": BOOK, "now": None, "sloppy": {"type": "dict", "required": None}}


def hermes(members):
    return f"<tool_call>\n{{{members}}}\n</tool_call>"


def coder(name, **arguments):
    lines = [f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items()]
    return f"<tool_call>\n<function={name}>\n{''.join(lines)}</function>\n</tool_call>"


@pytest.fixture
def adjust(vllm):
    register()

    def adjust(family, *level, **body):
        functions = [{"name": name, "parameters": schema} for name, schema in TOOLS.items()]
        tools = [{"type": "function", "function": function} for function in functions]
        request = vllm.ChatCompletionRequest(tools=tools, **body)
        request = vllm.ParserManager.get_parser(family, *level)().adjust_request(request)
        assert [tool.function.parameters for tool in request.tools] == list(TOOLS.values())
        return request.structured_outputs

    return adjust


def admits(params, vocabulary, text):
    matcher = mw.Compiler(vocabulary).compile(constraint_in(params, "bounded")).matcher()
    return all(map(matcher.accept, text.encode())) and matcher.is_accepting


@pytest.mark.parametrize(
    ("family", "reply", "is_admitted"),
    [
        ("qwen_3", "Hm.</think>" + hermes('"name": "book", "arguments": {"nights": 2}'), True),
        ("qwen_3", hermes('"name": "book", "arguments": {"city": "", "x": 1, "nights": 2}'), True),
        ("qwen_3", hermes('"name": "now"') + " Done.", True),
        ("qwen_3", hermes('"arguments": {}, "name": "now"'), True),
        ("qwen_3", hermes('"name": "sloppy", "arguments": {"a": 1}'), True),
        ("qwen_3", hermes('"name": "book", "arguments": {"nights": "2"}'), False),
        ("qwen_3", '<tool_call>{"name":"book","arguments":{"nights":"2"}}</tool_call>', False),
        ("qwen_3", hermes('"name": "book"'), False),
        ("qwen_3", hermes('"name": "fly", "arguments": {}'), False),
        ("llama", '{"name": "Bob", "age": 3}', True),
        ("llama", '<|python_tag|>{"name": "book", "parameters": {"nights": 2}}', True),
        ("llama", '{"name": "book", "parameters": {}}', False),
        ("qwen_3_coder", "</think>\n" + coder("book", city="Oslo", nights=2), True),
        ("qwen_3_coder", coder("now"), True),
        ("qwen_3_coder", coder("book", nights="two"), False),
        ("qwen_3_coder", coder("book", city="Oslo"), False),
    ],
)
def test_a_free_reply_stays_free_but_for_the_calls_in_it(
    adjust, byte_vocabulary, family, reply, is_admitted
):
    assert admits(adjust(family), byte_vocabulary, reply) == is_admitted


@pytest.mark.parametrize("version", ["0.32.0", "0.35.0"])
@pytest.mark.parametrize(("level", "is_enforced"), [((), True), (("function",), False)])
def test_a_required_call_fits_its_schema_unless_the_operator_sets_a_level(
    adjust, byte_vocabulary, level, is_enforced
):
    params = adjust("qwen_3", *level, tool_choice="required")
    assert admits(params, byte_vocabulary, hermes('"name": "book", "arguments": {"nights": 2}'))
    wrong = hermes('"name": "book", "arguments": {"nights": "2"}')
    assert admits(params, byte_vocabulary, wrong) != is_enforced


@pytest.mark.parametrize("field", ["use_beam_search", "ignore_eos"])
def test_a_request_that_masks_would_change_is_left_free(adjust, field):
    assert adjust("qwen_3", **{field: True}) is None


def test_a_clients_own_tag_gets_no_other_calls_beside_it(adjust):
    own = StructuredOutputsParams(structural_tag='{"structures": [], "triggers": []}')
    assert adjust("qwen_3", structured_outputs=own) is own
