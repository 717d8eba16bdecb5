"""Where the walk takes too much work, the sweep makes the mask, and makes the same one."""

import random

import pytest
from reference import mask_of, reference_mask, start

import maskwright as mw

COSTLY = {
    "recursion around characters": ('root ::= . root . | ""', "héllo there, friend."),
    "a small count of a rule": ('root ::= ([^()] | "(" root ")"){1,20} ";"', "ab(cd (e;) f;) gh;"),
    "counted markup": (
        'root ::= span{1,200}\nspan ::= [^*_] | "*" span{1,50} "*" | "_" span{1,50} "_"',
        "Some *very _bold_ text* and more words.",
    ),
    "literals among the characters": (
        'root ::= [^;] root ("a" | "abc" | [^;]) | ";"',
        "to be; abc ab",
    ),
}


@pytest.mark.parametrize("name", COSTLY)
def test_costly_grammars_get_exact_masks_on_a_real_vocabulary(llama3_compiler, name):
    source, text = COSTLY[name]
    constraint, vocabulary = mw.Grammar(source), llama3_compiler.vocabulary
    matcher, tokens = llama3_compiler.compile(constraint).matcher(), vocabulary.encode(text)
    for token in tokens[:-1]:
        assert token in mask_of(matcher, vocabulary), matcher.error
        assert matcher.accept(token)
    assert mask_of(matcher, vocabulary) == reference_mask(constraint, vocabulary, tokens[:-1])


@pytest.mark.parametrize("name", ["recursion around characters", "a small count of a rule"])
@pytest.mark.parametrize("seed", range(3))
def test_swept_masks_equal_the_reference_along_random_tokens(tangled_vocabulary, name, seed):
    """With so little work, the walk runs out on this small vocabulary too."""
    rng, constraint, vocabulary = (
        random.Random(seed),
        mw.Grammar(COSTLY[name][0]),
        tangled_vocabulary,
    )
    matcher, tokens = start(vocabulary, constraint, step_work=400_000), []
    for _ in range(8):
        allowed = mask_of(matcher, vocabulary)
        assert allowed == reference_mask(constraint, vocabulary, tokens), matcher.error
        if not (choices := sorted(allowed - set(vocabulary.eos_token_ids))):
            break
        tokens.append(rng.choice(choices))
        assert matcher.accept(tokens[-1])
