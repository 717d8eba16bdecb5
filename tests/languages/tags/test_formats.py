"""What the comparison with XGrammar cannot show: special tokens, options, and refusals."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tag_formats import ANY_TEXT, const, constraint, form, record, schema, tag, token
from text_outputs import CALL, CLOSE, COMPILER, END, OPEN, VOCABULARY, check, outputs_up_to, refusal

import maskwright as mw
from maskwright.errors import LimitError, UnsupportedError
from maskwright.languages import lower
from maskwright.limits import Limits

DEPTH = record(["depth"], depth={"type": "integer"})


def triggered(trigger, begin):
    return form("triggered_tags", triggers=[trigger], tags=[tag(begin, const("1"), ";")])


@pytest.mark.parametrize(
    ("format", "accepted", "rejected"),
    [
        (const("a<open>b"), ["a<open>b", ["a", OPEN, "b"]], [["a", CLOSE, "b"]]),
        (ANY_TEXT, ["<open>", ["a", OPEN, CALL, "b"]], [[END, "a"]]),
        (form("any_text", special_tokens=False), ["<open>"], [[OPEN]]),
        (form("any_text", excludes=["pen"]), [[CALL]], [[OPEN], [CLOSE]]),
        (form("any_text", excludes_start="a+b"), ["", "aa", "cab"], ["ab", "aabc"]),
        (
            tag("<open>", ANY_TEXT, "</open>"),
            [[OPEN, "a", CLOSE], [OPEN, "a</open>"], ["<open>", CLOSE], [OPEN, CALL, CLOSE]],
            [[OPEN, CLOSE, CLOSE], [OPEN, "</open>", CLOSE]],
        ),
        (triggered("[CALL]", "[CALL]f"), [["a", CALL, "f1;b"], "[CALL]f1;"], [[CALL], "[CALL]"]),
        (triggered("[CA", "[CALL]f"), [["a", CALL, "f1;"], "[CALL]f1;"], [[CALL, "g"], "[CAT"]),
        (triggered("x[CALL]", "x[CALL]"), [["x", CALL, "1;"], [CALL, "2"]], [["x", CALL, "2"]]),
        (token("<open>"), [[OPEN]], ["<open>"]),
        (form("any_tokens", max_tokens=2), ["", "ab", [OPEN]], ["abc", [END, "a"]]),
        (
            tag("a", form("any_text", max_tokens=2), token(CLOSE)),
            [["abc", CLOSE]],
            [["abcd", CLOSE]],
        ),
        (tag("a", ANY_TEXT, token("<end>")), ["ab"], [""]),
        (const("a<end>"), ["a<end>", "a"], [""]),
        (const("a<end>b"), ["a<end>b"], ["a", "ab"]),
        (form("plus", content=tag("a", const("b"), "<end>")), ["ab", "ab<end>ab"], ["abab", "a"]),
        (tag("a", ANY_TEXT, ""), ["abc"], ["b"]),
        (form("grammar", grammar='start: "a"'), ["a"], [""]),
        (form("any_text", excludes=None, max_chars=None, max_tokens=None), ["a"], []),
    ],
)
def test_outputs(format, accepted, rejected):
    check(constraint(format), accepted, rejected)


@pytest.mark.parametrize("given_schema", [DEPTH, mw.JsonSchema(DEPTH).text])
def test_the_legacy_form(given_schema):
    structure = {"begin": "<fn=dig>", "schema": given_schema, "end": "</fn>"}
    spec = {"type": "structural_tag", "structures": [structure], "triggers": ["<fn="]}
    check(mw.StructuralTag(spec), ['so <fn=dig>{"depth": 3}</fn>.', "<f"], ["<fn=dig>{}</fn>"])


def test_the_options_reach_every_schema():
    open_schema = {"type": "object", "properties": {"a": {}}}
    inline = form("grammar", grammar=f"start: %json {mw.JsonSchema(open_schema).text}")
    for format in (schema(open_schema), inline):
        check(constraint(format), ['{"a": 1}', '{"b":1}'], [])
        strict = constraint(format, whitespace="compact", extra_keys="forbid")
        check(strict, ['{"a":1}'], ['{"a": 1}', '{"b":1}'])


def test_any_order_still_enforces_required_and_unique_keys():
    format = schema(record(["a"], a={}, b={}), any_order=True)
    check(constraint(format), ['{"b":1,"a":1}'], ['{"b":1}', '{"a":1,"a":1}'])


markers = st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=3)


@settings(max_examples=60)
@given(markers)
def test_free_text_is_every_text_without_the_excluded_ones(excludes):
    texts = ("".join(text) for length in range(6) for text in product("abc", repeat=length))
    expected = {text for text in texts if not any(marker in text for marker in excludes)}
    compiled = COMPILER.compile(constraint(form("any_text", excludes=excludes)))
    assert outputs_up_to(compiled, "abc", 5) == expected


@pytest.mark.parametrize(
    "excludes", [["a<open>"], ["<open>a"], ["<open>a[CALL]b", "b<open>"], ["<open><open>a"]]
)
def test_a_special_token_in_free_text_counts_as_its_spelling(excludes):
    start = COMPILER.compile(constraint(form("any_text", excludes=excludes))).matcher()
    for tokens in product([*b"ab", OPEN, CALL], repeat=5):
        text = b"".join(VOCABULARY.tokens[token] for token in tokens).decode()
        assert (start.validate(tokens) == 5) == (not any(map(text.__contains__, excludes))), text


def test_a_trigger_that_is_excluded_never_occurs():
    compiled = check(constraint(triggered("<a", "<a>") | {"excludes": ["<"]}), ["a"], ["<a>1;"])
    assert '"<a"' in compiled.warnings[0]


@pytest.mark.parametrize(
    ("format", "pointer", "words"),
    [
        ([], "", "expected an object"),
        ({}, "", '"type" is missing'),
        (form("sequence", elements=[const(1)]), "/elements/0/value", "expected a string"),
        (form("or", elements=[]), "/elements", "not be empty"),
        (form("repeat", min=2, max=1, content=const("a")), "/max", "at least min"),
        (form("repeat", min=True, max=1, content=const("a")), "/min", "whole number"),
        (form("any_text", excludes=[""]), "/excludes/0", "not be empty"),
        (const("\ud800"), "/value", "surrogate"),
        (form("regex", pattern="a("), "/pattern, line 1, column 2", "never closed"),
        (form("grammar", grammar="root ::= x"), "/grammar, line 1, column 10", "not defined"),
        (tag("a", schema({"type": "intger"}), "b"), "/content/json_schema/type", "intger"),
        (token("<nonesuch>"), "/token", "no token"),
        (token(9999), "/token", "no token"),
        (triggered("<x", "<f>"), "/tags/0/begin", "no trigger"),
        (triggered("<", "<f>") | {"triggers": ["<", "<f"]}, "/tags/0/begin", "more than one"),
        (triggered("<", token(OPEN)), "/tags/0/begin", "token_triggered_tags"),
        (form("dispatch", rules=[["a"]]), "/rules/0", "a trigger and a format"),
        (
            form("token_triggered_tags", trigger_tokens=[1], tags=[tag(token(2), ANY_TEXT, "a")]),
            "/tags/0/begin",
            "trigger_tokens",
        ),
    ],
)
def test_an_error_points_from_the_root(format, pointer, words):
    error = refusal(constraint(format))
    assert error.location == "/format" + pointer and words in error.reason


@pytest.mark.parametrize(
    ("format", "pointer", "name"),
    [
        (form("sequense"), "/type", 'did you mean "sequence"'),
        (form("any_text", exclude=["a"]), "/exclude", 'did you mean "excludes"'),
        (schema(True, style="glm_xmk"), "/style", 'did you mean "glm_xml"'),
        (form("grammar", grammar="", syntax="abnf"), "/syntax", "abnf"),
        (tag("a", form("any_text", max_tokens=9), "b"), "/content/max_tokens", "max_tokens"),
    ],
)
def test_what_is_not_enforced_is_refused_by_name(format, pointer, name):
    error = refusal(constraint(format))
    assert isinstance(error, UnsupportedError)
    assert error.location == "/format" + pointer and name in error.reason


def test_a_tag_that_admits_nothing_is_refused():
    assert "no output" in refusal(constraint(form("regex", pattern="a[]"))).reason


def test_the_regexes_and_grammars_in_a_tag_share_one_budget():
    limits = Limits(compile_work=500)
    for part in (
        form("regex", pattern="[a]" * 99),
        form("grammar", grammar="root ::=" + " [a]" * 50),
    ):
        assert lower(constraint(part), limits).program.nodes
        error = refusal(constraint(form("sequence", elements=[part] * 9)), limits)
        assert isinstance(error, LimitError) and "compile_work" in error.reason


def test_a_tag_past_the_nesting_limit_names_it():
    format = const("a")
    for _ in range(200):
        format = form("optional", content=format)
    error = refusal(constraint(format))
    assert isinstance(error, LimitError) and "nesting" in error.reason


def test_without_a_vocabulary_any_token_is_believed():
    tags = [tag(token(7), ANY_TEXT, token("<b>"))]
    format = form("token_triggered_tags", trigger_tokens=["<a>"], tags=tags)
    assert lower(constraint(format), Limits()).program.nodes
