"""Every way to ask for a constraint, on the real model."""

import json
import re

import openai
import pytest
from manual import examples, run

OK = {"const": "ok"}
FLAG = {"type": "object", "properties": {"ok": {"const": True}}, "required": ["ok"]}
TAG = {
    "type": "structural_tag",
    "format": {
        "type": "tag",
        "begin": "<a>",
        "content": {"type": "json_schema", "json_schema": OK},
        "end": "</a>",
    },
}


def as_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def structured(**fields):
    return {"structured_outputs": fields}


def finished(server, extra, prompt="Hello", **fields):
    (choice,) = server.chat(prompt, extra=extra, **fields).choices
    assert choice.finish_reason == "stop"
    return choice.message.content


@pytest.mark.parametrize(
    ("extra", "pattern"),
    [
        ({"response_format": as_format(OK)}, '"ok"'),
        ({"response_format": {"type": "json_object", "schema": OK}}, '"ok"'),
        ({"response_format": TAG}, '<a>"ok"</a>'),
        (structured(json=OK), '"ok"'),
        (structured(json=json.dumps(OK)), '"ok"'),
        (structured(regex=r"id-\d"), r"id-\d"),
        (structured(choice=["rye", "oats"]), "rye|oats"),
        (structured(grammar='root ::= "x" [0-9]'), r"x\d"),
        (structured(grammar='start: "y" /[0-9]/'), r"y\d"),
        (structured(grammar='start: "y" /[yz]/', lexer="basic"), "yz"),
        (structured(structural_tag=TAG), '<a>"ok"</a>'),
        (structured(structural_tag=json.dumps(TAG)), '<a>"ok"</a>'),
        (structured(regex="a", json=None, json_object=False), "a"),
        ({"guided_json": OK}, '"ok"'),
        ({"guided_regex": r"id-\d"}, r"id-\d"),
        ({"guided_choice": ["rye", "oats"]}, "rye|oats"),
        ({"guided_grammar": 'root ::= "x" [0-9]'}, r"x\d"),
        ({"response_format": {"type": "text"}, **structured(regex="a")}, "a"),
        # Two fields may hold the same constraint.
        ({"response_format": as_format(OK), "guided_json": json.dumps(OK)}, '"ok"'),
        # The options, which also apply to a constraint from another field.
        (structured(json=FLAG, disable_any_whitespace=True), '{"ok":true}'),
        (structured(json=FLAG, whitespace_pattern=r"\t"), r'\{\t"ok"\t?:\ttrue\t\}'),
        ({"guided_json": FLAG, "guided_whitespace_pattern": r"\t"}, r'\{\t"ok"\t?:\ttrue\t\}'),
        (
            {"response_format": as_format(FLAG), **structured(disable_any_whitespace=True)},
            '{"ok":true}',
        ),
    ],
)
def test_the_output_fits_the_constraint(server, extra, pattern):
    assert re.fullmatch(pattern, finished(server, extra))


@pytest.mark.parametrize(
    "extra", [{"response_format": {"type": "json_object"}}, structured(json_object=True)]
)
def test_json_object_gives_an_object(server, smol_tokenizer, extra):
    closing = {smol_tokenizer.convert_tokens_to_ids("}"): 100}
    assert json.loads(finished(server, extra, logit_bias=closing)) == {}


def test_the_legacy_structural_tag_holds_from_its_trigger_on(server, smol_tokenizer):
    structure = {"begin": "@a", "schema": {"const": True}, "end": ";"}
    tag = {"type": "structural_tag", "structures": [structure], "triggers": ["@"]}
    trigger = {smol_tokenizer.convert_tokens_to_ids("@"): 100}
    reply = server.chat(extra={"response_format": tag}, logit_bias=trigger, max_tokens=6)
    assert reply.choices[0].message.content.startswith("@atrue;")


