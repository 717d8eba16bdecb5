"""Drafts change the count of steps, and nothing else."""

from dataclasses import replace

import pytest
from engine_requests import PERSON, essence, mixed, request, run, token_ids

import maskwright as mw
from maskwright.engine import SpeculativeConfig
from maskwright.engine.drafters import NgramDrafter
from maskwright.engine.models.head import Head


@pytest.fixture(params=["constraint", "ngram", "draft_model"])
def speculative(request, tiny_draft):
    if request.param == "constraint":  # It is on by default, and the others add to it.
        return None
    return SpeculativeConfig(method=request.param, model=tiny_draft, prompt_lookup_min=1)


@pytest.mark.parametrize(
    ("config", "sampling"),
    [
        ({}, {}),
        ({"jump_forward": False}, {"frequency_penalty": 0.3, "top_p": 0.9}),
        ({"max_cached_tokens": 110, "max_num_batched_tokens": 12}, {"logprobs": 1}),
        ({"reasoning": "qwen3"}, {"thinking_token_budget": 6, "stop": ["en,"]}),
        ({}, {"finish_within_budget": True, "max_tokens": 20}),
    ],
)
def test_greedy_and_seeded_outputs_are_the_same_with_drafts(
    make_engine, speculative, config, sampling
):
    plain = make_engine(**config, constraint_drafts=0)
    drafting = make_engine(**config, speculative=speculative)
    expected, outputs = run(plain, mixed(**sampling)), run(drafting, mixed(**sampling))
    assert essence(outputs) == essence(expected)
    logprobs = [[t.logprob for o in side for t in o.tokens] for side in (outputs, expected)]
    assert logprobs[0] == pytest.approx(logprobs[1], abs=1e-3)

    stats = drafting.stats()
    drafted = sum(token.origin == "drafted" for output in outputs for token in output.tokens)
    assert 0 < drafted <= stats.drafts_accepted < stats.drafts_proposed


@pytest.mark.parametrize("backend", ["guidance", "xgrammar", "outlines"])
def test_drafts_work_on_every_backend(make_engine, speculative, backend):
    one = request("red,green,red,", mw.Regex("(red,|green,){8}"), backend, jump_forward=False)
    drafting = make_engine(speculative=speculative)
    assert essence(run(drafting, [one])) == essence(run(make_engine(constraint_drafts=0), [one]))
    assert drafting.stats().drafts_accepted > 0


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_draft_model_is_masked_and_shares_the_sampling_noise(make_engine, tiny, temperature):
    itself = SpeculativeConfig(method="draft_model", model=tiny)
    engine = make_engine(speculative=itself, constraint_drafts=0)
    (output,) = run(engine, [request(constraint=PERSON, temperature=temperature, seed=1)])
    stats = engine.stats()
    assert stats.drafts_accepted == stats.drafts_proposed > len(output.tokens) / 3
    assert stats.steps < len(output.tokens) / 3


def test_drafting_stops_when_a_sequence_outgrows_the_drafter(engine, make_engine, tiny):
    one = request([5] * 6, PERSON, jump_forward=False)
    short = SpeculativeConfig(method="draft_model", model=tiny, max_model_len=14)
    (output,) = run(make_engine(speculative=short, constraint_drafts=0), [one])
    assert token_ids(output) == token_ids(run(engine, [one])[0])
    origins = [token.origin for token in output.tokens]
    assert "drafted" in origins[:8]
    assert set(origins[8:]) == {"sampled"}


def test_a_draft_model_needs_the_same_tokens(make_engine, make_tiny):
    other = SpeculativeConfig(method="draft_model", model=make_tiny(corpus="other words"))
    with pytest.raises(ValueError, match="other tokens"):
        make_engine(speculative=other)


@pytest.mark.parametrize(
    ("tokens", "drafts"),
    [
        ([1, 2, 3, 4, 5, 1, 2], [3, 4, 5]),
        ([1, 2, 3, 7, 9, 2, 3, 8, 1, 2, 3], [7, 9, 2]),  # The longest match wins.
        ([1, 2, 7, 1, 2, 8, 9, 1, 2], [8, 9, 1]),  # Then the latest.
        ([0xD800, 0xD800, 0xD800], [0xD800] * 3),
        ([1, 2, 3, 2], []),
        ([1], []),
    ],
)
def test_ngram_lookup(tokens, drafts):
    assert NgramDrafter(shortest=2, longest=3, max_length=99, most=3).lookup(tokens, 3) == drafts


def test_a_constraint_drafts_by_default_and_a_free_sequence_does_not(make_engine):
    engine = make_engine()
    run(engine, [request("red,green,red,green,red,", max_tokens=20)])
    assert engine.stats().drafts_proposed == 0
    steps = engine.stats().steps
    (output,) = run(engine, [request(constraint=PERSON, jump_forward=False)])
    assert engine.stats().steps - steps < len(output.tokens) - 3


def test_a_narrow_mask_needs_no_whole_row_of_logits(make_engine, monkeypatch):
    engine, rows, forward = make_engine(), [], Head.forward
    monkeypatch.setattr(Head, "forward", lambda *call: rows.append(call[1]) or forward(*call))
    narrow = request([5], mw.Regex("[xyz]{12}"), temperature=1, seed=1)
    (output,) = run(engine, [narrow])
    assert not rows
    (whole,) = run(engine, [replace(narrow, params=replace(narrow.params, logprobs=0))])
    assert rows and token_ids(whole) == token_ids(output)


def test_a_sample_of_the_tokens_counts_how_often_a_mask_overrules(make_engine):
    engine = make_engine()
    run(engine, [request(constraint=mw.Regex("[xyz]{130}"), max_tokens=140)])
    stats = engine.stats()
    assert 0 < stats.tokens_overruled <= stats.tokens_audited == 2
