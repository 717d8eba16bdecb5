"""What a native matcher does besides masks: stops, failures, forced text and completion."""

import json

import numpy as np
import pytest
from reference import mask_of

import maskwright as mw

EOS = 256
CAR = {
    "type": "object",
    "properties": {"manufacturer": {"type": "string"}, "doors": {"enum": [2, 4]}},
    "required": ["manufacturer", "doors"],
    "additionalProperties": False,
}


def toy(*tokens):
    return mw.Vocabulary([*tokens, b"<eos>"], eos_token_ids=[len(tokens)])


def start(vocabulary, constraint, text=b"", stops=(), **limits):
    compiler = mw.Compiler(vocabulary, "native", limits=mw.Limits(**limits))
    matcher = compiler.compile(constraint).matcher(stops)
    assert all(map(matcher.accept, text))
    return matcher


@pytest.mark.parametrize("token", [ord("c"), EOS, -1, 257, 2**32 + ord("b"), 2**70])
def test_a_rejected_token_changes_nothing(byte_vocabulary, token):
    matcher = start(byte_vocabulary, mw.Regex("ab"), b"a")
    assert not matcher.accept(token)
    assert mask_of(matcher, byte_vocabulary) == {ord("b")}
    assert matcher.accept(np.int64(ord("b"))) and matcher.error is None


def test_rollback_crosses_the_stop_token(byte_vocabulary):
    matcher = start(byte_vocabulary, mw.Regex("ab?"), [*b"a", EOS, EOS])
    assert matcher.is_finished and matcher.is_accepting and not matcher.accept(ord("b"))
    assert mask_of(matcher, byte_vocabulary) == {EOS}
    matcher.rollback(2)
    assert not matcher.is_finished
    assert mask_of(matcher, byte_vocabulary) == {ord("b"), EOS}
    for count in (2, -1):
        with pytest.raises(ValueError, match="cannot roll back"):
            matcher.rollback(count)


def test_validate_counts_and_changes_nothing(byte_vocabulary):
    matcher = start(byte_vocabulary, mw.Regex("abc"), b"a")
    counts = [matcher.validate(tokens) for tokens in ([], b"bx", [*b"bc", EOS, 0], [98, -1])]
    assert counts == [0, 1, 3, 1]
    assert mask_of(matcher, byte_vocabulary) == {ord("b")}


def test_each_matcher_has_its_own_stop_tokens(byte_vocabulary):
    compiled = mw.Compiler(byte_vocabulary).compile(mw.Regex("[ab]{2,}"))
    plain, stopping = compiled.matcher(), compiled.matcher(stop_token_ids=b"b")
    assert mask_of(plain, byte_vocabulary) == {*b"ab"}
    assert mask_of(stopping, byte_vocabulary) == {*b"a"}
    assert stopping.validate(b"b") == 0
    assert all(map(stopping.accept, b"aab")) and stopping.is_finished
    with pytest.raises(ValueError, match="stop token 999"):
        compiled.matcher([999])


def test_a_stop_token_that_bars_the_way_fails_the_matcher(byte_vocabulary):
    matcher = start(byte_vocabulary, mw.Regex("a;b"), b"a", stops=b";")
    assert "stop token 59 (';')" in matcher.error
    assert mask_of(matcher, byte_vocabulary) == {ord(";"), EOS}
    assert not matcher.accept(ord(";")) and not matcher.accept(EOS)
    assert not matcher.is_finished and not matcher.is_accepting
    with pytest.raises(RuntimeError, match="stop token 59"):
        matcher.completion()
    matcher.rollback(1)
    assert matcher.error is None


def test_running_out_of_work_fails_one_matcher_only(llama3_vocabulary):
    compiler = mw.Compiler(llama3_vocabulary, limits=mw.Limits(step_work=20_000))
    compiled = compiler.compile(mw.Regex("1[a-z]*[aeiou][a-z]{9}(?!x)\\b|2"))
    heavy, light = compiled.matcher(), compiled.matcher()
    assert heavy.accept(*llama3_vocabulary.encode("1"))
    assert mask_of(heavy, llama3_vocabulary) == {*llama3_vocabulary.eos_token_ids}
    assert "step_work is 20,000" in heavy.error
    assert not heavy.accept(*llama3_vocabulary.encode("a"))
    assert light.accept(*llama3_vocabulary.encode("2")) and light.is_accepting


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


def test_a_vocabulary_without_single_bytes_fails_rather_than_give_an_empty_mask():
    vocabulary = toy(b"a", b"bc")
    matcher = start(vocabulary, mw.Regex("ab"), [0])
    assert mask_of(matcher, vocabulary) == {2}
    assert "no token" in matcher.error


