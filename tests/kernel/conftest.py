"""A vocabulary that is small enough to try whole, and harder than any real one."""

import random

import pytest

import maskwright as mw

# Joined at random, these make tokens that cross many frames, keys and escapes at once.
FRAGMENTS = [
    *'{}[]",:\\/ \n-.0129abcex_@',
    *['"', '"', '":', '",', ',"', '"a"', '"b"', "\\u00", "61", "\\ud83c", "\\udf32", "\\n"],
    *["true", "null", "é", "東", "id", "1.0", "e1", "  ", "(", ")", "+", "<f", ">"],
]


@pytest.fixture(scope="session")
def tangled_vocabulary(llama3_vocabulary):
    rng = random.Random(0)
    real = llama3_vocabulary.tokens[256:128_000]
    tokens = [bytes([byte]) for byte in range(256)] + rng.sample(real, 1500)
    for _ in range(3000):
        text = "".join(rng.choices(FRAGMENTS, k=rng.randint(2, 5))).encode()
        tokens.append(text[rng.choice([0, 0, 1]) : rng.choice([None, None, -1])])
    tokens += [b'a":1,"a"', b'{"a":1,"b":2,"a"', b'["a","b","a"]', b"[1,2,1.0]", b"", b"<|x|>"]
    size = len(tokens)
    return mw.Vocabulary(
        [*tokens, b"<eos>"], eos_token_ids=[size], special_token_ids=[size - 1], size=size + 40
    )


@pytest.fixture(scope="session")
def tangled_compiler(tangled_vocabulary):
    return mw.Compiler(tangled_vocabulary, backend="native")


@pytest.fixture(scope="session")
def llama3_compiler(llama3_vocabulary):
    return mw.Compiler(llama3_vocabulary, backend="native")
