"""Lark, with llguidance's extensions."""

import re
from itertools import product

import lark
import pytest
from text_outputs import CALL, CLOSE, COMPILER, OPEN, admits, check, refusal

import maskwright as mw
from maskwright.errors import LimitError, UnsupportedError
from maskwright.languages.grammar.builtin_terminals import BUILTIN_REGEXES

CASES = [
    ('// a ::= b\nstart: "::=" # c ::= d\n', ["::="], []),
    ('?start: a -> one\n\n  // note\n  | x\n!x.2: "x"\na:', ["", "x"], ["a"]),
    ('start: ("a"\n "b") \\\n ["c"]', ["ab", "abc"], ["a"]),
    ('start: "a"~2 "b"~1..2 "c"{2,} "d"{,1}', ["aabcc", "aabbcccd"], ["abcc", "aabc"]),
    ('start: "Sé"i "α".."γ"', ["sÉβ"], ["séδ"]),
    (r"""start: "it's 6\"\n\d" 'a"b'""", ['it\'s 6"\n\\da"b'], []),
    (r"start: /a.\/b/i /./s /\w/ /^[]x]$/", ["A\r/B\né]"], ["a\n/b\néx"]),
    ("start: /a # note\n b/x", ["ab"], ["a b"]),
    ('start: BASE END\nBASE: "car" | "carton"\nEND: "ts"', ["carts", "cartonts"], ["carton"]),
    ('start: /a+/ "ab"', ["aab"], ["ab"]),
    ('start: "[m]" BODY "[/m]"\nBODY: /.+/', ["[m]a[/m][/m]"], ["[m][/m]"]),
    ("%import common (INT, WS)\n%import common.INT\n%import common.WORD -> W\nstart: INT WS W",
     ["12 ab"], ["ab 12"]),
    ('start: "a" N+\nN: D D\nD: "0".."9"\n%ignore " "\n%ignore /#.*;/',
     [" a 12#x; 34 ", "a1234"], ["a 1 2", "a#"]),
    ('start: A "b" A\nA: /a*/\n%ignore " "', [" b ", "aa b a"], ["a a b"]),
    ('%llguidance {"allow_initial_skip": false}\nstart: "a"\n%ignore " "', ["a "], [" a"]),
    ('start: list{"a", ","} list{x, ";"}\nlist{i, s}: i | list{i, s} s i\nx: "x"',
     ["a,ax;x"], ["a;ax"]),
    ('start: a b\na: "1"\nb: "2"\n%extend a: "3"\n%override b: "4"', ["14", "34"], ["12"]),
    ('start: "f" %json {\n"type": "array", "maxItems": 1} ";"\n%ignore "_"',
     ["f_[1.5]_;", "f[];"], ["f[_];", "f[1,2];"]),
    ("start: <open> /.*/ </open> <[259,48-49]> <[^97]> <[*]>",
     [[OPEN, "a", CLOSE, CALL, "bb"]], [[OPEN, CLOSE, "0ab"], [OPEN, CALL, CLOSE, "0bb"]]),
    ('start: head "!"\nhead[lazy]: /.*/ "<a>"', ["x<a>!"], ["<a><a>!"]),
    ('start: head\nhead[capture="h", suffix=";"]: /.*/', ["ab;"], ["a;b;", "a"]),
    ('start: NAME\nNAME: /[a-z]+/ & ~("if" | "else")', ["iff", "i"], ["if", "else"]),
    (r"start: /(?!if\b)\w+/", ["ifé", "i"], ["if"]),
]  # fmt: skip


@pytest.mark.parametrize(("grammar", "accepted", "rejected"), CASES)
def test_syntax(grammar, accepted, rejected):
    check(mw.Grammar(grammar), accepted, rejected)


def test_without_a_start_rule_the_first_rule_starts():
    grammar = mw.Grammar('%import common.INT\nquery: "top " count\ncount: INT')
    check(grammar, ["top 3"], ["3"])
    assert COMPILER.compile(grammar).warnings == (
        "line 2, column 1: no rule is named start, so the grammar starts from query",
    )


