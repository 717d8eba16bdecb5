"""Under a pattern and lengths, a prefix is allowed exactly if some valid text starts with it."""

import itertools
import random
import re

import pytest

import maskwright as mw

LETTERS, LONGEST = "ab .", 7
TEXTS = [
    "".join(letters)
    for length in range(LONGEST + 1)
    for letters in itertools.product(LETTERS, repeat=length)
]
LOOKAHEADS = ["", r"(?=.*\bab\b)", "(?!.*ba)", r"(?=.*\.)", "(?=.{3,5}$)", "(?=.*aa)(?=.*bb)"]


def random_pattern(rng):
    def part():
        count = rng.choice(["*", "+", "{2}", "{0,3}", "{2,4}"])
        body = (
            rng.choice([".", "[ab]", "[^a]"]) + count + rng.choice(["", "a", r"\. ", r"\b", " ?"])
        )
        return rng.choice([body, f"({body}){{1,3}}", f"({body})?", f"({body}|b{{5}})"])

    return f"^(?=[ab .]*$){rng.choice(LOOKAHEADS)}{part()}{part()}$"


@pytest.mark.parametrize("seed", range(60))
def test_the_prefixes_are_those_of_the_valid_texts(byte_vocabulary, seed):
    rng = random.Random(seed)
    pattern, least = random_pattern(rng), rng.randint(0, 6)
    most = rng.randint(least, LONGEST)
    valid = [text for text in TEXTS if least <= len(text) <= most and re.match(pattern, text)]
    schema = {"type": "string", "pattern": pattern, "minLength": least, "maxLength": most}
    compiler = mw.Compiler(byte_vocabulary, "native")
    if not valid:
        with pytest.raises(mw.ConstraintError):
            compiler.compile(mw.JsonSchema(schema))
        return
    prefixes = {text[:end] for text in valid for end in range(len(text) + 1)}
    matcher = compiler.compile(mw.JsonSchema(schema)).matcher()
    assert len(matcher.completion()) == 2 + min(map(len, valid))
    for prefix, letter in itertools.product(sorted(prefixes), LETTERS):
        text = f'"{prefix}{letter}'.encode()
        assert (matcher.validate(text) == len(text)) == (prefix + letter in prefixes), pattern
