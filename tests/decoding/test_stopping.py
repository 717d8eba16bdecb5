"""Stop tokens, stop strings, `min_tokens`, `ignore_eos` and `max_tokens`, on every backend."""

import pytest
from toy_decoding import (
    BACKENDS,
    CALL,
    EOS,
    EOT,
    PERSON,
    STOPS,
    USER,
    VOCABULARY,
    allowed,
    encode,
    ids,
    sequence,
    stream,
    text_of,
)

import maskwright as mw
from maskwright.decoding import DecodingRules, RequestError

every_backend = pytest.mark.parametrize("backend", BACKENDS)
WORD = mw.Regex("[a-z]{2,4}")
X = ord("x")


@every_backend
def test_each_stop_token_is_allowed_exactly_when_the_output_is_complete(backend):
    state = sequence(WORD, backend, stop_token_ids=[X, USER])
    for letter, complete in zip(b"qrst", [False, True, True, True], strict=True):
        state.commit([letter])
        assert allowed(state) & {EOS, EOT, X, USER} == ({EOS, EOT, X, USER} if complete else set())


@every_backend
def test_a_stop_token_that_is_text_ends_the_output_and_stays_out_of_it(backend):
    state = sequence(WORD, backend, stop_token_ids=[X])
    assert text_of(stream(state, b"qrxs")) == "qr"
    assert (state.finish_reason, state.stop_reason, state.tokens) == ("stop", X, list(b"qrx"))


@every_backend
def test_requests_that_share_a_constraint_keep_their_own_stop_tokens(backend):
    stopping, plain = sequence(WORD, backend, stop_token_ids=[X]), sequence(WORD, backend)
    assert X not in allowed(stopping)
    assert text_of(stream(plain, [X, X, EOT])) == "xx"
    assert (plain.finish_reason, plain.stop_reason) == ("stop", None)


@every_backend
def test_an_output_that_needs_a_stop_token_as_text_fails_and_names_it(backend):
    state = sequence(mw.Regex("[qr]xs"), backend, stop_token_ids=[X])
    while not state.is_finished:
        state.commit([min(allowed(state))])
    assert state.finish_reason == "error"
    assert str(X) in state.error


@every_backend
@pytest.mark.parametrize("stop", ['"', "}", "name", ',"age', "12"])
def test_a_stop_string_does_not_cut_an_unfinished_output(backend, stop):
    state = sequence(PERSON, backend, stop=[stop])
    text = '{"name":"ab","age":12}'
    assert text_of(stream(state, [*encode(text), EOS])) == text
    assert (state.finish_reason, state.stop_reason) == ("stop", None)


@every_backend
@pytest.mark.parametrize(
    ("pattern", "stop", "text", "kept"),
    [
        ("[a-z]+(;[a-z]+)*", ";", "qr;s", "qr"),
        ("[a-z;]{3,}", ";", "q;r;s", "q;r"),  # The first one would leave too little.
        ("[a-z]+", "bc", "qabc", "qa"),  # It starts inside a token.
        ("[a-z]+", "cq", "abcq", "ab"),
    ],
)
def test_a_stop_string_cuts_where_what_is_left_is_valid(backend, pattern, stop, text, kept):
    state = sequence(mw.Regex(pattern), backend, stop=[stop])
    assert text_of(stream(state, encode(text))) == kept
    assert (state.finish_reason, state.stop_reason) == ("stop", stop)


@pytest.mark.parametrize(
    ("stop", "text", "deltas", "reason"),
    [
        (["END"], "xENDy", ["x", "", "", "", ""], "END"),
        (["END"], "xENy", ["x", "", "", "ENy"], None),
        (["bc", "ab"], "xabc", ["x", ""], "ab"),
        (["xxy"], "xxxy", ["", "", "x", ""], "xxy"),
        (["é"], "èé", ["", "è", "", ""], "é"),
    ],
)
def test_text_that_may_become_a_stop_string_is_held_back(stop, text, deltas, reason):
    state = sequence(stop=stop)
    assert [delta.text for delta in stream(state, encode(text))] == deltas
    assert state.stop_reason == reason


