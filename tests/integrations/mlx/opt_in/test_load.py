"""`maskwright.load` on a model of mlx-lm."""

import mlx.core as mx
import mlx_lm
import pytest
from model_cases import REVIEW, REVIEW_SCORES, every_case

import maskwright as mw


@pytest.fixture(scope="module")
def model(smol_name):
    pair = mlx_lm.load(smol_name)
    pair[0].set_dtype(mx.float32)  # On a CPU, only this type has fast matrix products.
    with mw.load(pair) as model:
        yield model


@every_case
def test_a_case(model, case):
    case(model, ())


def test_scores_are_the_engines(model):
    verdict = model.classify(REVIEW, ["so so", "so good", "bad"])
    assert verdict.probabilities == pytest.approx(REVIEW_SCORES, abs=0.01)
