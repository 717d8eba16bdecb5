"""Every type of structural tag admits the same outputs as in XGrammar."""

from itertools import product

import pytest
import xgrammar
from tag_formats import ANY_TEXT, const, constraint, form, record, schema, tag, token
from text_outputs import COMPILER, EOS, VOCABULARY, tokens_of

from maskwright.languages.tags.formats import _FIELDS

THEIRS = xgrammar.GrammarCompiler(
    xgrammar.TokenizerInfo([*VOCABULARY.tokens[:EOS], b"<eos>"], stop_token_ids=[EOS]),
    max_threads=1,
)
A, B, C = b"abc"
TAGS = [tag("aba", const("c"), "b"), tag("abb", ANY_TEXT, "c")]
TOKEN_TAGS = [tag(token(A), form("any_tokens"), token(B))]
SWITCHES = [
    {"at_least_one": first, "stop_after_first": second}
    for first, second in product([False, True], repeat=2)
]
OVER_ABC = [
    const("ab"),
    form("regex", pattern="a[bc]*a?"),
    form("grammar", grammar='root ::= "a" root "b" | "c"'),
    form("grammar", grammar='start: A+ "c"\nA: "a" | "bb"', syntax="lark"),
    form("any_text", excludes=["ab", "c"]),
    form("any_text", excludes=["aba", "bb"], max_chars=4),
    form("any_text", max_chars=2),
    token("a"),
    form("exclude_token", exclude_tokens=[A, "b"]),
    form("any_tokens", exclude_tokens=[A]),
    form("sequence", elements=[ANY_TEXT, const("ab"), token(C)]),
    form("or", elements=[const("a"), const("ab"), const("")]),
    form("optional", content=const("ab")),
    form("plus", content=form("or", elements=[const("ab"), token(C)])),
    form("star", content=form("optional", content=tag("a", ANY_TEXT, "b"))),
    form("repeat", min=2, max=3, content=form("regex", pattern="ab?")),
    form("repeat", min=1, max=-1, content=const("bc")),
    tag("a", ANY_TEXT, ["bc", "cc"]),
    tag("a", ANY_TEXT, "bb"),
    tag("a", form("sequence", elements=[ANY_TEXT, const("c"), ANY_TEXT]), "c"),
    tag("a", tag("a", ANY_TEXT, "b"), "c"),
    tag(token(A), form("exclude_token"), token(B)),
    *(form("triggered_tags", triggers=["ab"], tags=TAGS, **switches) for switches in SWITCHES),
    form("triggered_tags", triggers=["ab"], tags=TAGS, excludes=["ca"]),
    form(
        "triggered_tags", triggers=["aa", "b"], tags=[tag(b, const(""), "c") for b in ("aa", "b")]
    ),
    tag("c", form("triggered_tags", triggers=["a"], tags=[tag("a", const("c"), "b")]), "c"),
    *(form("token_triggered_tags", trigger_tokens=[A], tags=TOKEN_TAGS, **s) for s in SWITCHES),
    form("token_triggered_tags", trigger_tokens=["a"], tags=TOKEN_TAGS, exclude_tokens=[C]),
    *(
        form("tags_with_separator", tags=[tag("a", ANY_TEXT, "b")], separator="c", **switches)
        for switches in SWITCHES
    ),
    form("dispatch", rules=[["ab", const("c")], ["b", const("a")]]),
    form("dispatch", rules=[["aa", const("b")]], loop=False, excludes=["ca"]),
    tag("a", form("dispatch", rules=[["b", const("b")]]), "c"),
    tag("a", form("dispatch", rules=[["b", ANY_TEXT]], loop=False), "c"),
    tag("a", form("token_dispatch", rules=[[B, form("any_tokens")]], loop=False), token(C)),
    form("token_dispatch", rules=[[A, const("bb")]], exclude_tokens=["c"]),
    form("token_dispatch", rules=[["a", const("b")], [B, token(C)]], loop=False),
]

ARGUMENTS = record(["n"], n={"type": "integer"}, s={"type": "string"}, e={"enum": ["x", 2]})
JSON_TEXTS = ['{"n": 1}', '{"n":1,"s":"a"}', '{"s":"a","n":1}', '{"n":   1}', '{"n":"1"}', "{}"]
N, S, E = (f"<parameter={key}>%s</parameter>" for key in "nse")
XML_TEXTS = [
    *(N % value for value in ("1", "\n1\n", " 1", "x", '"1"', "")),
    *(N % 1 + "\n" + S % value + "\n" for value in ("", "a <b> &", '\n"a"\n', "</parameter>")),
    *(N % 1 + E % value for value in ("x", "\nx\n", "2", '"x"', "y")),
    S % "a" + N % 1,
    "",
]
WITH_TEXTS = [
    (schema(ARGUMENTS), JSON_TEXTS),
    (schema(ARGUMENTS, any_order=True), JSON_TEXTS),
    (schema(ARGUMENTS, max_whitespace_cnt=2), JSON_TEXTS),
    (schema(True), [*JSON_TEXTS, "[1,]", "null"]),
    (schema(ARGUMENTS, style="qwen_xml"), XML_TEXTS),
    (schema(ARGUMENTS, style="qwen_xml", any_order=True), XML_TEXTS),
    (schema(True, style="qwen_xml"), XML_TEXTS),
    (form("qwen_xml_parameter", json_schema=ARGUMENTS), XML_TEXTS),
]
ABC_TEXTS = ["".join(text) for length in range(7) for text in product("abc", repeat=length)]
CASES = [(format, ABC_TEXTS) for format in OVER_ABC] + WITH_TEXTS


def test_the_cases_cover_every_type():
    assert {format["type"] for format, _ in CASES} == set(_FIELDS) - {"json_escaped"}  # Ours.


@pytest.mark.parametrize(("format", "texts"), CASES, ids=[format["type"] for format, _ in CASES])
def test_the_same_outputs_are_accepted(format, texts):
    ours = COMPILER.compile(constraint(format, whitespace="any")).matcher()
    theirs = xgrammar.GrammarMatcher(THEIRS.compile_structural_tag(constraint(format).text))

    def accepted_by_us(text):
        matcher = ours.fork()
        return all(map(matcher.accept, [*tokens_of(text), EOS]))

    def accepted_by_them(text):
        theirs.reset()
        return all(map(theirs.accept_token, tokens_of(text))) and theirs.is_completed()

    expected = list(filter(accepted_by_them, texts))
    assert 0 < len(expected) < len(texts)
    assert list(filter(accepted_by_us, texts)) == expected
