"""Random regexes and grammars: a peer's masks are native's, or for llguidance's lexer a subset."""

import random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import maskwright as mw
from maskwright.backends.catalog import PEERS
from maskwright.errors import UnsupportedError

COUNTS = st.sampled_from(["?", "*", "+", "{2}", "{0,3}", "{2,}"])


def expressions(atoms, separator):
    def grow(inner):
        return st.one_of(
            st.builds(f"{{}}{separator}{{}}".format, inner, inner),
            st.builds("({}|{})".format, inner, inner),
            st.builds("({}){}".format, inner, COUNTS),
        )

    return st.recursive(st.sampled_from(atoms), grow, max_leaves=7)


PATTERNS = expressions(["a", "b", "ab", "[a-c]", "[^b]", "é", "()", "[é-ḁ]"], "")
REGEXES = st.one_of(
    PATTERNS, st.builds("(?{}{}){}".format, st.sampled_from("=!"), PATTERNS, PATTERNS)
)
GRAMMARS = st.builds(
    'root ::= {}\nnest ::= "(" {} ")" | "a"'.format,
    *[expressions(['"a"', '"ab"', "[^b]", '""', "nest", "nest"], " ")] * 2,
)


@pytest.fixture(scope="module")
def compiler():
    merged = [b"aa", b"ab", b"ba", b"abc", b"a)", b"((", b"\xa9a", b"a\xc3"]
    tokens = [*(bytes([byte]) for byte in range(256)), b"<eos>", *merged]
    return mw.Compiler(mw.Vocabulary(tokens, eos_token_ids=[256]))


def masks_along_a_walk(compiler, constraint, backend):
    """Pairs of the peer's allowed tokens and native's."""
    try:
        native = compiler.compile(constraint, "native").matcher()
    except mw.ConstraintError:
        assume(False)
    peer, rng = compiler.compile(constraint, backend).matcher(), random.Random(0)
    mask = mw.allocate_bitmask(2, compiler.vocabulary.size)
    for _ in range(12):
        peer.fill_bitmask(mask, 0)
        native.fill_bitmask(mask, 1)
        if peer.error and isinstance(constraint, mw.Grammar) and backend == "guidance":
            return  # Its lexer took a wrong turn, and the matcher says so.
        bits = np.unpackbits(mask.view(np.uint8), axis=1, bitorder="little")
        theirs, ours = (set(np.flatnonzero(row).tolist()) for row in bits)
        yield theirs, ours
        telling = [token for token in theirs if token > 256 or chr(token) in "abc()\xc3\xa9"]
        token = rng.choice(sorted(telling or theirs))
        assert peer.accept(token) and native.accept(token)


@pytest.mark.parametrize("backend", PEERS)
@settings(max_examples=60)
@given(REGEXES)
def test_a_regex_has_natives_masks(compiler, backend, pattern):
    for theirs, ours in masks_along_a_walk(compiler, mw.Regex(pattern), backend):
        assert theirs == ours


@pytest.mark.parametrize("backend", ["guidance", "xgrammar"])
@settings(max_examples=60)
@given(GRAMMARS)
def test_a_grammar_allows_nothing_that_native_blocks(compiler, backend, grammar):
    for theirs, ours in masks_along_a_walk(compiler, mw.Grammar(grammar), backend):
        assert theirs <= ours if backend == "guidance" else theirs == ours


@pytest.mark.parametrize("pattern", ["[ab]*a[ab]{40}", "a{100000}"])
def test_outlines_refuses_an_automaton_with_too_many_states(compiler, pattern):
    with pytest.raises(UnsupportedError, match="automaton_work"):
        compiler.compile(mw.Regex(pattern), "outlines")


def test_outlines_builds_no_automaton_for_a_search(compiler):
    """As a search, this regex has 2**40 states."""
    matcher = compiler.compile(mw.Regex("a.{40}"), "outlines").matcher()
    assert matcher.validate([*b"a" * 41, 256]) == 42


@pytest.mark.parametrize("last", ["%json {}", '%regex {"substring_chars": "ab"}'])
def test_guidance_refuses_a_chain_of_rules_that_would_overflow_its_stack(compiler, last):
    chain = "".join(f'r{n}: "a" r{n + 1} "b" | "(" r0 ")"\n' for n in range(4000))
    with pytest.raises(UnsupportedError):
        compiler.compile(mw.Grammar(f"start: r0\n{chain}r4000: {last}"), "guidance")
