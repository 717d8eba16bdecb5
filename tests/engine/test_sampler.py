"""Each sampling parameter, on a row of logits with known probabilities."""

from collections import Counter

import numpy as np
import pytest

from maskwright.engine import RequestError, SamplingParams
from maskwright.engine.sampler import Sampler

LOGITS = np.log([0.4, 0.3, 0.2, 0.1], dtype=np.float32)
DRAWS = 1500


@pytest.mark.parametrize(
    ("sampling", "mask", "weights"),
    [
        ({}, None, [4, 3, 2, 1]),
        ({}, 0b1010, [0, 3, 0, 1]),
        ({"temperature": 0.5}, None, [16, 9, 4, 1]),
        ({"temperature": 0}, 0b1100, [0, 0, 1, 0]),
        ({"top_k": 2}, 0b1110, [0, 3, 2, 0]),
        ({"top_k": 3}, 0b1000, [0, 0, 0, 1]),
        ({"top_p": 0.75}, None, [4, 3, 2, 0]),
        ({"top_p": 0}, 0b1110, [0, 1, 0, 0]),
        ({"min_p": 0.6}, 0b1110, [0, 3, 2, 0]),
        ({"logit_bias": {0: 100, 1: -100}}, 0b1110, [0, 0, 2, 1]),
    ],
)
def test_samples_follow_the_masked_distribution(sampling, mask, weights):
    row = None if mask is None else np.array([mask], np.int32)
    params = SamplingParams(**sampling)
    counts = Counter(Sampler(params, [0], seed, 0).choose(LOGITS, row, []) for seed in range(DRAWS))
    assert set(counts) == {token for token, weight in enumerate(weights) if weight}
    for token, weight in enumerate(weights):
        assert counts[token] / DRAWS == pytest.approx(weight / sum(weights), abs=0.04)


def test_a_nucleus_may_be_most_of_the_vocabulary():
    logits = np.linspace(0, -0.01, 4000, dtype=np.float32)
    params = SamplingParams(top_p=0.5)
    tokens = [Sampler(params, [0], seed, 0).choose(logits, None, []) for seed in range(60)]
    assert 1500 < max(tokens) <= 2000


@pytest.mark.parametrize(
    ("sampling", "prompt", "output", "token"),
    [
        ({"presence_penalty": 0.2}, [3], [0, 0], 0),
        ({"frequency_penalty": 0.2}, [3], [0, 0], 1),
        ({"presence_penalty": 1}, [1], [0], 1),
        ({"repetition_penalty": 2}, [1], [0], 2),
    ],
)
def test_penalties(sampling, prompt, output, token):
    sampler = Sampler(SamplingParams(temperature=0, **sampling), prompt, 0, 0)
    assert sampler.choose(LOGITS, None, output) == token


@pytest.mark.parametrize("temperature", [0, 1])
def test_logits_that_are_not_numbers_are_an_error(temperature):
    with pytest.raises(ArithmeticError, match="not finite"):
        Sampler(SamplingParams(temperature=temperature), [0], 0, 0).choose(
            LOGITS * np.nan, None, []
        )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n", 0),
        ("temperature", -1),
        ("temperature", float("nan")),
        ("top_p", 1.5),
        ("top_k", -2),
        ("seed", 1 << 64),
        ("logprobs", 21),
        ("max_tokens", True),
        ("repetition_penalty", 0),
        ("logit_bias", {"1": 1}),
        ("stop", [1]),
    ],
)
def test_a_bad_parameter_is_refused_by_name(name, value):
    with pytest.raises(RequestError) as refusal:
        SamplingParams(**{name: value})
    assert refusal.value.param == name
