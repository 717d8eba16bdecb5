"""What a caller sees: outputs, streams, token details and refusals."""

import json
from dataclasses import dataclass, replace

import jsonschema
import pytest
import torch
from engine_requests import PERSON, SCHEMA, request, run, token_ids
from transformers import AutoModelForCausalLM

import maskwright as mw
from maskwright.engine import EngineConfig, Output, RequestError, SpeculativeConfig

HELLO = [{"role": "user", "content": "hello"}]


def test_all_backends_and_free_requests_mix_in_one_batch(engine):
    backends = ["native", "guidance", "xgrammar", "outlines"]
    pattern = mw.Regex("(red|green),[0-9]{3}")
    free = request(max_tokens=8)
    *outputs, beside = run(engine, [*(request("x", pattern, name) for name in backends), free])
    assert {output.finish_reason for output in outputs} == {"stop"}
    assert len({output.text for output in outputs}) == 1
    assert beside == run(engine, [free])[0]
    assert set(engine.stats().backends) == set(backends)


def test_n_outputs_compile_once_differ_and_repeat_with_their_seed(make_engine):
    engine = make_engine()
    several = request(constraint=PERSON, n=4, temperature=1, seed=-3)
    ((_, outputs),) = engine.as_completed([several])
    assert [output.index for output in outputs] == [0, 1, 2, 3]
    assert len({output.text for output in outputs}) == 4
    for output in outputs:
        jsonschema.validate(json.loads(output.text), SCHEMA)
    assert engine.stats().compiles == engine.compiler.cache_info().misses == 1
    assert list(engine.as_completed([several])) == [(0, outputs)]


def test_jumps_save_steps_and_can_be_turned_off(make_engine):
    engine = make_engine(constraint_drafts=0)
    (jumping,) = run(engine, [request(constraint=PERSON)])
    origins = [token.origin for token in jumping.tokens]
    assert engine.stats().tokens_jumped == origins.count("jumped") > 0
    assert engine.stats().steps == origins.count("sampled")
    (plain,) = run(engine, [request(constraint=PERSON, jump_forward=False)])
    assert {token.origin for token in plain.tokens} == {"sampled"}


def test_an_output_that_is_all_forced_needs_no_step(make_engine):
    engine = make_engine()
    assert engine.generate("hello", mw.Choice(["grün"])).text == "grün"
    assert engine.stats().steps == 0


@pytest.mark.parametrize(
    ("constraint", "sampling"),
    [
        (PERSON, {}),
        (PERSON, {"finish_within_budget": True, "max_tokens": 17}),
        (mw.Choice(["all of it is forced"]), {}),
        (None, {"max_tokens": 9}),
    ],
)
def test_logprobs_are_the_models_own_for_every_token(make_engine, tiny, constraint, sampling):
    engine, prompt = make_engine(max_num_batched_tokens=3), [7, 8, 9, 10]
    (output,) = run(engine, [request(prompt, constraint, logprobs=2, **sampling)])
    assert output.text == run(engine, [request(prompt, constraint, **sampling)])[0].text

    logits = AutoModelForCausalLM.from_pretrained(tiny)(torch.tensor([prompt + token_ids(output)]))
    rows = logits.logits[0, len(prompt) - 1 : -1, : len(engine.vocabulary.tokens)].log_softmax(1)
    for token, row in zip(output.tokens, rows, strict=True):
        assert token.logprob == pytest.approx(row[token.id].item(), abs=1e-3)
        assert [top.id for top in token.top_logprobs] == row.topk(2).indices.tolist()
        assert token.bytes == engine.vocabulary.tokens[token.id]


@pytest.mark.parametrize("jump_forward", [False, True])
def test_the_token_that_the_mask_overruled_is_reported(engine, jump_forward):
    (free,) = run(engine, [request(report_overruled=True, max_tokens=5)])
    assert [token.overruled for token in free.tokens] == [None] * 5
    asked = request(constraint=PERSON, report_overruled=True, jump_forward=jump_forward)
    assert run(engine, [asked])[0].tokens[0].overruled.id == free.tokens[0].id


