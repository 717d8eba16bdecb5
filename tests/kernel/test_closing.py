"""Closing runs are valid and short, and the bound on them holds."""

import json
import random

import jsonschema
import pytest
from kernel.test_masks import CONSTRAINTS, closed, pick, unique
from reference import mask_of, start

import maskwright as mw

INTEGERS = {"type": "array", "items": {"type": "integer"}}
BOUNDED = {
    "wide characters": {"type": "string", "pattern": "^[α-ω]{9}\\n{5}$"},
    "long numbers": {
        "type": "array",
        "items": {"type": "integer", "minimum": 10**30},
        "minItems": 3,
    },
    "a long optional value": {
        "properties": {"a": {"type": "string", "minLength": 200}, "b": {"const": "b" * 90}},
        "type": "object",
        "additionalProperties": False,
    },
    "escaped keys": closed(**{"\n" * 20: INTEGERS, "é" * 20: {**INTEGERS, "minItems": 30}}),
    "many keys": closed(**{f"true{at}null": {"type": "string"} for at in range(40)}),
}
SCARCE = {
    "many strings": mw.JsonSchema(unique({"type": "string"}, minItems=50)),
    "short strings": mw.JsonSchema(unique({"type": "string", "pattern": "^[ab]{1,9}$"})),
    "any arrays": mw.JsonSchema(unique({"type": "array"}, minItems=4)),
    "records": mw.JsonSchema(unique(closed(a={"type": "boolean"}, b=INTEGERS), minItems=3)),
    "few keys": mw.JsonSchema(
        {"type": "object", "propertyNames": {"pattern": "^a{1,30}$"}, "minProperties": 20}
    ),
}
WITH_A_BOUND = {
    **{name: mw.JsonSchema(schema, key_order="any") for name, schema in BOUNDED.items()},
    **{
        name: CONSTRAINTS[name]
        for name in (
            "anything",
            "formats",
            "numbers",
            "steps",
            "dependent",
            "contains",
            "loose",
            "regex",
            "ambiguous",
            "pattern and length",
        )
    },
}


@pytest.mark.parametrize(
    ("items", "count", "most_bytes"),
    [
        ({"type": "array"}, 4, 16),
        (INTEGERS, 40, 200),
        ({"type": "array", "items": {"type": "boolean"}}, 9, 120),
        ({"type": "array", "items": {"type": "null"}}, 5, 70),
        ({"type": "array", "items": INTEGERS}, 9, 60),
        (unique({"type": "integer"}, minItems=2), 6, 40),
        (closed(a={"type": "boolean"}, b={"type": "array", "items": {"enum": [1, 2]}}), 12, 300),
    ],
)
def test_unique_containers_are_closed_with_short_items(byte_vocabulary, items, count, most_bytes):
    schema = unique(items, minItems=count)
    text = bytes(start(byte_vocabulary, mw.JsonSchema(schema)).completion())
    jsonschema.validate(json.loads(text), schema)
    assert len(text) <= most_bytes


@pytest.mark.parametrize("name", WITH_A_BOUND)
def test_no_closing_run_is_longer_than_the_bound(tangled_compiler, name):
    rng, vocabulary = random.Random(name), tangled_compiler.vocabulary
    mask = mw.allocate_bitmask(1, vocabulary.size)
    for _ in range(2):
        matcher = tangled_compiler.compile(WITH_A_BOUND[name]).matcher()
        for _ in range(25):
            text = vocabulary.decode(matcher.completion())
            assert len(text) <= matcher._closing_bound(1 << 50) < 1 << 50
            assert len(matcher._spell(text)) <= matcher._closing_bound(0)
            matcher.fill_bitmask(mask)
            after_one_more = matcher._closing_bound_after(mask, 0, 1 << 50)
            if (token := pick(rng, mask_of(matcher, vocabulary), vocabulary)) is None:
                break
            assert matcher.accept(token)
            assert len(vocabulary.decode(matcher.completion())) <= after_one_more


@pytest.mark.parametrize("name", [*CONSTRAINTS, *BOUNDED, *SCARCE])
def test_the_bound_holds_for_the_tokens_ahead(tangled_compiler, name):
    rng, vocabulary = random.Random(name), tangled_compiler.vocabulary
    constraint = {**CONSTRAINTS, **WITH_A_BOUND, **SCARCE}[name]
    matcher, promised = tangled_compiler.compile(constraint).matcher(), []
    for at in range(40):
        promised.append([matcher._closing_bound(1 << 50, ahead) for ahead in range(3)])
        bound = min(promised[at - ahead][ahead] for ahead in range(min(at + 1, 3)))
        assert name not in SCARCE or max(promised[at]) < 1 << 30
        assert bound > 1 << 50 or len(vocabulary.decode(matcher.completion())) <= bound
        if (token := pick(rng, mask_of(matcher, vocabulary), vocabulary)) is None:
            break
        assert matcher.accept(token)


@pytest.mark.parametrize(
    ("schema", "long_token", "text", "token"),
    [
        ({"type": "integer", "multipleOf": 10**60}, b"aa", b"", b"1"),
        ({"type": "string", "minLength": 640}, b"a" * 64, b'"', b"b"),
        (closed(**{"k" * 200: {"type": "null"}}), b'"' + b"k" * 200 + b'"', b"{", b'"'),
    ],
)
def test_one_byte_can_cost_many_tokens(schema, long_token, text, token):
    tokens = [*(bytes([byte]) for byte in range(256)), long_token, b"<eos>"]
    vocabulary = mw.Vocabulary(tokens, eos_token_ids=[257])
    matcher = start(vocabulary, mw.JsonSchema(schema), text)
    promised = matcher._closing_bound(0, 1)
    assert matcher.accept(token[0])
    fewest = matcher._spell(vocabulary.decode(matcher.completion()))
    assert 50 < len(fewest) <= min(promised, matcher._closing_bound(0))


def test_the_bound_grows_as_the_short_items_are_used_up(byte_vocabulary):
    constraint = mw.JsonSchema(unique({"type": "array", "items": {"type": "null"}}))
    text = json.dumps([[None] * count for count in range(60)], separators=(",", ":"))[:-1]
    matcher = start(byte_vocabulary, constraint, text.encode())
    promised = matcher._closing_bound(1 << 50, 1)
    assert matcher.accept(ord(","))
    assert 300 < len(matcher.completion()) <= min(promised, matcher._closing_bound(1 << 50)) < 3000


def test_a_long_filler_is_counted_in_tokens(llama3_compiler):
    matcher = llama3_compiler.compile(
        mw.JsonSchema({"type": "string", "minLength": 3000})
    ).matcher()
    assert all(map(matcher.accept, llama3_compiler.vocabulary.encode('"Once')))
    filler = matcher._spell(llama3_compiler.vocabulary.decode(matcher.completion()))
    assert len(filler) <= matcher._closing_bound(0, 1) < 500


def test_there_is_no_bound_on_what_a_token_can_start_under_a_lookahead(byte_vocabulary):
    matcher = start(byte_vocabulary, mw.Regex("(?!ab.{0,500}$).*"))
    assert matcher._closing_bound(0) < 100
    assert matcher._closing_bound(0, 1) > 1 << 60
