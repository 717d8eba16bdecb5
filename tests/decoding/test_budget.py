"""`finish_within_budget`: whatever the model samples, the output is valid within `max_tokens`."""

import json
import random
import re

import jsonschema
import pytest
from toy_decoding import (
    BACKENDS,
    COMPILER,
    EOS,
    PERSON,
    STOPS,
    THINK,
    VOCABULARY,
    allowed,
    encode,
    sequence,
)

import maskwright as mw
from maskwright.decoding import DecodingRules, ReasoningMarkers, RequestError, SequenceState

NESTED = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 2},
        "kids": {"type": "array", "items": {"$ref": "#"}},
        "age": {"type": "number", "minimum": 100},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}


def within(constraint, max_tokens, **rules):
    return sequence(constraint, max_tokens=max_tokens, finish_within_budget=True, **rules)


def ramble(state, seed, jumps):
    """Sample at random, and stop only where nothing else is allowed."""
    chance = random.Random(seed)
    while not (jumps and state.jump() and state.is_finished) and not state.is_finished:
        state.commit([chance.choice(sorted(allowed(state) - STOPS) or [EOS])])
    return state.read().text


@pytest.mark.parametrize("jumps", [False, True])
@pytest.mark.parametrize("reasoning", [None, THINK])
def test_every_budget_ends_in_a_valid_output(jumps, reasoning):
    for max_tokens in range(20, 60):
        state = within(mw.JsonSchema(NESTED), max_tokens, reasoning=reasoning)
        text = ramble(state, max_tokens, jumps)
        jsonschema.validate(json.loads(text), NESTED)
        assert len(state.tokens) <= max_tokens
        assert state.finish_reason == ("stop" if state.tokens[-1] == EOS else "length")


def test_a_closed_output_says_length_and_has_used_its_budget():
    state = within(PERSON, 20)
    state.commit([*encode('{"name":"'), *b"x" * 30])
    assert re.fullmatch(r'\{"name":"x{9,}","age":\d\}', state.read().text)
    assert (state.finish_reason, len(state.tokens), state.is_complete) == ("length", 20, True)


def test_an_output_that_fits_is_left_alone():
    tokens = [*encode('{"name":"ab","age":12}'), EOS]
    state = within(PERSON, len(tokens))
    assert state.commit(tokens) == tokens
    assert state.finish_reason == "stop"


def test_a_token_that_opens_a_long_branch_is_replaced():
    state = within(mw.Regex("q(r|s{40})"), 10)
    assert state.commit(b"qs") == list(b"qr")
    assert state.finish_reason == "length"


def test_a_budget_that_is_too_small_is_refused_up_front():
    assert ramble(within(mw.Regex("[q-t]{9}"), 9), 0, jumps=False).isalpha()
    with pytest.raises(RequestError, match=r"needs 9 tokens .* leaves 8") as refusal:
        within(mw.Regex("[q-t]{9}"), 8)
    assert refusal.value.param == "max_tokens"
    with pytest.raises(RequestError, match="needs 12 tokens"):
        within(mw.Regex("[q-t]{9}"), 11, reasoning=THINK)


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_it_needs_the_native_backend(backend):
    with pytest.raises(RequestError, match="needs the native backend"):
        sequence(PERSON, backend, max_tokens=50, finish_within_budget=True)


@pytest.mark.parametrize("max_tokens", [8, 20, 40])
def test_a_call_ends_the_reasoning_wherever_the_budget_leaves_it_room(max_tokens):
    markers = ReasoningMarkers("<think>", "</think>", ["#"])
    for thought in range(max_tokens):
        state = within(mw.Regex("r|#s{12}"), max_tokens, reasoning=markers)
        state.accept([*b"x" * thought, *b"#"])
        has_called = bool(state.tokens) and not state.is_reasoning
        assert has_called == (thought + 13 <= max_tokens)
        assert ramble(state, 0, jumps=False) in ("r", "#" + "s" * 12) and state.is_complete


def test_neither_drafts_nor_other_sequences_change_how_an_output_is_closed():
    items = {"type": "string", "minLength": 4}
    constraint = mw.JsonSchema(
        {"type": "array", "items": items, "minItems": 3, "uniqueItems": True}
    )
    shared = COMPILER.compile(constraint)
    for seed in range(20):
        rules, texts = DecodingRules(max_tokens=30 + seed, finish_within_budget=True), set()
        for compiled in (mw.Compiler(VOCABULARY).compile(constraint), shared):
            state, chance = SequenceState(VOCABULARY, compiled, rules), random.Random(seed)
            while not state.is_finished:
                if compiled is shared:
                    state.validate(encode('ab","'))
                state.commit(
                    [chance.choice(sorted(t for t in allowed(state) if t < 127 or t > 255))]
                )
            texts.add(state.text)
        assert len(texts) == 1


def test_room_to_spare_leaves_unique_arrays_of_arrays_alone():
    rows = {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}}
    schema = {"properties": {"rows": rows | {"minItems": 4, "uniqueItems": True}}}
    tokens = [*encode('{"rows":[[1],[2],[3],[4]]}'), EOS]
    assert within(mw.JsonSchema(schema), 1000).commit(tokens) == tokens