def test_the_manuals_example_parses_into_a_pydantic_object(server):
    code = examples("docs/server.md")
    names = run(code.replace("http://127.0.0.1:8000", server.url).replace("unused", server.key))
    assert isinstance(names["reply"].choices[0].message.parsed, names["Sky"])


def test_extra_keys_are_forbidden_unless_the_request_allows_them(server):
    schema = {**FLAG, "minProperties": 2}
    with pytest.raises(openai.BadRequestError):
        server.chat(extra=structured(json=schema))
    options = {"disable_additional_properties": False, "finish_within_budget": True}
    reply = server.chat(extra=structured(json=schema, **options), max_tokens=14)
    assert len(json.loads(reply.choices[0].message.content)) >= 2


@pytest.mark.parametrize(("key_order", "keys"), [("schema", "ab"), ("any", "ba")])
def test_key_order_is_the_requests(server, smol_tokenizer, key_order, keys):
    schema = {"type": "object", "properties": {"a": {"const": 1}, "b": {"const": 2}}}
    extra = structured(
        json=schema | {"required": ["a", "b"]}, key_order=key_order, disable_any_whitespace=True
    )
    text = finished(server, extra, logit_bias={smol_tokenizer.convert_tokens_to_ids("b"): 100})
    assert "".join(json.loads(text)) == keys


def test_finish_within_budget_closes_the_output_and_still_says_length(server):
    schema = {"type": "array", "items": {"type": "string", "minLength": 1}, "minItems": 2}
    extra = structured(json=schema, finish_within_budget=True)
    reply = server.chat("List the longest sentences that you know.", extra=extra, max_tokens=8)
    assert reply.choices[0].finish_reason == "length"
    assert reply.usage.completion_tokens <= 8
    assert len(json.loads(reply.choices[0].message.content)) >= 2


@pytest.mark.parametrize(
    ("extra", "backend"),
    [
        (structured(regex="[ab]", backend="guidance"), "guidance"),
        ({"guided_regex": "[ab]", "guided_decoding_backend": "guidance"}, "guidance"),
        (structured(regex="[ab]"), "native"),
    ],
)
def test_the_backend_is_the_requests(server, extra, backend):
    counter = f"backend_requests_total:{backend}"
    before = server.metrics().get(counter, 0)
    reply = server.chat(extra=extra)
    assert reply.choices[0].message.content in ("a", "b")
    assert reply.structured_outputs["backend"] == backend
    assert server.metrics()[counter] == before + 1


def test_warnings_reach_the_client(server):
    reply = server.chat(extra=structured(json={"const": "a", "minlength": 1}))
    assert "minlength" in " ".join(reply.structured_outputs["warnings"])


@pytest.mark.parametrize(
    ("body", "is_shown"),
    [
        ({"response_format": as_format(FLAG)}, True),
        ({"response_format": as_format(FLAG), **structured(describe=False)}, False),
        (structured(json=FLAG), False),
        ({"guided_json": FLAG}, False),
        (structured(json=FLAG, describe=True), True),
        (structured(choice=['"ok"', "b"], score=True), True),
        (structured(describe=False), False),
    ],
)
def test_the_model_sees_the_form_of_a_response_format_or_on_request(cramped, body, is_shown):
    reply = cramped.chat(extra=body | {"return_token_ids": True}, max_tokens=9)
    prompt = cramped.http.post("/detokenize", json={"tokens": reply.prompt_token_ids}).text
    assert ("ok" in prompt) == is_shown


def test_scored_labels_have_probabilities_whole_or_streamed(server):
    def scored(stream=False, **options):
        extra = structured(choice=["negative", "positive"], score=True, **options)
        return server.chat("I love it, it is wonderful.", extra=extra, stream=stream)

    (choice,) = scored().choices
    assert choice.message.content == "positive"
    assert choice.probabilities["positive"] > choice.probabilities["negative"]
    assert sum(choice.probabilities.values()) == pytest.approx(1)
    *_, last = scored(stream=True)
    assert last.choices[0].probabilities == pytest.approx(choice.probabilities, abs=1e-3)
    raw = scored(calibrate=False).choices[0].probabilities
    assert raw != pytest.approx(choice.probabilities, abs=1e-3)


