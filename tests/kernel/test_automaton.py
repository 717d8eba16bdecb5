"""The automaton alone makes the same masks as the reference, whatever the constraint."""

import random

import pytest
from kernel.test_cliffs import CASES, compiler  # noqa: F401
from kernel.test_masks import CONSTRAINTS, check, pick
from reference import mask_of, reference_mask

import maskwright as mw
from maskwright.backends.native import NativeBackend


def backend(vocabulary, credit):
    """With no credit the automaton makes every mask, and with a little it takes over midway."""
    made = NativeBackend(vocabulary, mw.Limits())
    made.credit = credit
    return made


@pytest.fixture(scope="module")
def backends(tangled_vocabulary):
    return [backend(tangled_vocabulary, credit) for credit in (0, 2000)]


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_along_random_tokens(backends, tangled_vocabulary, name):
    rng, constraint, tokens = random.Random(name), CONSTRAINTS[name], []
    alone, midway = (each.compile(constraint).matcher() for each in backends)
    for _ in range(20):
        allowed = check(alone, constraint, tangled_vocabulary, tokens)
        assert mask_of(midway, tangled_vocabulary) == allowed
        if (token := pick(rng, allowed, tangled_vocabulary)) is None:
            break
        assert alone.accept(token) and midway.accept(token)
        tokens.append(token)


@pytest.mark.parametrize("name", CASES)
def test_along_a_text_it_agrees_with_the_cached_parts(compiler, name):  # noqa: F811
    (constraint, text), vocabulary = CASES[name], compiler.vocabulary
    alone, parts = (backend(vocabulary, n).compile(constraint).matcher() for n in (0, 1 << 40))
    for at, token in enumerate(text.encode()):
        assert mask_of(alone, vocabulary) == mask_of(parts, vocabulary), text[:at]
        assert alone.accept(token) and parts.accept(token)


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (mw.Grammar('root ::= . root . | ""'), "héllo there"),
        (mw.Regex(r"(?u)(\w{1,20}\W{0,3}){1,3}"), "naïve 東京 words"),
        (mw.Regex(r"(?!.*(東京|é\b)).{1,40}。"), "to 東"),
        (mw.Regex("(?!.{100})x([a-z]*Q{500}|1)"), ""),
        (mw.Regex("(?!.{100})x(.*Q{500}|1)"), ""),
        (mw.JsonSchema({"type": "string", "pattern": "^(.*Q{500}|1)$", "maxLength": 100}), ""),
    ],
)
def test_on_a_real_vocabulary(llama3_vocabulary, constraint, text):
    matcher, tokens = backend(llama3_vocabulary, 0).compile(constraint).matcher(), []
    for token in llama3_vocabulary.encode(text):
        assert token in mask_of(matcher, llama3_vocabulary) and matcher.accept(token)
        tokens.append(token)
    expected = reference_mask(constraint, llama3_vocabulary, tokens)
    assert mask_of(matcher, llama3_vocabulary) == expected
