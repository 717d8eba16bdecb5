"""What a native matcher does besides masks: stops, failures, forced text and completion."""

import json

import numpy as np
import pytest
from reference import mask_of, start

import maskwright as mw

EOS = 256
CAR = {
    "type": "object",
    "properties": {"manufacturer": {"type": "string"}, "doors": {"enum": [2, 4]}},
    "required": ["manufacturer", "doors"],
    "additionalProperties": False,
}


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


def test_completion_takes_another_literal_than_a_stop_token(byte_vocabulary):
    assert start(byte_vocabulary, mw.Choice(["a", "bb"]), stops=b"a").completion() == [*b"bb"]


def test_completion_finds_many_distinct_keys(byte_vocabulary):
    matcher = start(byte_vocabulary, mw.JsonSchema({"type": "object", "minProperties": 300}))
    assert len(json.loads(bytes(matcher.completion()))) == 300


def test_a_huge_completion_runs_out_of_work(byte_vocabulary):
    schema = mw.JsonSchema({"type": "array", "items": {"const": "x" * 9999}, "minItems": 1000})
    with pytest.raises(RuntimeError, match="step_work"):
        start(byte_vocabulary, schema, step_work=200_000).completion()


@pytest.mark.parametrize("items", [{"$ref": "#"}, {"anyOf": [{"$ref": "#"}, {"type": "integer"}]}])
def test_unique_arrays_nest(byte_vocabulary, items):
    schema = mw.JsonSchema({"type": "array", "uniqueItems": True, "items": items})
    matcher = start(byte_vocabulary, schema, b"[[[]], [], [[], [[]]], [[]")
    assert matcher.validate(b"]") == 0 and matcher.validate(b",[") == 2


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
        ("[100000000000000000001, 100000000000000000002]", True),
        ("[9007199254740993, 9007199254740993.0]", False),
        ("[9007199254740992, 9007199254740993.0]", False),
        ("[[1e23], [100000000000000000000000]]", False),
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


def test_two_deep_stacks_are_merged_at_once(byte_vocabulary):
    """The two parses are one character apart until the `a`, and differ only at the bottom."""
    grammar = 'root ::= nest "x" | "(" nest "y"\nnest ::= "((" nest ")" | "a" | "(a"'
    matcher = start(byte_vocabulary, mw.Grammar(grammar), b"(" * 20_001 + b"a" + b")" * 9_999)
    assert mask_of(matcher, byte_vocabulary) == {ord(")")} and matcher.accept(ord(")"))
    assert mask_of(matcher, byte_vocabulary) == set(b"xy")
