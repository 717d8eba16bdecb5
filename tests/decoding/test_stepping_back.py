"""A sequence that has stepped back is the sequence that never went further."""

import logging
import random

import pytest
from toy_decoding import (
    COMPILER,
    EOS,
    PERSON,
    STOPS,
    THINK,
    VOCABULARY,
    allowed,
    encode,
    ids,
    sequence,
)

import maskwright as mw
from maskwright.decoding import SequenceState

LIKELY = [EOS, *ids("</", "think", ">", "<", '"}', '","', "}", " ", "ab", "x", "12", " ab")]
RULES = [
    {"stop": ["x", "bn"], "min_tokens": 3},
    {"stop": ["x"], "keep_stop_string": True, "lead_in": True},
    {"reasoning": THINK, "thinking_token_budget": 5},
    {"reasoning": THINK, "reasoning_opened": False, "stop": ["x"]},
    {"reasoning": THINK, "finish_within_budget": True, "max_tokens": 18},
    {"finish_within_budget": True, "max_tokens": 12, "lead_in": True},
]


def outcome(state):
    ending = state.finish_reason, state.stop_reason, state.is_complete, state.cut_bytes
    return allowed(state), state.text, state.reasoning_length, state.is_reasoning, ending


@pytest.mark.parametrize("can_append", [True, False])
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("constraint", [None, PERSON, mw.Regex("(ab|name|<)+(x[a-c]?)*")])
def test_any_way_to_some_tokens_gives_the_same_state(constraint, rules, can_append):
    chance, rules = random.Random(0), {"max_tokens": 30, "can_append": can_append} | rules
    state = sequence(constraint, **rules)
    for _ in range(60):
        if state.is_finished or chance.random() < 0.2:
            state.rollback(chance.randint(min(1, len(state.tokens)), min(9, len(state.tokens))))
        for _ in range(chance.randint(0, 3)):
            mask = allowed(state)
            likely = [token for token in LIKELY if token in mask and chance.random() < 0.5]
            token = chance.choice(likely or sorted(mask))
            assert can_append or state.is_finished or state.validate([token]) == 1
            state.accept([token])
        fresh = sequence(constraint, **rules)
        assert fresh.accept(state.tokens) and state.error is None
        if chance.random() < 0.5:  # Looking at the text records it, so do that only at times.
            assert outcome(state) == outcome(fresh)


def test_accept_takes_all_of_the_tokens_or_none():
    state = sequence(PERSON)
    assert not state.accept([*encode('{"name"'), EOS])
    assert (state.tokens, state.error) == ([], None)
    assert state.validate([*encode('{"name"'), EOS]) == 3


def test_only_abort_and_fail_are_for_good():
    state = sequence(PERSON)
    state.commit([*encode('{"name"'), EOS])
    assert state.finish_reason == "error"
    state.rollback(1)
    assert (state.finish_reason, state.error) == (None, None)
    state.abort()
    state.rollback(1)
    assert state.finish_reason == "abort"


def test_read_goes_on_from_the_text_that_is_left():
    state = sequence(mw.Regex("[a-z]+"))
    state.commit(b"pqr")
    assert state.read().text == "pqr"
    state.follow(b"pqst")
    assert (state.read().text, state.text) == ("st", "pqst")


def test_a_host_that_cannot_append_may_not_stop_while_reasoning():
    state = sequence(PERSON, reasoning=THINK, can_append=False)
    state.commit(b"hm")
    assert not allowed(state) & STOPS and not state.accept([EOS])
    assert allowed(sequence(None, reasoning=THINK, can_append=False)) >= STOPS


@pytest.mark.parametrize(("keeps", "text"), [(False, "a"), (True, "a;b;")])
def test_a_stop_string_that_is_kept_must_be_valid_too(keeps, text):
    state = sequence(mw.Regex("a(;b;)?"), stop=[";"], keep_stop_string=keeps)
    state.commit(b"a;b;")
    assert (state.text, state.stop_reason, state.is_complete) == (text, ";", True)


@pytest.mark.parametrize(("pattern", "is_complete"), [("pq", True), ("pq+", False), ("pqr", False)])
def test_an_output_at_its_limit_is_complete_if_nothing_could_follow(pattern, is_complete):
    state = sequence(mw.Regex(pattern), max_tokens=2)
    state.commit(b"pq")
    assert (state.finish_reason, state.is_complete) == ("length", is_complete)


def test_a_constraints_warnings_are_logged_once(caplog):
    compiled = COMPILER.compile(mw.JsonSchema({"type": "object", "requird": ["logged"]}))
    SequenceState(VOCABULARY, compiled), SequenceState(VOCABULARY, compiled)
    assert [(r.levelno, "requird" in r.message) for r in caplog.records] == [
        (logging.WARNING, True)
    ]
