"""A sequence follows a host's tokens wherever they go, and never raises."""

import random

import pytest
from toy_decoding import (
    BACKENDS,
    COMPILER,
    EOS,
    PERSON,
    STOPS,
    TOKENS,
    VOCABULARY,
    bits,
    encode,
    fresh_mask,
    ids,
    sequence,
    stream,
    text_of,
)

import maskwright as mw
from maskwright.decoding import RequestError, SequenceState, fill_sequences

ANSWER = encode('{"name":"ab","age":12}')


def allowed(state):
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    state.fill_bitmask(mask)
    return bits(mask[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_follows_tokens_that_grow_step_back_or_branch(backend):
    state = sequence(PERSON, backend)
    for tokens in (ANSWER[:3], ANSWER, ANSWER[:1], encode('{"name":"abc'), [], [*ANSWER, EOS]):
        assert state.follow(tokens)
        assert allowed(state) == fresh_mask(PERSON, tokens, backend)
    assert state.is_finished and state.error is None


def test_it_stays_before_a_token_that_is_not_allowed():
    state = sequence(PERSON)
    assert not state.follow([*ANSWER[:2], -5, *ANSWER[2:]])
    assert (state.tokens, state.error) == (ANSWER[:2], None)


class Faulty:
    """A compiled constraint whose matcher raises in one method."""

    vocabulary = VOCABULARY

    def __init__(self, method):
        self._matcher, self._method = COMPILER.compile(PERSON).matcher(), method

    def __getattr__(self, name):
        def fail(*arguments):
            raise MemoryError("none left")

        if name == self._method:
            return fail
        return (lambda stops: self) if name == "matcher" else getattr(self._matcher, name)


@pytest.mark.parametrize("method", ["matcher", "fill_bitmask", "accept", "rollback"])
def test_an_exception_becomes_a_failure_that_lasts(method):
    state = SequenceState(VOCABULARY, Faulty(method))
    state.validate(ANSWER)
    state.follow(ANSWER[:2])
    state.follow([])
    assert allowed(state) == allowed(state.fork()) == STOPS
    assert state.error == "MemoryError: none left"
    assert not (state.accept([EOS]) or state.follow([]) or state.is_complete)


def test_a_batch_is_filled_with_its_drafts():
    states = [sequence(PERSON, backend) for backend in ("native", "guidance")]
    states.append(SequenceState(VOCABULARY, Faulty("fill_bitmask")))
    mask, drafts = mw.allocate_bitmask(12, VOCABULARY.size), [*ANSWER[:2], ord("?")]
    jobs = [(state, 4 * at, drafts) for at, state in enumerate(states)]
    assert fill_sequences(jobs, mask) == [2, 2, 0]
    assert bits(mask[2]) == fresh_mask(PERSON, ANSWER[:2])
    assert bits(mask[6]) == fresh_mask(PERSON, ANSWER[:2], "guidance")
    assert bits(mask[8]) == STOPS


@pytest.mark.parametrize(
    "constraint", [PERSON, mw.Choice(["ab", "name", " x"]), mw.Regex("[a-c ]{0,2}")]
)
def test_a_first_token_may_start_with_a_space_that_the_constraint_never_sees(constraint):
    def fits(text):
        return COMPILER.compile(constraint).matcher().validate(text) == len(text)

    state = sequence(constraint, lead_in=True)
    expected = {token for token in range(EOS) if fits(TOKENS[token].removeprefix(b" "))}
    assert allowed(state) - STOPS == expected
    for token in random.Random(0).sample(range(EOS), 20) + sorted(expected):
        assert state.follow([token]) == (token in expected)
        if token in expected:
            assert allowed(state) == fresh_mask(constraint, TOKENS[token].removeprefix(b" "))


@pytest.mark.parametrize("pieces", [[" name"], [" ", "name"], ["name"]])
def test_the_lead_in_is_left_out_of_a_sequences_text(pieces):
    state = sequence(mw.Choice(["name"]), lead_in=True)
    assert state.jump() == []
    assert text_of(stream(state, [*ids(*pieces), EOS])) == "name"
    assert state.finish_reason == "stop"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sequence_goes_on_from_the_start_of_its_answer(backend):
    state = sequence(PERSON, backend, answer_prefix='{"name":"Wr')
    assert text_of(stream(state, [*encode('en","age":1}'), EOS])) == 'en","age":1}'
    assert state.finish_reason == "stop"


def test_a_start_that_cannot_fit_is_refused_with_its_place():
    with pytest.raises(RequestError, match="stops fitting at '12', after 8 characters"):
        sequence(PERSON, answer_prefix='{"name":12')
