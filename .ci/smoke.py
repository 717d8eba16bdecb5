"""Checks an installed Maskwright with NumPy alone, and prints a digest of the masks that it met.

It takes seeded walks through several constraints. The digest is the same on every platform.
"""

import hashlib
import json
import random
import re
import sys

import numpy as np

import maskwright as mw

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "day": {"type": "string", "format": "date"},
        "price": {"type": "number", "minimum": -5, "maximum": 99.5, "multipleOf": 0.25},
        "tags": {"type": "array", "items": {"enum": ["é", "b", 3]}, "uniqueItems": True},
    },
    "required": ["name", "day", "price", "tags"],
    "additionalProperties": False,
}
PATTERN = r"[a-zà-ÿ]{1,20}@(ab|c)+\.[0-9]{2}"
CASES = [
    (mw.JsonSchema(SCHEMA), lambda text: list(json.loads(text)) == SCHEMA["required"]),
    (mw.Regex(PATTERN), lambda text: re.fullmatch(PATTERN, text)),
    (
        mw.Grammar('root ::= "(" root ")" | [a-c]{1,5}'),
        lambda text: text.count("(") == text.count(")"),
    ),
]


def make_vocabulary(rng):
    alphabet = 'abcdenamy0123456789 ",:.-@{}[]()\\é名'
    words = {"".join(rng.choices(alphabet, k=rng.randint(2, 5))).encode() for _ in range(5000)}
    tokens = [b"<eos>", *(bytes([byte]) for byte in range(256)), *sorted(words)]
    return mw.Vocabulary(tokens, eos_token_ids=[0])


def walk(compiled, vocabulary, rng, digest):
    matcher, output = compiled.matcher(), []
    mask = mw.allocate_bitmask(1, vocabulary.size)
    while not matcher.is_accepting:
        matcher.fill_bitmask(mask)
        digest.update(mask.tobytes())
        allowed = [token for token in range(vocabulary.size) if matcher.validate([token])]
        for dtype in (np.float32, np.float16):
            logits = np.zeros(vocabulary.size, dtype)
            mw.apply_bitmask(logits, mask)
            assert np.isfinite(logits).nonzero()[0].tolist() == allowed
        output.append(rng.choice(allowed))
        assert matcher.accept(output[-1])
    return vocabulary.decode(output).decode()


def main():
    rng, digest = random.Random(0), hashlib.sha256()
    vocabulary = make_vocabulary(rng)
    compiler = mw.Compiler(vocabulary, "native")
    for constraint, is_valid in CASES:
        for _ in range(5):
            text = walk(compiler.compile(constraint), vocabulary, rng, digest)
            assert is_valid(text), text
    assert "torch" not in sys.modules
    print(digest.hexdigest())


if __name__ == "__main__":
    main()
