"""What the fuzzers of regexes, grammars and structural tags hold every constraint to.

Compiling raises nothing but `ConstraintError`. Along any walk, a mask is never empty, what it
allows is accepted, and the output can be completed, unless the matcher reports that it has failed.
"""

import random

import numpy as np

import maskwright as mw
from maskwright.limits import Limits

EOS = 256
VOCABULARY = mw.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), b"<eos>", b"<a>", b"ab", b"b "],
    eos_token_ids=[EOS],
    special_token_ids=[257],
)
LIMITS = Limits(compile_work=5_000, automaton_work=100_000, step_work=500_000, cache_bytes=0)
COMPILER = mw.Compiler(VOCABULARY, "native", limits=LIMITS)


def check(kind, source):
    try:
        matcher = COMPILER.compile(kind(source)).matcher()
    except mw.ConstraintError:
        return
    rng, mask = random.Random(len(source)), mw.allocate_bitmask(1, VOCABULARY.size)
    output = b""
    for _ in range(16):
        matcher.fill_bitmask(mask, 0)
        if matcher.error is not None:
            assert "limit" in matcher.error, matcher.error
            return
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
        assert allowed, f"{output!r} is a dead end"
        token = rng.choice(allowed)
        assert matcher.accept(token) or matcher.error is not None
        if token == EOS:
            output.decode()
            return
        output += VOCABULARY.tokens[token]


def spliced(data, pieces):
    """A text in which each byte from 128 up stands for one of the pieces of syntax."""
    return "".join(chr(byte) if byte < 128 else pieces[byte % len(pieces)] for byte in data)