def test_a_stream_adds_up_to_the_output_and_splits_no_character(engine):
    one = request(constraint=mw.Regex("[é🙂世]{12}"), temperature=1, seed=0, jump_forward=False)
    stream = engine.stream(one)
    updates = list(stream)
    assert (stream.admission.backend, len(updates) > 12) == ("native", True)
    assert all(set(update.text) <= set("é🙂世") for update in updates)
    assert Output.joined(updates) == run(engine, [one])[0]


def test_the_starting_phase_comes_from_the_request(make_engine):
    engine = make_engine(reasoning="qwen3")
    opened = engine.chat_prompt(HELLO) + engine.vocabulary.encode("<think>")
    thinking = request(opened, PERSON, thinking_token_budget=5)
    closed = replace(thinking, prompt=opened + engine.vocabulary.encode("</think>"))
    outputs = run(engine, [thinking, closed, replace(thinking, thinking=False)])
    for output in outputs:
        jsonschema.validate(json.loads(output.text), SCHEMA)
    assert [bool(output.reasoning) for output in outputs] == [True, False, False]
    thought = b"".join(token.bytes for token in outputs[0].tokens if token.is_reasoning)
    assert thought.rstrip().endswith(b"</think>")
    assert not any(token.is_reasoning for output in outputs[1:] for token in output.tokens)


def test_the_context_bounds_the_output_and_the_budget(make_engine):
    engine = make_engine(max_model_len=30)
    cut = engine.generate([5] * 10, mw.JsonSchema({"type": "string", "minLength": 500}))
    assert (cut.finish_reason, len(cut.tokens), cut.parsed) == ("length", 20, None)
    closed = engine.generate([5] * 10, list[int], min_tokens=20, finish_within_budget=True)
    assert isinstance(closed.parsed, list)


@dataclass
class Flags:
    red: bool
    green: bool


@pytest.mark.parametrize(
    ("constraint", "kind"),
    [(Flags, Flags), (SCHEMA, dict), (PERSON, dict), (mw.Regex("[0-9]"), type(None))],
)
def test_generate_parses_json(engine, constraint, kind):
    output = engine.generate(HELLO, constraint, seed=0, finish_within_budget=True)
    assert isinstance(output.parsed, kind)


@pytest.mark.parametrize(
    ("refused", "param"),
    [
        (request([]), "prompt"),
        (request([5] * 256), "prompt"),
        (request("x" * 100_000), "prompt"),
        (request("\ud800"), "prompt"),
        (request([10_000]), "prompt"),
        (request([1.5]), "prompt"),
        (request(logit_bias={10_000: 1}), "logit_bias"),
        (request(stop_token_ids=[10_000]), "stop_token_ids"),
        (request([5] * 250, min_tokens=10), "min_tokens"),
        (request(backend="lm-format-enforcer"), "backend"),
        (request(constraint=PERSON, max_tokens=3, finish_within_budget=True), "max_tokens"),
        (request("x", PERSON, "guidance", finish_within_budget=True), "finish_within_budget"),
    ],
)
def test_a_bad_request_is_refused_before_any_update(engine, refused, param):
    with pytest.raises(RequestError) as refusal:
        engine.stream(refused)
    assert refusal.value.param == param


def test_a_bad_constraint_is_refused_with_its_location(engine):
    with pytest.raises(mw.ConstraintError) as refusal:
        engine.generate("hello", {"properties": {"legs": {"type": "intger"}}})
    assert refusal.value.location == "/properties/legs/type"


def test_messages_that_the_template_refuses(engine):
    with pytest.raises(RequestError, match="chat template refuses"):
        engine.chat_prompt([{"role": "user", "content": 5}])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"max_model_len": 257}, "at most 256"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"dtype": "int4"}, "dtype must be"),
        ({"max_num_seqs": 0}, "max_num_seqs must be"),
        ({"max_model_len": 200, "max_cached_tokens": 100}, "must hold one sequence"),
        ({"reasoning": "deep"}, "unknown reasoning parser"),
        ({"backend": "fastest"}, "unknown backend"),
    ],
)
def test_a_bad_setting_says_why(make_engine, config, message):
    with pytest.raises(ValueError, match=message):
        make_engine(**config)


def test_a_draft_model_must_be_named():
    with pytest.raises(ValueError, match="needs a model"):
        EngineConfig(speculative=SpeculativeConfig(method="draft_model"))
