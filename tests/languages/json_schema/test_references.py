import pytest
from json_outputs import check

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"

CASES = {
    "escapes in pointers": ({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": INTEGER}}, [1], [None]),
    "into an array": (
        {"prefixItems": [INTEGER, {"$ref": "#/prefixItems/0"}]},
        [[1, 2]],
        [[1, "a"]],
    ),
    "siblings apply": ({"$ref": "#/$defs/a", "minimum": 2, "$defs": {"a": INTEGER}}, [2], [1]),
    "draft 7 ignores siblings": (
        {
            "$schema": DRAFT_7,
            "$ref": "#/definitions/a",
            "minimum": 2,
            "definitions": {"a": INTEGER},
        },
        [1],
        [1.5],
    ),
    "draft 4 has no const": ({"$schema": DRAFT_4, "type": "integer", "const": 1}, [2], [None]),
    "anchors": ({"$ref": "#n", "$defs": {"a": {"$anchor": "n", **INTEGER}}}, [1], [None]),
    "older anchors": ({"$ref": "#n", "definitions": {"a": {"id": "#n", **INTEGER}}}, [1], [None]),
    "a pointer starts at its own resource": (
        {
            "$id": "https://example.org/a/root",
            "$ref": "../b/inner",
            "$defs": {
                "x": STRING,
                "inner": {"$id": "/b/inner", "$ref": "#/$defs/x", "$defs": {"x": INTEGER}},
            },
        },
        [1],
        ['"a"'],
    ),
    "dynamic anchors": (
        {
            "$ref": "list",
            "$defs": {
                "mine": {"$dynamicAnchor": "item", **INTEGER},
                "list": {
                    "$id": "list",
                    "items": {"$dynamicRef": "#item"},
                    "$defs": {"default": {"$dynamicAnchor": "item"}},
                },
            },
        },
        [[1]],
        [["a"]],
    ),
    "recursive anchors": (
        {
            "$schema": DRAFT_2019,
            "$recursiveAnchor": True,
            "$ref": "tree",
            "maxItems": 1,
            "$defs": {
                "t": {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}
            },
        },
        [[[[]]]],
        [[[1, 2]]],
    ),
    "unused definitions are not read": ({"$defs": {"a": {"$ref": "elsewhere"}}}, [1], []),
    "an endless branch is never offered": (
        {"type": ["object", "null"], "properties": {"a": {"$ref": "#/$defs/loop"}}}
        | {"$defs": {"loop": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/loop"}}}},
        [{}, None],
        [{"a": [[]]}],
    ),
}


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_references(schema, accepted, rejected):
    check(schema, accepted, rejected)


@pytest.mark.parametrize(
    "link",
    [
        lambda ref: ref,
        lambda ref: {"allOf": [ref, ref]},
        lambda ref: {"items": ref, "type": "array"},
    ],
)
def test_long_chains_do_not_exhaust_the_stack(link):
    chain = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(2000)}
    check({"$ref": "#/$defs/d0", "$defs": {**chain, "d2000": {"type": "array"}}}, [[[]]], [1])
