"""Moving a count into the length bounds changes no text's fate."""

import re
from itertools import product

import pytest

import maskwright as mw
from maskwright.languages.regex import parse_regex
from maskwright.languages.regex.lengths import split_length
from maskwright.program.regular import UNBOUNDED
from maskwright.program.solver import Solver

TEXTS = ["".join(letters) for size in range(7) for letters in product("ab\n", repeat=size)]


@pytest.mark.parametrize(
    ("pattern", "bounds"),
    [
        (r"(?!.*ab).{2,4}", (2, 4)),
        (r"a(?!.*bb)[ab]{1,3}b", (3, 5)),
        (r"(?=.{2,5}$)(?!.*aa)[ab]{0,4}", (2, 4)),
        (r"(?:(?!ab).){3,}", (3, UNBOUNDED)),
        (r"(?=.{2,3})[ab]*", (0, UNBOUNDED)),
        (r"a(?=.{1,2}$)[ab]*", (0, UNBOUNDED)),
        (r"(?!b)a{1,2}b{1,2}", (0, UNBOUNDED)),
        (r"(?!b)(ab|a){1,2}", (0, UNBOUNDED)),
    ],
)
def test_the_language_and_its_bounds_match_what_the_pattern_does(pattern, bounds):
    language, least, most = split_length(parse_regex(pattern, mw.Limits()))
    assert (least, most) == bounds
    solver, expected = Solver(mw.Limits()), re.compile(pattern.replace("$", r"\Z"))
    for text in TEXTS:
        matches = least <= len(text) <= most and solver.matches(language, text)
        assert matches == bool(expected.fullmatch(text)), text
