"""A real SGLang server with the plugin and SmolLM2, driven by the `openai` client."""

import json
import os
import re

import host_cases
import jsonschema
import openai
import pytest
from host_schemas import HARD, NAME, YEAR, record, response_format
from host_servers import copy_smol, finished, sglang_server, together

FLAGS = "--tool-call-parser qwen --reasoning-parser qwen3"
SERVERS = {
    "drafts": "--speculative-algorithm MASKWRIGHT --speculative-num-draft-tokens 9",
    "plain": "--enable-strict-thinking",
}
BOOKING = record(city=NAME, year=YEAR | {"multipleOf": 7})
TYPO = {"type": "object", "properties": {"legs": {"type": "intger"}}}
BAD_TAG = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": TYPO}}


@pytest.fixture(scope="module", params=os.environ.get("SGLANG_SERVERS", " ".join(SERVERS)).split())
def name(request):
    return request.param


@pytest.fixture(scope="module")
def server(name, tmp_path_factory):
    model = copy_smol(tmp_path_factory.mktemp("model"))
    with sglang_server(model, *f"{FLAGS} {SERVERS[name]}".split()) as server:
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


def test_the_promise_holds(server):
    def run(case):
        if isinstance(case.spec, str):
            return server.run_case(case, {"regex": case.spec})
        options = case.spec.get("x-maskwright", {}) | {"whitespace": "compact"}
        format = response_format(case.spec | {"x-maskwright": options})
        return server.run_case(case, {"response_format": format})

    together(lambda case: host_cases.check(case, run), host_cases.CASES.values())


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


def test_the_model_writes_a_valid_answer_after_its_reasoning(server, name):
    """This model never ends its reasoning. Either of two budgets does."""
    prompt, schema = HARD["multipleOf"]
    closed = schema | {"x-maskwright": {"finish_within_budget": True}}
    budgets = [{"json_schema": json.dumps(closed), "max_new_tokens": 20}]
    if "--enable-strict-thinking" in SERVERS[name]:
        budgets += [{"json_schema": json.dumps(schema), "custom_params": {"thinking_budget": 4}}]
    for sampling in budgets:
        sampling |= {"skip_special_tokens": False, "temperature": 0}
        body = {"text": f"{prompt}<think>", "require_reasoning": True, "sampling_params": sampling}
        text = server.http.post("/generate", json=body).json()["text"]
        reasoning, answer = text.split("</think>")
        assert reasoning
        jsonschema.validate(json.loads(answer), schema)


def test_a_stream_is_valid_whatever_its_stop_strings(server):
    prompt, schema = HARD["multipleOf"]
    chunks = server.chat(prompt, response_format=response_format(schema), stop=[":"], stream=True)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"stop": [";"]}, "1;2"),
        ({"stop": [";"], "no_stop_trim": True}, "1;2;3;"),
        ({"stop_regex": [";"]}, "1;2"),
        ({"stop_regex": ["[13]"]}, "1;2;3"),
    ],
)
def test_a_stop_that_came_too_early_ends_the_output_later(server, fields, text):
    reply = generate(server, "1;2;3;4;1;2;3;4;", regex="1;2(;3(;4?)?)?", **fields).json()
    [matched] = fields.get("stop") or fields["stop_regex"]
    assert reply["text"] == text
    assert reply["meta_info"]["finish_reason"] == {"type": "stop", "matched": matched}


def test_drafts_are_accepted_and_stop_at_the_limit(server, name):
    replies = [generate(server, "A", regex="1234567890", max_new_tokens=n).json() for n in (6, 32)]
    assert [reply["text"] for reply in replies] == ["123456", "1234567890"]
    assert replies[0]["meta_info"]["finish_reason"]["type"] == "length"
    if name == "drafts":
        assert replies[1]["meta_info"]["spec_verify_ct"] <= 2


def test_the_host_shows_the_plugins_metrics(server):
    assert [generate(server, "A", regex=regex).status_code for regex in "(a"] == [400, 200]
    for name in ("refusals_total", "compile_duration_seconds_count", "mask_duration_seconds_count"):
        assert server.total(f"maskwright_{name}") > 0


@pytest.mark.parametrize("holding_on", [{"ignore_eos": True}, {"min_new_tokens": 6}])
def test_no_text_follows_a_complete_output(server, holding_on):
    reply = generate(server, "Answer:", regex="yes", **holding_on).json()
    assert (reply["text"], reply["meta_info"]["finish_reason"]["type"]) == ("yes", "stop")


def test_an_output_that_needs_its_stop_token_fails_alone(server):
    seven = server.token("7")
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
