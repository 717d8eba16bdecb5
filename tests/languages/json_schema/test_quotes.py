import json
import random

import pytest
from json_outputs import check, compile_schema, walk

import maskwright as mw

TEXT = 'Room 12 is "quiet", room 345 is not.\nAsk Søren.'
QUOTE = {"type": "string", "x-quote-from": TEXT}


def quoted(*texts):
    return [json.dumps(text, ensure_ascii=False) for text in texts]


@pytest.mark.parametrize(
    ("more", "accepted", "rejected"),
    [
        ({}, ["Room", '12 is "quiet"', "not.\nAsk Søren", TEXT], ["", "oom", "Room 345", " is"]),
        ({"minLength": 4, "maxLength": 6}, ["Room", "345 is"], ["345", "Room 12"]),
        ({"pattern": "^[0-9]+$"}, ["12", "345"], ["34", "7", "Room"]),
        ({"enum": ["quiet", "loud"]}, ["quiet"], ["loud", "Room"]),
        ({"not": {"pattern": " "}}, ["Søren"], ["Ask Søren"]),
        ({"allOf": [{"x-quote-from": "Søren is here"}]}, ["is", "Søren"], ["here", "Room"]),
    ],
)
def test_a_quote_is_an_excerpt_that_fits_the_other_keywords(more, accepted, rejected):
    check(QUOTE | more, quoted(*accepted), quoted(*rejected))
    check(
        QUOTE | more | {"x-quote-from": True}, quoted(*accepted), quoted(*rejected), quote_from=TEXT
    )


def test_a_negated_quote_is_any_other_string():
    check({"type": "string", "not": QUOTE}, quoted("Room 345", ""), quoted("Room 12"))


@pytest.mark.parametrize("least", [0, 6])
def test_unique_quotes_can_use_up_the_text_without_a_dead_end(least):
    items = {"type": "string", "x-quote-from": "a ab c"}
    compiled = compile_schema(
        {"type": "array", "items": items, "uniqueItems": True, "minItems": least}
    )
    for seed in range(10):
        found = json.loads(walk(compiled, random.Random(seed)))
        assert least <= len(found) == len({"a", "ab", "c", "a ab", "ab c", "a ab c"} & set(found))


@pytest.mark.parametrize(
    ("schema", "location", "words"),
    [
        ({"items": {"x-quote-from": True}}, "/items/x-quote-from", "quote_from"),
        ({"x-quote-from": ["a"]}, "/x-quote-from", "the text to quote from"),
        ({"x-quote-from": "\ud800"}, "/x-quote-from", "surrogate"),
        (QUOTE | {"x-quote-from": " "}, "", "the text to quote from is blank"),
        (QUOTE | {"minLength": 99}, "", '"minLength": 99'),
    ],
)
def test_a_quote_that_cannot_be_made_is_refused(schema, location, words):
    with pytest.raises(mw.ConstraintError, match=words) as caught:
        compile_schema(schema)
    assert caught.value.location == location


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": {"type": "string"}},
        {"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/a", "a": {}},
    ],
)
def test_a_quote_that_would_be_ignored_is_refused(schema):
    with pytest.raises(mw.ConstraintError, match=r"^/x-quote-from: "):
        compile_schema(schema | {"x-quote-from": TEXT})
