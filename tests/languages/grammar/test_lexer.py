"""A Lark grammar's terminals end where Lark's lexer ends them."""

import random

import pytest
from text_outputs import COMPILER, OPEN, check, refusal, walk

import maskwright as mw
from maskwright.errors import UnsupportedError

SPACED = '\nNAME: /[a-z]+/\nNUM: /[0-9]+/\n%ignore " "'
TOOLS = r"""
start: (call)* text
text: ANY
call: head "=f>" /[0-9]+/ "</function>"
head[lazy]: ANY "<function"
ANY: /(.|\n)*/
"""

CASES = {
    "longest match": ("start: NUM NUM" + SPACED, ["1 2", "12 3"], ["12"]),
    "keyword": (
        'start: "if" NAME | NAME "=" NAME' + SPACED,
        ["if x", "ifx = y", "x = if", "if if"],
        ["ifx", "if = x"],
    ),
    "keyword, through a rule": (
        'start: "if" e | e "=" e\ne: NAME | "(" e ")"' + SPACED,
        ["x = if", "(if) = x"],
        ["if = x"],
    ),
    "keyword after the same terminal": (
        'start: "(" "if" NUM | "(" NAME ")"' + SPACED,
        ["(if 1", "(iff)"],
        ["(if)"],
    ),
    "keyword where no name can come": ('start: "def" NAME' + SPACED, ["def f"], ["deff"]),
    "keyword beside a number": ('start: "top" NUM ":" NAME' + SPACED, ["top3:a"], []),
    "keyword in any case": ('start: "if"i NUM | NAME' + SPACED, ["If 1", "iff"], ["if"]),
    "longer match over three terminals": (
        'start: N "." N ";"\nN: /[0-9]+(\\.[0-9]+)?/',
        ["1.5.2;", "1.5.2.3;"],
        ["1.5;"],
    ),
    "mark that free text could take": (
        'start: ">"+ TEXT? "\\n"\nTEXT: /[^\\n]+/',
        ["> quoted\n", ">>\n", ">> x\n"],
        ["quoted\n"],
    ),
    "first alternative of a regex": ('start: /<|<=/ NUM' + SPACED, ["<1"], ["<=1"]),
    "longest alternative of a terminal": ('start: OP NUM\nOP: "<" | "<="' + SPACED, ["<=1"], []),
    "longest alternative where Lark has no parser": ("start: /<|<=/ NUM{1}" + SPACED, ["<=1"], []),
    "keyword in the first round of a loop": ('start: NAME+ "end"' + SPACED, ["end end"], ["end"]),
    "shift before reduce": ('start: x "a" "b"\nx: "a" | "a" "a"', ["aaab"], ["aab"]),
    "rule priority": ('start: x "!" | y "!" "!"\nx.2: "a"\ny: "a"', ["a!"], ["a!!"]),
    "every parse where two reductions tie": (
        'start: x "!" | y "!" "!"\nx: "a"\ny: "a" | e y "?"\ne:',
        ["a!", "a!!", "a??!!"],
        ["a?!"],
    ),
    "large count": ("start: NAME~60..99" + SPACED, ["a " * 60, "a " * 99], ["a " * 59, "a " * 100]),
    "operators": (
        'start: NAME ("+" start | "++") | "+" NUM' + SPACED,
        ["a++", "a+ +1"],
        ["a++1"],
    ),
    "extension of several characters": (
        "start: N W\nN: /[0-9]+(e[0-9])?/\nW: /[a-z][a-z0-9]*/\n%ignore / /",
        ["1ex", "1 e5", "1e5e5", "1e5x"],
        ["1e5"],
    ),
    "priority": (
        'start: A "!" | NAME\nA.2: /ab/' + SPACED,
        ["ab!", "ac"],
        ["ab", "abc"],
    ),
    "comment with no way to end": ('start: "a" "b"\n%ignore /#[^\\n]*/', ["ab", "ab#x"], ["a#b"]),
    "comment before a newline": (
        'start: "a" "\\n" "b"\n%ignore /#[^\\n]*/',
        ["a#b\nb"],
        ["a\n#b", "#a\nb"],
    ),
    "comment and ignored newlines": (
        'start: "a" "b"\n%ignore /#[^\\n]*/\n%ignore /\\s+/',
        ["a#b\nb", "a #\n #\nb#"],
        ["a#b"],
    ),
    "operator that would open a comment": (
        'start: NAME "-" "-"? NAME\n%ignore /--.*/' + SPACED,
        ["a- -b", "a-b--c"],
        ["a--b"],
    ),
    "text that would start inside ignored spaces": (
        'start: "a" /.+/\n%ignore /\\s+/',
        ["a\n b"],
        ["a\n "],
    ),
    "free text in a loop before a literal": (
        TOOLS.replace("(call)* text", '(text | call)* "END"'),
        ["a<function=f>1</function>bEND"],
        ["a<function=g>END"],
    ),
    "newline that may hold a comment": (
        "start: NAME NL NAME\nNL: (/\\n/ | /#.*/)+" + SPACED,
        ["a#c\nb"],
        ["a#cb", "a\n#c b"],
    ),
    "lazy regex": ('start: TEXT\nTEXT: /".*?"/', ['"a"'], ['"a" and "b"']),
    "lazy regex with a large count": ('start: /<.{1,2000}?>/ "x"', ["<a>x"], ["<a>b>x"]),
    "lazy regex in parts": ('start: T\nT: "/*" /.*?/ "*/"', ["/***/"], ["/**/*/"]),
    "lazy regex with a greedy end": (r"start: /<.*?>[a-z]*/", ["<a>bc"], ["<a>b>"]),
    "lazy regex with escapes": (r"""start: /'(\\.|.)*?'/""", [r"'a\'b'", r"'a\'"], ["'a'b'"]),
    "lazy regex at its end": ('start: /a+?/ "b"', ["ab"], ["aab"]),
    "lookbehind after a lazy part": (
        'start: S\nS: "\'" /.*?/ /(?<!\\\\)(\\\\\\\\)*?/ "\'"',
        [r"'a\''", r"'\\'"],
        [r"'\'", "'a'b'"],
    ),
    "lazy rule ends its rivals": (
        TOOLS,
        ["", "a <func b", "a<function=f>1</function>b"],
        ["<function", "<function=f>x</function>", "a<function=g>"],
    ),
    "free text in a loop": (
        TOOLS.replace("(call)* text", "(text | call)*"),
        ["a<function=f>1</function>b"],
        ["a<function=g>"],
    ),
    "negative lookahead": ('start: /a(?!b)/ ("b" | "c")?', ["a", "ac"], ["ab"]),
    "positive lookahead": ('start: /a(?=b)/ ("b" | "c")?\n%ignore " "', ["ab"], ["a", "ac", "a b"]),
    "lookahead that sees past the end": (
        'start: S+\nS: /"(?!"")[^"]*"/\n%ignore " "',
        ['"" "a"', '"a""b"'],
        ['"""a"'],
    ),
    "word boundaries": (
        'start: NUM /\\bto\\b/ NUM\nNUM: /[0-9]+/\n%ignore " "',
        ["1 to 2"],
        ["1to 2", "1 to2"],
    ),
    "boundary under a priority": (
        "start: IF NUM | NAME\nIF.2: /if\\b/" + SPACED,
        ["if 1", "iffy"],
        ["if", "if1"],
    ),
    "lookbehind": ('start: ("a" | "b") (/(?<!a)c/ | "d")', ["bc", "ad"], ["ac"]),
    "lookahead that bars one use": ('start: x "b" | "-" x "c"\nx: /a(?!b)/', ["-ac"], ["ab"]),
    "lookbehind over ignored text": ('start: "a" /(?<=a)b/\n%ignore " "', ["ab"], ["a b"]),
    "start of a line": (
        "start: (H | T)+\nH: /^#[a-z]*\\n/m\nT: /[a-z]+\\n?/",
        ["#a\nb\n#c\n"],
        ["b#c\n"],
    ),
    "large count in a regex": ('start: /[a-z]{1,5000}/ NAME' + SPACED, ["a b"], ["ab"]),
}  # fmt: skip


