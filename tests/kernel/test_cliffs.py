"""Constraints that need the shortcuts in kernel/masks/: their masks are exact, and small."""

import json
import random

import pytest
from reference import mask_of, reference_mask

import maskwright as mw

EMPHASIS = 'root ::= span+\nspan ::= [^*]+ | "*" span+ "*" | "**" span+ "**"'
BANNED = r"(?!.*\b(the|then|red|in)\b)"
PROSE = "a thin reed, there. On its end: tea and ink; ore in_ a tin. Done: so it rests. "


def strings(**keywords):
    return mw.JsonSchema({"type": "array", "items": {"type": "string", **keywords}})


CASES = {
    "emphasis": (mw.Grammar(EMPHASIS), "a **b *c* d** e ***f*** g"),
    "bold": (mw.Grammar('root ::= ([^*]+ | "**" root "**")+'), "a **b** c **d **e** f** g"),
    "parentheses": (mw.Grammar('root ::= (. | "(" root ")")*'), "a (b (c) d) e)"),
    "right recursion": (mw.Grammar('root ::= [^()] root | "(" root ")" root | ""'), "a (b (c)) d"),
    "guards": (
        mw.Grammar(
            'start: call+\ncall: NAME ["(" start ")"] | "in" NAME | %json {"type": "number"}\n'
            'NAME: /[a-z]+/\n%ignore " "'
        ),
        "ab (in cd e (f) ink) x1 y",
    ),
    "banned words": (mw.Regex(BANNED + ".{1,79}"), PROSE),
    "banned words, least": (mw.Regex(BANNED + ".{60,200}"), PROSE),
    "banned words, inner count": (mw.Regex(BANNED + r".{2,70}\. .{1,30}"), PROSE),
    "banned words in strings": (
        strings(pattern="^" + BANNED, minLength=40, maxLength=79),
        json.dumps([PROSE]),
    ),
    "overlapping counts": (mw.Regex(r".{30,300}\. Done: .{1,26}"), PROSE),
    "nested counts": (mw.Regex(r"(.{1,45}\.){1,40} "), PROSE),
    "counts with exits": (mw.Grammar('root ::= [^;]{25,50} ";" root | " ore" .*'), PROSE),
    "counts in strings": (strings(pattern=r"^.{10,60}\. Done: .{1,30}$"), json.dumps([PROSE])),
    "no long run": (strings(**{"not": {"pattern": "[a-z ]{32}"}}), json.dumps([PROSE])),
}


@pytest.fixture(scope="module")
def compiler(llama3_vocabulary):
    """Enough tokens for scans to be revised, some long, and some that cross into the markup."""
    rng, real = random.Random(0), llama3_vocabulary.tokens[256:128_000]
    tokens = [bytes([byte]) for byte in range(256)] + rng.sample(real, 2500)
    pieces = ["*", "**", "(", ")", "a", " ", ". ", ";", '"', '",', "the", "in", "1", " Done: "]
    tokens += ["".join(rng.choices(pieces, k=rng.randint(2, 6))).encode() for _ in range(500)]
    for size in (18, 23, 24, 25, 26, 31, 32, 33, 40, 63, 64, 65, 70):
        for ending in ("", '"', '"]', ";x", " the "):
            tokens += [
                (start * size)[:size].encode() + ending.encode() for start in ("*", "ab ", PROSE)
            ]
    vocabulary = mw.Vocabulary([*tokens, b"<eos>"], eos_token_ids=[len(tokens)])
    return mw.Compiler(vocabulary, backend="native")


@pytest.mark.parametrize("name", CASES)
def test_masks_equal_the_reference_along_a_text(compiler, name):
    constraint, text = CASES[name]
    matcher, vocabulary = compiler.compile(constraint).matcher(), compiler.vocabulary
    tokens = list(text.encode())
    for at, token in enumerate(tokens):
        allowed = mask_of(matcher, vocabulary)
        if at % 3 == 0 or len(tokens) < 30:
            wrong = allowed ^ reference_mask(constraint, vocabulary, tokens[:at])
            assert not wrong, (text[:at], [vocabulary.tokens[token] for token in wrong][:9])
        assert matcher.accept(token)
    assert matcher.is_accepting


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (mw.Grammar(EMPHASIS), "some **bold** and *slanted* words " * 60),
        (mw.Regex(BANNED + ".{1,1000}"), PROSE * 8),
        (mw.Regex(r".{10,2000}\. Done: .{1,200}"), PROSE * 8),
    ],
)
def test_the_caches_stay_small_on_a_real_vocabulary(llama3_compiler, constraint, text):
    compiled = llama3_compiler.compile(constraint)
    matcher, mask = compiled.matcher(), mw.allocate_bitmask(1, llama3_compiler.vocabulary.size)
    for token in llama3_compiler.vocabulary.encode(text):
        matcher.fill_bitmask(mask)
        assert matcher.accept(token)
    assert matcher.is_accepting
    assert compiled.nbytes < 8 << 20


def test_matchers_go_on_while_the_stacks_of_others_are_dropped(compiler):
    constraint = mw.Grammar('root ::= ("(" root ")" | "[" root "]")*')
    rng, vocabulary = random.Random(0), compiler.vocabulary
    limits = mw.Limits(constraint_cache_bytes=1 << 20)
    compiled = mw.Compiler(vocabulary, "native", limits=limits).compile(constraint)
    early, sizes = compiled.matcher(), []
    assert all(map(early.accept, b"(("))
    for _ in range(30):
        matcher = compiled.matcher()
        assert all(map(matcher.accept, rng.choices(b"([", k=100)))
        mask_of(matcher, vocabulary)
        sizes.append(compiled.nbytes)
    assert sizes != sorted(sizes) and max(sizes) <= limits.constraint_cache_bytes
    assert mask_of(early, vocabulary) == reference_mask(constraint, vocabulary, list(b"(("))
