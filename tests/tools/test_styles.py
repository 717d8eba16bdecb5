"""In every style of arguments, the constraint, the parser and the writer agree."""

import json
import random
from decimal import Decimal

import jsonschema
import pytest
from random_schemas import random_schema
from tag_formats import record
from text_outputs import COMPILER, EOS, allowed
from tool_calls import allows, read, values, written

import maskwright as mw
from maskwright.languages.tags.styles import STYLES
from maskwright.tools import Tool, Toolset, format_named, format_names
from maskwright.tools.detection.markup import pieces

FORMATS = [
    *("hermes", "qwen3_xml", "seed_oss", "minimax_m2", "minimax_m3", "deepseek_v32"),
    *("deepseek_v41", "glm47", "cohere_xml", "kimi_k3", "minicpm5", "gemma4", "pythonic"),
]
MARKUP = [name for name in FORMATS if format_named(name).style.end]
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
SAMPLE = {"a": "x", "b": [1, "<", {"c": None}], "c": {"ab": True}, "x1": 1.5}
WORDS = [*"ab01\"'\\\n ,:=[]{}()<>é", "-1", "1e2", "true", "True", "None", "</", "&amp;"]


def toolset_of(schema, format, **options):
    return Toolset([Tool("f", schema)], format, **options)


def round_trip(toolset, arguments):
    return values(read(toolset, written(toolset, arguments))) == [("f", arguments)]


def test_these_formats_have_every_style():
    assert set(STYLES.values()) <= {format_named(name).style for name in FORMATS}


def random_reply(toolset, rng):
    """Pieces of the format's own markup wherever the masks take them, since bytes seldom are."""
    parts = pieces(written(toolset, SAMPLE))
    runs = ("".join(parts[at : at + length]) for at in range(len(parts)) for length in (1, 2, 4))
    pool = [list(text.encode()) for text in sorted({*runs, *WORDS})]
    matcher, tokens = COMPILER.compile(toolset.constraint).matcher(), []
    for _ in range(rng.randint(1, 30)):
        fitting = (run for run in rng.sample(pool, len(pool)) if matcher.validate(run) == len(run))
        step = matcher.forced_tokens() or next(fitting, None) or [rng.choice(allowed(matcher))]
        if step[0] >= EOS:
            break
        assert all(map(matcher.accept, step))
        tokens += step
    return bytes(tokens + matcher.completion()).decode()


def exact(text):
    number = Decimal(text)
    return int(number) if number == number.to_integral_value() else number


@pytest.mark.parametrize("format", FORMATS)
def test_every_admitted_text_parses_to_arguments_that_fit(format):
    rng, checked = random.Random(format), 0
    while checked < 8:
        text = json.dumps(random_schema(rng), default=float).replace('"#"', '"#/properties/a"')
        inner = json.loads(text)
        schema = record(["a"], a=inner, b=TEXT) | {"$defs": inner.pop("$defs")}
        extra_keys = rng.choice(["allow", "forbid"])
        try:
            toolset = toolset_of(schema, format, choice="required", extra_keys=extra_keys)
            COMPILER.compile(toolset.constraint)
        except mw.ConstraintError:
            continue
        checked += 1
        validator = jsonschema.Draft202012Validator(
            json.loads(json.dumps(schema), parse_float=exact)
        )
        for _ in range(3):
            reply = read(toolset, random_reply(toolset, rng))
            assert reply.calls and not reply.content
            for call in reply.calls:
                validator.validate(json.loads(call.arguments, parse_float=exact))


@pytest.mark.parametrize("format", format_names())
def test_every_named_format_reads_what_it_writes(format):
    plot = record(["wet"], wet={"type": "boolean"})
    schema = record(
        ["a"], a=TEXT, b={"type": ["number", "null"]}, c={"items": plot, "type": "array"}
    )
    toolset = toolset_of(schema, format)
    assert round_trip(toolset, {"a": 'it\'s "7"\n<b>', "b": None, "c": [{"wet": True}]})
    assert not allows(toolset, written(toolset, {"a": "", "b": "x"}))


@pytest.mark.parametrize("format", FORMATS)
def test_branches_may_differ_only_in_a_late_key(format):
    branches = [record(["a", "b"], a=WHOLE, b=WHOLE), record(["a", "c"], a=TEXT, c=WHOLE)]
    toolset = toolset_of({"anyOf": branches}, format)
    assert round_trip(toolset, {"a": 1, "b": 2}) and round_trip(toolset, {"a": "1", "c": 2})


@pytest.mark.parametrize("format", ["gemma4", "pythonic", "seed_oss"])
def test_an_item_need_not_be_one_that_contains_asks_for(format):
    items = {"anyOf": [record(["x"], x=WHOLE), record(["y"], y=WHOLE)]}
    array = {"type": "array", "items": items, "contains": record(["x"], x=WHOLE)}
    toolset = toolset_of(record(a=array), format)
    assert round_trip(toolset, {"a": [{"y": 1}, {"x": 2}, {"y": 3}]})


@pytest.mark.parametrize("format", FORMATS)
def test_any_number_of_keys_may_come_in_any_order(format):
    keys = [f"k{at}" for at in range(40)]
    toolset = toolset_of(record(keys, **dict.fromkeys(keys, WHOLE)), format, key_order="any")
    assert round_trip(toolset, dict.fromkeys(reversed(keys), 1))
    assert not allows(toolset, written(toolset, dict.fromkeys(keys[1:], 1)))


@pytest.mark.parametrize("format", FORMATS)
def test_an_enum_admits_no_padded_value(format):
    toolset = toolset_of(record(a={"enum": ["on", "off"]}), format)
    assert round_trip(toolset, {"a": "on"})
    for padded in (" on", "on ", "\non", "on\n"):
        assert not allows(toolset, written(toolset, {"a": padded}))


@pytest.mark.parametrize(("word", "value"), [("True", True), ("False", False), ("None", None)])
@pytest.mark.parametrize("kinds", [["boolean", "null"], ["boolean", "null", "string"]])
def test_the_words_that_qwens_template_prints_are_values(word, value, kinds):
    toolset = toolset_of(record(a={"type": kinds}), "qwen3_xml")
    text = written(toolset, {"a": word})
    assert values(read(toolset, text)) == [("f", {"a": value})]


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "minimax_m3"])
def test_a_string_can_hold_the_closing_marker(format):
    toolset = toolset_of(record(a=TEXT, b=TEXT), format)
    style = toolset.format.style
    closer = style.end or style.quotes[0]
    assert round_trip(toolset, {"a": f"Write {closer} to end it.", "b": "x"})


@pytest.mark.parametrize("format", [name for name in MARKUP if name != "minimax_m3"])
def test_a_misspelt_closing_marker_does_not_swallow_the_next_member(format):
    toolset = toolset_of(record(a=TEXT, b=TEXT), format)
    closer = toolset.format.style.end
    at = closer.index("argument") + 2 if "argument" in closer else -3
    misspelt = closer[:at] + closer[at + 1 :]
    assert not allows(toolset, written(toolset, {"a": "x", "b": "y"}).replace(closer, misspelt, 1))


@pytest.mark.parametrize("schema", [TEXT, TEXT | {"maxLength": 4}, {"enum": ["a<b", "c"]}])
def test_character_data_is_no_part_of_a_string(schema):
    toolset = toolset_of(record(a=schema), "minicpm5")
    text = '<function name="f"><param name="a">%s</param></function>'
    for spelling in ("<![CDATA[a<b]]>", "a<b"):
        assert values(read(toolset, text % spelling)) == [("f", {"a": "a<b"})]
    assert not allows(toolset, text % "<![CDATA[a<b")
