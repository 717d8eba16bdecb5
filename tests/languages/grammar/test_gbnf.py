"""GBNF, as llama.cpp and XGrammar write it."""

import pytest
from text_outputs import CALL, CLOSE, END, OPEN, check, refusal

import maskwright as mw
from maskwright.errors import LimitError, UnsupportedError
from maskwright.languages import lower
from maskwright.limits import Limits

CASES = [
    ('root ::= "n"\n  | "s" |\n "w" [1-3]', ["n", "s", "w2"], ["", "w4"]),
    ('# start: x\nroot ::= a-b.c_1 # "::="\na-b.c_1 ::= "#" "::="', ["#::="], []),
    ('\ufeffroot ::= (\r\n "a"\r\n "b" )\r\n', ["ab"], ["a"]),
    ('root ::= [^\n]+ "\n\n" end\nend ::= [ \n]', ["ab\n\n\n"], ["a\nb\n\n ", "ab\n "]),
    ('root ::= | "a" () ""', ["", "a"], ["aa"]),
    ('root ::= "ab"{2} "c"{1,} "d"{ 0, 2 } "e"{0}', ["ababc", "ababccdd"], ["abc", "ababce"]),
    ('root ::= "ab"{1, -1}', ["ab", "ababab"], [""]),
    ('root ::= "ab"+?', ["", "abab"], ["a"]),
    (r'root ::= "\x41B\u00e9\U0001F600\ud83d\ude00\n\"\\\e"', ['ABé😀😀\n"\\\x1b'], []),
    (r"root ::= [^,\x00-\x20] [\]\-a-cß] [+-] [^]", ["é]-\n", "aß+x"], [",a+x", "ad+x"]),
    ('root ::= . "." .', ["\n.😀"], ["abc"]),
    ('root ::= "(" ("o"? "k"*)* ")"', ["()", "(okko)"], ["(x)"]),
    ('root ::= [a]+ "ab"', ["aab"], ["ab"]),
    ('root ::= x("b")\nx ::= "a" (= "b")', ["ab"], ["a"]),
    ('root ::= <open> !</open>* <[258]> "x"', [[OPEN, "ab", CLOSE, "x"]], ["<open></open>x"]),
    ("root ::= Token(97, 259) ExcludeToken(98)", ["aa", [CALL, "c"]], ["ab", ["a", OPEN]]),
    ('root ::= "<open>" .*', ["<open>"], [[OPEN], ["<open>", CALL]]),
    ('root ::= ("a" <end> | "b")* " "?', ["a", "bba", "b "], ["aa", "a ", "ab"]),
]


@pytest.mark.parametrize(("grammar", "accepted", "rejected"), CASES)
def test_syntax(grammar, accepted, rejected):
    check(mw.Grammar(grammar), accepted, rejected)


@pytest.mark.parametrize(
    ("grammar", "line", "column", "words"),
    [
        ('root ::= "a\nb ::= "b"', 1, 10, "not closed"),
        ("root ::= [a\n\n  b ::= [b]", 1, 10, "not closed"),
        ('root ::= "a"\nb ::= [a-', 2, 7, "not closed"),
        ('root ::= ("a"\nb ::= "b"', 2, 1, 'to close the "(" at line 1, column 10'),
        ('root ::= "a")', 1, 13, "expected a rule"),
        ("root ::= 'a'", 1, 10, "expected"),
        ('root ::= "a"{3,2}', 1, 13, "out of order"),
        ('root ::= "a"{x}', 1, 13, "a count"),
        ("root ::= [z-a]", 1, 11, "out of order"),
        (r"root ::= [\q]", 1, 11, r"unknown escape \q"),
        (r'root ::= "\ud800"', 1, 11, "surrogate"),
        ('root ::= "a"\nroot ::= "b"', 2, 1, "twice"),
        ('root ::= "a"\nx ::= valeu\nvalue ::= "v"', 2, 7, "did you mean value"),
        ('main ::= "a"', 1, 1, "root"),
        ("", 1, 1, "root"),
        ('root ::= "(" list\nlist ::= "a" list', 2, 1, "list can never finish"),
        ("root ::= root", 1, 1, "root can never finish"),
        ('root ::= "a" x\nx ::= []', 2, 1, "x can never finish"),
        ("root ::= <nonesuch>", 1, 10, "no token '<nonesuch>'"),
        ("root ::= <[261]>", 1, 10, "no token 261"),
    ],
)
def test_an_error_says_where(grammar, line, column, words):
    error = refusal(mw.Grammar(grammar))
    assert error.location == f"line {line}, column {column}" and words in error.reason


@pytest.mark.parametrize(
    ("grammar", "name"),
    [
        ('root ::= x\nx[temperature=0.7] ::= "x"', "temperature"),
    ],
)
def test_an_extension_is_refused_by_name(grammar, name):
    error = refusal(mw.Grammar(grammar))
    assert isinstance(error, UnsupportedError) and name in error.reason


def test_an_output_cannot_go_on_after_a_stop_token():
    assert f"stop token, out of [{END}]" in refusal(mw.Grammar('root ::= <end> "a"')).reason


def test_a_rule_that_cannot_finish_is_never_offered():
    compiled = check(mw.Grammar('root ::= "a" | "b" x\nx ::= "b" x'), ["a"], ["b"])
    assert not compiled.matcher().accept(ord("b"))
    assert "line 2, column 1: the rule x can never finish" in compiled.warnings[0]


def test_without_a_vocabulary_any_token_is_believed():
    assert lower(mw.Grammar("root ::= <nonesuch> <[999999]>"), Limits()).program.nodes


@pytest.mark.parametrize(
    ("grammar", "limits", "name"),
    [
        pytest.param("root ::= " + "(" * 20_000, Limits(), "nesting", id="groups"),
        pytest.param('root ::= "a"' + "?" * 20_000, Limits(), "nesting", id="repeats"),
        pytest.param("root ::= " + "[a] " * 99, Limits(compile_work=99), "compile_work", id="work"),
    ],
)
def test_a_grammar_past_a_limit_names_it(grammar, limits, name):
    error = refusal(mw.Grammar(grammar), limits)
    assert isinstance(error, LimitError) and name in error.reason
