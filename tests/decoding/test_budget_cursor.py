"""Narrowed masks close an output within its budget, whatever the model picks."""

import json
import random

import jsonschema
import pytest
from toy_decoding import COMPILER, EOS, PERSON, STOPS, VOCABULARY, bits, encode, fresh_mask

import maskwright as mw
from maskwright.decoding.budget_cursor import BudgetCursor

LONG = {"type": "string", "minLength": 300}
SCHEMAS = [
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "ab": LONG},
        "required": ["name"],
    },
    {"type": "array", "items": {"enum": ["a", "b", "c" * 40, "d"]}, "uniqueItems": True},
    {"type": "array", "items": {"enum": [1, 10**40, "a"]}, "uniqueItems": True},
    {"type": "array", "items": {"type": "integer", "minimum": 10**20}, "maxItems": 9},
    {"type": "array", "items": {"$ref": "#"}},
]


def allowed(cursor):
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    cursor.fill(mask)
    return bits(mask[0])


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("max_tokens", [8, 30, 60])
def test_every_walk_ends_valid_within_the_budget(schema, max_tokens):
    compiled = COMPILER.compile(mw.JsonSchema(schema, extra_keys="forbid"))
    for seed in range(4):
        chance, cursor = random.Random(seed), BudgetCursor(compiled, max_tokens=max_tokens)
        while len(cursor.tokens) < max_tokens and (tokens := allowed(cursor) - STOPS):
            assert cursor.accept(chance.choice(sorted(tokens)))
        assert cursor.error is None
        jsonschema.validate(json.loads(VOCABULARY.decode(cursor.tokens)), schema)


def test_it_bars_nothing_while_there_is_room_and_steps_back_with_its_host():
    start = encode('{"name":"ab')
    cursor = BudgetCursor(COMPILER.compile(PERSON), max_tokens=40)
    assert cursor.follow(start) and allowed(cursor) == fresh_mask(PERSON, start)
    assert not cursor.follow(start + [ord("x")] * 35)
    assert ord("x") not in allowed(cursor)
    assert cursor.follow(start) and allowed(cursor) == fresh_mask(PERSON, start)


def test_a_budget_that_nothing_fits_is_a_failure_from_the_start():
    cursor = BudgetCursor(COMPILER.compile(PERSON), max_tokens=2)
    assert "max_tokens leaves 2" in cursor.error
    assert allowed(cursor) == STOPS and not cursor.accept(EOS)