@pytest.mark.parametrize("name", BUILTIN_REGEXES)
def test_each_import_matches_what_larks_own_does(name):
    grammar = f"start: T\n%import {name} -> T"
    (terminal,) = lark.Lark(grammar, parser="lalr").terminals
    theirs, ours = re.compile(terminal.pattern.to_regexp()), COMPILER.compile(mw.Grammar(grammar))
    texts = {"Z", "f", "_a1", "aZ", "# a", "// a", "-- a", "--\n", "/***/", "/*/*/", "/**/*/"}
    texts |= {"0x_f", "0o7", "0b1", "1_0", "00", "01", "1.j", "rb'a'", "'''a''b'''", "'''a''''"}
    for alphabet, length in (("1.e-", 4), ('"\\a', 4), (" \t\r\n\xa0", 2)):
        texts |= {"".join(text) for n in range(length + 1) for text in product(alphabet, repeat=n)}
    expected = {text for text in texts if (found := theirs.match(text)) and found[0] == text}
    assert expected and {text for text in texts if admits(ours, text)} == expected


@pytest.mark.parametrize(
    ("grammar", "location", "words"),
    [
        ('start: "a"\nitem missing', "line 2, column 6", 'expected ":"'),
        ('start: "a" )', "line 1, column 12", "the end of the line"),
        ('start: ["a"\nb: "b"', "line 2, column 2", 'to close the "["'),
        ("start: /a", "line 1, column 8", "not closed"),
        ('start: "a"\nA: /b(c/', "line 2, column 6", "never closed"),
        ('start: "z".."a"', "line 1, column 8", "a range"),
        ("start: INT", "line 1, column 8", "INT is not defined (add %import common.INT)"),
        ('BEGIN: "a"', "line 1, column 1", "start"),
        ('start: A\nA: "a" b\nb: "b"', "line 2, column 8", "cannot use the rule b"),
        ('start: A\nA: "a" A?', "line 2, column 8", "uses itself"),
        ("start: A\nA: <open>", "line 2, column 4", "part of a terminal"),
        ('start: t\nt{x}: x "a"', "line 1, column 8", "takes 1 arguments, not 0"),
        ('start: %json {"type":\n}', "line 2, column 1", "not valid JSON"),
        ('start: %json {"type": "intger"}', "line 1, column 8, %json#/type", "intger"),
        ("start: A\nA: /a+/ & /b+/", "line 2, column 1", "A can never finish"),
    ],
)
def test_an_error_says_where(grammar, location, words):
    error = refusal(mw.Grammar(grammar))
    assert error.location == location and words in error.reason


@pytest.mark.parametrize(
    ("grammar", "name"),
    [
        ('start: "a"\n%declare HEREDOC', "%declare"),
        ("start: @other", "@"),
        ('%llguidance {"allow_invalid_utf8": true}\nstart: "a"', "allow_invalid_utf8"),
        ("start: /a/l", "flag l"),
    ],
)
def test_an_extension_is_refused_by_name(grammar, name):
    error = refusal(mw.Grammar(grammar))
    assert isinstance(error, UnsupportedError) and name in error.reason


@pytest.mark.parametrize(
    "grammar",
    [
        pytest.param('start: t{"a"}\nt{x}: x | t{("b" x)*}', id="endless template"),
        pytest.param(
            "start: T60\nT0: /a?/\n" + "".join(f"T{n + 1}: T{n} T{n}\n" for n in range(60)),
            id="doubling terminals",
        ),
        pytest.param(
            'start: T999\nT0: "a"\n' + "".join(f"T{n + 1}: T{n}?\n" for n in range(999)),
            id="chain of terminals",
        ),
    ],
)
def test_a_grammar_that_expands_without_bound_is_past_a_limit(grammar):
    assert isinstance(refusal(mw.Grammar(grammar), mw.Limits(compile_work=20_000)), LimitError)
