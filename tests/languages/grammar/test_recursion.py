"""Recursion of every kind, at any size, and the nodes that it becomes."""

import pytest
from text_outputs import COMPILER, EOS, VOCABULARY, allowed, check, refusal

import maskwright as mw
from maskwright.languages import lower
from maskwright.limits import Limits
from maskwright.program.nodes import Literals, Repeat, Text


@pytest.mark.parametrize(
    ("grammar", "accepted", "rejected"),
    [
        ('root ::= stop | hop\nhop ::= root ">" stop\nstop ::= "Rome"', ["Rome>Rome"], ["Rome>"]),
        ('root ::= e root "x" | "y"\ne ::= "e"?', ["yxx", "eyxx", "eeyxx"], ["eeyx", "ey"]),
        ('root ::= root | x | "a"\nx ::= root', ["a"], ["", "aa"]),
        ('root ::= root root | "(" root ")" | ""', ["", "(())()"], ["(()", ")("]),
        ('root ::= "no" ("," root ws)?\nws ::= " "*', ["no", "no,no,no  "], ["no ", "no,no ,no"]),
        ('root ::= root* "a" | "b"', ["a", "bba", "baa"], ["bb", "ab"]),
        ('root ::= root "+" root | "-" root | root "!" | "n"', ["-n!+--n!!"], ["n+", "n-n"]),
        ('root ::= "a" root "a" | "b" root "b" | [ab]?', ["abba", "aba"], ["abab"]),
    ],
)
def test_the_language_is_the_grammars(grammar, accepted, rejected):
    check(mw.Grammar(grammar), accepted, rejected)


@pytest.mark.parametrize(
    "grammar",
    [
        'root ::= item ("," root)?',
        'root ::= item ("," root)? ws\nws ::= ","*',
        'root ::= root "," item | item',
        'root ::= root "," root | item',
        'root ::= pair | item\npair ::= root "," root',
    ],
)
def test_a_long_list_needs_no_more_work_per_token_than_a_short_one(grammar):
    compiler = mw.Compiler(VOCABULARY, "native", limits=Limits(step_work=5_000))
    matcher = compiler.compile(mw.Grammar(grammar + '\nitem ::= "no" | "(" root ")"')).matcher()
    for token in b"no," * 3_000 + b"no":
        assert matcher.accept(token)
    assert allowed(matcher) == [ord(","), EOS, EOS + 4]


@pytest.mark.parametrize("rule", ['r{0} ::= r{1} | "b"', 'r{0} ::= r{1}? "b"', 'r{0} ::= "b" r{1}'])
def test_a_chain_of_rules_may_be_longer_than_pythons_stack(rule):
    lines = ["root ::= r0", *(rule.format(n, n + 1) for n in range(1500)), 'r1500 ::= root | "a"']
    assert COMPILER.compile(mw.Grammar("\n".join(lines))).matcher().accept(ord("b"))


def nodes_of(grammar, kind):
    program = lower(mw.Grammar(grammar), Limits()).program
    return [node for node in program.nodes if isinstance(node, kind)]


@pytest.mark.parametrize(
    "lexeme",
    [
        'x ::= letter (letter | digit | "_")*\nletter ::= [a-z] | [A-Z]\ndigit ::= "0" | "1"',
        'x ::= "-"? n ("." n)? ([eE] n)?\nn ::= n [0-9] | [0-9]',
        'x ::= "\\"" rest\nrest ::= "\\"" | [^"\\\\] rest | "\\\\" . rest',
        'x ::= [ \\t] x | ""',
        'x ::= c more\nmore ::= x | ""\nc ::= [a-z]',
        'x ::= (" " | comment)*\ncomment ::= "--" [^\\n]* "\\n"',
    ],
)
def test_a_loop_over_characters_is_one_text(lexeme):
    grammar = f'root ::= "one" x | "two" x root\n{lexeme}'
    assert len(nodes_of(grammar, Text)) == 1 and nodes_of(grammar, Repeat) == []


def test_keywords_and_shared_lexemes_stay_apart():
    grammar = 'root ::= ("let" | "var") ws id ws "=" ws (id | "null")\nid ::= [a-z]+\nws ::= " "+'
    assert len(nodes_of(grammar, Text)) == 2
    assert Literals(("let", "var")) in nodes_of(grammar, Literals)


def test_rules_that_only_name_each_other_can_never_finish():
    error = refusal(mw.Grammar("root ::= a\na ::= b\nb ::= a"))
    assert error.reason == "the rule a can never finish: every way through it leads back to it"
