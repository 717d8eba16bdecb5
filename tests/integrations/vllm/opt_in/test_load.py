"""`maskwright.load` on a stock vLLM server, which has no plugin."""

import pytest
from host_servers import smol_folder, vllm_server
from model_cases import REVIEW, REVIEW_SCORES, every_case

import maskwright as mw


@pytest.fixture(scope="module")
def model():
    with (
        vllm_server(smol_folder(), plugin=False, is_official=False) as server,
        mw.load(str(server.http.base_url)) as model,
    ):
        yield model


@every_case
def test_a_case(model, case):
    case(model, ("quote",))


def test_scores_are_the_engines(model):
    verdict = model.classify(REVIEW, ["so so", "so good", "bad"])
    assert verdict.probabilities == pytest.approx(REVIEW_SCORES, abs=0.02)
