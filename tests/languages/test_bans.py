"""Giving each part of a regex its own copy of a ban changes no text's fate."""

import random
import re
from itertools import product

import pytest

import maskwright as mw
from maskwright.languages import lower
from maskwright.languages.regex import parse_regex
from maskwright.program.nodes import Text
from maskwright.program.solver import Solver

TEXTS = ["".join(letters) for size in range(6) for letters in product("ab1 ;\n", repeat=size)]
BYTES = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_token_ids=[256])


def is_split(pattern):
    program = lower(mw.Regex(pattern), mw.Limits()).program
    return type(program.nodes[program.root]) is not Text


def admitted(pattern):
    matcher = mw.Compiler(BYTES, "native").compile(mw.Regex(pattern)).matcher()
    return {text for text in TEXTS if matcher.validate([*text.encode(), 256]) > len(text)}


@pytest.mark.parametrize(
    ("pattern", "splits"),
    [
        (r"(?!.*ab).{1,4};.{1,4}", True),
        (r"(?!.*ab)(?!.*1).{0,4}a; b.{0,4}", True),
        (r"(?!.*\b(a|bb)\b)(\S+ ){0,4}\S+", True),
        (r"(?!.*a b)\S+(;[a-z ]{0,4}){0,4}", True),
        (r"(?i)(?![\s\S]*AB).{0,4}\n.{0,4}", True),
        # The words can straddle what stands between the parts.
        (r"(?!.*a b).{1,4} .{1,4}", False),
        (r"(?!.*\ba\b).{1,4}1.{1,4}", False),
        (r"(?!.*ab).{1,4};?.{1,4}", False),
        # The ban covers the first line only, or it is no ban of words.
        (r"(?!.*ab).{1,4}\n.{1,4}", False),
        (r"(?!.*ab$).{1,4};.{1,4}", False),
        (r"(?!.*a\B).{1,4};.{1,4}", False),
        (r"(?!ab).{1,4};.{1,4}", False),
        (r"(?=.*ab).{1,4};.{1,4}", False),
        # The one count becomes a bound on the length.
        (r"(?!.*ab)a;.{1,4}", False),
    ],
)
def test_a_ban_is_split_only_where_no_word_can_straddle(pattern, splits):
    assert is_split(pattern) == splits
    assert admitted(pattern) == set(filter(re.compile(pattern, re.ASCII).fullmatch, TEXTS))


def random_pattern(rng):
    def part(depth):
        count = rng.choice(["", "", "?", "+", "{0,4}", "{1,4}"])
        if depth and rng.random() < 0.4:
            inner = rng.choice(["", "", "|"]).join(part(depth - 1) for _ in range(2))
            return f"({inner}){count}"
        return rng.choice([".", "[ab]", "[ ;]", "a", "1", " ", ";", "(b; a)", "(;a)"]) + count

    word = rng.choice(["ab", "a|bb", "a b", "b;", "a+1", r"\ba\b", r"\bab", r"\b;"])
    return f"(?!.*({word}))" + "".join(part(2) for _ in range(rng.randint(2, 4)))


def test_random_patterns_admit_the_same_texts_split_and_whole():
    """`re` backtracks for minutes on some of these, so the whole pattern's automaton judges."""
    rng, tried = random.Random(0), 0
    while tried < 60:
        pattern = random_pattern(rng)
        whole, solver = parse_regex(pattern, mw.Limits()), Solver(mw.Limits(automaton_work=10**9))
        if not solver.is_empty(whole, most=5) and is_split(pattern):
            expected = {text for text in TEXTS if solver.matches(whole, text)}
            assert admitted(pattern) == expected, pattern
            tried += 1


def test_a_ban_over_long_parts_stays_within_the_work_of_a_step(llama3_vocabulary):
    words = "delve|tapestry|moreover|furthermore|leverage|synergy|paradigm|robust"
    constraint = mw.Regex(rf"(?!.*\b({words})\b)Title: .{{10,80}}; Body: .{{100,1000}}")
    vocabulary, limits = llama3_vocabulary, mw.Limits(step_work=1_000_000)
    matcher = mw.Compiler(vocabulary, limits=limits).compile(constraint).matcher()
    mask = mw.allocate_bitmask(1, vocabulary.size)
    for token in vocabulary.encode("Title: Notes from Tuesday; Body: " + "We met and spoke. " * 9):
        matcher.fill_bitmask(mask)
        assert matcher.accept(token), matcher.error
    assert matcher.is_accepting
    assert matcher.validate(vocabulary.encode("We delve in.")) == 2