@pytest.mark.parametrize(("grammar", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_where_terminals_end(grammar, accepted, rejected):
    compiled = check(mw.Grammar(grammar), accepted, rejected)
    assert [warning for warning in compiled.warnings if '"END"' not in warning] == []
    rng = random.Random(0)
    for steps in range(8):
        walk(compiled, rng, steps)


def test_without_the_lexer_a_terminal_ends_anywhere():
    check(mw.Grammar("start: NUM NUM" + SPACED, lexer=False), ["12"], ["1"])
    check(mw.Grammar('start: /".*?"/', lexer=False), ['"a" and "b"'], [])
    assert isinstance(refusal(mw.Grammar('start: /a(?!b)/ "c"', lexer=False)), UnsupportedError)


@pytest.mark.parametrize(
    ("grammar", "text", "words"),
    [
        ('start: /a+/ "ab"', "aab", 'longest match of /a+/ would leave no way to write "ab"'),
        ("start: N N\nN: /[0-9]+/", "12", "longest match of N"),
        ("start: n n\nn: /[0-9]+/", "12", "longest match of /[0-9]+/"),
        ('start: /.{1,90}/ "."', "Yes.", 'no way to write "."'),
        ('start: A "!" | NAME\nA: /ab/' + SPACED, "ab!", "would read NAME in place of A"),
        ('start: "a" "\\n" "b"\n%ignore /\\s+/', "a\nb", 'in place of "\\n"'),
        ('start: x+\nx: /[a-z]/ | "*" x+ "*"', "a*b*c", 'a closing "*"'),
        ('start: list ","?\nlist: "a" ("," "a")*', "a,a,", 'always go on with ","'),
    ],
)
def test_an_alternative_that_could_never_be_written_is_kept(grammar, text, words):
    (warning,) = check(mw.Grammar(grammar), [text], []).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("grammar", "start"),
    [
        ('start: P "x" | "b"+ "1"\nP.2: /b1/', "bbb"),
        ('start: /\\bab/ | "b"\n%ignore /#.*/\n%ignore " "', "b#x"),
        ('start: "b"+ /\\bab/\n%ignore "##"', "b"),
        ('start: N N "a1"\nN: /1+(a1)?/\n%ignore /#.*/', "11a11"),
        ("start: NAME NL NAME\nNL: (/\\n/ | /#.*/)+" + SPACED, "a#c"),
    ],
)
def test_an_output_can_be_completed_where_a_guard_bars_the_shortest_way(grammar, start):
    compiled = COMPILER.compile(mw.Grammar(grammar))
    matcher = compiled.matcher()
    assert all(map(matcher.accept, start.encode()))
    assert all(map(matcher.accept, matcher.completion())) and matcher.is_accepting


def test_a_comment_that_nothing_could_end_is_not_offered():
    matcher = COMPILER.compile(mw.Grammar('start: /\\bab/\n%ignore /#.*/\n%ignore " "')).matcher()
    assert not matcher.accept(ord("#"))


def test_a_terminal_that_never_wins_is_named():
    grammar = mw.Grammar('start: A "!" | B "?"\nA.2: /[a-z]+/\nB: "if"')
    warning = check(grammar, ["if!"], ["if?"]).warnings[0]
    assert warning == "line 3, column 1: B can never win where A can come too"


def test_a_newline_that_is_kept_does_not_take_the_spaces_after_it():
    check(mw.Grammar('start: "a" "\\n" "b"\n%ignore /\\s+/'), ["a\nb"], ["a\n b", "a \nb"])


def test_a_named_lexer_departs_from_lark_in_nothing_else():
    keywords = 'start: "let" NAME | "let" "(" NUM ")" "in"' + SPACED
    check(mw.Grammar(keywords), ["let in"], ["letx"])
    check(mw.Grammar(keywords, lexer="contextual"), ["let in", "letx"], [])
    check(mw.Grammar(keywords, lexer="basic"), ["let x"], ["let in", "letx"])
    shadowed = mw.Grammar('start: A "!" | NAME\nA: /ab/' + SPACED, lexer="contextual")
    assert "A can never win" in check(shadowed, ["ab"], ["ab!"]).warnings[0]


def test_a_rule_is_not_entered_where_only_another_use_of_it_can_go_on():
    rules = 'start: x+ | C C y*\nx: y " "\ny: C* "1"\nC: /a+/ | "b"\n%ignore " "'
    compiled = check(mw.Grammar(rules, lexer="contextual"), ["bb1", "bbb1"], [])
    assert compiled.matcher().validate(list(b"b1")) == 1


def test_lookaround_that_leaves_no_output_is_refused():
    assert isinstance(refusal(mw.Grammar("start: /(?<=a)b/")), UnsupportedError)


def test_other_readers_and_stop_tokens_work_beside_the_lexer():
    grammar = 'start: NAME NAME (%json {"type": "null"} | <open> | inner "." | <end>)\n'
    grammar += 'inner: %lark {\nstart: N*\nN: /[0-9]+/\n%ignore "_"\n}' + SPACED
    accepted = ["a b null", ["a b", OPEN], "a b.", "a b 1_2.", "a b"]
    check(mw.Grammar(grammar), accepted, ["a b c null", "a b 1 2.", "a"])


def test_a_grammar_inside_a_tag_does_not_block_what_follows_it():
    inner = {"type": "grammar", "grammar": "start: /[a-z]+/"}
    elements = [inner, {"type": "const_string", "value": "end"}]
    tag = {"type": "structural_tag", "format": {"type": "sequence", "elements": elements}}
    check(mw.StructuralTag(tag), ["abend"], ["end"])
