"""`Cursor` follows a host's tokens wherever they go, and never raises."""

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
from maskwright.decoding import RequestError
from maskwright.decoding.cursor import Cursor, fill_cursors

ANSWER = encode('{"name":"ab","age":12}')


def allowed(cursor):
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    cursor.fill(mask)
    return bits(mask[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_follows_tokens_that_grow_step_back_or_branch(backend):
    cursor = Cursor(COMPILER.compile(PERSON, backend))
    for tokens in (ANSWER[:3], ANSWER, ANSWER[:1], encode('{"name":"abc'), [], [*ANSWER, EOS]):
        assert cursor.follow(tokens)
        assert allowed(cursor) == fresh_mask(PERSON, tokens, backend)
    assert cursor.is_finished and cursor.error is None


def test_it_stays_before_a_token_that_is_not_allowed():
    cursor = Cursor(COMPILER.compile(PERSON))
    assert not cursor.follow([*ANSWER[:2], -5, *ANSWER[2:]])
    assert (cursor.tokens, cursor.error) == (ANSWER[:2], None)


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


@pytest.mark.parametrize("method", ["matcher", "fill_bitmask", "accept", "validate", "rollback"])
def test_an_exception_becomes_a_failure_that_lasts(method):
    cursor = Cursor(Faulty(method))
    cursor.validate(ANSWER)
    cursor.follow(ANSWER[:2])
    cursor.follow([])
    assert allowed(cursor) == allowed(cursor.fork()) == STOPS
    assert cursor.error == "MemoryError: none left"
    assert not (cursor.accept(EOS) or cursor.follow([]) or cursor.is_complete)


def test_a_batch_of_cursors_is_filled_with_its_drafts():
    cursors = [Cursor(COMPILER.compile(PERSON, backend)) for backend in ("native", "guidance")]
    cursors.append(Cursor(Faulty("fill_bitmask")))
    mask, drafts = mw.allocate_bitmask(12, VOCABULARY.size), [*ANSWER[:2], ord("?")]
    jobs = [(cursor, 4 * at, drafts) for at, cursor in enumerate(cursors)]
    assert fill_cursors(jobs, mask) == [2, 2, 0]
    assert bits(mask[2]) == fresh_mask(PERSON, ANSWER[:2])
    assert bits(mask[6]) == fresh_mask(PERSON, ANSWER[:2], "guidance")
    assert bits(mask[8]) == STOPS


@pytest.mark.parametrize(
    "constraint", [PERSON, mw.Choice(["ab", "name", " x"]), mw.Regex("[a-c ]{0,2}")]
)
def test_a_first_token_may_start_with_a_space_that_the_constraint_never_sees(constraint):
    def fits(text):
        return COMPILER.compile(constraint).matcher().validate(text) == len(text)

    cursor = Cursor(COMPILER.compile(constraint), lead_in=True)
    expected = {token for token in range(EOS) if fits(TOKENS[token].removeprefix(b" "))}
    assert allowed(cursor) - STOPS == expected
    for token in random.Random(0).sample(range(EOS), 20) + sorted(expected):
        assert cursor.follow([token]) == (token in expected)
        if token in expected:
            assert allowed(cursor) == fresh_mask(constraint, TOKENS[token].removeprefix(b" "))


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
