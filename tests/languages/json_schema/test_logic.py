import pytest
from json_outputs import check, compile_schema

import maskwright as mw
from maskwright.languages import lower
from maskwright.program.nodes import Object

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def holding(name, value, **more):
    return {"type": "object", "properties": {name: value}, "required": [name], **more}


CASES = {
    "overlapping oneOf": ({"oneOf": [INTEGER, {"minimum": 2}]}, [1, 2.5, '"a"'], [3, 1.5, "3.0"]),
    "oneOf of open objects": (
        {"oneOf": [holding("a", INTEGER), holding("b", INTEGER)]},
        [{"a": 1}, {"a": 1, "b": "x"}],
        [{"a": 1, "b": 2}, {}],
    ),
    "not oneOf": ({"not": {"oneOf": [INTEGER, {"minimum": 2}]}}, [3, 1.5], [1, 2.5]),
    "anyOf of requireds": (
        {"anyOf": [{"required": ["a"]}, {"required": ["b"]}], "maxProperties": 1},
        [{"a": 1}, {"b": 1}],
        [{}, {"c": 1}, {"a": 1, "b": 1}],
    ),
    "if, then and else": (
        {"if": {"minimum": 10}, "then": {"multipleOf": 5}, "else": {"multipleOf": 2}},
        [15, 4],
        [12, 5],
    ),
    "dependent schemas": (
        {"properties": {"a": True, "b": True}, "dependencies": {"a": holding("b", STRING)}},
        [{"b": 1}, {"a": 1, "b": "x"}, 3],
        [{"a": 1}, {"a": 1, "b": 1}],
    ),
    "not closed": (
        {"not": {"properties": {"a": True}, "additionalProperties": False}},
        [{"a": 1, "b": 1}],
        [{"a": 1}, {}, 1],
    ),
    "not all values": (
        {"not": {"additionalProperties": INTEGER}},
        [{"a": 1, "b": "x"}],
        [{"a": 1}],
    ),
    "not all names": (
        {"not": {"propertyNames": {"pattern": "^a"}}},
        [{"a": 1, "b": 1}],
        [{"a": 1}],
    ),
    "few keys, of which some must fail": (
        {"maxProperties": 1, "allOf": [{"not": {"patternProperties": {c: False}}} for c in "ab"]},
        [{"ba": 1}],
        [{"a": 1}, {"a": 1, "b": 1}],
    ),
    "not all names of a format": (
        {"not": {"propertyNames": {"format": "hostname"}}},
        [{"a_b": 1}],
        [{"xn--bcher-kva": 1}],
    ),
    "not all items": ({"not": {"items": INTEGER}}, [[1, "a"]], [[], [1, 2]]),
    "not contains": ({"not": {"contains": INTEGER}}, [[], ["a"]], [["a", 1]]),
    "not a container constant": ({"not": {"const": [1]}}, [[], [2], [1, 1], 1], [[1]]),
    "not a format": (
        {"type": "string", "not": {"format": "time"}},
        ['"noon"', '"15:58:60-08:00"'],
        ['"12:00:00Z"', '"15:59:60-08:00"'],
    ),
    "negation through recursion": (
        {"type": "array", "maxItems": 1, "items": {"not": {"$ref": "#"}}},
        [[], [1], [[[]]]],
        [[[]], [[1]]],
    ),
}


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_boolean_keywords(schema, accepted, rejected):
    check(schema, accepted, rejected)


def count_objects(schema):
    nodes = lower(mw.JsonSchema(schema), mw.Limits()).program.nodes
    return sum(isinstance(node, Object) and bool(node.names) for node in nodes)


def tagged(tag):
    return {"properties": {"kind": {"const": tag}, f"field{tag}": INTEGER}}


@pytest.mark.parametrize(
    ("schema", "count"),
    [
        ({"type": "object", "required": ["kind"], "oneOf": [tagged(n) for n in range(1500)]}, 1500),
        (
            {"oneOf": [holding(f"k{n}", INTEGER, additionalProperties=False) for n in range(900)]},
            900,
        ),
        ({"oneOf": [holding(f"k{n}", INTEGER) for n in range(40)]}, 40),
        ({"dependentSchemas": {f"a{n}": {"required": [f"b{n}"]} for n in range(40)}}, 1),
        ({"allOf": [{"anyOf": [{"required": [f"{c}{n}"]} for c in "ab"]} for n in range(30)]}, 1),
        (
            {
                "required": ["kind"],
                "allOf": [{"if": tagged(n), "then": {"required": [f"k{n}"]}} for n in range(5)],
            },
            11,
        ),
    ],
)
def test_unions_stay_short(schema, count):
    assert count_objects(schema) == count


def test_long_lists_of_constants_need_no_pairs():
    compiled = compile_schema({"oneOf": [{"const": f"v{n}", "title": "t"} for n in range(5000)]})
    assert compiled.matcher().validate(list(b'"v4999"')) == 7
