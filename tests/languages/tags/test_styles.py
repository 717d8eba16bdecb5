"""The named styles, styles given as data, and the fields that go with them."""

import json

import pytest
import xgrammar
from tag_formats import const, constraint, form, record, schema
from text_outputs import check, refusal
from xgrammar.testing import _is_grammar_accept_string as xgrammar_accepts

from maskwright.languages.tags.styles import STYLES
from maskwright.tools.writer import write_arguments

TEXT = {"type": "string"}
PLOT = record(["wet"], wet={"type": "boolean"})
ARGUMENTS = record(["a", "b"], a=TEXT, b={"type": "array", "items": {"type": "integer"}}, c=PLOT)


@pytest.mark.parametrize("style", [name for name in STYLES if name != "python"])
def test_a_named_style_is_the_one_that_xgrammar_has(style):
    tag = constraint(schema(ARGUMENTS, style=style))
    valid = [{"a": "x y", "b": [1, 2]}, {"a": "7", "b": [], "c": {"wet": True}}]
    invalid = [{"a": "x"}, {"a": "x", "b": ["y"]}, {"a": "x", "b": [1], "c": {"wet": 3}}]
    accepted, rejected = (
        [write_arguments(json.dumps(value), STYLES[style]).strip() for value in values]
        for values in (valid, invalid)
    )
    check(tag, accepted, rejected)
    theirs = xgrammar.Grammar.from_structural_tag(tag.text)
    assert [text for text in accepted + rejected if xgrammar_accepts(theirs, text)] == accepted


def test_a_style_may_be_given_as_its_fields():
    style = {"key": "[{key}]", "end": "[/]", "words": ["yes", "no", "nil"]}
    tag = constraint(schema(record(a=TEXT, b={"type": "boolean"}), style=style))
    check(tag, ["[a]x[/][b]yes[/]", "[b]false[/]"], ["[b]maybe[/]", "[c]x[/]"])


@pytest.mark.parametrize(
    ("style", "words"),
    [
        ("qwen_xlm", 'did you mean "qwen_xml"'),
        ({"key": "<a>", "end": "</a>"}, "{key} once"),
        ({"key": "<{key}>"}, 'either an "end" or "quotes"'),
        ({"key": "<{key}>", "end": "</>", "wrapper": ["(", ""]}, "wrapper"),
    ],
)
def test_a_style_that_cannot_be_read_is_refused(style, words):
    error = refusal(constraint(schema(record(), style=style)))
    assert words in error.reason and error.location == "/format/style"


def test_followed_by_lets_a_string_hold_the_closing_marker():
    value = schema(record(["a"], a=TEXT), style="qwen_xml", followed_by=["</f>"])
    text = "<parameter=a>%s</parameter></f>"
    tag = constraint(form("sequence", elements=[value, const("</f>")]))
    check(tag, [text % "x</parameter>y"], [text % "x</parameter></f>"])


@pytest.mark.parametrize(("style", "text"), [("json", '{"a": "%s"}'), ("python", "a='%s'")])
def test_no_string_holds_what_is_excluded(style, text):
    tag = constraint(schema(record(["a"], a=TEXT), style=style, excludes=["<x>"]))
    check(tag, [text % "<x", text % "\\n"], [text % "a<x>b"])


def test_json_escaped_has_one_spelling_for_each_text():
    tag = constraint(form("json_escaped", content=form("regex", pattern='a["\n]+')))
    check(tag, ['a\\"\\n'], ['a"', "a\n", "a\\u000a"])


def test_excludes_start_bars_only_a_beginning():
    check(constraint(form("any_text", excludes_start="a+b")), ["", "aa", "cab"], ["ab", "aabc"])
