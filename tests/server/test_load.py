"""`maskwright.load` on the built-in engine and on our own server, which agree."""

import pytest
from model_cases import REVIEW, REVIEW_SCORES, every_case

import maskwright as mw


@pytest.fixture(scope="module")
def engine(smol_name):
    with mw.load(smol_name, max_model_len=1024) as model:
        yield model


@pytest.fixture(scope="module")
def remote(server):
    with mw.load(f"{server.url}/v1", api_key=server.key) as model:
        yield model


@every_case
def test_the_engine(engine, case):
    case(engine, ())


@every_case
def test_the_server(remote, case):
    case(remote, ())


def test_greedy_answers_and_scores_agree(engine, remote):
    options = {"temperature": 0, "max_tokens": 12, "finish_within_budget": True}
    here, there = (
        model.generate("Name birds.", list[str], **options) for model in (engine, remote)
    )
    assert (here.text, here.is_complete) == (there.text, True) and here.parsed == there.parsed
    for model in (engine, remote):
        verdict = model.classify(REVIEW, ["so so", "so good", "bad"])
        assert verdict.probabilities == pytest.approx(REVIEW_SCORES, abs=1e-3)
