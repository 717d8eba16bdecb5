"""Scored labels and prompt log probabilities, against the model's own forward pass."""

from dataclasses import replace
from enum import Enum

import pytest
import torch
from engine_requests import request, run
from transformers import AutoModelForCausalLM

import maskwright as mw
from maskwright.engine import Chat, ReasoningMarkers, Request, SamplingParams, subtract_batch_mean

LABELS = ["red", "red green", "green", "é"]
FORM = "Answer with exactly one of these labels and nothing else: green, red, red green, é"


@pytest.fixture(scope="module")
def logprobs(tiny, engine):
    """The log probability of each token but the first."""
    model, width = AutoModelForCausalLM.from_pretrained(tiny), len(engine.vocabulary.tokens)

    @torch.inference_mode()
    def logprobs(tokens):
        rows = model(torch.tensor([tokens])).logits[0, :-1, :width].log_softmax(1)
        return rows[range(len(rows)), tokens[1:]]

    return logprobs


@pytest.fixture(scope="module")
def scores(engine, logprobs):
    def scores(content, labels=LABELS):
        prompt = engine.chat_prompt([{"role": "user", "content": content}])
        answers = [engine.tokenizer.encode(f"{label}<|end|>") for label in labels]
        return torch.stack([logprobs(prompt + a)[-len(a) :].sum() for a in answers])

    return scores


def scored(text="Ada", labels=LABELS, **options):
    chat = Chat([{"role": "user", "content": text}])
    return Request(chat, mw.Choice(labels), score=True, **options)


def assert_scores(output, expected, labels=LABELS):
    assert list(output.probabilities) == labels
    actual = torch.tensor(list(output.probabilities.values()), dtype=torch.float64).log()
    torch.testing.assert_close(actual.float(), expected.log_softmax(0), atol=1e-3, rtol=0)
    assert output.text == labels[expected.argmax()]


@pytest.mark.parametrize("step_tokens", [3, 256])
def test_each_whole_label_is_scored_with_its_end_token(make_engine, scores, step_tokens):
    engine, labels = make_engine(max_num_batched_tokens=step_tokens), ["", *LABELS]
    (output,) = run(engine, [scored(labels=[*labels, "red"], calibrate=False, describe=False)])
    assert_scores(output, scores("Ada", labels), labels)


def test_calibration_subtracts_the_mean_over_blank_texts(engine, scores):
    def with_text(text):
        return scores(f"Colour?\n\n{text}\n\n{FORM}")

    blank = sum(map(with_text, ("N/A", "", "..."))) / 3
    outputs = engine.classify(["Ada", "Bo"], LABELS, instruction="Colour?", progress=False)
    for output, text in zip(outputs, ("Ada", "Bo"), strict=True):
        assert_scores(output, with_text(text) - blank)


def test_the_batch_mean_can_be_subtracted_instead(engine, scores):
    texts = ["Ada", "Bo", "12"]
    own = torch.stack([scores(f"{text}\n\n{FORM}") for text in texts])
    outputs = engine.classify(texts, LABELS, calibrate="batch", progress=False)
    for output, expected in zip(outputs, own - own.mean(0), strict=True):
        assert_scores(output, expected)
        assert output.parsed == output.text
    with pytest.raises(ValueError, match="two texts"):
        subtract_batch_mean([outputs[0].probabilities])


def test_the_prompt_is_read_once_and_the_blank_prompts_are_cached(make_engine, tokens_read):
    engine = make_engine(enable_prefix_caching=False)
    labels = sum(len(engine.tokenizer.encode(label)) for label in LABELS)

    def cost(*texts):
        return sum(len(engine.tokenize(scored(text))) + labels for text in texts)

    run(engine, [scored()])
    assert tokens_read() == cost("Ada", "N/A", "", "...")
    run(engine, [scored("Bo"), scored("Cy")])
    assert tokens_read() == cost("Ada", "N/A", "", "...", "Bo", "Cy")


def test_scores_outlast_preemption_and_a_neighbour_that_is_aborted(make_engine, scores):
    engine = make_engine(max_cached_tokens=200, max_num_batched_tokens=8)
    engine.submit(scored("gone"), lambda update: None).abort()
    outputs = run(engine, [request(max_tokens=190, ignore_eos=True), *[scored()] * 3])
    assert engine.stats().preemptions
    blank = sum(scores(f"{text}\n\n{FORM}".lstrip()) for text in ("N/A", "", "...")) / 3
    for output in outputs[1:]:
        assert_scores(output, scores(f"Ada\n\n{FORM}") - blank)


def test_on_a_raw_prompt_a_label_may_follow_a_space_and_end_its_line(engine, logprobs):
    def score(label):
        texts = [f"{lead}{label}{end}" for lead in ("", " ") for end in ("<|end|>", "\n")]
        answers = map(engine.tokenizer.encode, texts)
        return torch.stack([logprobs([7, 8, *a])[1:].sum() for a in answers]).logsumexp(0)

    (output,) = run(engine, [Request([7, 8], mw.Choice(LABELS), score=True, lead_in=True)])
    assert_scores(output, torch.stack(list(map(score, LABELS))))


def test_a_label_is_parsed_and_a_text_that_is_too_long_fails_alone(engine):
    colour = Enum("Colour", {"RED": "red", "GREEN": "green"})
    good, long = engine.classify(["Ada", "x" * 300], colour, progress=False)
    assert good.parsed is colour(good.text)
    assert (long.finish_reason, "max_model_len" in long.error) == ("error", True)


@pytest.mark.parametrize(
    ("refused", "param"),
    [
        (replace(scored(), constraint=mw.Regex("a")), "score"),
        (scored(labels=[]), "score"),
        (scored(labels=["x" * 250]), "score"),
        (scored(labels=[f"{n}{'x' * 99}" for n in range(400)]), "score"),
        (scored(params=SamplingParams(n=2)), "n"),
        (scored(params=SamplingParams(logprobs=1)), "logprobs"),
    ],
)
def test_what_cannot_be_scored_is_refused(engine, refused, param):
    assert run(engine, [refused])[0].param == param


@pytest.mark.parametrize("constraint", [None, mw.Choice(["all forced"])])
def test_prompt_logprobs_are_the_models_own_even_after_caching(make_engine, logprobs, constraint):
    engine, prompt = make_engine(max_num_batched_tokens=7), list(range(10, 50))
    (plain,) = run(engine, [request(prompt, constraint, max_tokens=12)])
    (output,) = run(engine, [request(prompt, constraint, max_tokens=12, prompt_logprobs=1)])
    assert output.tokens == plain.tokens
    first, *rest = output.prompt_logprobs
    assert ([first.id] + [token.id for token in rest], first.logprob) == (prompt, None)
    assert [token.logprob for token in rest] == pytest.approx(logprobs(prompt).tolist(), abs=1e-3)
    assert all(token.top_logprobs[0].logprob >= token.logprob for token in rest)


def test_a_label_is_scored_in_the_answers_channel(make_engine):
    engine = make_engine(reasoning=ReasoningMarkers("[idea]", "[end][final]", (), "[final]"))
    assert engine.tokenizer.decode(engine.tokenize(scored())).endswith("assistant\n[final]")


def test_reasoning_that_a_prompt_has_opened_is_closed_before_the_labels(make_engine):
    engine = make_engine(reasoning="qwen3")
    prompt = engine.tokenize(Request("a<think>", mw.Choice(LABELS), score=True))
    assert engine.tokenizer.decode(prompt) == "a<think></think>"
