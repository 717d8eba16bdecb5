"""Random regexes mean what they mean to Python's `re`, matched whole and searched for."""

import re
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from text_outputs import COMPILER, outputs_up_to

import maskwright as mw
from maskwright.errors import UnsupportedError
from maskwright.languages.regex import parse_pattern
from maskwright.limits import Limits
from maskwright.program.solver import Solver

ALPHABET, LENGTH = "aB-\n", 4
TEXTS = ["".join(text) for n in range(LENGTH + 1) for text in product(ALPHABET, repeat=n)]
ATOMS = ["a", "B", "b", "-", "aB", "\n", ".", "[a-]", "[^a]", r"\w", r"\W", r"\s", "(?:)"]
ASSERTIONS = ["^", r"\Z", r"\b", r"\B", "(?m:^)", "(?m:$)", "(?<!a)", "(?<=aB)", r"(?<=\W)"]
WRAPPERS = ["(%s)", "(?=%s)", "(?!%s)", "(?i:%s)", "(?s:%s)"]
WRAPPERS += [
    f"(?:%s){counts}" for counts in ("*", "+", "?", "*?", "{2}", "{0,2}", "{2,}", "{1,3}?")
]

patterns = st.recursive(
    st.sampled_from(ATOMS * 2 + ASSERTIONS),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("".join)
        | st.lists(inner, min_size=2, max_size=3).map("|".join)
        | st.builds(str.__mod__, st.sampled_from(WRAPPERS), inner)
    ),
    max_leaves=10,
)


def in_python(pattern):
    # Before 3.14, Python's \B never matches in an empty text.
    return re.compile(pattern.replace(r"\B", r"(?!\b)"), re.ASCII)


@settings(max_examples=200)
@given(patterns)
def test_a_regex_admits_the_texts_that_match_whole(pattern):
    expected = set(filter(in_python(pattern).fullmatch, TEXTS))
    try:
        compiled = COMPILER.compile(mw.Regex(pattern))
    except UnsupportedError:
        assume(False)
    except mw.ConstraintError:
        assert expected == set()
    else:
        assert outputs_up_to(compiled, ALPHABET, LENGTH) == expected


@settings(max_examples=200)
@given(patterns)
def test_a_pattern_admits_the_texts_in_which_a_search_succeeds(pattern):
    try:
        language, solver = parse_pattern(pattern, Limits()), Solver(Limits())
    except UnsupportedError:
        assume(False)
    found = [text for text in TEXTS if solver.matches(language, text)]
    assert found == list(filter(in_python(pattern).search, TEXTS))


@pytest.mark.parametrize(
    "pattern",
    ["(.{1,3}B){1,3}", "(a{2,3}B?){2,3}", "([aB]{0,2}a){2,4}B{1,2}", "(.{1,2}(?!aa)B){1,4}a{0,2}"],
)
def test_nested_counts_keep_every_way_to_split_a_text(pattern):
    texts = ("".join(text) for n in range(11) for text in product("aB", repeat=n))
    expected = set(filter(in_python(pattern).fullmatch, texts))
    assert outputs_up_to(COMPILER.compile(mw.Regex(pattern)), "aB", 10) == expected
