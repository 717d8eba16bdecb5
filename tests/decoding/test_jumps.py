"""Jump-forward: forced text is committed without sampling."""

import pytest
from toy_decoding import BACKENDS, BATCH, EOS, USER, ids, sequence

import maskwright as mw
from maskwright.decoding import SequenceState

every_backend = pytest.mark.parametrize("backend", BACKENDS)


@every_backend
def test_a_tail_that_could_merge_is_left_out(backend):
    state = sequence(mw.Regex("name-abc?"), backend)
    assert state.jump() == ids("name", "-")


@pytest.mark.parametrize("text", ['Grüße, "naïve" 世界!', "The total is 1234.50 dollars."])
def test_forced_text_is_split_as_the_tokenizer_would(text, smol_vocabulary, smol_tokenizer):
    compiled = mw.Compiler(smol_vocabulary).compile(mw.Choice([text]))
    state = SequenceState(smol_vocabulary, compiled)
    assert state.jump() == [*smol_tokenizer.encode(text), smol_tokenizer.eos_token_id]
    assert (state.read().text, state.finish_reason) == (text, "stop")


@every_backend
def test_jumps_respect_max_tokens(backend):
    state = sequence(mw.Regex("qrstuv[xy]"), backend, max_tokens=4)
    assert state.jump() == list(b"qrst")
    assert state.finish_reason == "length"


@every_backend
def test_drafts_follow_a_jump_and_are_dropped_by_one(backend):
    state = sequence(mw.Regex("name=[q-z]+"), backend)
    state.propose(ids("name"))
    assert state.jump() == ids("name", "=")
    assert BATCH.fill([state]).drafts == [[]]
    state.propose(b"qr")
    assert BATCH.fill([state]).drafts == [list(b"qr")]


@every_backend
@pytest.mark.parametrize(
    ("pattern", "rules", "jumped"),
    [("q", {}, [EOS]), ("qr?", {}, []), ("q", {"stop_token_ids": [USER]}, [])],
)
def test_the_end_is_jumped_only_if_there_is_no_choice(backend, pattern, rules, jumped):
    state = sequence(mw.Regex(pattern), backend, **rules)
    state.commit(b"q")
    assert state.jump() == jumped


def test_a_free_sequence_never_jumps():
    assert sequence().jump() == sequence(min_tokens=3).jump() == []
