"""Draft masks, and that drafts leave no trace."""

import pytest
from toy_decoding import (
    BACKENDS,
    BATCH,
    EOS,
    PERSON,
    STOPS,
    VOCABULARY,
    allowed,
    bits,
    encode,
    fresh_mask,
    sequence,
)

import maskwright as mw

every_backend = pytest.mark.parametrize("backend", BACKENDS)
WORD = mw.Regex("[q-z]{2,4}")


def drafted(state, drafts):
    state.propose(drafts)
    masks = BATCH.fill([state])
    return masks.drafts[0], [bits(row) for row in masks.bitmask]


@every_backend
def test_each_draft_position_has_the_mask_of_plain_decoding(backend):
    drafts = encode('{"name":"ab","age":12}')
    kept, masks = drafted(sequence(PERSON, backend), drafts)
    assert kept == drafts
    assert masks == [fresh_mask(PERSON, drafts[:at], backend) for at in range(len(drafts) + 1)]


@every_backend
@pytest.mark.parametrize("barred", [ord("1"), EOS, ord("x"), -1, VOCABULARY.size, 1 << 70])
def test_drafts_are_cut_at_a_rejected_token_or_a_stop_token(backend, barred):
    state = sequence(WORD, backend, stop_token_ids=[ord("x")])
    kept, masks = drafted(state, [*b"qr", barred, *b"s"])
    assert (kept, len(masks)) == (list(b"qr"), 3)
    assert not state.is_finished


def test_a_free_sequences_drafts_are_cut_at_a_stop_token():
    assert drafted(sequence(), [*b"qr", EOS, *b"s"])[0] == list(b"qr")


def test_drafts_leave_room_for_the_sampled_token():
    assert drafted(sequence(WORD, max_tokens=3), b"qrst")[0] == list(b"qr")


def test_min_tokens_can_pass_inside_a_draft():
    _, masks = drafted(sequence(WORD, min_tokens=3), b"qrs")
    assert [mask & STOPS for mask in masks] == [set(), set(), set(), STOPS]


@every_backend
def test_drafts_are_used_once(backend):
    state = sequence(WORD, backend)
    assert drafted(state, b"qr")[0] == list(b"qr")
    assert BATCH.fill([state]).drafts == [[]]


@pytest.mark.parametrize("event", [lambda s: s.preempt(), lambda s: s.commit(b"q")])
def test_drafts_do_not_outlive_a_preemption_or_a_token(event):
    state = sequence(WORD)
    state.propose(b"qr")
    event(state)
    assert BATCH.fill([state]).drafts == [[]]


@every_backend
@pytest.mark.parametrize("group", [1, 2, 3, 20])
def test_the_state_depends_on_the_committed_tokens_only(backend, group):
    tokens = encode('{"name":"abc x","age":12}')
    state = sequence(PERSON, backend)
    for at in range(0, len(tokens), group):
        drafted(state, [*tokens[at : at + 2], *b"qr"])
        state.commit(tokens[at : at + group])
        assert allowed(state) == fresh_mask(PERSON, tokens[: at + group], backend)


@every_backend
def test_a_failure_that_only_a_draft_leads_to_does_not_fail_the_sequence(backend):
    state = sequence(mw.Regex("qx|rs"), backend, stop_token_ids=[ord("x")])
    _, masks = drafted(state, b"q")
    assert all(masks)
    state.commit([*b"rs", EOS])
    assert state.finish_reason == "stop"
