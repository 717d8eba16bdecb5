"""In every style, the masks keep an undeclared key and a unique item from repeating."""

import json
import random

import pytest
from reference import mask_of, reference_mask
from tag_formats import record
from text_outputs import COMPILER
from tool_calls import allows, read, values, written

import maskwright as mw
from maskwright.tools import Tool, Toolset

FLAT = ["qwen3_xml", "glm47", "deepseek_v32", "kimi_k3"]
NESTING = ["gemma4", "pythonic", "lfm2", "seed_oss", "minimax_m3", "cohere_xml"]
WHOLE = {"type": "integer"}
OPEN = {"type": "object", "additionalProperties": WHOLE}


def toolset_of(schema, format):
    return Toolset([Tool("f", schema)], format, choice="required")


def check(toolset, arguments, old, new):
    """The arguments are a call, and are none once `old` has become `new`."""
    text = written(toolset, arguments)
    assert values(read(toolset, text)) == [("f", arguments)]
    assert not allows(toolset, text.replace(old, new))
    with pytest.raises(ValueError, match="does not fit"):
        toolset.parse(text.replace(old, new))


@pytest.mark.parametrize("format", FLAT + NESTING)
def test_an_undeclared_key_does_not_repeat(format):
    toolset = toolset_of(OPEN | {"properties": {"zqx": WHOLE}}, format)
    check(toolset, {"zqa": 1, "zqx": 2, "zqab": 3, "zq": 4, "zqc": 5}, "zqc", "zqa")


@pytest.mark.parametrize("format", NESTING)
def test_each_object_has_keys_of_its_own(format):
    toolset = toolset_of({"type": "object", "additionalProperties": OPEN}, format)
    arguments = {"zqa": {"zqa": 1, "zqb": 2}, "zqb": {"zqb": 1, "zqc": 2}, "zqd": {"zqa": 1}}
    check(toolset, arguments, "zqc", "zqb")
    check(toolset, arguments, "zqd", "zqa")


@pytest.mark.parametrize("format", ["qwen3_xml", "gemma4"])
def test_each_call_has_keys_of_its_own(format):
    toolset = toolset_of(OPEN, format)
    call = read(toolset, written(toolset, {"a": 1, "b": 2})).calls[0]
    assert read(toolset, toolset.format.write([call, call])).calls == (call, call)


@pytest.mark.parametrize("format", NESTING)
@pytest.mark.parametrize("items", [{"type": "string"}, {"enum": ["zqa", "zq", "zqc", None]}])
def test_a_unique_item_does_not_repeat(format, items):
    array = {"type": "array", "items": items, "uniqueItems": True, "minItems": 2}
    toolset = toolset_of(record(a=array, b=array), format)
    check(toolset, {"a": ["zqa", "zq", "zqc"], "b": ["zq", "zqa"]}, "zqc", "zqa")


def test_unique_objects_are_json_in_python_and_refused_in_other_styles():
    schema = record(a={"type": "array", "items": record(["b"], b=WHOLE), "uniqueItems": True})
    python = toolset_of(schema, "pythonic")
    assert allows(python, '[f(a=[{"b": 1}, {"b": 2}])]')
    assert not allows(python, '[f(a=[{"b": 1}, {"b": 1}])]')
    with pytest.raises(mw.ConstraintError, match="uniqueItems"):
        COMPILER.compile(toolset_of(schema, "gemma4").constraint)


PIECES = ["a", "b", "ab", "aa", "a>", "ab>", "=a", "=a>", ",a", ",a:", "a:", "a:1", "b:1,", " a"]
PIECES += ["<parameter=", "1</parameter>", "<parameter", "a=", ", a=", "1,"]


@pytest.mark.parametrize("format", ["qwen3_xml", "gemma4", "pythonic"])
@pytest.mark.parametrize("keys", ["^[ab]+$", "^[ab]{1,2}$", "^(ab|b+)$"])
def test_masks_are_exact_and_lead_to_no_dead_end(format, keys):
    texts = [*(bytes([byte]) for byte in range(256)), *(piece.encode() for piece in PIECES), b""]
    vocabulary = mw.Vocabulary(texts, eos_token_ids=[len(texts) - 1])
    value = {"const": 1}
    schema = {"additionalProperties": value, "propertyNames": {"pattern": keys}, "minProperties": 3}
    toolset, rng = toolset_of(schema | {"type": "object"}, format), random.Random(keys)
    compiled = mw.Compiler(vocabulary, "native").compile(toolset.constraint)
    for _ in range(4):
        matcher, tokens = compiled.matcher(), []
        for _ in range(rng.randint(40, 80)):
            mask = mask_of(matcher, vocabulary)
            assert mask and mask == reference_mask(toolset.constraint, vocabulary, tokens)
            if matcher.is_accepting:
                break
            weights = [0.01 if texts[token].isspace() else len(texts[token]) ** 3 for token in mask]
            tokens += rng.choices(list(mask), weights)
            assert matcher.accept(tokens[-1])
        for call in toolset.parse(vocabulary.decode(tokens + matcher.completion()).decode()).calls:
            pairs = json.loads(call.arguments, object_pairs_hook=list)
            assert len(dict(pairs)) == len(pairs) >= 3
