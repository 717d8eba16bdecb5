"""Where reasoning starts and ends, for the masks and for the text alike."""

import pytest
from toy_decoding import (
    BACKENDS,
    BATCH,
    DONE,
    EOS,
    PERSON,
    STOPS,
    THINK,
    USER,
    VOCABULARY,
    allowed,
    bits,
    encode,
    fresh_mask,
    ids,
    reasoning_of,
    sequence,
    stream,
    text_of,
)

import maskwright as mw
from maskwright.decoding import ReasoningMarkers, RequestError

every_backend = pytest.mark.parametrize("backend", BACKENDS)
EVERYTHING = set(range(len(VOCABULARY.tokens)))
ANSWER = '{"name":"ab","age":12}'


@every_backend
@pytest.mark.parametrize(
    "pieces",
    [
        ["x", ".", "</", "think", ">"],
        ["x", ".</", "t", "h", "ink>"],
        [*"x.</think>"],
    ],
)
def test_the_mask_and_the_text_share_one_boundary(backend, pieces):
    state = sequence(PERSON, backend, reasoning=THINK)
    deltas = []
    for token in ids(*pieces):
        assert allowed(state) >= set(range(256))
        deltas += stream(state, [token])
    assert allowed(state) == fresh_mask(PERSON, [], backend)
    deltas += stream(state, [*encode(ANSWER), EOS])
    assert (reasoning_of(deltas), text_of(deltas)) == ("x.", ANSWER)
    assert (state.finish_reason, state.reasoning_length) == ("stop", len(pieces))


@every_backend
def test_the_end_marker_may_fall_inside_a_draft(backend):
    state = sequence(PERSON, backend, reasoning=THINK)
    state.propose(ids("</", "think", ">", '{"', "x"))
    masks = BATCH.fill([state])
    assert masks.drafts == [ids("</", "think", ">", '{"')]
    assert bits(masks.bitmask[3]) == fresh_mask(PERSON, [], backend)
    assert bits(masks.bitmask[4]) == fresh_mask(PERSON, ids('{"'), backend)
    assert allowed(state) == EVERYTHING - STOPS


def test_a_token_may_not_run_past_the_marker_into_a_constraint():
    state = sequence(PERSON, reasoning=THINK)
    state.commit(ids("</", "think"))
    assert EVERYTHING - allowed(state) == {*STOPS, *ids(">\n", ">{")}


def test_without_a_constraint_what_runs_past_the_marker_is_the_answer():
    deltas = stream(sequence(reasoning=THINK), ids("x", "</", "think", ">{", "y"))
    assert (reasoning_of(deltas), text_of(deltas)) == ("x", "{y")


@pytest.mark.parametrize(
    ("written", "reasoning"),
    [
        ("<think>é</think>", "é"),
        ("\n<think>\nx</think>", "\nx"),
        ("</think>", ""),
        ("<</think>", "<"),
        ("<thin</thin </think>", "<thin</thin "),
        ("x<think></think>", "x<think>"),
    ],
)
def test_the_markers_stay_out_of_the_reasoning(written, reasoning):
    state = sequence(reasoning=THINK)
    assert reasoning_of(stream(state, written.encode())) == reasoning
    assert not state.is_reasoning


def test_half_a_marker_is_reasoning_when_the_tokens_run_out():
    state = sequence(PERSON, reasoning=THINK, max_tokens=3)
    assert reasoning_of(stream(state, ids("x", "</", "think"))) == "x</think"
    assert (state.finish_reason, state.is_complete) == ("length", False)


@pytest.mark.parametrize("constraint", [None, mw.Regex("x*")])
def test_a_sequence_cannot_stop_while_it_reasons(constraint):
    state = sequence(constraint, reasoning=THINK, stop=["q"], stop_token_ids=[USER])
    state.commit(b"qq")
    assert allowed(state) == EVERYTHING - STOPS - {USER}
    assert state.jump() == []


@pytest.mark.parametrize(
    ("thought", "forced"),
    [("xy", ["</", "think", ">"]), ("x<", ["/", "think", ">"]), ("", ["</", "think", ">"])],
)
def test_a_thinking_budget_forces_the_end_marker(thought, forced):
    state = sequence(PERSON, reasoning=THINK, thinking_token_budget=len(thought))
    state.commit(thought.encode())
    assert state.fork().jump()[:4] == ids(*forced, '{"')
    for token in ids(*forced):
        assert allowed(state) == {token}
        state.commit([token])
    assert allowed(state) == fresh_mask(PERSON, [])


def test_a_marker_may_be_one_special_token():
    state = sequence(reasoning=ReasoningMarkers("", "<done>"), thinking_token_budget=2)
    state.commit([USER, ord("<")])
    assert state.jump() == [DONE]
    assert state.read().reasoning == "<"


def test_a_stop_token_inside_the_marker_is_refused():
    with pytest.raises(RequestError, match=f"stop token {ord('>')}"):
        sequence(reasoning=THINK, stop_token_ids=[ord(">")])


@pytest.mark.parametrize(
    ("prompt", "closed"),
    [
        (["hi"], False),
        (["hi", USER, "<think>\n"], False),
        (["hi", USER, "<think>\n\n</think>\n\n"], True),
        (["<think>x</think>The answer is"], True),
        (["<think>x</think>y<think>"], False),
        (["<think>x</think>an earlier turn", EOS, USER, "hi"], False),
    ],
)
def test_only_the_prompts_last_turn_can_close_the_reasoning(prompt, closed):
    parts = [encode(part) if isinstance(part, str) else [part] for part in prompt]
    assert THINK.closed_in([token for part in parts for token in part], VOCABULARY) == closed


def test_markers_by_name():
    assert ReasoningMarkers.named("qwen3") == ReasoningMarkers.named("deepseek_r1") == THINK
    with pytest.raises(ValueError, match="use deepseek_r1 or qwen3"):
        ReasoningMarkers.named("qwen")
