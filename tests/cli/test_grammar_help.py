"""What `check` and `sample` tell the author of a grammar."""

import json

import pytest

SUM = """start: term ("+" term)*
term: NUMBER | TEXT | "(" start ")"
NUMBER: /[0-9]+/
TEXT: /'[a-z]*'/
"""


@pytest.mark.parametrize(
    ("grammar", "warning"),
    [
        ('start: "a"\nspare: other\nother: "b"', "line 3, column 1: the rule other is never used"),
        ('start: "a"\nB: "b"', "the terminal B is never used"),
        ('start: A | B\nA.2: /[a-z]+/\nB: "if"', "B can never win where A can come too"),
        (
            'start: B "!" | N\nB: "yes" | "no"\nN: /[a-z]+/',
            "2, column 1: Lark's lexer would read N in place of B",
        ),
        ("start: /<|<=/ /[0-9]/", "in /<|<=/, Lark takes the first alternative"),
        ("start: N\nN: /-?(\\d+|\\d+\\.\\d+)/", "Lark takes the first alternative"),
        ('root ::= "a" ws\nws ::= [ \\t\\n]*', "line 2, column 1: ws can go on with whitespace"),
        ('root ::= "a" ws\nws ::= (" " ws)?', "ws can go on with whitespace"),
        ('start: "a" /,\\s+/', "start can go on with whitespace"),
        ('start: "a"\n%ignore " "', "line 2, column 9: %ignore can go on with whitespace"),
    ],
)
def test_check_warns(run, save, grammar, warning):
    result = run("check", "--grammar", save("g.txt", grammar))
    assert warning in result.stdout and result.exit_code == 0


@pytest.mark.parametrize(
    "grammar",
    [
        SUM,
        'start: /<=|</ /(a|ab)c/ /a+|a+/ B "!" N\nB: "yes" | "no"\nN: /[a-z]+/',
        'start: B "!" | N\nB.2: "yes" | "no"\nN: /[a-z]+/',
        'root ::= [^"]* ws\nws ::= " "{0,4}',
        'start: "a"\nWS: / {1,4}/\n%ignore WS\n%llguidance {"ignore_once": true}',
    ],
)
def test_check_is_silent_about_a_sound_grammar(run, save, grammar):
    assert "warning" not in run("check", "--grammar", save("g.txt", grammar)).stdout


@pytest.mark.parametrize(
    ("grammar", "text", "line"),
    [
        (SUM, "1+x", 'expected: NUMBER or TEXT or "(" in term'),
        (SUM, "1+'a1'", "expected: the rest of TEXT in term"),
        ('root ::= "n=" digit\ndigit ::= [0-9]', "n=x", "expected: [0-9] in digit"),
    ],
)
def test_a_rejection_names_what_was_expected(run, save, grammar, text, line):
    result = run("check", "--grammar", save("g.txt", grammar), "-", stdin=text)
    assert line in result.stdout.splitlines() and result.exit_code == 1


def test_the_basic_lexer_takes_no_keyword_for_a_name(run, save):
    grammar = save("g.lark", 'start: "let" /[a-z]+/\n%ignore " "')
    check = ("check", "--grammar", grammar, "-")
    assert run(*check, stdin="let let").exit_code == 0
    assert run(*check, "--lark-lexer", "basic", stdin="let let").exit_code == 1


def test_the_lexer_can_be_turned_off(run, save):
    grammar = save("g.lark", 'start: N N\nN: /[0-9]+/\n%ignore " "')
    assert "valid with --no-lexer" in run("check", "--grammar", grammar, "-", stdin="12").stdout
    assert run("check", "--grammar", grammar, "--no-lexer", "-", stdin="12").exit_code == 0


def test_sample_prints_outputs_that_check_accepts(run, save):
    grammar = save("g.lark", SUM)
    lines = run("sample", "--grammar", grammar, "-n", 4, "--seed", 3, "--jsonl").stdout.splitlines()
    assert len(set(lines)) == 4
    for text in map(json.loads, lines):
        assert run("check", "--grammar", grammar, "-", stdin=text).exit_code == 0


def test_sample_says_when_there_are_no_more(run):
    result = run("sample", "--choice", "yes", "--choice", "no")
    assert sorted(result.stdout.split()) == ["no", "yes"] and "only 2" in result.stderr
