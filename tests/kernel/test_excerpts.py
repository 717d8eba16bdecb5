"""Excerpts in the kernel, held to a list of all of a text's excerpts."""

import json
import pickle
import random
import re
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import mask_of, reference_mask

import maskwright as mw
from maskwright import _kernel
from maskwright.languages.budget import Budget
from maskwright.languages.regex import parse_pattern
from maskwright.languages.regex.excerpts import quotes, substrings
from maskwright.limits import Limits
from maskwright.program import regular
from maskwright.program.regular import UNBOUNDED
from maskwright.program.solver import Solver

chunk_lists = st.lists(st.text("ab é", max_size=3), max_size=24)
PATTERNS = ["", "é", "^a", "b$", "^[ab]+$", r"\ba\b", "^(?!.*ab)", "a.{3}b", "^(?:..)*$", "x"]


def all_substrings(chunks):
    text, cuts = "".join(chunks), list(accumulate(map(len, chunks), initial=0))
    return {text[start:end] for start in cuts for end in cuts}


@settings(max_examples=150)
@given(chunk_lists, st.sampled_from(PATTERNS), st.integers(0, 30), st.integers(0, 6))
def test_substrings_compose_with_patterns_and_lengths(chunks, pattern, least, spread):
    solver, whole = Solver(Limits(automaton_work=10**9)), "".join(chunks)
    language = regular.intersection(
        substrings(chunks, Budget(Limits())), parse_pattern(pattern, Limits())
    )
    expected = set(filter(re.compile(pattern, re.ASCII).search, all_substrings(chunks)))
    assert {text for text in all_substrings(whole) if solver.matches(language, text)} == expected
    for window in ((0, UNBOUNDED), (least, least + spread), (0, spread)):
        fitting = sum(window[0] <= len(text) <= window[1] for text in expected)
        assert solver.count(language, *window, 10**6) == fitting
        assert solver.is_empty(language, *window) == (fitting == 0)


@settings(max_examples=50)
@given(chunk_lists, chunk_lists)
def test_the_substrings_of_two_texts_compose(first, second):
    one, other = (substrings(chunks, Budget(Limits())) for chunks in (first, second))
    ones, others = all_substrings(first), all_substrings(second)
    for language, expected in [
        (regular.intersection(one, other), ones & others),
        (regular.intersection(one, regular.complement(other)), ones - others),
        (regular.union(one, other), ones | others),
        (regular.concat(one, regular.text("-"), regular.repeat(other, 0, 0)), ones),
    ]:
        assert Solver(Limits()).count(language, 0, UNBOUNDED, 10**6) == len(expected)


def test_a_long_text_is_searched_within_the_default_limits():
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshr", k=rng.randint(1, 8))) for _ in range(20_000)]
    text = " ".join([*words[:9000], "to@me", *words[9000:]])
    language, solver = quotes(text, Budget(Limits())), Solver(Limits())
    with_address = regular.intersection(language, parse_pattern("@", Limits()))
    assert not solver.is_empty(with_address, 300, 310)
    assert solver.is_empty(regular.intersection(language, parse_pattern("!", Limits())))
    assert solver.is_empty(language, len(text) + 1) and not solver.is_empty(language, len(text))
    assert 1000 < solver.count(language, 0, UNBOUNDED, 1 << 31) < len(words) ** 2
    assert (
        solver.count(regular.intersection(language, parse_pattern("ee", Limits())), 0, 80, 999)
        == 999
    )


@pytest.mark.parametrize("rules", [{}, {"minLength": 6, "maxLength": 9}, {"pattern": "[0-9]"}])
def test_masks_equal_the_reference(tangled_compiler, tangled_vocabulary, rules):
    text, rng = 'a "b" 東é\n\\ ab, id: 1.0 a b (x) abc e1 a "b', random.Random(0)
    items = {"type": "string", "x-quote-from": text} | rules
    schema = {"type": "array", "items": items, "uniqueItems": True, "minItems": 4}
    constraint = mw.JsonSchema(schema, whitespace="compact")
    matcher, tokens = tangled_compiler.compile(constraint).matcher(), []
    while len(tokens) < 25 and not matcher.is_accepting:
        mask = mask_of(matcher, tangled_vocabulary)
        assert mask == reference_mask(constraint, tangled_vocabulary, tokens)
        tokens.append(rng.choice(sorted(mask)))
        assert matcher.accept(tokens[-1])
    values = json.loads(tangled_vocabulary.decode([*tokens, *matcher.completion()]))
    assert len(set(values)) == len(values) >= 4 and all(value in text for value in values)


def test_a_word_that_the_vocabulary_cannot_spell_is_never_started():
    vocabulary = mw.Vocabulary([b'"', b"a", b"b", b" ", b"<eos>"], eos_token_ids=[4])
    schema = {"type": "string", "x-quote-from": "b aé"}
    matcher = mw.Compiler(vocabulary, "native").compile(mw.JsonSchema(schema)).matcher()
    for token in (0, 2, 0):
        assert mask_of(matcher, vocabulary) == {token} and matcher.accept(token)


def test_languages_share_their_text_even_after_pickling():
    language = quotes("one text " * 1000, Budget(Limits()))
    assert quotes("one text " * 1000, Budget(Limits())) is language
    codes = [regular.intersection(language, regular.text(word)).code for word in ("one", "text")]
    first, second = pickle.loads(pickle.dumps(codes))
    assert len(first) < 200 and first.texts[0].automaton is second.texts[0].automaton
    assert not _kernel.Solver(10**6).is_empty(first, 3, 3)


def test_the_kernel_checks_what_it_is_given():
    for words in (b"", b"abc", b"\xff\xff\xff\xff"):
        with pytest.raises(ValueError, match="a text"):
            _kernel.SuffixAutomaton(words)
    with pytest.raises(ValueError, match="lacks the text"):
        _kernel.Solver(1000).is_empty(bytes(memoryview(quotes("a", Budget(Limits())).code)), 0, 1)
