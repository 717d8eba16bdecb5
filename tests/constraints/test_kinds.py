import dataclasses
from decimal import Decimal
from types import MappingProxyType

import pytest

import maskwright as mw

CYCLE = {}
CYCLE["items"] = CYCLE


@pytest.mark.parametrize(
    ("make", "location", "words"),
    [
        (lambda: mw.JsonSchema('{\n  "type": }'), "line 2, column 11", "not valid JSON"),
        (lambda: mw.JsonSchema('{"title": "NaN", "const": NaN}'), "line 1, column 27", "NaN"),
        (lambda: mw.JsonSchema('{"const": ' + "1" * 5000 + "}"), "", "digits"),
        (lambda: mw.JsonSchema("[" * 200_000), "", "nests too deeply"),
        (lambda: mw.JsonSchema({"enum": [1, float("inf")]}), "/enum/1", "not a JSON number"),
        (lambda: mw.JsonSchema({"const": Decimal("NaN")}), "/const", "not a JSON number"),
        (lambda: mw.JsonSchema({"enum": {1, 2}}), "/enum", "set"),
        (lambda: mw.JsonSchema(CYCLE), "/items", "contains itself"),
        (lambda: mw.JsonSchema(None), "", "not NoneType"),
        (lambda: mw.JsonSchema({}, key_order="sorted"), "", "key_order"),
        (lambda: mw.JsonSchema({}, extra_keys=False), "", "extra_keys"),
        (lambda: mw.JsonSchema({}, whitespace=None), "", "whitespace"),
        (lambda: mw.JsonObject(whitespace=2), "", "whitespace"),
        (lambda: mw.Regex(b"a"), "", "not bytes"),
        (lambda: mw.Regex("a\n\udc00"), "line 2, column 1", "surrogate"),
        (lambda: mw.Grammar(None), "", "a grammar"),
        (lambda: mw.Choice("ab"), "", "not one string"),
        (lambda: mw.Choice(3), "", "not int"),
        (lambda: mw.Choice(["a", 1]), "/1", "not int"),
        (lambda: mw.Choice(["\ud800"]), "/0", "surrogate"),
        (lambda: mw.StructuralTag([]), "", "not list"),
        (lambda: mw.StructuralTag("{"), "line 1, column 2", "not valid JSON"),
        (lambda: mw.StructuralTag({}, extra_keys="never"), "", "extra_keys"),
    ],
)
def test_a_bad_argument_is_refused(make, location, words):
    with pytest.raises(mw.ConstraintError, match=words) as caught:
        make()
    assert caught.value.location == location


def test_a_schema_is_a_frozen_copy():
    data = {"enum": ["a"]}
    schema = mw.JsonSchema(data)
    data["enum"].append("b")
    assert {schema} == {mw.JsonSchema({"enum": ("a",)})}
    with pytest.raises(dataclasses.FrozenInstanceError):
        schema.text = "{}"


def test_the_order_of_properties_and_the_options_tell_schemas_apart():
    first, second = ({"properties": dict.fromkeys(names, True)} for names in ("ab", "ba"))
    schemas = {mw.JsonSchema(first), mw.JsonSchema(second), mw.JsonSchema(first, key_order="any")}
    assert len(schemas) == 3


def test_decimals_and_mappings_are_written_exactly():
    schema = MappingProxyType({"enum": [Decimal("0.10000000000000000001"), "é"], "x": {1: None}})
    assert mw.JsonSchema(schema).text == '{"enum": [0.10000000000000000001, "é"], "x": {"1": null}}'


def test_a_lone_surrogate_in_a_schema_is_kept_as_an_escape():
    assert mw.JsonSchema({"title": "\ud800"}).text == '{"title": "\\ud800"}'
