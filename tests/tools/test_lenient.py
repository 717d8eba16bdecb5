"""The sloppy schemas that agents send, in tools that are not `strict`."""

import pytest
from text_outputs import COMPILER
from tool_calls import allows, read, values, written

import maskwright as mw
from maskwright.tools import Tool, Toolset, lenient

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
    (with_a({"type": "integer", "maximum": "100"}), "/properties/a/maximum", 100, {"a": 101}),
    (with_a({"minimum": " -.5", "maximum": 1}), "/properties/a/minimum", -0.5, {"a": -1}),
    (with_a({"maxLength": "2"}), "/properties/a/maxLength", "xy", {"a": "xyz"}),
    (with_a({"uniqueItems": "true"}), "/properties/a/uniqueItems", [1], {"a": [1, 1]}),
    (
        with_a({"additionalProperties": "false"}),
        "/properties/a/additionalProperties",
        {},
        {"a": {"k": 1}},
    ),
    ({"a": TEXT}, "/a", "x", {"a": 1}),
    ({"name": "f", "schema": with_a(TEXT)}, "", "x", {"a": 1}),
    (with_a({"allOf": TEXT}), "/properties/a/allOf", "x", {"a": 1}),
    (with_a({"enum": "x"}), "/properties/a/enum", "x", {"a": "y"}),
    (with_a({"maximum": "many", "minimum": 1}), "/properties/a/maximum", 9, {"a": 0}),
    (with_a({"multipleOf": 0, "minimum": 1}), "/properties/a/multipleOf", 9, {"a": 0}),
    (with_a(TEXT, required=["a", 7]), "/required/1", "x", {"b": 1}),
    (with_a({"$ref": "#/properties/a"}), "/properties/a/$ref", 1, {"b": "x"}),
    (with_a({"$ref": "#/x/y"}, x={"y": {"minimum": 1, "type": 7}}), "/x/y/type", 1, {"a": 0}),
    (with_a({"not": {"uniqueItems": True}}), "/properties/a/not", [1], {"b": "x"}),
    (
        with_a({"type": "integer", "minimum": 5, "maximum": 3}, required=["a"]),
        "/properties/a/minimum",
        3,
        {},
    ),
    (
        with_a({"patternProperties": {"(": TEXT}, "additionalProperties": False, "type": "object"}),
        "/properties/a/patternProperties/(",
        {"k": "x"},
        {"a": 1},
    ),
    (
        with_a(TEXT) | {"$schema": "http://json-schema.org/draft-03/schema#"},
        "/$schema",
        "x",
        {"a": 1},
    ),
]
NULLABLE = [
    (with_a(schema | {"nullable": True}), "/properties/a/nullable", None, {"a": 1})
    for schema in (TEXT, {"enum": ["x"]}, {"anyOf": [TEXT]})
]
LOSE_THEIR_KEY_IF_STRICT = [
    (with_a({"type": "integer", "enum": ["1", "2"]}), "/properties/a/type", "1", {"a": 3}),
    (with_a({"type": "array", "enum": ["x"]}), "/properties/a/enum", ["x"], {"a": ["y"]}),
]


@pytest.mark.parametrize(
    ("schema", "pointer", "value", "barred"),
    REFUSED_IF_STRICT + NULLABLE + LOSE_THEIR_KEY_IF_STRICT,
)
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


@pytest.mark.parametrize("format", ["hermes", "qwen3_xml", "gemma4", "lfm2"])
def test_a_sound_schema_has_no_warnings_and_is_enforced(format):
    toolset = Toolset([Tool("f", with_a(TEXT | {"maxLength": 1}), strict=False)], format)
    assert toolset.warnings == () and not allows(toolset, written(toolset, {"a": "xy"}))


def test_a_schema_that_nothing_fits_loses_one_keyword():
    schema = with_a(TEXT, required=["c"], additionalProperties=False)
    toolset = Toolset([Tool("f", schema, strict=False)])
    assert toolset.warnings[0].startswith("/tools/0/parameters/additionalProperties: ")
    assert allows(toolset, written(toolset, {"c": 1}))
    assert not allows(toolset, written(toolset, {"a": "x"}))


def test_any_number_of_faults_is_found_in_one_pass(monkeypatch):
    passes, find = [], lenient._faults
    monkeypatch.setattr(lenient, "_faults", lambda *given: passes.append(1) or find(*given))
    faulty = [TEXT | {"pattern": "("}, {"type": "integer", "minimum": [], "maximum": {}}]
    faulty += [{"$ref": "#/gone"}, {"type": "array", "uniqueItems": True}]
    schema = {"properties": {f"k{at}": faulty[at % 4] for at in range(100)}, "required": ["k0"]}
    toolset = Toolset([Tool("f", schema, strict=False)], "gemma4")
    assert len(toolset.warnings) == 125
    assert len(passes) == 2  # The second finds none.
    assert allows(toolset, written(toolset, {"k0": "x", "k97": 1}))
    assert not allows(toolset, written(toolset, {"k0": "x", "k97": "x"}))
    assert not allows(toolset, written(toolset, {"k97": 1}))


@pytest.mark.parametrize("required", [["b"], ["b", ""]])
@pytest.mark.parametrize("format", ["qwen3_xml", "gemma4"])
def test_a_key_that_the_style_cannot_write_costs_only_itself(format, required):
    keys = {"properties": {"": TEXT, "b": {"type": "integer"}}, "required": required}
    for schema in (keys, {"$ref": "#/$defs/keys", "$defs": {"keys": keys}}):
        toolset = Toolset([Tool("f", schema, strict=False)], format)
        (warning,) = toolset.warnings
        assert "/properties/: this style cannot write the key" in warning
        assert allows(toolset, written(toolset, {"b": 1}))
        for barred in ({"junk": 1}, {}, {"b": "x"}):
            assert not allows(toolset, written(toolset, barred))


def test_a_keyword_that_the_style_cannot_enforce_is_left_out():
    schema = with_a({"type": "array", "uniqueItems": True, "minItems": 2})
    schema["properties"]["c"] = {"type": "array", "items": TEXT, "uniqueItems": True}
    toolset = Toolset([Tool("f", schema, strict=False)], "gemma4")
    (warning,) = toolset.warnings
    assert warning.startswith("/tools/0/parameters/properties/a/uniqueItems: ")
    assert allows(toolset, written(toolset, {"a": ["x", "y"]}))
    assert not allows(toolset, written(toolset, {"a": ["x"]}))
    assert not allows(toolset, written(toolset, {"c": ["x", "x"]}))
    with pytest.raises(mw.ConstraintError, match="/properties/a/uniqueItems: "):
        COMPILER.compile(Toolset([Tool("f", schema)], "gemma4").constraint)


@pytest.mark.parametrize("format", ["hermes", "qwen3_xml", "gemma4"])
def test_empty_properties_are_a_free_object_inside_and_no_arguments_at_the_root(format):
    empty = {"type": "object", "properties": {}}
    toolset = Toolset([Tool("f", with_a(empty)), Tool("g", empty)], format)
    arguments = {"a": {"k": [1]}}
    assert values(read(toolset, written(toolset, arguments))) == [("f", arguments)]
    assert not allows(toolset, written(toolset, {"k": 1}, "g"))
