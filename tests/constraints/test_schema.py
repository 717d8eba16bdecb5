"""The one model of a schema: its walker, and the envelopes that a schema comes in."""

import json

import pytest
from json_outputs import accepts, byte_compiler, compile_schema

import maskwright as mw
from maskwright.constraints.description import shown_schema
from maskwright.constraints.kinds import needs_quote_source, without_request_quotes
from maskwright.constraints.schema import About, SchemaNode
from maskwright.constraints.schema.keywords import KEYWORDS, Holds

HOLDERS = [word for word, keyword in KEYWORDS.items() if keyword.about]


def pointers(schema, about=About.ANY):
    return [node.pointer for node in SchemaNode(schema).walk(about)]


@pytest.mark.parametrize("word", HOLDERS)
def test_the_walk_enters_every_keyword_that_holds_schemas(word):
    inner = {"type": "string", "x-quote-from": "secret"}
    value, step = {
        Holds.SCHEMAS: ([inner], "/0"),
        Holds.NAMED_SCHEMAS: ({"a/b": inner}, "/a~1b"),
    }.get(KEYWORDS[word].holds, (inner, ""))
    assert pointers({word: value}) == ["", f"/{word}{step}"]
    assert "secret" not in str(shown_schema({word: value}))


def test_data_and_names_that_look_like_keywords_are_left_alone():
    quote = {"x-quote-from": True}
    schema = {"const": quote, "default": quote, "enum": [quote], "properties": {"x-quote-from": {}}}
    assert pointers(schema) == ["", "/properties/x-quote-from"]
    assert shown_schema(schema) == schema


def test_references_are_followed_as_the_compiler_follows_them():
    schema = {
        "properties": {"a": {"$ref": "#/components/a%20b"}, "c": {"$ref": "#gone"}},
        "components": {"a b": {"items": {"$ref": "#"}}, "unused": {}},
    }
    assert pointers(schema) == [
        *("", "/properties/a", "/components/a b", "/components/a b/items", "/properties/c")
    ]


def test_an_objects_keys_come_from_all_that_applies_to_it():
    schema = {
        "$ref": "#car",
        "anyOf": [{"properties": {"b": {"properties": {"inner": {}}}}}, {"required": ["c"]}],
        "not": {"required": ["never"]},
        "$defs": {"car": {"$anchor": "car", "properties": {"a": True, "b": {}}}},
    }
    found = SchemaNode(schema).properties()
    assert {name: [node.pointer for node in nodes] for name, nodes in found.items()} == {
        "a": ["/$defs/car/properties/a"],
        "b": ["/$defs/car/properties/b", "/anyOf/0/properties/b"],
        "c": [],
    }


def test_the_walk_takes_what_the_compiler_refuses():
    schema = {"$schema": "http://json-schema.org/draft-03/schema#", "allOf": 3, "items": [None]}
    assert pointers(schema) == [""]


CAR = {"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]}
NAMED = {"name": "car", "strict": True, "schema": CAR}


@pytest.mark.parametrize(
    "envelope",
    [
        NAMED,
        {"type": "json_schema", "json_schema": NAMED},
        {"response_format": {"type": "json_schema", "json_schema": NAMED}, "model": "m"},
        {"format": {"type": "json_schema", "schema": CAR}},
        {"type": "function", "function": {"name": "f", "parameters": CAR}},
        {"name": "f", "description": "Builds a car.", "input_schema": CAR},
    ],
)
def test_a_schema_is_taken_out_of_its_envelope(envelope):
    assert mw.JsonSchema(envelope) == mw.JsonSchema(json.dumps(envelope)) == mw.JsonSchema(CAR)


@pytest.mark.parametrize(
    ("envelope", "reason"),
    [
        ({"name": "car", "shema": CAR}, "no schema object in it"),
        ({"json_schema": {"name": "car", "strict": True}}, "/json_schema: .* no schema object"),
        ({"text": {"type": "string"}}, "no schema object in it"),
        ({"schema": {"type": "string"}, "table": {"type": "string"}}, "no schema object in it"),
        (NAMED | {"additionalProperties": False}, "keep one of the two"),
    ],
)
def test_an_envelope_that_is_unclear_is_refused(envelope, reason):
    with pytest.raises(mw.ConstraintError, match=reason):
        mw.JsonSchema(envelope)


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ('{"items": {"x-quote-from"\n: true}}', True),
        ('{"x\\u002dquote-from": true}', True),
        ('{"$ref": "#/any/where", "any": {"where": {"x-quote-from": true}}}', True),
        ('{"properties": {"x-quote-from": true}}', False),
        ('{"const": {"x-quote-from": true}}', False),
    ],
)
def test_only_the_keyword_asks_for_the_requests_text(text, needs):
    tag = f'{{"format": {{"type": "json_schema", "json_schema": {text}}}}}'
    for constraint in (mw.JsonSchema(text), mw.StructuralTag(tag)):
        assert needs_quote_source(constraint) == needs
        assert (without_request_quotes(constraint) != constraint) == needs
        byte_compiler().compile(without_request_quotes(constraint))


@pytest.mark.parametrize(
    "schema",
    [{"year": "int"}, {"$defs": {"car": CAR}}, {"Car": CAR}, {"type": "object", "car": CAR}],
)
def test_a_document_that_is_no_schema_is_refused_wherever_extra_keys_are(schema):
    with pytest.raises(mw.ConstraintError, match=r"would (allow anything|be ignored)"):
        compile_schema(schema, extra_keys="forbid")
    compiled = compile_schema(schema)  # As the specification says.
    assert accepts(compiled, "{}") and " would " in compiled.warnings[0]


def test_an_envelope_inside_a_tag_is_refused():
    tag = mw.StructuralTag({"format": {"type": "json_schema", "json_schema": NAMED}})
    with pytest.raises(mw.ConstraintError, match="/format/json_schema: this is an envelope"):
        byte_compiler().compile(tag)
