import json

import pytest
from json_outputs import accepts, byte_compiler, check, compile_schema

import maskwright as mw

INTEGER = {"type": "integer"}


def declaring(names, **more):
    return {"properties": dict.fromkeys(names, INTEGER), **more}


def keyed(names):
    return dict.fromkeys(names, 1)


@pytest.mark.parametrize(
    ("schema", "order"),
    [
        (declaring("ba", required=["c", "a"]), "bacx"),
        ({"allOf": [declaring("c")], **declaring("ba")}, "cbax"),
        ({**declaring("ba"), "allOf": [declaring("ca")]}, "bacx"),
        ({"$ref": "#/$defs/a", **declaring("b"), "$defs": {"a": declaring("a")}}, "abx"),
        ({"oneOf": [declaring("c", required=["c"]), False], **declaring("ba")}, "cbax"),
        ({"if": declaring("b"), "then": declaring("c"), **declaring("ab")}, "abcx"),
        ({"then": declaring("c"), "if": declaring("b")}, "bcx"),
    ],
)
def test_keys_come_as_the_schema_reads(schema, order):
    swapped = [
        order[:at] + order[at + 1] + order[at] + order[at + 2 :] for at in range(len(order) - 1)
    ]
    check(schema, [keyed(order)], map(keyed, swapped))
    check(schema, map(keyed, swapped), [], key_order="any")


def test_any_order_still_enforces_everything():
    schema = declaring("abc", required=["a"], additionalProperties=False)
    check(schema, [keyed("ca")], [keyed("cb"), '{"a":1,"b":1,"a":1}'], key_order="any")


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        (declaring("a"), ["a"], ["ax"]),
        (declaring(""), [""], ["x"]),
        ({"type": "object"}, ["x"], []),
        (declaring("a", additionalProperties=True), ["ax"], []),
        (declaring("a", required=["b"], patternProperties={"^p": True}), ["abp"], ["abx"]),
        ({"allOf": [declaring("a"), declaring("b")]}, ["ab"], ["abx"]),
        (declaring("a", anyOf=[declaring("b"), declaring("c")]), ["ab", "ac"], ["ax"]),
        ({"not": declaring("a", required=["a"])}, ["x"], ["a"]),
        ({"oneOf": [declaring("a", required=["a"]), declaring("b", required=["b"])]}, "ab", ["ab"]),
    ],
)
def test_forbid_closes_what_declares_properties(schema, accepted, rejected):
    check(schema, map(keyed, accepted), map(keyed, rejected), extra_keys="forbid")


def test_forbid_leaves_out_another_branch_s_keys():
    schema = {"oneOf": [declaring("a", required=["a"]), declaring("bc", required=["b"])]}
    strays = [{"a": 1, "b": "wrong"}, {"a": 1, "c": "wrong"}]
    check(schema, strays, [])
    check(schema, [{"a": 1}], strays, extra_keys="forbid")


VALUE = {"a": [1, {}], "b": []}
COMPACT = json.dumps(VALUE, separators=(",", ":"))
SPACED, INDENTED, TABBED = (json.dumps(VALUE, indent=indent) for indent in (None, 4, "\t"))


@pytest.mark.parametrize(
    ("whitespace", "accepted", "rejected"),
    [
        (
            "bounded",
            [COMPACT, SPACED, INDENTED, TABBED, '{ "a" : 1 ,\r\n "b": [ ] }'],
            [" 1", "1\n", "[\n\n1]", "[  1]", "[1\n,2]", "[\n" + " " * 257 + "]"],
        ),
        ("compact", [COMPACT], [SPACED, "[ ]"]),
        ("any", [INDENTED, '\n {"a"\n\n:\t1\n, "b": 2}  \n'], ["[\f]", "1 2"]),
        (" {0,2}", [COMPACT, '{  "a"  :  1  }'], ["[   ]", INDENTED, " 1"]),
    ],
)
def test_whitespace(whitespace, accepted, rejected):
    check(True, accepted, rejected, whitespace=whitespace)


@pytest.mark.parametrize("whitespace", ["\\s*", "bonded", "(", " (?= )", "[]"])
def test_a_whitespace_pattern_must_be_json_whitespace(whitespace):
    with pytest.raises(mw.ConstraintError, match="whitespace pattern"):
        compile_schema(True, whitespace=whitespace)


def test_json_object_takes_any_object():
    compiled = byte_compiler().compile(mw.JsonObject())
    assert accepts(compiled, INDENTED)
    assert not accepts(compiled, "[]")
