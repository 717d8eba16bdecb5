"""The sloppy schemas that agents send, in tools that are not `strict`."""

import pytest
from text_outputs import COMPILER
from tool_calls import allows, read, values, written

import maskwright as mw
from maskwright.tools import Tool, Toolset

TEXT = {"type": "string"}


def with_a(schema, **keywords):
    return {"type": "object", "properties": {"a": schema, "b": {"type": "integer"}}, **keywords}


# The schema, the pointer of its fault, a value of "a" that is admitted, and arguments that are not.
REFUSED_IF_STRICT = [
    (with_a(TEXT, required=None), "/required", "x", {"a": [1]}),
    (with_a(TEXT, required="a"), "/required", "x", {}),
    (with_a(TEXT) | {"type": "dict"}, "/type", "x", {"a": [1]}),
    (with_a({"type": "float"}), "/properties/a/type", 1.5, {"a": "x"}),
    (with_a({"type": "object", "properties": []}), "/properties/a/properties", {"k": 1}, {"a": 1}),
    (with_a(TEXT | {"required": True}), "/properties/a/required", "x", {"b": 1}),
    (with_a({"type": "array", "items": "str"}), "/properties/a/items", ["x"], {"a": [1]}),
    (with_a({"$ref": "#/$defs/gone"}), "/properties/a/$ref", {"k": [1]}, {"b": "x"}),
    (with_a({"type": "any"}), "/properties/a/type", [1], {"b": "x"}),
    (with_a(TEXT | {"pattern": "(?<"}), "/properties/a/pattern", "x", {"a": 1}),
    (with_a(None), "/properties/a", 1, {"b": "x"}),
    (with_a({"not": {"type": "strnig"}}), "/properties/a/not", 1, {"b": "x"}),
    (with_a({"oneOf": [TEXT, {"$ref": "#/gone"}]}), "/properties/a/oneOf/1/$ref", "x", {"b": "x"}),
]
NULLABLE = [
    (with_a(schema | {"nullable": True}), "/properties/a/nullable", None, {"a": 1})
    for schema in (TEXT, {"enum": ["x"]}, {"anyOf": [TEXT]})
]


@pytest.mark.parametrize(("schema", "pointer", "value", "barred"), REFUSED_IF_STRICT + NULLABLE)
def test_a_fault_is_repaired_and_named(schema, pointer, value, barred):
    toolset = Toolset([Tool("fine"), Tool("f", schema, strict=False)])
    (warning,) = toolset.warnings
    assert warning.startswith(f"/tools/1/parameters{pointer}: ")
    assert values(read(toolset, written(toolset, {"a": value}))) == [("f", {"a": value})]
    assert not allows(toolset, written(toolset, barred))


@pytest.mark.parametrize("schema", [case[0] for case in REFUSED_IF_STRICT])
def test_by_default_the_same_fault_is_refused(schema):
    with pytest.raises(mw.ConstraintError):
        COMPILER.compile(Toolset([Tool("f", schema)]).constraint)


def test_a_sound_schema_has_no_warnings_and_is_enforced():
    toolset = Toolset([Tool("f", with_a(TEXT | {"maxLength": 1}), strict=False)])
    assert toolset.warnings == () and not allows(toolset, written(toolset, {"a": "xy"}))


def test_a_schema_that_nothing_fits_takes_any_arguments():
    schema = with_a(TEXT, required=["c"], additionalProperties=False)
    toolset = Toolset([Tool("f", schema, strict=False)])
    assert "any arguments" in toolset.warnings[0] and allows(toolset, written(toolset, {"c": 1}))


def test_a_keyword_that_the_style_cannot_enforce_is_left_out():
    schema = with_a({"type": "array", "uniqueItems": True, "minItems": 2})
    toolset = Toolset([Tool("f", schema, strict=False)], "gemma4")
    (warning,) = toolset.warnings
    assert warning.startswith("/tools/0/parameters/properties/a/uniqueItems: ")
    assert allows(toolset, written(toolset, {"a": ["x", "y"]}))
    assert not allows(toolset, written(toolset, {"a": ["x"]}))
    with pytest.raises(mw.ConstraintError, match="uniqueItems"):
        COMPILER.compile(Toolset([Tool("f", schema)], "gemma4").constraint)


@pytest.mark.parametrize("format", ["hermes", "qwen3_xml", "gemma4"])
def test_empty_properties_are_a_free_object_inside_and_no_arguments_at_the_root(format):
    empty = {"type": "object", "properties": {}}
    toolset = Toolset([Tool("f", with_a(empty)), Tool("g", empty)], format)
    arguments = {"a": {"k": [1]}}
    assert values(read(toolset, written(toolset, arguments))) == [("f", arguments)]
    assert not allows(toolset, written(toolset, {"k": 1}, "g"))
