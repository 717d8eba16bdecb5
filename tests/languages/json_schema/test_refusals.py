import gc

import pytest
from json_outputs import compile_schema

import maskwright as mw
from maskwright.errors import LimitError, UnsupportedError
from maskwright.languages import lower


def refusal(schema, limits=None, **options):
    with pytest.raises(mw.ConstraintError) as caught:
        compile_schema(schema, limits, **options)
    return caught.value


def needing(value):
    return {"type": "object", "properties": {"a/b": value}, "required": ["a/b"]}


@pytest.mark.parametrize(
    ("schema", "location", "words"),
    [
        (needing({"type": "intger"}), "/properties/a~1b/type", 'did you mean "integer"'),
        (needing("string"), "/properties/a~1b", "must be an object"),
        (needing({"type": "string", "required": True}), "/properties/a~1b/required", "beside"),
        ({"required": ["a", 1]}, "/required/1", "property name"),
        ({"minLength": -1}, "/minLength", "not negative"),
        ({"maxItems": 1.5}, "/maxItems", "whole number"),
        ({"minimum": "1"}, "/minimum", "a number"),
        ({"minimum": True}, "/minimum", "a number"),
        ({"multipleOf": 0}, "/multipleOf", "above 0"),
        ({"allOf": [{"multipleOf": -1}]}, "/allOf/0/multipleOf", "above 0"),
        ({"anyOf": {}}, "/anyOf", "an array"),
        ({"enum": ["\ud800"]}, "/enum", "surrogate"),
        ({"pattern": "a("}, "/pattern, line 1, column 2", ""),
        ({"$ref": "#/$defs/a"}, "/$ref", "refers to nothing"),
        ({"$ref": "#"}, "/$ref", "circle"),
        ({"allOf": [{"$ref": "#"}]}, "/allOf", "circle"),
        ({"anyOf": [{"type": "null"}, {"not": {"$ref": "#"}}]}, "/anyOf/1/not", "circle"),
    ],
)
def test_a_malformed_schema_is_refused_with_its_place(schema, location, words):
    error = refusal(schema)
    assert (type(error), error.location) == (mw.ConstraintError, location)
    assert words in error.reason


@pytest.mark.parametrize(
    ("schema", "location"),
    [
        ({"$ref": "https://example.org/other.json"}, "/$ref"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "/$schema"),
        ({"not": {"uniqueItems": True}}, "/not/uniqueItems"),
        (
            {"uniqueItems": True, "items": {"maxItems": 2, "items": {"minimum": 1, "maximum": 1}}},
            "/uniqueItems",
        ),
        (
            {"uniqueItems": True, "minItems": 2, "prefixItems": [{"enum": [1, 2]}, {"const": 1}]},
            "/uniqueItems",
        ),
        (needing({"multipleOf": 10**18 + 1}), "/properties/a~1b"),
        ('{"minimum": 1e999999999}', "/minimum"),
        ({"allOf": [{"multipleOf": 10**300 + n} for n in range(20)]}, "/allOf"),
    ],
)
def test_what_cannot_be_enforced_is_refused(schema, location):
    error = refusal(schema)
    assert (type(error), error.location) == (UnsupportedError, location)


@pytest.mark.parametrize(
    ("schema", "location", "named", "innocent"),
    [
        (False, "", ["false"], []),
        (needing({"enum": []}), "/properties/a~1b", ["enum"], []),
        (
            needing(
                {"type": "integer", "minimum": 11, "maximum": 19, "multipleOf": 10, "not": False}
            ),
            "/properties/a~1b",
            ['"minimum": 11', '"maximum": 19', '"multipleOf": 10'],
            ['"not"'],
        ),
        (
            {"type": "string", "pattern": "^a{5}$", "minLength": 1, "maxLength": 4},
            "",
            ["pattern", "maxLength"],
            ["minLength"],
        ),
        ({"allOf": [{"type": "null"}, {"const": 1}]}, "", ["type", "(at /allOf/1)"], []),
        (
            {"type": "object", "required": ["a"], "additionalProperties": False},
            "",
            ["required", "additionalProperties"],
            [],
        ),
        (
            {"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3},
            "",
            ["uniqueItems", "minItems"],
            [],
        ),
        (needing({"$ref": "#"}), "", ["recursion"], []),
        ({"anyOf": [needing(needing({"$ref": "#"}))]}, "", ["anyOf"], []),
    ],
)
def test_an_empty_schema_is_refused_with_the_keywords_in_conflict(
    schema, location, named, innocent
):
    error = refusal(schema)
    assert error.location == location
    assert all(word in error.reason for word in ["nothing satisfies", *named])
    assert not any(word in error.reason for word in innocent)


def test_a_schema_that_only_closing_empties_says_so():
    schema = needing({"type": "object", "properties": {"a": True}, "minProperties": 2})
    error = refusal(schema, extra_keys="forbid")
    assert "extra_keys" in error.reason


def nested(depth, wrap):
    schema = {"minimum": 1}
    for _ in range(depth):
        schema = wrap(schema)
    return schema


@pytest.mark.parametrize(
    "wrap", [lambda s: {"items": s}, lambda s: {"not": s}, lambda s: {"const": s}]
)
@pytest.mark.parametrize("depth", [200, 5000])
def test_deep_nesting_is_past_a_limit(wrap, depth):
    error = refusal(nested(depth, wrap))
    assert isinstance(error, LimitError)
    assert "nesting" in error.reason


def test_a_product_of_unions_is_past_a_limit():
    def either(n):
        return {"anyOf": [{"properties": {f"{c}{n}": {"type": "null"}}} for c in "ab"]}

    error = refusal({"allOf": [either(n) for n in range(30)]}, mw.Limits(compile_work=5_000))
    assert isinstance(error, LimitError)
    assert "compile_work" in error.reason
    assert error.location.startswith("/allOf/")


@pytest.mark.parametrize(
    ("schema", "warning"),
    [
        ({"format": "colour"}, '/format: unknown format "colour"'),
        ({"items": {"minlength": 1}}, '/items/minlength: unknown keyword "minlength"'),
        ({"additonalProperties": False}, 'did you mean "additionalProperties"'),
        ({"requried": []}, 'did you mean "required"'),
        ({"type": "string", "nullable": True}, '/nullable: "nullable" is ignored'),
        ({"$schema": "http://json-schema.org/draft-04/schema#", "const": 1}, '"const" is ignored'),
        ({"$schema": "https://example.org/mine"}, "unknown meta-schema"),
    ],
)
def test_what_is_ignored_is_listed(schema, warning):
    [found] = compile_schema(schema).warnings
    assert warning in found


def test_annotations_and_extensions_raise_no_warning():
    schema = {"type": "object", "x-order": 1, "example": 2, "discriminator": {}, "name": "b"}
    assert compile_schema(schema).warnings == ()


def test_lowering_leaves_nothing_for_the_garbage_collector():
    schema = mw.JsonSchema({"$id": "a", "oneOf": [needing({"$ref": "a"}), {"pattern": "b"}]})
    lower(schema, mw.Limits())
    gc.collect()
    gc.disable()
    try:
        lower(schema, mw.Limits())
        assert gc.collect() == 0
    finally:
        gc.enable()
