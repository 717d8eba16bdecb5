"""Vocabularies that cannot spell everything."""

import json
import string

import pytest
from reference import mask_of, start

import maskwright as mw

ASCII = [char.encode() for char in string.printable]


def toy(*tokens):
    return mw.Vocabulary([*tokens, b"<eos>"], eos_token_ids=[len(tokens)])


def test_no_path_needs_a_byte_that_the_vocabulary_lacks():
    vocabulary = toy(*(bytes([byte]) for byte in b'abc"{}:,1'))
    assert mask_of(start(vocabulary, mw.Regex("ax|b+|c[x-z]")), vocabulary) == {1}
    assert mask_of(start(vocabulary, mw.Choice(["aé", "cab"])), vocabulary) == {2}
    schema = {"properties": {"a": {"const": True}, "bx": {}, "c": {"const": 1}}}
    matcher = start(vocabulary, mw.JsonSchema(schema, extra_keys="forbid"), [4, 3])
    assert mask_of(matcher, vocabulary) == {2}
    with pytest.raises(mw.ConstraintError, match="can spell"):
        start(vocabulary, mw.Regex("a+x"))


def test_smol_is_never_led_to_its_missing_bytes(smol_vocabulary):
    spelled = {token for token in smol_vocabulary.tokens if len(token) == 1}
    missing = next(chr(byte) for byte in range(128) if bytes([byte]) not in spelled)
    matcher = start(smol_vocabulary, mw.Regex(f"a\\x{ord(missing):02x}|b"))
    assert {smol_vocabulary.tokens[t] for t in mask_of(matcher, smol_vocabulary)} == {b"b"}


def test_forced_tokens_need_no_encoder_and_avoid_stop_tokens():
    vocabulary = toy(b"a", b"b", b"ab", b"\xc3", b"\xa9")
    assert start(vocabulary, mw.Regex("abab")).forced_tokens() == [2, 2]
    assert start(vocabulary, mw.Regex("abab"), stops=[2]).forced_tokens() == [0, 1, 0, 1]
    assert start(vocabulary, mw.Regex("éab"), [3]).forced_tokens() == [4, 2]


@pytest.mark.parametrize(
    ("tokens", "constraint", "first", "ending"),
    [
        ("a ab bc", mw.Choice(["abc"]), "a", "abc"),
        ("yes no maybe", mw.Regex("[a-z]+"), "yes no maybe", "yes"),
        ("a ab c bcx bcy", mw.Regex("abc[xy]"), "a", "abcx"),
        ("1 7 - .", mw.JsonSchema({"type": "integer", "minimum": 3, "maximum": 9}), "7", "7"),
        ("caf\xc3 \xa9 a", mw.Regex("café|b"), "caf\xc3", "café"),
        ("\xf0\x9f \x98\x80", mw.Choice(["😀"]), "\xf0\x9f", "😀"),
    ],
)
def test_a_small_vocabulary_has_no_dead_end(tokens, constraint, first, ending):
    vocabulary = toy(*tokens.encode("latin-1").split())
    matcher = start(vocabulary, constraint)
    allowed = {vocabulary.tokens[token] for token in mask_of(matcher, vocabulary)}
    assert allowed == {*first.encode("latin-1").split()}
    assert allowed == {text for at, text in enumerate(vocabulary.tokens) if matcher.validate([at])}
    assert vocabulary.decode(matcher.completion()).decode() == ending
    assert all(map(matcher.accept, matcher.forced_tokens())) and matcher.error is None


@pytest.mark.parametrize(
    ("tokens", "schema"),
    [
        ("1 2 - .", {"type": "integer", "minimum": 3, "maximum": 9}),
        ("[ ] 1", {"type": "array", "items": {"const": 1}, "minItems": 2}),
    ],
)
def test_what_no_tokens_can_spell_is_refused(tokens, schema):
    with pytest.raises(mw.ConstraintError, match="can spell"):
        start(toy(*tokens.encode().split()), mw.JsonSchema(schema))


def test_a_large_vocabulary_with_gaps_fails_rather_than_give_an_empty_mask():
    vocabulary = toy(b"a", b"bc", *(b"c" * size for size in range(2, 600)))
    matcher = start(vocabulary, mw.Regex("ab"), [0])
    assert mask_of(matcher, vocabulary) == {*vocabulary.eos_token_ids}
    assert "no token" in matcher.error


def test_whole_words_are_forced():
    vocabulary = toy(b"hello", b" world", b" there")
    assert start(vocabulary, mw.Choice(["hello world", "hello there"])).forced_tokens() == [0]


@pytest.mark.parametrize(
    ("keywords", "valid"),
    [({}, True), ({"pattern": "^[\\x00-\\x7f]*$"}, False), ({"not": {"const": "é"}}, False)],
)
def test_an_escape_cannot_bring_in_what_a_pattern_forbids(keywords, valid):
    matcher = start(toy(*ASCII), mw.JsonSchema({"type": "string", **keywords}))
    tokens = [ASCII.index(char.encode()) for char in json.dumps("é")]
    assert all(map(matcher.accept, [*tokens, len(ASCII)])) == valid
