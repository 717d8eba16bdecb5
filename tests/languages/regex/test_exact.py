"""Python's and Rust's dialects, held to the engines themselves."""

import re
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic_core import SchemaError, SchemaValidator, core_schema

from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.languages.budget import Budget
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.source import Source
from maskwright.limits import Limits
from maskwright.program.solver import Solver

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

# The Kelvin sign, an Arabic digit, a combining accent, and what only some engines call a space.
CHARACTERS = "akK\u212aø٣\u0301]-\n\r\x1c"
TEXTS = ["".join(text) for n in range(3) for text in product(CHARACTERS, repeat=n)]
TEXTS += map("".join, product("aø-\n", repeat=3))
ATOMS = ["a", "k", "Ø", "-", r"\n", ".", "[a-k]", "[^a]", "[]a]", r"\w", r"\W", r"\d", r"\s", " "]
ATOMS += ["[a-z&&[^aeiou]]", "[[:alpha:]]", r"[\w--a]", r"\pL", "a{,2}", "^", "$", r"\A", r"\b"]
ATOMS += [r"\B", r"\Z", r"\z", "(?m:$)", "(?<!a)", r"(?-u:\w)", r"(?a:\w)", "^", "$"]
WRAPPERS = ["(%s)", "(?!%s)", "(?i:%s)", "(?s:%s)", "(?x:%s)", "(?:%s)*", "(?:%s)+?", "(?:%s){2}"]
bodies = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("".join)
        | st.lists(inner, min_size=2, max_size=2).map("|".join)
        | st.builds(str.__mod__, st.sampled_from(WRAPPERS), inner)
    ),
    max_leaves=6,
)
patterns = st.builds(str.__add__, st.sampled_from(["", "", "(?i)", "(?m)"]), bodies)


def validator(pattern, dialect):
    if dialect is Dialect.PYTHON:
        return re.compile(pattern).fullmatch
    engine = "rust-regex" if dialect is Dialect.RUST_SEARCH else "python-re"
    schema = core_schema.str_schema(pattern=pattern, regex_engine=engine)
    return SchemaValidator(schema).isinstance_python


def admitted(pattern, dialect, texts):
    language, solver = parse_dialect(Source(pattern, Budget(Limits())), dialect), Solver(Limits())
    return [text for text in texts if solver.matches(language, text)]


@pytest.mark.parametrize("dialect", [Dialect.PYTHON, Dialect.PYTHON_SEARCH, Dialect.RUST_SEARCH])
@settings(max_examples=100)
@given(pattern=patterns)
def test_a_pattern_means_what_its_engine_says(dialect, pattern):
    try:
        is_valid = validator(pattern, dialect)
    except (re.error, SchemaError):
        with pytest.raises(ConstraintError):
            admitted(pattern, dialect, [])
        return
    try:
        found = admitted(pattern, dialect, TEXTS)
    except UnsupportedError:
        assume(False)
    assert found == list(filter(is_valid, TEXTS))


@pytest.mark.parametrize("dialect", [Dialect.PYTHON_SEARCH, Dialect.RUST_SEARCH])
@pytest.mark.parametrize("pattern", [r"\w", "(?i)[^a-zσ]", r"(?x)[a b]", r"\bø\b", r"(?m)^\d*$"])
def test_classes_follow_the_engines_own_unicode(dialect, pattern):
    texts = [*"ſıİςΣ ø", *map(chr, [*range(0, 0xD800, 97), *range(0xE000, 0x34000, 97)])]
    assert admitted(pattern, dialect, texts) == list(filter(validator(pattern, dialect), texts))


@pytest.mark.parametrize("pattern", [r"\<a", r"a\b{end}", "a{1, 2}", "a++", "(?x)a\u2003b"])
def test_rust_syntax_that_is_not_read_is_refused(pattern):
    validator(pattern, Dialect.RUST_SEARCH)
    with pytest.raises(UnsupportedError):
        admitted(pattern, Dialect.RUST_SEARCH, [])
