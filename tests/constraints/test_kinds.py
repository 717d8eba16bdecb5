import dataclasses
import enum
import pickle
import re
from decimal import Decimal
from types import MappingProxyType
from typing import Annotated, Literal

import pytest

import maskwright as mw
from maskwright.constraints.kinds import needs_quote_source, with_quote_source
from maskwright.constraints.request_fields import constraint_of, finishes_within_budget

CYCLE = {}
CYCLE["items"] = CYCLE
QUOTED = {"type": "string", "x-quote-from": True}


class Mood(enum.Enum):
    GLAD = "glad"
    SAD = "sad"
    UNKNOWN = 0


def carrying(**options):
    return {"type": "object", "x-maskwright": options}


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
        (lambda: mw.Choice(Literal["a"] | str), "", "not <class 'str'>"),
        (lambda: mw.Choice(["a", 1]), "/1", "not int"),
        (lambda: mw.Choice(["\ud800"]), "/0", "surrogate"),
        (lambda: mw.StructuralTag([]), "", "not list"),
        (lambda: mw.StructuralTag("{"), "line 1, column 2", "not valid JSON"),
        (lambda: mw.StructuralTag({}, extra_keys="never"), "", "extra_keys"),
        (lambda: mw.StructuralTag({}, key_order="sorted"), "", "key_order"),
        (lambda: mw.JsonSchema({"x-maskwright": "any"}), "/x-maskwright", "must be an object"),
        (lambda: mw.JsonSchema(carrying(key_order=[])), "/x-maskwright/key_order", '"loose"'),
        (lambda: mw.JsonSchema(carrying(keyOrder="any")), "/x-maskwright/keyOrder", '"key_order"'),
        (lambda: mw.JsonSchema(carrying(whitespace=2)), "/x-maskwright/whitespace", "a regex"),
        (
            lambda: mw.JsonSchema(carrying(finish_within_budget="yes")),
            "/x-maskwright/finish_within_budget",
            "true or false",
        ),
        (lambda: mw.JsonSchema(QUOTED, quote_from=b"a"), "", "quote_from"),
        (lambda: mw.Regex(re.compile(b"a")), "", "not bytes"),
        (lambda: mw.Grammar("start: A", lexer="no"), "", "lexer"),
        (lambda: mw.Choice(Literal["1", 1]), "/1", "both written 1"),
        (lambda: mw.Choice(Literal["a", b"b"]), "/1", "must be a string, a number"),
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


def test_the_options_that_a_schema_carries_win_over_the_arguments():
    schema = carrying(key_order="any", whitespace="compact", finish_within_budget=True)
    for source in (schema, mw.JsonSchema(schema).text):
        made = constraint_of("json", source, "bounded")
        assert (made.key_order, made.whitespace, made.extra_keys) == ("any", "compact", "forbid")
        assert finishes_within_budget(made, False)
    assert finishes_within_budget(mw.StructuralTag({"format": {"json_schema": schema}}), False)
    assert finishes_within_budget(mw.JsonSchema(carrying()), default=True)
    assert not finishes_within_budget(mw.JsonSchema(carrying(finish_within_budget=False)), True)


def test_a_text_to_quote_is_kept_only_by_a_schema_that_quotes_it():
    assert mw.JsonSchema({}, quote_from="a") == mw.JsonSchema({})
    unfilled = mw.JsonSchema(QUOTED)
    filled = with_quote_source(unfilled, "a")
    assert filled == mw.JsonSchema(QUOTED, quote_from="a") != mw.JsonSchema(QUOTED, quote_from="b")
    assert needs_quote_source(unfilled)
    assert with_quote_source(filled, "b") is filled


@pytest.mark.parametrize(
    ("given", "members"),
    [
        (Mood, {"glad": Mood.GLAD, "sad": Mood.SAD, "0": Mood.UNKNOWN}),
        (Literal["a", 2, False, None], {"a": "a", "2": 2, "false": False, "null": None}),
        (["a", "2"], {"a": "a", "2": "2"}),
        ([Mood.SAD, "other mood"], {"sad": Mood.SAD, "other mood": "other mood"}),
        (Literal["a"] | bool | None, {"a": "a", "true": True, "false": False, "null": None}),
        (Annotated[Literal["a"], []], {"a": "a"}),
    ],
)
def test_a_choice_turns_its_texts_back_into_members(given, members):
    choice = pickle.loads(pickle.dumps(mw.Choice(given)))
    assert {choice} == {mw.Choice(given)}
    assert {text: choice.parse(text) for text in choice.options} == members
    with pytest.raises(ValueError, match="not one of the choices"):
        choice.parse("other")


def test_a_compiled_pattern_keeps_its_flags_and_its_dialect():
    regexes = [mw.Regex("a"), mw.Regex(re.compile("a")), mw.Regex(re.compile("a", re.I | re.S))]
    assert [regex.python_flags for regex in regexes] == [None, "", "is"]
    assert len(set(pickle.loads(pickle.dumps(regexes)))) == 3