@pytest.mark.parametrize(
    ("constraint", "text", "forced"),
    [
        (mw.JsonSchema(CAR, whitespace="compact"), "", '{"manufacturer'),
        (mw.JsonSchema(CAR), '{"man', "ufacturer"),
        (mw.Choice(["Dear Sir or Madam, hello"]), "", "Dear Sir or Madam, hello"),
        (mw.Regex("The number is (ten|two)"), "", "The number is"),
        (mw.Regex("yes, (and)?"), "yes, ", ""),
        (mw.Regex("[ab]c"), "", ""),
    ],
)
def test_forced_tokens_are_the_tokenizers_own(llama3_compiler, constraint, text, forced):
    encode, matcher = (
        llama3_compiler.vocabulary.encode,
        llama3_compiler.compile(constraint).matcher(),
    )
    assert all(map(matcher.accept, encode(text)))
    assert matcher.forced_tokens() == encode(forced)


def test_forced_tokens_need_no_encoder_and_avoid_stop_tokens():
    vocabulary = toy(b"a", b"b", b"ab", b"\xc3", b"\xa9")
    assert start(vocabulary, mw.Regex("abab")).forced_tokens() == [2, 2]
    assert start(vocabulary, mw.Regex("abab"), stops=[2]).forced_tokens() == [0, 1, 0, 1]
    assert start(vocabulary, mw.Regex("éab"), [3]).forced_tokens() == [4, 2]


@pytest.mark.parametrize(
    ("schema", "text", "ending"),
    [
        (CAR, "", '{"manufacturer":"","doors":2}'),
        (CAR, '{"manufacturer": "Maz\\u00', 'aa","doors":2}'),
        (True, '[[{"a": [tr', "ue]}]]"),
        (True, "12", ""),
        ({"type": "integer", "minimum": 5000, "multipleOf": 7}, "5", "005"),
        ({"type": "string", "minLength": 3, "pattern": "^x?[0-9]+$"}, '"x', '00"'),
        ({"type": "array", "uniqueItems": True, "minItems": 3}, "[0", ",1,2]"),
        ({"type": "object", "minProperties": 3}, '{"": 1', ',"a":0,"b":0}'),
    ],
)
def test_completion_is_short(byte_vocabulary, schema, text, ending):
    matcher = start(byte_vocabulary, mw.JsonSchema(schema), text.encode())
    assert bytes(matcher.completion()).decode() == ending
    assert all(map(matcher.accept, ending.encode())) and matcher.is_accepting


def test_completion_goes_around_stop_tokens(byte_vocabulary):
    assert start(byte_vocabulary, mw.Regex("[ab]{2}"), stops=b"a").completion() == [*b"bb"]


def test_a_very_deep_output_needs_no_deep_stack(byte_vocabulary):
    schema = {"type": "array", "uniqueItems": True}
    matcher = start(byte_vocabulary, mw.JsonSchema(schema), b"[0," + b"[" * 20_000)
    assert bytes(matcher.completion()) == b"]" * 20_001


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('[1, 1.5, "1", [1], {"1": 1}, 0, 0.3]', True),
        ("[100, 1e2]", False),
        ("[0, -0.0]", False),
        ("[1, 1.00000000000000000001]", False),
        ("[9007199254740992, 9007199254740993]", True),
        ('["é🌲", "\\u00E9\\ud83c\\udf32"]', False),
        ('["a\\",[", "a\\\\", "a\\",["]', False),
        ('[{"a": 1, "b": [2]}, {"b": [ 2.0 ], "a": 1}]', False),
        ('[["a", "b"], ["ab"], ["b", "a"]]', True),
        ('[{"a": {"a": 1}, "b": 1, "\\u0061": 2}]', False),
    ],
)
def test_repeats_are_found_however_they_are_spelled(byte_vocabulary, text, valid):
    json.loads(text)
    matcher = start(byte_vocabulary, mw.JsonSchema({"type": "array", "uniqueItems": True}))
    assert all(map(matcher.accept, [*text.encode(), EOS])) == valid


@pytest.mark.parametrize(
    ("mask", "row", "error"),
    [
        (np.zeros((1, 8), np.int32), 0, ValueError),
        (np.zeros((2, 9), np.int32), 2, IndexError),
        (np.zeros((2, 9), np.int32), -1, IndexError),
        (np.zeros((1, 9), np.float32), 0, TypeError),
        (np.zeros((1, 9), np.int64), 0, TypeError),
        (np.zeros(9, np.int32), 0, TypeError),
        (np.zeros((2, 18), np.int32)[:, ::2], 0, TypeError),
        (np.frombuffer(bytes(36), np.int32).reshape(1, 9), 0, TypeError),
        ([[0] * 9], 0, TypeError),
        (None, 0, TypeError),
    ],
)
def test_a_wrong_mask_is_refused(byte_vocabulary, mask, row, error):
    with pytest.raises(error, match="mask"):
        start(byte_vocabulary, mw.JsonObject()).fill_bitmask(mask, row)


def test_a_fill_writes_its_whole_row_and_no_other(byte_vocabulary):
    mask = mw.allocate_bitmask(3, 320)
    start(byte_vocabulary, mw.Regex("!")).fill_bitmask(mask, row=1)
    assert mask.tolist() == [[-1] * 10, [0, 2] + [0] * 8, [-1] * 10]
