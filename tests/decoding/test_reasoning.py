"""Where reasoning starts and ends, for the masks and for the text alike."""

import pytest
from toy_decoding import (
    BACKENDS,
    BATCH,
    CALL,
    DONE,
    EOS,
    PERSON,
    STOPS,
    THINK,
    USER,
    VOCABULARY,
    WHITESPACE,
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
    assert allowed(state) == fresh_mask(PERSON, [], backend) | WHITESPACE
    deltas += stream(state, [*encode(ANSWER), EOS])
    assert (reasoning_of(deltas), text_of(deltas)) == ("x.", ANSWER)
    assert (state.finish_reason, state.reasoning_length) == ("stop", len(pieces))


@every_backend
def test_the_end_marker_may_fall_inside_a_draft(backend):
    state = sequence(PERSON, backend, reasoning=THINK)
    state.propose(ids("</", "think", ">", '{"', "x"))
    masks = BATCH.fill([state])
    assert masks.drafts == [ids("</", "think", ">", '{"')]
    assert bits(masks.bitmask[3]) == fresh_mask(PERSON, [], backend) | WHITESPACE
    assert bits(masks.bitmask[4]) == fresh_mask(PERSON, ids('{"'), backend)
    assert allowed(state) == EVERYTHING


def test_a_token_may_not_run_past_the_marker_into_a_constraint():
    state = sequence(PERSON, reasoning=THINK)
    state.commit(ids("</", "think"))
    assert EVERYTHING - allowed(state) == set(ids(">{"))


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


def test_a_free_sequence_may_stop_while_it_reasons():
    state = sequence(reasoning=THINK, stop=["q"])
    deltas = stream(state, [*b"qq<", EOS])
    assert (state.finish_reason, reasoning_of(deltas), text_of(deltas)) == ("stop", "qq<", "")


@pytest.mark.parametrize("stop", [EOS, USER])
def test_a_constrained_sequence_gets_the_end_marker_for_a_stop_token(stop):
    state = sequence(mw.Regex("x+"), reasoning=THINK, stop_token_ids=[USER])
    assert state.commit([ord("q"), stop, ord("q")]) == ids("q", "</", "think", ">")
    assert not state.is_finished
    deltas = stream(state, [ord("x"), EOS])
    assert (state.finish_reason, reasoning_of(deltas), text_of(deltas)) == ("stop", "q", "x")


def test_min_tokens_holds_stop_tokens_back_in_the_reasoning_too():
    state = sequence(PERSON, reasoning=THINK, min_tokens=2)
    assert allowed(state) == EVERYTHING - STOPS
    state.commit(b"ab")
    assert allowed(state) == EVERYTHING


@pytest.mark.parametrize("ending", [[">", "\n\n"], [">\n", "\n"], [">", " "]])
def test_whitespace_may_follow_the_end_marker_and_is_no_part_of_the_answer(ending):
    state = sequence(PERSON, reasoning=THINK)
    deltas = stream(state, [*ids("x", "</", "think", *ending), *encode(ANSWER), EOS])
    assert (state.finish_reason, reasoning_of(deltas), text_of(deltas)) == ("stop", "x", ANSWER)


def test_the_whitespace_after_the_marker_is_bounded():
    state = sequence(PERSON, reasoning=THINK)
    state.commit(ids("</", "think", ">", *["\n\n"] * 4))
    assert allowed(state) == fresh_mask(PERSON, [])


def test_a_host_can_bar_the_whitespace_after_the_marker():
    state = sequence(PERSON, reasoning=THINK, allows_gap=False)
    state.commit(ids("</", "think", ">"))
    assert allowed(state) == fresh_mask(PERSON, [])


def test_a_call_may_begin_without_the_end_marker():
    markers = ReasoningMarkers("<think>", "</think>", call_starts=["<call>"])
    call = mw.Grammar('start: <call> "ab"')
    state = sequence(call, reasoning=markers)
    deltas = stream(state, [ord("x"), CALL, *ids("ab"), EOS])
    assert (state.finish_reason, reasoning_of(deltas), text_of(deltas)) == ("stop", "x", "<call>ab")

    without_calls = sequence(PERSON, reasoning=markers)
    without_calls.commit([CALL])
    assert without_calls.is_reasoning


TAG = mw.Regex("<t[a-z]+>")


@pytest.mark.parametrize(
    ("constraint", "written", "reasoning", "answer"),
    [
        (PERSON, ANSWER, "", ANSWER),
        (PERSON, f"<think>x</think>\n\n{ANSWER}", "x", ANSWER),
        (TAG, "<thing>", "", "<thing>"),
        (TAG, "<think>x</think><tag>", "x", "<tag>"),
        (None, "abc", "", "abc"),
        (None, "<th", "", "<th"),
        (None, "\n<think>\nx</think>y", "\nx", "y"),
    ],
)
@pytest.mark.parametrize("split", [encode, str.encode])
def test_a_model_may_open_its_reasoning_or_answer_at_once(
    constraint, written, reasoning, answer, split
):
    state = sequence(constraint, reasoning=THINK, reasoning_opened=False)
    deltas = []
    for token in [*split(written), EOS]:
        assert token in allowed(state)
        deltas += stream(state, [token])
    assert (state.finish_reason, reasoning_of(deltas), text_of(deltas)) == (
        "stop",
        reasoning,
        answer,
    )


@pytest.mark.parametrize("start", ["\n<think>hm</think>", "\n\n", " name:hm</think>"])
def test_whitespace_may_come_before_the_start_marker_or_the_answer(start):
    markers = ReasoningMarkers("name:", "</think>") if "name" in start else THINK
    state, deltas = sequence(PERSON, reasoning=markers, reasoning_opened=False), []
    for token in [*encode(start), *encode(ANSWER), EOS]:
        assert token in allowed(state)
        deltas += stream(state, [token])
    assert (reasoning_of(deltas), text_of(deltas)) == ("hm" * ("hm" in start), ANSWER)


def test_whitespace_before_the_start_marker_is_bounded():
    state = sequence(PERSON, reasoning=THINK, reasoning_opened=False)
    state.commit(b"\n" * 8)
    assert allowed(state) == fresh_mask(PERSON, []) | {ord("<")}


def test_half_a_start_marker_can_only_be_finished():
    state = sequence(PERSON, reasoning=THINK, reasoning_opened=False)
    assert allowed(state) == fresh_mask(PERSON, []) | WHITESPACE | {ord("<")}
    state.commit(b"<")
    assert allowed(state) == set(ids("t", "think"))


@pytest.mark.parametrize("thought", [[], [*ids("ab"), ord("x"), DONE, USER]])
def test_channels_lead_to_the_answer_with_or_without_reasoning(thought):
    channels = ReasoningMarkers("<user>ab", "<done><user>name", answer_start="<user>name")
    state = sequence(PERSON, reasoning=channels, reasoning_opened=False)
    deltas = stream(state, [USER, *thought, *ids("name"), *encode(ANSWER), EOS])
    assert (state.finish_reason, text_of(deltas)) == ("stop", ANSWER)
    assert reasoning_of(deltas) == ("x" if thought else "")


@pytest.mark.parametrize(
    ("prompt", "opened"), [("hi", False), ("hi<think>\n", True), ("<think>x</think>", False)]
)
def test_the_prompt_may_open_the_reasoning(prompt, opened):
    assert THINK.opened_in([*encode("<think>"), USER, *encode(prompt)], VOCABULARY) == opened


@pytest.mark.parametrize(
    ("thought", "forced"),
    [("xy", ["</", "think", ">"]), ("x<", ["/", "think", ">"]), ("", ["</", "think", ">"])],
)
def test_a_thinking_budget_forces_the_end_marker(thought, forced):
    state = sequence(PERSON, reasoning=THINK, thinking_token_budget=len(thought))
    state.commit(thought.encode())
    assert state.fork().jump() == ids(*forced)
    for token in ids(*forced):
        assert allowed(state) == {token}
        state.commit([token])
    assert allowed(state) == fresh_mask(PERSON, []) | WHITESPACE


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
    assert ReasoningMarkers.named("mistral").end == "[/THINK]"
    with pytest.raises(ValueError, match=r"use .*deepseek_r1, .*qwen3"):
        ReasoningMarkers.named("qwen")
