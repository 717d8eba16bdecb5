"""Narrowed masks close an output within its budget, whatever the model picks."""

import json
import random

import jsonschema
import pytest
from toy_decoding import BATCH, PERSON, STOPS, THINK, allowed, encode, fresh_mask, ids, sequence

import maskwright as mw
from maskwright.decoding import RequestError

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


def within(constraint, max_tokens, **rules):
    rules |= {"finish_within_budget": True, "can_append": False}
    return sequence(constraint, max_tokens=max_tokens, **rules)


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize(
    ("max_tokens", "rules"),
    [
        (8, {}),
        (8, {"lead_in": True}),
        (14, {"reasoning": THINK}),
        (30, {"reasoning": THINK, "reasoning_opened": False}),
        (60, {}),
    ],
)
def test_every_walk_ends_valid_within_the_budget(schema, max_tokens, rules):
    for seed in range(4):
        chance = random.Random(seed)
        state = within(mw.JsonSchema(schema, extra_keys="forbid"), max_tokens, **rules)
        while not state.is_finished:
            mask = allowed(state)
            token = chance.choice(sorted(mask - STOPS or mask))
            assert state.commit([token]) == [token]
        assert state.is_complete
        jsonschema.validate(json.loads(state.text), schema)


def test_it_bars_nothing_while_there_is_room_and_steps_back_with_its_host():
    start, state = encode('{"name":"ab'), within(PERSON, 40)
    assert state.follow(start) and allowed(state) == fresh_mask(PERSON, start)
    assert not state.follow(start + [ord("x")] * 35)
    assert ord("x") not in allowed(state)
    assert state.follow(start) and allowed(state) == fresh_mask(PERSON, start)


def test_a_lead_in_is_allowed_as_far_as_the_budget_goes():
    constraint = mw.Choice(["name", "abqqq"])
    assert allowed(within(constraint, 1, lead_in=True)) == set(ids("name", " name"))
    assert allowed(within(constraint, 4, lead_in=True)) >= set(ids(" ", " ab", " name"))


def test_a_budget_that_nothing_fits_is_refused():
    with pytest.raises(RequestError, match="max_tokens leaves 2"):
        within(PERSON, 2)


def test_the_kernel_fills_the_rows_only_while_any_token_fits():
    notes = {"type": "string", "minLength": 40}
    item = {"type": "object", "properties": {"name": notes}, "additionalProperties": False}
    constraint = mw.JsonSchema({"type": "array", "items": item}, whitespace="compact")
    state = within(constraint, 400)
    drafts, barred = encode('{"'), []
    assert state.accept(encode("["))
    while len(state.tokens) < 390:
        state.propose(drafts)
        kept = BATCH.fill([state]).drafts[0]
        assert len(kept) == state.validate(drafts)
        barred.append(kept != drafts)
        assert state.accept(encode("{},"))
    assert barred == sorted(barred) and barred[-1] and not barred[len(barred) // 2]
