"""Sweeps equal the reference, on the parts of them that only a real vocabulary reaches."""

import json
import random

import pytest
from kernel.test_automaton import backend
from reference import mask_of, reference_mask

import maskwright as mw

WORDS = "|".join("".join(random.Random(at).choices("aeinorstl", k=3 + at % 4)) for at in range(60))
IDEOGRAPHS = "|".join(chr(0x4E00 + 7 * at) + "的" for at in range(40))


def string(pattern, **lengths):
    return mw.JsonSchema({"type": "string", "pattern": pattern, **lengths})


CASES = {
    "remembered blocks": (mw.Regex(f"(?!.*({WORDS})).*"), ["x", "xa", "xes", "x to"]),
    "remembered blocks, near a length": (
        string(f"^(?!.*({WORDS}))", maxLength=40),
        ['"x', '"xa', '"xes', '"' + "x" * 25 + "n"],
    ),
    "many wide symbols": (mw.Regex(f"(?!.*({IDEOGRAPHS})).{{1,30}}"), ["a一"]),
    "a loop that is counted": (
        string(r"^(.{0,30}\n?){1,3}$", minLength=50, maxLength=80),
        ['"a', '"' + "a" * 45, '"' + "a" * 70],
    ),
    "a least count that is far": (string("[a-z_-]{162}"), ['"a', '"' + "a" * 150]),
    "a text that starts inside tokens": (
        mw.Grammar('root ::= (" " word)+\nword ::= [a-z]{2,25} | [A-Z] "." root'),
        ["", " ab"],
    ),
    "most tokens leave": (
        mw.Grammar("root ::= (small | name)+\nsmall ::= [a-z ]+\nname ::= [A-Z] [a-z]{3} root?"),
        ["a"],
    ),
    "digits under bounds": (
        mw.JsonSchema({"type": "number", "minimum": -12.5, "maximum": 4737.25}),
        ["", "-1", "4", "4737.", "0.0"],
    ),
    "digits under a step": (
        mw.JsonSchema({"type": "integer", "multipleOf": 7, "maximum": 5000}),
        ["", "4"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_on_a_real_vocabulary(llama3_compiler, name):
    (constraint, texts), vocabulary = CASES[name], llama3_compiler.vocabulary
    both = [llama3_compiler.compile(constraint), backend(vocabulary, 0).compile(constraint)]
    for text in texts:
        tokens = vocabulary.encode(text)
        expected = reference_mask(constraint, vocabulary, tokens)
        for compiled in both:
            matcher = compiled.matcher()
            assert all(map(matcher.accept, tokens))
            wrong = mask_of(matcher, vocabulary) ^ expected
            assert not wrong, (text, [vocabulary.tokens[token] for token in wrong][:9])


PROSE = "Orchard kettle stone lantern. Quarry kettle juniper harbor. " * 4


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (string("^.*[a-z].{20}$", minLength=200, maxLength=700), PROSE),
        (string(r"^(?!.*(amberdelta|stonegrove))(.{1,200}\. ){1,20}$", minLength=219), PROSE),
        (
            string(r"^(?=.*\b(done)\b)(?=.*\b(meant)\b)(.{50,500}: ){1,5}$", maxLength=2000),
            f"{PROSE}done as meant: ",
        ),
        (string(r"^([^,]{1,80}\b)+ ?\b$", minLength=300), PROSE * 2 + "End"),
    ],
)
def test_lengths_take_little_work(llama3_vocabulary, constraint, text):
    compiler = mw.Compiler(llama3_vocabulary, "native", limits=mw.Limits(step_work=4_000_000))
    matcher, mask = compiler.compile(constraint).matcher(), mw.allocate_bitmask(1, 128_256)
    for token in llama3_vocabulary.encode(json.dumps(text)):
        matcher.fill_bitmask(mask)
        assert matcher.accept(token), matcher.error
    assert matcher.is_accepting


@pytest.mark.parametrize(
    "rules",
    [
        'root ::= (text | "*" root "*"){1,300}\ntext ::= [^\\n]+',
        'root ::= span{1,300}\nspan ::= [^*]+ | "*" span{1,30} "*" | "**" span{1,30} "**"',
    ],
)
def test_counted_rounds_that_nest_do_not_multiply(llama3_vocabulary, rules):
    grammar = mw.Grammar(rules)
    compiler = mw.Compiler(llama3_vocabulary, "native", limits=mw.Limits(step_work=20_000_000))
    matcher, mask = compiler.compile(grammar).matcher(), mw.allocate_bitmask(1, 128_256)
    for token in llama3_vocabulary.encode(" words **in bold** and *not*" * 12):
        matcher.fill_bitmask(mask)
        assert matcher.accept(token), matcher.error
    assert matcher.is_accepting
