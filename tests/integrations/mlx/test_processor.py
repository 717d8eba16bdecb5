"""The processor without its host, on NumPy arrays. The functions below call it as mlx-lm does."""

from types import SimpleNamespace

import numpy as np
import pytest

import maskwright as mw
from maskwright.integrations.mlx import ConstraintLogitsProcessor, seams


def best(processor, tokens):
    token = int(processor(np.array(list(tokens)), np.zeros((1, 260), np.float32)).argmax())
    return "$" if token == 256 else chr(token)


def speculative_generate_step(processor, calls, max_tokens=-1):
    return "".join([best(processor, tokens) for tokens in calls])


class TokenBuffer:
    pass


def _step(self, processor, rows):
    chosen = ""
    for e in range(len(rows)):
        chosen += best(processor, rows[e])
    return chosen


@pytest.fixture(autouse=True)
def host(monkeypatch):
    monkeypatch.setattr(seams, "_MODULE", __name__)
    monkeypatch.setattr(seams, "check", lambda: None)


@pytest.fixture
def processor(byte_vocabulary):
    return ConstraintLogitsProcessor(mw.Compiler(byte_vocabulary).compile(mw.Regex("a(bx|cy)")))


def test_tokens_may_step_back_and_go_past_the_end(processor):
    ended = [*b"?acy", 256]
    calls = [b"?", b"?a", b"?ab", b"?", b"?a", b"?ac", b"?acy", ended, [*ended, 256], b"?ac"]
    assert speculative_generate_step(processor, calls) == "abxaby$$$y"


def test_a_prompt_that_extends_the_last_one_starts_a_new_output(processor):
    assert speculative_generate_step(processor, [b"?", b"?a"]) == "ab"
    assert speculative_generate_step(processor, [b"?a", b"?aa"]) == "ab"


def test_the_sequences_of_a_batch_are_kept_apart(processor):
    batch = SimpleNamespace(_token_context=[TokenBuffer(), TokenBuffer()], max_tokens=[9, 9])
    steps = [[b"?", b"?a"], [b"?a", b"?aa"], [b"?ab", b"?aac"]]
    assert [_step(batch, processor, rows) for rows in steps] == ["aa", "bb", "xy"]


def test_a_batch_of_an_unknown_version_is_refused(processor):
    with pytest.raises(RuntimeError, match="version of mlx-lm is not supported"):
        _step(SimpleNamespace(), processor, [b"?"])


def test_a_loop_of_ones_own_is_followed_by_its_tokens(processor):
    calls = [b"??", b"??a", b"??ab", b"??ac", b"!", b"!a"]
    assert "".join(best(processor, tokens) for tokens in calls) == "abxyab"


def test_a_token_against_the_mask_raises(processor):
    with pytest.raises(RuntimeError, match="token 122 was sampled after 1 tokens"):
        speculative_generate_step(processor, [b"?", b"?az"])