def test_held_text_comes_out_when_the_output_ends():
    assert text_of(stream(sequence(stop=["END"]), [*b"xEN", EOS])) == "xEN"


def test_stop_strings_wait_for_min_tokens():
    assert text_of(stream(sequence(stop=[";"], min_tokens=2), b"q;r;s")) == "q;r"


@every_backend
@pytest.mark.parametrize("rules", [{"min_tokens": 50}, {"ignore_eos": True}])
def test_a_constraint_that_can_only_end_wins(backend, rules):
    state = sequence(WORD, backend, **rules)
    state.commit(b"qr")
    assert not allowed(state) & STOPS
    state.commit(b"st")
    assert allowed(state) == STOPS
    state.commit([EOS])
    assert state.finish_reason == "stop"


def test_ignore_eos_leaves_the_requests_own_stop_tokens():
    state = sequence(WORD, ignore_eos=True, stop_token_ids=[USER])
    state.commit(b"qr")
    assert allowed(state) & {EOS, EOT, USER} == {USER}


def test_a_free_output_waits_for_min_tokens():
    state = sequence(min_tokens=2, stop_token_ids=[X])
    for _ in range(2):
        assert allowed(state) == set(range(len(VOCABULARY.tokens))) - {EOS, EOT, X}
        state.commit(b"q")
    assert {EOS, X} <= allowed(state)


def test_to_a_free_output_an_ignored_eos_is_a_token_without_text():
    state = sequence(ignore_eos=True)
    assert text_of(stream(state, [X, EOS, CALL, X])) == "xx"
    assert not state.is_finished


@every_backend
def test_a_sequence_that_is_over_allows_stop_tokens_only(backend):
    state = sequence(WORD, backend)
    assert state.commit([*b"qr", EOS, X]) == [*b"qr", EOS]
    assert allowed(state) == STOPS
    assert state.commit([EOS]) == []


@every_backend
@pytest.mark.parametrize("max_tokens", [1, 2, 4])
def test_running_out_of_tokens_is_length_even_if_the_output_is_complete(backend, max_tokens):
    state = sequence(WORD, backend, max_tokens=max_tokens)
    assert state.commit([*b"qrst", EOS]) == list(b"qrst"[:max_tokens])
    assert state.finish_reason == "length"


@pytest.mark.parametrize("token", [EOS, ord("1"), -1, len(VOCABULARY.tokens), 1 << 40])
def test_a_token_that_the_mask_bars_fails_the_sequence(token):
    state = sequence(WORD)
    assert state.commit([token]) == []
    assert state.finish_reason == "error"
    assert f"token {token} is not allowed" in state.error


def test_deltas_never_split_a_character():
    deltas = stream(sequence(max_tokens=9), "é🙂x🙂".encode())
    assert [delta.text for delta in deltas if delta.text] == ["é", "🙂", "x"]


def test_a_special_token_that_the_constraint_names_is_text():
    tag = mw.StructuralTag({"format": {"type": "const_string", "value": "<call>ab"}})
    assert text_of(stream(sequence(tag), [CALL, *ids("ab"), EOS])) == "<call>ab"


@pytest.mark.parametrize(
    "rules",
    [
        {"max_tokens": 0},
        {"min_tokens": 3, "max_tokens": 2},
        {"stop": [""]},
        {"stop_token_ids": [-1]},
        {"stop_token_ids": [VOCABULARY.size]},
        {"thinking_token_budget": 1.5},
    ],
)
def test_bad_rules_are_refused_by_name(rules):
    with pytest.raises(RequestError) as refusal:
        sequence(**rules)
    assert refusal.value.param == next(iter(rules))


def test_one_stop_string_is_not_split_into_letters():
    assert DecodingRules(stop="END").stop == ("END",)
