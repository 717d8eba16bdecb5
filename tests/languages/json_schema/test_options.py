import json
from itertools import permutations

import pytest
from json_outputs import accepts, byte_compiler, check, compile_schema

import maskwright as mw
from maskwright.errors import LimitError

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


@pytest.mark.parametrize("extra_keys", ["allow", "forbid"])
@pytest.mark.parametrize("required", ["", "b", "bd", "abcd"])
def test_loose_order_holds_only_the_required_keys_in_place(required, extra_keys):
    schema = declaring("abcd", required=[*reversed(required)])
    compiled = compile_schema(schema, key_order="loose", extra_keys=extra_keys)
    for names in (names for size in range(6) for names in permutations("abcdx", size)):
        is_valid = [name for name in names if name in required] == [*required]
        is_valid &= extra_keys == "allow" or "x" not in names
        assert accepts(compiled, json.dumps(keyed(names))) == is_valid, names
    assert not accepts(compiled, '{"a":1,"b":1,"c":1,"d":1,"a":1}')


def test_in_loose_order_a_key_that_only_a_condition_tests_stays_optional():
    schema = declaring("abc", required=["b", "c"])
    schema |= {"if": {"required": ["a"]}, "then": {"properties": {"b": {"const": 1}}}}
    check(schema, map(keyed, ["abc", "bac", "bca", "bc"]), [keyed("acb")], key_order="loose")


def test_unique_items_that_loose_order_would_make_unsearchable_keep_the_schema_order():
    item = {"type": "object", "properties": {name: {"type": "boolean"} for name in "abcdef"}}
    schema = {"properties": {"all": {"items": item, "uniqueItems": True}, "one": item}}
    compiled = compile_schema(schema, key_order="loose", extra_keys="forbid")
    assert compiled.warnings[0].startswith("/properties/all/uniqueItems: ")
    assert accepts(compiled, '{"one":{"b":true,"a":true},"all":[{"a":true,"b":true}]}')
    assert not accepts(compiled, '{"all":[{"b":true,"a":true}]}')


def test_a_schema_in_a_tag_carries_its_own_options():
    schema = declaring("ab") | {"x-maskwright": {"key_order": "any", "whitespace": "compact"}}
    tag = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": schema}}
    compiled = byte_compiler().compile(mw.StructuralTag(tag))
    assert accepts(compiled, '{"b":1,"a":1}')
    assert not accepts(compiled, '{"a": 1}')
    schema["x-maskwright"]["whitespace"] = "compat"
    with pytest.raises(mw.ConstraintError, match="whitespace pattern") as caught:
        byte_compiler().compile(mw.StructuralTag(tag))
    assert caught.value.location == "/format/json_schema/x-maskwright/whitespace"


def test_options_below_the_top_earn_a_warning():
    options = {"x-maskwright": {"key_order": "any"}}
    (warning,) = compile_schema({"items": options} | options).warnings
    assert warning.startswith("/items/x-maskwright: ")


def test_a_misspelt_keyword_for_the_options_earns_a_warning():
    (warning,) = compile_schema({"x_maskwright": {"key_order": "any"}}).warnings
    assert 'did you mean "x-maskwright"' in warning


def test_an_inner_object_that_declares_no_properties_stays_open():
    empty = {"type": "object", "properties": {}}
    schema = {
        "properties": {"a": empty, "b": {"items": {"$ref": "#/$defs/e"}}},
        "$defs": {"e": empty},
    }
    check(schema, [{"a": {"x": {"y": 1}}, "b": [{"x": 1}]}], [{"x": 1}], extra_keys="forbid")
    check({"$ref": "#/$defs/e", "$defs": {"e": empty}}, [{}], [{"x": 1}], extra_keys="forbid")
    closed = {"properties": {"a": empty | {"additionalProperties": False}}}
    check(closed, [{"a": {}}], [{"a": {"x": 1}}], extra_keys="forbid")


def test_patterns_share_the_budget_of_the_compile():
    def patterns(count):
        return {"prefixItems": [{"pattern": f"^(?i:[a-\u0fff]){at}$"} for at in range(count)]}

    limits = mw.Limits(compile_work=50_000)
    compile_schema(patterns(2), limits)
    with pytest.raises(LimitError, match="compile_work") as caught:
        compile_schema(patterns(200), limits)
    assert caught.value.location.startswith("/prefixItems/")
    with pytest.raises(LimitError, match="compile_work"):
        compile_schema({}, mw.Limits(compile_work=20), whitespace=" ?" * 40)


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
            [" 1", "1\n", "[\n\n1]", "[  1]", "[1\n,2]", "[\n" + " " * 9 + "]"],
        ),
        ("compact", [COMPACT], [SPACED, "[ ]"]),
        ("any", [INDENTED, '\n {"a"\n\n:\t1\n, "b": 2}  \n'], ["[\f]", "1 2"]),
        (" {0,2}", [COMPACT, '{  "a"  :  1  }'], ["[   ]", INDENTED, " 1"]),
    ],
)
def test_whitespace(whitespace, accepted, rejected):
    check(True, accepted, rejected, whitespace=whitespace)


TREE = {
    "anyOf": [{"type": "integer"}, {"items": {"$ref": "#"}, "additionalProperties": {"$ref": "#"}}]
}


@pytest.mark.parametrize("schema", [True, TREE])
@pytest.mark.parametrize("depth", [1, 2, 3, 9, 100])
def test_indentation_is_bounded_by_the_depth(schema, depth):
    value = 1
    for level in range(depth):
        value = [value, 2] if level % 2 else {"a": value, "b": []}
    indented = [json.dumps(value, indent=indent) for indent in (2, 4, "\t")]
    line = "\n" + "\t" * (8 * depth + 1)
    too_far = [
        "[" * depth + items + "]" * depth for items in (f"{line}1", f"1,{line}2", f"1{line}")
    ]
    check(schema, indented, too_far)


def test_a_value_inside_a_tag_may_be_indented_for_the_json_around_it():
    arguments = {"type": "json_schema", "json_schema": {"type": "object"}}
    compiled = byte_compiler().compile(mw.StructuralTag({"format": arguments}))
    whole = json.dumps([{"arguments": {"a": [1]}}], indent=4)
    assert accepts(compiled, whole[whole.index(": {") + 2 : whole.index("}") + 1])
    assert not accepts(compiled, "{\n" + " " * 17 + "}")


@pytest.mark.parametrize("whitespace", ["\\s*", "bonded", "(", " (?= )", "[]"])
def test_a_whitespace_pattern_must_be_json_whitespace(whitespace):
    with pytest.raises(mw.ConstraintError, match="whitespace pattern"):
        compile_schema(True, whitespace=whitespace)


def test_json_object_takes_any_object():
    compiled = byte_compiler().compile(mw.JsonObject())
    assert accepts(compiled, INDENTED)
    assert not accepts(compiled, "[]")
