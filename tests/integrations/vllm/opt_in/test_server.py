"""A real vLLM server with the plugin, in each topology, driven by the `openai` client."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import jsonschema
import openai
import pytest
from host_schemas import HARD, LONG_LIST, NAME, PLAIN, YEAR, record, response_format, slow_schema
from host_servers import copy_smol, finished, together, vllm_server

TOOL_FLAGS = ("--enable-auto-tool-choice", "--tool-call-parser", "hermes")
NGRAM = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1}
# vLLM turns --async-scheduling off on a CPU, so test_classes.py has its padded drafts.
TOPOLOGIES = {
    "tensor-parallel": ("--tensor-parallel-size", "2"),
    "ngram": (
        *("--speculative-config", json.dumps(NGRAM | {"prompt_lookup_max": 3})),
        *("--api-server-count", "2", "--reasoning-parser", "qwen3"),
    ),
    "data-parallel": ("--data-parallel-size", "2"),
}

BOOKING = record(city=NAME, year=YEAR | {"multipleOf": 7})
# Without the option any run of whitespace is allowed, and a random model would never leave it.
PARAMETERS = BOOKING | {"x-maskwright": {"whitespace": "compact"}}
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": PARAMETERS}}]
TYPO = {"type": "object", "properties": {"legs": {"type": "intger"}}}


@pytest.fixture(scope="module")
def model(tmp_path_factory, topology):
    """Drafts need real weights to be accepted."""
    return copy_smol(tmp_path_factory.mktemp("model"), is_tiny=topology != "ngram")


@pytest.fixture(scope="module", params=TOPOLOGIES)
def topology(request):
    return request.param


@pytest.fixture(scope="module")
def server(model, topology):
    with vllm_server(model, *TOOL_FLAGS, *TOPOLOGIES[topology]) as server:
        yield server
        assert server.is_healthy()


def constrained(server, prompt="Answer.", **options):
    return finished(server.chat(prompt, extra={"structured_outputs": options}))[0]


def token_id(server, text):
    body = {"model": server.model, "prompt": text, "add_special_tokens": False}
    [token] = server.http.post("/tokenize", json=body).json()["tokens"]
    return token


def test_each_engine_says_once_that_the_plugin_is_active(server, topology):
    engines = 2 if topology == "data-parallel" else 1
    assert server.log.count("Maskwright is the structured-output backend") == engines


def test_hard_schemas_hold_after_a_plain_one(server):
    def check(case):
        prompt, schema = case
        reply = server.chat(
            prompt, response_format=response_format(schema), n=2, temperature=1, seed=0
        )
        for text in finished(reply):
            jsonschema.validate(json.loads(text), schema)

    check(PLAIN["car"])
    together(check, HARD.values())


def test_every_kind_of_constraint_holds_in_one_batch(server):
    tag = {
        "type": "tag",
        "begin": "<n>",
        "content": {"type": "json_schema", "json_schema": {"enum": [1, 2], "not": {"const": 1}}},
        "end": "</n>",
    }
    cases = [
        ({"regex": r"\d{3}-[a-c]{2}"}, r"\d{3}-[a-c]{2}"),
        ({"choice": ["oui", "sí", "はい"]}, "oui|sí|はい"),
        ({"grammar": 'root ::= "(" [a-z] ")"'}, r"\([a-z]\)"),
        ({"grammar": 'start: "x=" /[0-9]/'}, r"x=\d"),
        ({"json": json.dumps({"const": 10**30})}, r"\s*10{30}\s*"),
        ({"json": {"const": 10**30}}, r"\s*10{30}\s*"),
        ({"structural_tag": json.dumps({"type": "structural_tag", "format": tag})}, "<n>2</n>"),
    ]
    prompt = 'Repeat this JSON: {"a": 1}'
    texts = together(lambda case: constrained(server, prompt, **case[0]), cases)
    for text, (_, pattern) in zip(texts, cases, strict=True):
        assert re.fullmatch(pattern, text)


def test_any_object_can_be_asked_for(server, topology):
    # A random model needs a push to close an object, and vLLM takes no bias with speculation.
    bias = None if topology == "ngram" else {token_id(server, "{}"): 100}
    format = {"type": "json_object"}
    reply = server.chat('Repeat this JSON: {"a": 1}', response_format=format, logit_bias=bias)
    assert isinstance(json.loads(finished(reply)[0]), dict)


def test_each_request_has_its_own_whitespace_and_no_extra_keys(server):
    schema = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    prompt = 'Repeat this JSON: {"a": 1, "b": 2}'
    options = [{}, {"disable_any_whitespace": True}, {"whitespace_pattern": "\t"}]
    usual, compact, tabs = together(
        lambda o: constrained(server, prompt, json=schema, **o), options
    )
    assert json.loads(usual) == {"a": 1}
    assert compact == '{"a":1}'
    assert "\t" in tabs and tabs.replace("\t", "") == '{"a":1}'


def test_a_stop_token_ends_only_a_complete_output(server):
    comma = token_id(server, ",")
    extra = {"structured_outputs": {"regex": r"1(,|;)2"}, "stop_token_ids": [comma]}
    [text] = finished(server.chat("Repeat: 1,2,3,4", extra=extra))
    assert text.removesuffix(",") == "1;2"


def test_an_output_that_needs_its_stop_token_fails_alone(server):
    stops = {"stop_token_ids": [token_id(server, "7")]}
    with pytest.raises(openai.BadRequestError, match="without the stop token"):
        server.chat("Answer.", extra={"structured_outputs": {"regex": "71"}, **stops})
    with pytest.raises(openai.InternalServerError):
        server.chat("Answer.", extra={"structured_outputs": {"regex": "17"}, **stops})
    assert "has reached a dead end" in server.log
    assert constrained(server, regex="17") == "17"


@pytest.mark.parametrize("holding_on", [{"ignore_eos": True}, {"min_tokens": 6}])
def test_no_text_follows_a_complete_output(server, holding_on):
    extra = {"structured_outputs": {"choice": ["yes"]}, **holding_on}
    assert finished(server.chat("Answer.", max_tokens=8, extra=extra)) == ["yes"]


@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "book"}}])
def test_tool_arguments_fit_their_schema_without_strict(server, choice):
    reply = server.chat(
        "Book Oslo for 1999.", tools=TOOLS, tool_choice=choice, parallel_tool_calls=False
    )
    [call] = reply.choices[0].message.tool_calls
    assert call.function.name == "book"
    jsonschema.validate(json.loads(call.function.arguments), BOOKING)


def test_a_stream_is_valid(server):
    prompt, schema = HARD["uniqueItems"]
    chunks = server.chat(prompt, response_format=response_format(schema), stream=True)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("regex", "stop", "text"),
    [("1,2,3", ",", "1,2,3"), ("1;2(;3){4}|1;2", ";", "1;2"), ("ab cd ef", "b c", "ab cd ef")],
)
def test_a_stop_string_ends_only_a_complete_output(server, regex, stop, text, stream):
    extra = {"structured_outputs": {"regex": regex}}
    reply = server.chat("Count.", stop=[stop], stream=stream, extra=extra)
    if stream:
        choices = [chunk.choices[0] for chunk in reply]
        assert choices[-1].finish_reason == "stop"
        assert "".join(choice.delta.content or "" for choice in choices) == text
    else:
        assert finished(reply) == [text]


def test_a_stop_string_still_ends_an_output_that_could_go_on(server):
    extra = {"structured_outputs": {"regex": "1;2(;3)*"}}
    reply = server.chat("Count: 1;2;3", stop=[";"], n=4, temperature=1, extra=extra)
    assert finished(reply) == ["1;2"] * 4


def test_the_guided_fields_hold(server):
    prompt, schema = HARD["multipleOf"]
    [text] = finished(server.chat(prompt, extra={"guided_json": schema}))
    jsonschema.validate(json.loads(text), schema)
    reply = server.client.completions.create(
        model=server.model, prompt="<think></think>Is it? ", extra_body={"guided_choice": ["oui"]}
    )
    assert reply.choices[0].text == "oui"
    with pytest.raises(openai.BadRequestError, match="line 1, column 2"):
        server.chat("Answer.", stream=True, extra={"guided_regex": "a(b"})
    assert "NOT be constrained" not in server.log


def test_a_schema_carries_our_options(server):
    options = {"whitespace": "compact", "finish_within_budget": True}
    format = response_format(LONG_LIST | {"x-maskwright": options})
    reply = server.chat("Tell four long stories in JSON.", response_format=format, max_tokens=24)
    text = reply.choices[0].message.content
    jsonschema.validate(json.loads(text), LONG_LIST)
    assert text.startswith('{"stories":["')
    with pytest.raises(openai.BadRequestError, match="finish_within_budget"):
        server.chat("Answer.", response_format=format, max_tokens=2, stream=True)


def test_the_server_answers_during_a_large_compile(server):
    def wait():
        with pytest.raises(openai.BadRequestError, match="/properties/legs/type"):
            server.chat("Answer.", response_format=response_format(slow_schema()), stream=True)

    answered = [time.monotonic()]
    with ThreadPoolExecutor(1) as pool:
        compile = pool.submit(wait)
        while not compile.done():
            server.http.get("/v1/models")
            answered.append(time.monotonic())
        compile.result()
    longest_gap = max(later - earlier for earlier, later in pairwise(answered))
    assert longest_gap < (answered[-1] - answered[0]) / 2


BAD_TAG = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": TYPO}}
BAD_TOOLS = [{"type": "function", "function": {"name": "f", "parameters": TYPO, "strict": True}}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "location"),
    [
        ({"response_format": response_format(TYPO)}, "/properties/legs/type"),
        ({"response_format": BAD_TAG}, "/format/json_schema/properties/legs/type"),
        ({"tools": BAD_TOOLS, "tool_choice": "required"}, "/properties/legs/type"),
        ({"extra": {"structured_outputs": {"regex": "a(b"}}}, "line 1, column 2"),
        ({"extra": {"structured_outputs": {"grammar": "root ::= gone"}}}, "line 1, column 10"),
    ],
)
def test_a_bad_constraint_is_a_400_with_its_location(server, fields, location, stream):
    with pytest.raises(openai.BadRequestError, match=location):
        server.chat("Answer.", stream=stream, **fields)


def test_beam_search_refuses_the_constraint_that_it_would_ignore(server):
    with pytest.raises(openai.BadRequestError, match="beam search"):
        server.chat("Answer.", extra={"use_beam_search": True, "guided_regex": "a"})


def test_completions_are_constrained_too(server):
    reply = server.client.completions.create(
        model=server.model,
        prompt="<think></think>The year is ",
        extra_body={"structured_outputs": {"regex": r"19\d7"}},
    )
    assert re.fullmatch(r"19\d7", reply.choices[0].text)


def test_the_constraint_starts_after_the_reasoning(server, topology):
    if topology != "ngram":
        pytest.skip("this server has no reasoning parser")
    prompt, schema = HARD["multipleOf"]
    # This model never ends its reasoning. The budget does, and counts from the prompt's marker.
    extra = {"chat_template_kwargs": {"enable_thinking": True}, "thinking_token_budget": 12}
    reply = server.chat(f"{prompt}<think>", response_format=response_format(schema), extra=extra)
    jsonschema.validate(json.loads(finished(reply)[0]), schema)
    assert reply.choices[0].message.reasoning


def test_the_topology_really_runs(server, topology):
    prompt, schema = HARD["uniqueItems"]
    together(lambda _: constrained(server, prompt, json=schema), range(6))
    if topology == "ngram":
        [(_, accepted)] = server.samples("vllm:spec_decode_num_accepted_tokens_total")
        assert accepted > 0
        assert "ApiServer_0" in server.log and "ApiServer_1" in server.log
    elif topology == "data-parallel":
        samples = server.samples("vllm:generation_tokens_total")
        assert {labels["engine"] for labels, count in samples if count} == {"0", "1"}
    else:
        assert "Worker_TP1" in server.log


def test_the_engine_enforces_constraints_under_the_rust_front_end(tmp_path):
    variables = {
        "VLLM_USE_RUST_FRONTEND": "1",
        "VLLM_RUST_FRONTEND_PATH": os.environ["RUST_FRONT_END"],
    }
    with vllm_server(copy_smol(tmp_path, is_tiny=True), **variables) as server:
        for prompt, schema in HARD.values():
            [text] = finished(server.chat(prompt, response_format=response_format(schema)))
            jsonschema.validate(json.loads(text), schema)
        format = response_format(LONG_LIST | {"x-maskwright": {"finish_within_budget": True}})
        reply = server.chat("Answer.", response_format=format, max_tokens=24)
        jsonschema.validate(json.loads(reply.choices[0].message.content), LONG_LIST)

        # What docs/vllm.md says does not hold there.
        with pytest.raises(openai.InternalServerError):
            server.chat("Answer.", response_format=response_format(TYPO))
        assert "/properties/legs/type" in server.log
        extra = {"structured_outputs": {"regex": "1,2"}}
        assert finished(server.chat("Answer.", stop=[","], extra=extra)) == ["1"]
        reply = server.chat("Answer.", max_tokens=4, extra={"guided_choice": ["oui"]})
        assert reply.choices[0].message.content != "oui"
