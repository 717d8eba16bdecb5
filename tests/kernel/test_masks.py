"""Every mask is the one that trying every token gives."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import mask_of, reference_mask

import maskwright as mw

STRING = {"type": "string"}
SMALL = {"type": "integer", "minimum": 0, "maximum": 2}
TREE = {"type": "object", "properties": {"a": {"$ref": "#"}, "b": {"items": {"$ref": "#"}}}}
MANY_KEYS = {
    "type": "object",
    "properties": dict.fromkeys(["b", "a", "ab", "abc", "id", 'a"', "é"], SMALL)
    | {"c": {"$ref": "#"}},
    "required": ["b", "ab"],
}


def unique(items, **more):
    return {"type": "array", "items": items, "uniqueItems": True, **more}


def closed(**fields):
    return keyed(properties=fields, required=[*fields], additionalProperties=False)


def keyed(**keywords):
    return {"type": "object", "additionalProperties": SMALL, **keywords}


SCHEMAS = {
    "anything": True,
    "open object": {"type": "object", "properties": {"a": SMALL, "id": STRING, "é/": {}}},
    "recursive": TREE,
    "short string": {"type": "array", "items": {**STRING, "minLength": 2, "maxLength": 5}},
    "long string": {**STRING, "minLength": 150, "maxLength": 160},
    "pattern and length": {
        **STRING,
        "pattern": "^(ab|c\\d)+[^a]?$",
        "minLength": 5,
        "maxLength": 9,
    },
    "search": {"type": "array", "items": {**STRING, "pattern": "a[0-9]|\\\\"}},
    "counted class": {"type": "array", "items": {**STRING, "pattern": "^\\w{2,7}-.{0,4}$"}},
    "lookahead": {**STRING, "pattern": "^(?!\\.)(?=.*\\d)(?!.*\\.\\.)[a-z0-9.]+\\b@\\S+$"},
    "formats": {"prefixItems": [{**STRING, "format": f} for f in ("uri", "date", "email")]},
    "numbers": {"items": {"type": "number", "minimum": -1.5, "exclusiveMaximum": 120}},
    "steps": {"type": "array", "items": {"type": "number", "multipleOf": 0.12, "maximum": 999}},
    "few keys": keyed(propertyNames={"pattern": "^[ab]{1,2}$"}, minProperties=2),
    "short keys": keyed(propertyNames={"maxLength": 1}),
    "key patterns": keyed(patternProperties={"^a": STRING, "1$": {"type": "null"}}),
    "dependent": keyed(properties={"a": SMALL, "b": SMALL}, dependentRequired={"a": ["b", "c"]}),
    "unique strings": unique(STRING),
    "unique short strings": unique({**STRING, "pattern": "^[ab]?[ab]$"}, minItems=3),
    "unique choices": unique({"enum": ["a", "ab", "b", 1, 12, None]}, minItems=2),
    "unique integers": unique({"type": "integer", "minimum": -1, "maximum": 12}),
    "unique numbers": unique({"anyOf": [{"type": "integer", "maximum": 21}, {"const": 10.0}]}),
    "unique anything": unique(True),
    "unique words": unique({"enum": ["a", "ab", "abc", "b", "b\n", "b\\"]}, minItems=2),
    "unique records": unique({"type": "object", "additionalProperties": {"enum": ["a", "b", 1]}}),
    "unique pairs": unique({"type": "array", "items": {"enum": [1, "a", "ab"]}, "maxItems": 2}),
    "unique closed": unique(closed(a=STRING, b={**STRING, "maxLength": 2}), minItems=2),
    "unique over words": unique(closed(a={"enum": ["a", "ab", "b", "x"]}, b={"enum": ["a", "c"]})),
    "unique word and number": unique(closed(a={"enum": ["a", "ab"]}, b=SMALL)),
    "unique within unique": unique(closed(a=unique(closed(b=SMALL), maxItems=2))),
    "nested counts": {**STRING, "pattern": "^(?=.{1,40}$)(.{1,9}\\.){1,5}[a-z0-9]+$"},
    "word count": {"items": {**STRING, "pattern": "^(\\S+\\s+){0,3}\\S+$", "maxLength": 24}},
    "one word of two": {"items": {**STRING, "oneOf": [{"pattern": "tea"}, {"pattern": "in"}]}},
    "contains": {"type": "array", "items": SMALL, "contains": {"const": 1}, "maxContains": 2},
    "overlap": {"oneOf": [keyed(required=["a"]), keyed(required=["b"]), unique(SMALL)]},
}
CONSTRAINTS = {
    **{name: mw.JsonSchema(schema) for name, schema in SCHEMAS.items()},
    "any order": mw.JsonSchema(SCHEMAS["open object"], key_order="any", whitespace="any"),
    "loose": mw.JsonSchema(MANY_KEYS, key_order="loose"),
    "loose and closed": mw.JsonSchema(MANY_KEYS, key_order="loose", extra_keys="forbid"),
    "compact": mw.JsonSchema(TREE, whitespace="compact", extra_keys="forbid"),
    "regex": mw.Regex("[^α-ω,]{1,12}(,\\p{L}+)*"),
    "no vowel pairs": mw.Regex("(?!.*[aeiou]{2}).{3,12}"),
    "ends inside tokens": mw.Grammar('start: TEXT "n" /[a-z]*/\nTEXT: /[^e]*(e[^rs][^e]*)*er/'),
    "choice": mw.Choice(["a", "ab", "abc\n", "東京", '"a"']),
    "ambiguous": mw.Grammar('root ::= root "+" root | "(" root ")" | [a-z]+ | [0-9]'),
    "words": mw.Grammar('start: (NAME | "id" "(" start ")")+\nNAME: /[a-z_]\\w*/\n%ignore " "'),
    "tag": mw.StructuralTag(
        {"structures": [{"begin": "<f>", "schema": keyed(), "end": ")"}], "triggers": ["<f"]}
    ),
}


def pick(rng, allowed, vocabulary):
    """Mostly a token that moves the structure on, as plain letters are most of any mask."""
    tokens = sorted(allowed - set(vocabulary.eos_token_ids))
    lively = [token for token in tokens if set(vocabulary.tokens[token]) & set(b'",[{<(')]
    short = [token for token in tokens if vocabulary.tokens[token] in b'"abc01,:[{']
    return rng.choice(rng.choice([tokens, lively, short, short]) or tokens) if tokens else None


def check(matcher, constraint, vocabulary, tokens):
    allowed = mask_of(matcher, vocabulary)
    wrong = allowed ^ reference_mask(constraint, vocabulary, tokens)
    if isinstance(constraint, mw.StructuralTag):  # Its free text takes special tokens too.
        wrong -= vocabulary.special_token_ids - set(vocabulary.eos_token_ids)
    assert not wrong, (vocabulary.decode(tokens), [vocabulary.decode([t]) for t in wrong][:9])
    assert allowed and matcher.error is None
    return allowed


@pytest.mark.parametrize("name", CONSTRAINTS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32))
def test_masks_equal_the_reference_through_rollbacks_and_forks(tangled_compiler, name, seed):
    rng, vocabulary, constraint = (
        random.Random(seed),
        tangled_compiler.vocabulary,
        CONSTRAINTS[name],
    )
    matcher, tokens = tangled_compiler.compile(constraint).matcher(), []
    for _ in range(24):
        token = pick(rng, check(matcher, constraint, vocabulary, tokens), vocabulary)
        if token is None or rng.random() < 0.1:
            count = rng.randint(0, min(3, len(tokens)))
            matcher.rollback(count)
            del tokens[len(tokens) - count :]
            continue
        if rng.random() < 0.1:  # What becomes of the original must not touch the copy.
            original, matcher = matcher, matcher.fork()
            original.rollback(len(tokens))
        assert matcher.accept(token)
        tokens.append(token)
    ending = matcher.completion()
    assert matcher.validate([*ending, *vocabulary.eos_token_ids]) == len(ending) + 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("open object", '{"id":'),
        ("open object", '{"id": "x'),
        ("open object", '{"a": 1, "": 2, "x": 3,'),
        ("open object", '{"a": 1, "x": 3, "x'),
        ("open object", '{"a": 1, "x": 3, "\\u007'),
        ("short string", '["a'),
        ("counted class", '["a'),
        ("formats", '["http://a'),
        ("nested counts", '"a.b'),
        ("word count", '["one two three'),
        ("word count", '["one two three fourteen'),
        ("one word of two", '["'),
        ("one word of two", '["tea i'),
        ("unique records", '[{"a": "b", "c": 1}, {"c": 1, "a": "'),
        ("unique records", '[{"a": "b", "cd": 1}, {"a": "b", "c'),
        ("unique closed", '[{"a": "x", "b": "in"}, {"a": "'),
        ("unique closed", '[{"a": "x", "b": "in"}, {"a": "x", "b":'),
        ("unique closed", '[{"a": "x", "b": "in"}, {"a": "x", "b": "'),
        ("unique closed", '[{"a": "x", "b": ""}, {"a": "x", "b": "i"}, {"a": "x", "b": "i'),
        ("unique over words", '[{"a": "ab", "b": "a"}, {"a": "ab", "b": "c"}, {"a": "'),
        ("unique over words", '[{"a": "a", "b": "a"}, {"a": "b", "b": "c"}, {"a": "a", "b": "'),
        (
            "unique word and number",
            '[{"a": "ab", "b": 0}, {"a": "ab", "b": 1}, {"a": "ab", "b": 2}, {"a":',
        ),
        ("unique pairs", '[[1, "a"], [1, "ab"], [1, 1], [1'),
        ("unique within unique", '[{"a": [{"b": 0}, {"b": 1}]}, {"a": [{"b": 0}, {"b":'),
        ("unique integers", "[0, 1, 10, 11, 12, 2,"),
        ("unique integers", "[0, -1, 10, "),
        ("unique integers", "[0, -"),
        ("unique integers", "[10, 11, 1"),
        ("unique words", '["a", "abc", "ab", "b\\n",'),
        ("no vowel pairs", ""),
        ("ends inside tokens", "a"),
        ("regex", ""),
        ("words", "id("),
        ("words", "ab"),
        ("tag", "so"),
    ],
)
def test_masks_equal_the_reference_on_a_real_vocabulary(llama3_compiler, name, text):
    vocabulary = llama3_compiler.vocabulary
    matcher, tokens = llama3_compiler.compile(CONSTRAINTS[name]).matcher(), vocabulary.encode(text)
    assert all(map(matcher.accept, tokens))
    check(matcher, CONSTRAINTS[name], vocabulary, tokens)


@pytest.mark.parametrize("name", ["anything", "unique strings", "search", "words"])
def test_masks_stay_right_when_every_cache_overflows(tangled_vocabulary, name):
    limits = mw.Limits(constraint_cache_bytes=1, vocabulary_cache_bytes=20_000)
    compiled = mw.Compiler(tangled_vocabulary, "native", limits=limits).compile(CONSTRAINTS[name])
    rng, matcher, tokens = random.Random(1), compiled.matcher(), []
    for _ in range(30):
        allowed = check(matcher, CONSTRAINTS[name], tangled_vocabulary, tokens)
        if (token := pick(rng, allowed, tangled_vocabulary)) is None:
            break
        assert matcher.accept(token)
        tokens.append(token)
    matcher.rollback(len(tokens))
    check(matcher, CONSTRAINTS[name], tangled_vocabulary, [])


def test_stacked_optional_frames_stay_within_the_work_limit(llama3_compiler):
    grammar = mw.Grammar('root ::= ([a-z]+ | "(" root ")") ("," root ws)?\nws ::= " "{0,100}')
    vocabulary, matcher = llama3_compiler.vocabulary, llama3_compiler.compile(grammar).matcher()
    tokens = vocabulary.encode("ab," * 30 + "ab")
    assert all(map(matcher.accept, tokens))
    check(matcher, grammar, vocabulary, tokens)