def test_a_continued_message_goes_on_under_the_constraint_or_is_refused(cramped):
    def continued(text):
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": text}]
        extra = structured(json=FLAG, disable_any_whitespace=True)
        return finished(cramped, extra | {"continue_final_message": True}, messages)

    assert continued('{"o') == 'k":true}'
    with pytest.raises(openai.BadRequestError):
        continued('{"x')


def test_a_schema_carries_its_own_options_and_quotes_the_request(cramped):
    quote = {"type": "string", "x-quote-from": True}
    schema = {"type": "array", "items": quote, "minItems": 2, "maxItems": 2}
    schema["x-maskwright"] = {"whitespace": "compact"}
    extra = {"response_format": as_format(schema), "reasoning_effort": "none"}
    assert finished(cramped, extra, "Oslo") == '["Oslo","Oslo"]'


MISSPELT = {"properties": {"legs": {"type": "intger"}}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("extra", "param", "words"),
    [
        ({"response_format": as_format(MISSPELT)}, "response_format", "/properties/legs/type"),
        (structured(json=MISSPELT), "structured_outputs.json", "/properties/legs/type"),
        (structured(json='{"type":\n  ]'), "structured_outputs.json", "line 2, column 3"),
        (structured(json=False), "structured_outputs.json", ""),
        (structured(json={"name": "a", "shema": OK}), "structured_outputs.json", "envelope"),
        (structured(json=7), "structured_outputs.json", ""),
        (structured(regex="a("), "structured_outputs.regex", "column"),
        (structured(choice=[]), "structured_outputs.choice", ""),
        (structured(grammar="root ::= missing"), "structured_outputs.grammar", "missing"),
        (structured(structural_tag=[1]), "structured_outputs.structural_tag", ""),
        ({"guided_regex": "a("}, "guided_regex", "column"),
        ({"guided_jsn": FLAG}, "guided_jsn", 'did you mean "guided_json"'),
        (structured(regex="a", regx="b"), "structured_outputs.regx", "unknown key"),
        (structured(regex="a", score=True), "structured_outputs.score", "needs a choice"),
        (structured(), "structured_outputs", "needs one of"),
        (structured(regex="a", choice=["a"]), "structured_outputs.choice", "one constraint"),
        (
            {"response_format": as_format(FLAG), **structured(regex="a")},
            "structured_outputs.regex",
            "one constraint",
        ),
        ({"guided_json": FLAG, "guided_regex": "a"}, "guided_regex", "one constraint"),
        ({"response_format": as_format(OK), "guided_json": FLAG}, "guided_json", "one constraint"),
        ({"guided_regex": "a", **structured(regex="b")}, "guided_regex", "one constraint"),
        ({"response_format": {"type": "yaml"}}, "response_format.type", "json_schema"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema", "needs"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}},
            "response_format.json_schema.schema",
            "required",
        ),
        (structured(regex="a", backend="fastest"), "structured_outputs.backend", "fastest"),
        ({"guided_regex": "a", "guided_decoding_backend": "a:b"}, "guided_decoding_backend", "a:b"),
        ({"grammar": 'root ::= "a"'}, "grammar", "not supported"),
        (structured(regex="(ab ){200}", finish_within_budget=True), "max_tokens", ""),
    ],
)
def test_a_bad_constraint_is_a_400_before_any_stream(server, stream, extra, param, words):
    with pytest.raises(openai.BadRequestError) as caught:
        server.chat(extra=extra, stream=stream)
    error = caught.value.body
    assert set(error) == {"message", "type", "param", "code"}
    assert (error["type"], error["param"], error["code"]) == ("BadRequestError", param, 400)
    assert words in error["message"]
