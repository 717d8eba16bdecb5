"""A real SGLang server with the plugin and SmolLM2, driven by the `openai` client."""

import json
import re

import jsonschema
import openai
import pytest
from host_schemas import HARD, LONG_LIST, NAME, YEAR, record, response_format
from host_servers import copy_smol, finished, sglang_server, together

FLAGS = "--tool-call-parser qwen25 --reasoning-parser qwen3 --enable-strict-thinking"
BOOKING = record(city=NAME, year=YEAR | {"multipleOf": 7})
TYPO = {"type": "object", "properties": {"legs": {"type": "intger"}}}
BAD_TAG = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": TYPO}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = copy_smol(tmp_path_factory.mktemp("model"), is_tiny=False)
    with sglang_server(model, *FLAGS.split()) as server:
        yield server
        assert server.is_healthy()


def tools(parameters):
    function = {"name": "book", "parameters": parameters, "strict": True}
    return [{"type": "function", "function": function}]


def generate(server, prompt, **sampling):
    """The reply of SGLang's own route."""
    body = {"text": prompt, "sampling_params": {"temperature": 0, "max_new_tokens": 32} | sampling}
    return server.http.post("/generate", json=body)


def test_the_scheduler_says_that_the_plugin_is_active(server):
    assert server.log.count("Maskwright is the grammar backend") == 1


def test_hard_schemas_hold(server):
    def check(case):
        prompt, schema = case
        [text] = finished(server.chat(prompt, response_format=response_format(schema)))
        jsonschema.validate(json.loads(text), schema)

    together(check, HARD.values())


def test_every_kind_of_constraint_holds_in_one_batch_with_a_free_request(server):
    content = {"type": "json_schema", "json_schema": {"enum": [1, 2], "not": {"const": 1}}}
    tag = {"type": "tag", "begin": "<n>", "content": content, "end": "</n>"}
    cases = [
        ({"max_new_tokens": 6}, r"(?s).+"),
        ({"regex": r"\d{3}-[a-c]{2}"}, r"\d{3}-[a-c]{2}"),
        ({"regex": "sí|はい"}, "sí|はい"),
        ({"ebnf": 'root ::= "(" [a-z] ")"'}, r"\([a-z]\)"),
        ({"ebnf": 'start: "x=" /[0-9]/'}, r"x=\d"),
        ({"structural_tag": json.dumps({"type": "structural_tag", "format": tag})}, "<n>2</n>"),
    ]
    replies = together(lambda case: generate(server, "The answer is", **case[0]), cases)
    for reply, (_, pattern) in zip(replies, cases, strict=True):
        assert re.fullmatch(pattern, reply.json()["text"])


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "book"}}])
def test_tool_arguments_fit_their_schema(server, choice):
    schema = BOOKING | {"x-maskwright": {"finish_within_budget": True}}
    reply = server.chat(
        "Book Oslo for 1999.", tools=tools(schema), tool_choice=choice, max_tokens=48
    )
    call = reply.choices[0].message.tool_calls[0]
    assert call.function.name == "book"
    jsonschema.validate(json.loads(call.function.arguments), BOOKING)


def test_the_constraint_starts_after_the_reasoning(server):
    prompt, schema = HARD["multipleOf"]
    # This model never ends its reasoning, so the budget does.
    body = {
        "text": f"{prompt}<think>",
        "require_reasoning": True,
        "sampling_params": {
            "json_schema": json.dumps(schema),
            "custom_params": {"thinking_budget": 4},
            "skip_special_tokens": False,
            "temperature": 0,
        },
    }
    reasoning, answer = server.http.post("/generate", json=body).json()["text"].split("</think>")
    assert reasoning
    jsonschema.validate(json.loads(answer), schema)


def test_a_stream_is_valid_whatever_its_stop_strings(server):
    prompt, schema = HARD["multipleOf"]
    chunks = server.chat(prompt, response_format=response_format(schema), stop=[":"], stream=True)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    jsonschema.validate(json.loads(text), schema)


def test_a_stop_string_ends_a_complete_output(server):
    reply = generate(server, "1;2;3;1;2;3;", regex="1(;[0-9])*", stop=[";"]).json()
    assert (reply["text"], reply["meta_info"]["finish_reason"]["matched"]) == ("1", ";")


def test_a_schema_carries_our_options(server):
    options = {"whitespace": "compact", "finish_within_budget": True}
    format = response_format(LONG_LIST | {"x-maskwright": options})
    reply = server.chat("Tell four long stories in JSON.", response_format=format, max_tokens=24)
    text = reply.choices[0].message.content
    jsonschema.validate(json.loads(text), LONG_LIST)
    assert text.startswith('{"stories":["')
    with pytest.raises(openai.BadRequestError, match="finish_within_budget"):
        server.chat("Answer.", response_format=format, max_tokens=2)


@pytest.mark.parametrize("holding_on", [{"ignore_eos": True}, {"min_new_tokens": 6}])
def test_no_text_follows_a_complete_output(server, holding_on):
    reply = generate(server, "Answer:", regex="yes", temperature=1, **holding_on).json()
    assert (reply["text"], reply["meta_info"]["finish_reason"]["type"]) == ("yes", "stop")


def test_an_output_that_needs_its_stop_token_fails_alone(server):
    [seven] = server.http.post("/tokenize", json={"prompt": "7"}).json()["tokens"]
    early, late = (generate(server, "A", regex=r, stop_token_ids=[seven]) for r in ("71", "17"))
    assert (early.status_code, late.status_code) == (400, 500)
    assert "without the stop token" in early.text and "without the stop token" in late.text
    assert generate(server, "A", regex="17").json()["text"] == "17"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "location"),
    [
        ({"response_format": response_format(TYPO)}, "/properties/legs/type"),
        ({"response_format": BAD_TAG}, "/format/json_schema/properties/legs/type"),
        ({"extra": {"regex": "a(b"}}, "line 1, column 2"),
        ({"extra": {"ebnf": "root ::= gone"}}, "line 1, column 10"),
    ],
)
def test_a_bad_constraint_is_a_400_with_its_location(server, fields, location, stream):
    with pytest.raises(openai.BadRequestError, match=location):
        server.chat("Answer.", stream=stream, **fields)


@pytest.mark.parametrize(
    "sampling",
    [
        {"json_schema": "[" * 100_000},
        {"json_schema": "false"},
        {"json_schema": {"type": "integer"}},
        {"regex": 5},
        {"regex": "a\0"},
        {"structural_tag": "[]"},
        {"ebnf": "root ::= root"},
        {"regex": "a", "stop_token_ids": [-1, 10**9]},
        {"regex": "a", "max_new_tokens": 0},
    ],
    ids=range(9),
)
def test_no_request_stops_the_scheduler(server, sampling):
    assert generate(server, "A", **sampling).status_code in (200, 400, 422)
    assert generate(server, "A", regex="b").json()["text"] == "b"
