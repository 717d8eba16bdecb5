import pytest
from json_outputs import check, compile_schema

INTEGER, STRING = {"type": "integer"}, {"type": "string"}

CASES = {
    "required without properties": ({"required": ["a"]}, [{"a": 1}, 5], [{}, {"b": 1}]),
    "keys never repeat": ({}, [], ['{"a": 1, "a": 2}', '{"a": 1, "\\u0061": 2}']),
    "a declared key is no extra": ({"properties": {"a": INTEGER}}, [], ['{"\\u0061": "x"}']),
    "overlapping patterns all apply": (
        {
            "properties": {"ab": {"multipleOf": 2}},
            "patternProperties": {"^a": {"minimum": 3}, "b$": {"maximum": 5}},
            "additionalProperties": STRING,
        },
        [{"ab": 4, "axb": 5, "a": 9, "b": 0, "x": "y"}],
        [{"ab": 5}, {"ab": 6}, {"axb": 2}, {"axb": 6}, {"x": 1}],
    ),
    "property names": (
        {"properties": {"long": True}, "propertyNames": {"maxLength": 2, "not": {"const": "x"}}},
        [{"ab": 1, "": 2}],
        [{"long": 1}, {"abc": 1}, {"x": 1}],
    ),
    "property counts": (
        {"properties": dict.fromkeys("abc", True), "minProperties": 2, "maxProperties": 2},
        [{"a": 1, "c": 1}, {"x": 1, "y": 1}],
        [{"c": 1}, {"a": 1, "b": 1, "x": 1}],
    ),
    "keys that need keys": (
        {"properties": dict.fromkeys("abc", True), "dependentRequired": {"c": ["b"], "b": ["a"]}},
        [{"a": 1}, {"a": 1, "b": 1, "c": 1}],
        [{"b": 1, "c": 1}, {"a": 1, "c": 1}],
    ),
    "needs between two counts": (
        {"dependentRequired": {"a": ["b", "c"]}, "minProperties": 1, "maxProperties": 2},
        [{"b": 1, "c": 1}],
        [{"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 1}],
    ),
    "an impossible optional key": (
        {"properties": {"a": {"type": "integer", "minimum": 2, "maximum": 1}}},
        [{}],
        [{"a": 1}],
    ),
    "tuples": ({"prefixItems": [INTEGER], "items": STRING}, [[], [1, "a"]], [["a"], [1, 2]]),
    "older tuples": ({"items": [INTEGER], "additionalItems": False}, [[1]], [[1, 2]]),
    "contains": (
        {"contains": INTEGER, "minContains": 2, "maxContains": 3},
        [[1, "a", 2], [1, 2, 3, "a"]],
        [[1, "a"], [1, 2, 3, 4], "[1, 2, 3, 4.0]"],
    ),
    "unique scalars": ({"uniqueItems": True}, [[1, True, "1"]], ["[1, 1.0]", '["a", "\\u0061"]']),
    "unique open objects": (
        {"items": {"type": "object"}, "uniqueItems": True},
        [[{"a": 1}, {"a": 2}]],
        [[{"a": 1, "b": 2}, {"b": 2, "a": 1}]],
    ),
    "unique containers with strings inside": (
        {"uniqueItems": True},
        [[["a", "b"], ["b", "a"], "a", {"a": "b"}, {"b": "a"}], [['"', "x"], ['","x']]],
        [[["a"], ["b", ["\\"]], ["b", ["\\"]]], '[{"k": ["a"]}, {"\\u006b": ["\\u0061"]}]'],
    ),
    "unique with contains": (
        {"items": {"enum": ["a", "b", "c"]}, "uniqueItems": True, "contains": {"const": "c"}},
        [["a", "b", "c"], ["c"]],
        [["a", "b"], ["c", "c"]],
    ),
    "unevaluated properties": (
        {
            "anyOf": [{"properties": {"a": INTEGER}}, {"properties": {"b": INTEGER}}],
            "unevaluatedProperties": False,
        },
        [{"a": 1}, {"a": 1, "b": 2}],
        [{"a": 1, "b": "x"}, {"c": 1}],
    ),
    "unevaluated items": (
        {"allOf": [{"prefixItems": [True]}], "contains": STRING, "unevaluatedItems": INTEGER},
        [[None, "a", 1, "b"]],
        [[None, "a", None]],
    ),
}


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_container_keywords(schema, accepted, rejected):
    check(schema, accepted, rejected)


@pytest.mark.parametrize(
    ("schema", "allowed", "next_byte"),
    [
        ({"items": {"enum": [1, 2]}, "uniqueItems": True}, "[1,2", ","),
        ({"items": {"type": "boolean"}, "uniqueItems": True}, "[true,", "t"),
        ({"contains": {"const": 1}, "maxItems": 2}, "[0,", '"'),
        ({"propertyNames": {"enum": ["a", "b"]}}, '{"a":1,"b":2', ","),
    ],
)
def test_what_could_not_be_finished_is_not_begun(schema, allowed, next_byte):
    matcher = compile_schema(schema).matcher()
    assert matcher.validate([*(allowed + next_byte).encode()]) == len(allowed)
