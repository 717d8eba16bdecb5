"""The `qwen_xml` style holds the parameters to the whole schema."""

from itertools import permutations

import jsonschema
import pytest
from tag_formats import constraint, record, schema
from text_outputs import COMPILER, admits, check, refusal

from maskwright.errors import UnsupportedError


def xml(*pairs):
    return "".join(f"<parameter={key}>{value}</parameter>\n" for key, value in pairs)


def in_xml(value, **fields):
    return constraint(schema(value, style="qwen_xml", **fields))


@pytest.mark.parametrize(
    ("value", "accepted", "rejected"),
    [
        ({"type": "string"}, ["", '\n"a"\\\n', "</param"], ["</parameter>"]),
        ({"type": "string", "minLength": 2, "maxLength": 3}, ["ab", "\n a \n"], ["\na\n", "abcd"]),
        ({"type": "string", "pattern": "^(?=.*1)[a1]+$"}, ["a1", "\n1a\n"], ["aa", '"1"']),
        ({"type": "string", "format": "date"}, ["2024-02-29"], ["2023-02-29"]),
        ({"enum": ["a b", " c", "", None]}, ["a b", "\n c\n", "", " null "], ["c", '"a b"']),
        ({"type": "number", "maximum": 5}, ["\n4.5\n"], ["6", "four"]),
        ({"type": "array", "items": {"type": "string"}}, ['["a", "</parameter>"]'], ["[a]"]),
    ],
)
def test_a_value_fits_its_schema(value, accepted, rejected):
    check(
        in_xml(record(["k"], k=value)),
        [xml(("k", text)) for text in accepted],
        [xml(("k", text)) for text in rejected],
    )


@pytest.mark.parametrize("any_order", [False, True])
@pytest.mark.parametrize(
    "keywords",
    [
        {"required": ["b"]},
        {"minProperties": 2},
        {"maxProperties": 1},
        {"dependentRequired": {"c": ["a"], "a": ["b"]}},
        {"oneOf": [{"required": ["a"]}, {"required": ["c"]}]},
        {"not": {"properties": {"a": {"const": 0}, "b": {"const": 0}}}},
    ],
)
def test_the_keys_fit_the_schema(keywords, any_order):
    value = record(**{key: {"type": "integer"} for key in "abc"}) | keywords
    compiled = COMPILER.compile(in_xml(value, any_order=any_order))
    validator = jsonschema.Draft202012Validator(value)
    for keys in (keys for count in range(4) for keys in permutations("abc", count)):
        expected = validator.is_valid(dict.fromkeys(keys, 1))
        expected &= any_order or list(keys) == sorted(keys)
        assert admits(compiled, xml(*((key, 1) for key in keys))) == expected
    assert not admits(compiled, xml(("b", 1), ("b", 1)))


def test_undeclared_keys_fit_their_schema():
    value = {"properties": {"a": {"const": 1}}, "additionalProperties": {"type": "boolean"}}
    accepted = [xml(("a", 1), ("b", "true"), ("c d", "false"))]
    check(in_xml(value), accepted, [xml(("a", "true")), xml(("b", 1))])


@pytest.mark.parametrize(
    ("value", "any_order", "words"),
    [
        ({"properties": {"a": {}}, "propertyNames": {"pattern": "^[a-c]$"}}, False, "declare"),
        (record(a={}, **{"a>b": {}}), False, "a>b"),
    ],
)
def test_what_the_style_cannot_enforce_is_refused(value, any_order, words):
    error = refusal(in_xml(value, any_order=any_order))
    assert isinstance(error, UnsupportedError) and words in error.reason


def test_the_schema_must_admit_an_object():
    assert refusal(in_xml({"type": "string"})).location == "/format/json_schema"
