import numpy as np
import pytest

import maskwright as mw

TOKENS = [b"a", b"\xc3", b"\xa9", b"<pad>", b"</s>"]


def test_it_keeps_what_it_is_given():
    vocabulary = mw.Vocabulary(
        TOKENS, eos_token_ids=np.array([4, 4]), special_token_ids=[3], size=8
    )
    assert vocabulary.tokens == tuple(TOKENS)
    assert vocabulary.size == 8
    assert vocabulary.eos_token_ids == (4,)
    assert vocabulary.special_token_ids == {3, 4}
    assert vocabulary.encode is None


def test_decoding_spells_special_tokens_and_skips_padding():
    vocabulary = mw.Vocabulary(TOKENS, eos_token_ids=[4], size=8)
    assert vocabulary.decode([0, 1, 2, 7, 4]).decode() == "aé</s>"
    for token in (-1, 8):
        with pytest.raises(ValueError, match="outside the vocabulary"):
            vocabulary.decode([token])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eos_token_ids": []}, "no token can end an output"),
        ({"eos_token_ids": [5]}, "eos_token_ids has 5"),
        ({"eos_token_ids": [4], "special_token_ids": [-1]}, "special_token_ids has -1"),
        ({"eos_token_ids": [4], "size": 4}, "size is 4, but there are 5 tokens"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        mw.Vocabulary(TOKENS, **options)


def test_tokens_must_be_bytes():
    with pytest.raises(TypeError, match="token 1 is str"):
        mw.Vocabulary([b"a", "b"], eos_token_ids=[0])
