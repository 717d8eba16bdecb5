"""Constraints whose cached parts seldom come up twice: their masks are exact, and small."""

import json
import random
import re

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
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
    "two classes": (
        mw.Grammar('root ::= (a | b)*\na ::= [a-m] | "(" root ")"\nb ::= [^a-m()] | ";" root ";"'),
        "a (z) ;the;",
    ),
    "one line": (mw.Grammar(EMPHASIS.replace("[^*]", r"[^*\n]")), "a **b *c* d** e"),
    "text that overlaps the markup": (
        mw.Grammar(EMPHASIS.replace("[^*]", "[a-z *]")),
        "a **b *c* d** e",
    ),
    "escapes": (mw.Grammar('root ::= ([^;*] | ";" . | "*" root "*")+'), "a ;* *b;;*"),
    "guarded characters": (
        mw.Grammar('start: (ANY | note)*\nnote: "(*" (note | ANY)* "*)"\nANY: /./'),
        "a (b) (* c (* d *) * *) e",
    ),
    "far count of a rule": (
        mw.Grammar('root ::= ([^()] | "(" root ")"){2,90} ";"'),
        "a(b ;)" + PROSE + ";",
    ),
    "near count of a rule": (
        mw.Grammar('root ::= ([^()] | "(" root ")"){1,9} ";"'),
        "a (bc;) de f;",
    ),
    "growing stacks": (
        mw.Grammar('root ::= root root root | root root | [^;] | ";" root ";"'),
        "ab ;c; d",
    ),
    "recursion around characters": (mw.Grammar('root ::= . root . | ""'), "héllo there."),
    "counted texts in rounds": (
        mw.Grammar('root ::= ([^*]{2,25} | "**" root "**"){1,4}'),
        "a thin **reed** there. On its end: tea and ink; ore",
    ),
    "counted lines, and lengths": (
        strings(pattern=r"^.{1,30}(\n.{1,30}){0,2}$", minLength=45, maxLength=70),
        json.dumps([PROSE[:29] + "\n" + PROSE[:29] + "\nsome more"]),
    ),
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
    "banned words, two counts": (mw.Regex(BANNED + r".{5,20}\. .{30,90}"), PROSE),
    "banned words, count in the pattern": (
        strings(pattern=f"^{BANNED}.{{40,79}}$"),
        json.dumps([PROSE]),
    ),
    "a count before a comma": (mw.Regex(r"(.{0,12},){2,9}.{0,6}"), "a thin reed,, tea, ink"),
    "many states": (mw.Regex(r".*[aeiou].{6}"), "a thin reed, there. Ok"),
    "no long run": (strings(**{"not": {"pattern": "[a-z ]{32}"}}), json.dumps([PROSE])),
}


@pytest.fixture(scope="module")
def compiler(llama3_vocabulary):
    """Enough tokens for several blocks, some long, and some that cross into the markup."""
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


_CLASSES = [".", "[^;]", "[^*(]", "[a-z]", "[a-m ]", "[0-9]", "[^ -~]", "[ .,]"]
_WORDS = ["*", "**", "(", ")", ";", ". ", "the", "in", " "]


def random_pattern(rng):
    """Counted classes with words between them that the classes may also match."""
    parts = [rng.choice(["", "", BANNED, "(?!.*(ab|er))", "(?=.*1)"])]
    for _ in range(rng.randint(1, 2)):
        least = rng.choice([0, 0, 1, 5, 26])
        count = rng.choice(["*", f"{{{least},{least + rng.choice([0, 3, 20, 40, 200])}}}"])
        part = rng.choice(_CLASSES) + count + re.escape(rng.choice(["", *_WORDS]))
        parts.append(part if parts[0] else rng.choice(["{}", "({}){{1,30}}"]).format(part))
    pattern = "".join(parts)
    return rng.choice([mw.Regex(pattern), strings(pattern=f"^{pattern}$")])


def random_grammar(rng):
    """Text with markup that nests, and that may also be read as text."""

    def alternative():
        opening, closing = map(json.dumps, rng.choices(_WORDS, k=2))
        text = rng.choice(_CLASSES) + rng.choice(["", "", "+", "{1,3}"])
        return rng.choice([text, f"{opening} {text}", f"{opening} root {closing}"])

    rounds = rng.choice(["*", "+", "{1,4}", "{2,200}"])
    items = [rng.choice(_CLASSES), '"(" root ")"', *(alternative() for _ in range(2))]
    ending = rng.choice(["", '";"'])
    return mw.Grammar(f"root ::= item{rounds} {ending}\nitem ::= {' | '.join(items)}")


@pytest.mark.parametrize("make", [random_pattern, random_grammar])
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_masks_equal_the_reference_for_random_constraints(compiler, make, seed):
    rng, vocabulary = random.Random(seed), compiler.vocabulary
    constraint = make(rng)
    try:
        matcher = compiler.compile(constraint).matcher()
    except mw.ConstraintError:  # A lookahead can ban all that its pattern has.
        reject()
    tokens = []
    for _ in range(6):
        allowed = mask_of(matcher, vocabulary)
        wrong = allowed ^ reference_mask(constraint, vocabulary, tokens)
        assert not wrong, (
            constraint,
            vocabulary.decode(tokens),
            vocabulary.decode(sorted(wrong)[:1]),
        )
        if not (choices := sorted(allowed - set(vocabulary.eos_token_ids))):
            break
        tokens.append(rng.choice(choices))
        assert matcher.accept(tokens[-1])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("two classes", "a ("),
        ("one line", "a **b"),
        ("text that overlaps the markup", "a **b"),
        ("guarded characters", "(* c ("),
        ("far count of a rule", "a thin"),
        ("banned words, count in the pattern", '["a th'),
        ("many states", "a thin"),
    ],
)
def test_masks_equal_the_reference_on_a_real_vocabulary(llama3_compiler, name, text):
    constraint, vocabulary = CASES[name][0], llama3_compiler.vocabulary
    matcher, tokens = llama3_compiler.compile(constraint).matcher(), vocabulary.encode(text)
    assert all(map(matcher.accept, tokens))
    assert mask_of(matcher, vocabulary) == reference_mask(constraint, vocabulary, tokens)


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
