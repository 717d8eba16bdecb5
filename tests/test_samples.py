"""Outputs of a constraint, made without a model."""

import json
import re
from pathlib import Path

import jsonschema
import lark
import pytest

import maskwright as mw

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_seed_gives_the_same_outputs_and_another_gives_others():
    regex = mw.Regex("[a-z]{2,9}@[a-z]+")
    outputs = mw.sample(regex, 8, seed=1)
    assert len(set(outputs)) == 8 and all(re.fullmatch(regex.pattern, text) for text in outputs)
    assert outputs == mw.sample(regex, 8, seed=1) != mw.sample(regex, 8, seed=2)


def test_a_small_language_is_listed_whole():
    assert sorted(mw.sample(mw.Choice(["yes", "no", "née"]), 10)) == ["no", "née", "yes"]


def test_json_is_valid_and_shows_optional_keys_and_every_enum_value():
    properties = {"kind": {"enum": ["cat", "dog", "eel"]}, "name": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": ["kind"]}
    values = list(map(json.loads, mw.sample(mw.JsonSchema(schema), 30)))
    for value in values:
        jsonschema.validate(value, schema)
    assert {value["kind"] for value in values} == {"cat", "dog", "eel"}
    assert {"name" in value for value in values} == {True, False}


def test_lark_parses_the_programs_and_they_use_keywords():
    grammar = (EXAMPLES / "c_like.lark").read_text()
    parser, outputs = lark.Lark(grammar), mw.sample(mw.Grammar(grammar), 6)
    assert all(map(parser.parse, outputs)) and any("struct" in text for text in outputs)


def test_named_tokens_are_spelled():
    outputs = mw.sample(mw.Grammar('start: <|tool|> ("a" | <[900]>)'))
    assert sorted(outputs) == ["<|tool|><[900]>", "<|tool|>a"]


def test_bad_arguments_are_refused():
    with pytest.raises(mw.ConstraintError):
        mw.sample(mw.Regex("("))
    with pytest.raises(ValueError, match="count"):
        mw.sample(mw.Regex("a"), -1)
