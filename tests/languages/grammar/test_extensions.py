"""What llguidance and XGrammar add to Lark and to GBNF."""

import pytest
from text_outputs import CALL, OPEN, check, refusal

import maskwright as mw
from maskwright.errors import LimitError, UnsupportedError

PERMUTATION = """
start: p::0
p::_ : "" %if is_ones([0:2]) | "a" p::set_bit(0) %if bit_clear(0)
     | "b" p::bit_or(0x2) %if not(bit_set(1))
"""
COUNTER = """
start: n::0
n::_ : "(" n::incr([1:3]) %if lt([1:3], 2)
     | ")" n::decr([1:3]) %if and(ne([1:3], 0), true)
     | "." %if bit_count_eq(_, 0)
"""
PAIR = '{"type": "array", "items": {"const": 1}, "x-guidance": %s}'

CASES = [
    ('start: "<" %regex {"substring_chunks": ["ab", "c", "d"]} ">"',
     ["<>", "<abc>"], ["<b>", "<abd>"]),
    ('start: S\nS: %regex {"substring_words": "to be, or"}', ["be, ", "or"], ["o be"]),
    ('start: %regex {"substring_chars": "añb"}', ["ñb", ""], ["ab"]),
    ('start: x %lark {\n start: x x\n x: "b"\n %ignore " "\n} x\nx: "a"',
     ["ab ba"], [" abba", "aaaa"]),
    ('start: %lark { start: /[a-z]+/ } "s"', ["cats"], ["s"]),
    ('start: x "!"\nx[stop=";", stop_capture="s"]: /.*/', ["a;!"], ["a!", "a;;!"]),
    ('start: x ";!"\nx[stop=";"]: /.*/', ["a;!"], ["a;;!"]),
    ('start: x\nx[stop=""]: /a+/', ["aa"], [""]),
    ('start: x ">"\nx[max_chars=3]: "<" y\ny: /.*/', ["<é中>"], ["<abc>"]),
    ('start: x "!"\nx[max_chars=3, suffix=";"]: /a*/', ["aa;!", "aaa!"], ["aa!", "aaa;!"]),
    ('start: x ";!"\nx[max_chars=2, stop=";"]: /a*/', ["a;!", "aa;!"], ["aa!", "a;;!", "aaa;!"]),
    ('start: x ";!"\nx[max_tokens=2, stop=";"]: /.*/', [";!", "ab;!"], ["ab!", "a;;!", "abc;!"]),
    (PERMUTATION, ["ab", "ba"], ["a", "aab"]),
    (COUNTER, ["(()).", "()()."], ["(((", "(."]),
    ('%llguidance {"ignore_once": true}\nstart: "a" "b"\n%ignore / {1,2}/', ["a  b"], ["a   b"]),
    ("%import python (NAME, DEC_NUMBER, STRING)\nstart: NAME DEC_NUMBER STRING\n%ignore / /",
     ["é 1_0 r'a'"], ["a1 ''", "a 01 ''"]),
    ('%import python.dotted_name -> path\nstart: path ";"', ["a.b;"], ["a.;"]),
    ("%import lark.RULE\nstart: RULE", ["?a_b"], ["A"]),
    ("start: %json " + PAIR % '{"whitespace_flexible": false}', ["[1,1]"], ["[1, 1]"]),
    ("start: %json " + PAIR % '{"whitespace_flexible": false, "item_separator": ", "}',
     ["[1, 1]"], ["[1,1]", "[ 1]"]),
    ("start: %json " + PAIR % '{"whitespace_pattern": "\\\\t"}', ["[\t1,1]"], ["[ 1]"]),
    (r"root ::= [\d_] [^\s] \w", ["1éa", "_a_"], ["a11", "1 a", "11é"]),
    (r'root ::= Regex("a.\\d+") "!"', ["a\n12!"], ["a1!"]),
    ('root ::= Regex("é.b", flags="i")', ["éxB"], ["Éxb", "é\nb"]),
    ('root ::= Regex(".+", json_string=true)', ["a b"], ['a"', "a\\"]),
    ('root ::= Substring("ab", "c")', ["", "abc", "c"], ["bc"]),
    ('root ::= TagDispatch(("<a>", x), excludes=("no"))\nx ::= [0-9]',
     ["", "<a", "t<a>1t<a>2"], ["<a>", "<a>x", "a no"]),
    ('root ::= TagDispatch(("<a>", x), loop_after_dispatch=false)\nx ::= "1"',
     ["t", "t<a>1"], ["<a>1t"]),
    (f'root ::= TokenTagDispatch(({OPEN}, x), excludes=(98))\nx ::= "1"',
     [["a", OPEN, "1a"]], [[OPEN, "a"], "b", [CALL]]),
    ('root ::= x "!"\nx[lazy, capture="x"] ::= y\ny ::= [a-z] y | [a-z]', ["a!"], ["ab!"]),
    ("root ::= x\nx[max_chars=2] ::= [a-z]*", ["ab"], ["abc"]),
]  # fmt: skip


@pytest.mark.parametrize(("grammar", "accepted", "rejected"), CASES)
def test_syntax(grammar, accepted, rejected):
    check(mw.Grammar(grammar), accepted, rejected)


def test_x_guidance_applies_to_a_whole_schema_too():
    check(mw.JsonSchema(PAIR % '{"whitespace_flexible": false}'), ["[1,1]"], ["[1, 1]"])


@pytest.mark.parametrize(
    ("rule", "accepted", "rejected"),
    [
        ("x[max_tokens=2]: /[ab]*/", [["!"], ["ab", "ab", "!"], ["a", "b!"]], [["a", "b", "a"]]),
        ("x[max_tokens=1]: /(ab)+/", [["a", "b", "!"]], [["a", "b", "a"]]),
        (
            'x[max_tokens=2, stop="b"]: /a*/',
            [["a", "a", "!"], ["ab", "!"]],
            [["a", "!"], ["a"] * 3],
        ),
    ],
)
def test_max_tokens_counts_tokens(rule, accepted, rejected):
    texts = ["a", "b", "ab", "!", "b!"]
    vocabulary = mw.Vocabulary([*map(str.encode, texts), b""], eos_token_ids=[5])
    compiled = mw.Compiler(vocabulary, "native").compile(mw.Grammar(f'start: x "!"\n{rule}'))

    def is_allowed(output):
        matcher, mask = compiled.matcher(), mw.allocate_bitmask(1, vocabulary.size)
        for token in map(texts.index, output):
            matcher.fill_bitmask(mask)
            assert bool(mask[0, 0] >> token & 1) == matcher.accept(token)
            if not mask[0, 0] >> token & 1:
                return False
        return True

    assert all(map(is_allowed, accepted)) and not any(map(is_allowed, rejected))


@pytest.mark.parametrize(
    ("grammar", "words"),
    [
        ("start: x\nx[temperature=0.7]: /.*/", "temperature"),
        ("root ::= x\nx[temperature=0.7] ::= .*", "temperature"),
        ('start: %int_ranges {"min": 1, "max": 9}', "%int_ranges"),
        ('start: %regex {"type": "number"}', "%regex takes one of"),
        ('start: x\nx[max_chars=9]: "(" x ")" | "a"', "x uses itself"),
        ("start: x\nx[max_tokens=9]: %json {}", "cannot hold %json"),
        ('start: x\nx[max_tokens=9, stop=";"]: /(ab)+/', "can end anywhere"),
        ("%import mine.NAME\nstart: NAME", "mine.NAME"),
        ("start: %json " + PAIR % '{"json_allowed_escapes": "n"}', "json_allowed_escapes"),
        ('root ::= Regex("a", byte_mode=true)', "byte_mode"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(grammar, words):
    error = refusal(mw.Grammar(grammar))
    assert isinstance(error, UnsupportedError) and words in error.reason


@pytest.mark.parametrize(
    ("grammar", "words"),
    [
        ('start: p\np::_ : "a"', "p needs a parameter"),
        ('start: p::1\np: "a"', "p takes no parameter"),
        ('start: "a" %if true', "%if needs a parametric rule"),
        ('start: p::set_bit(64)\np::_ : "a"', "at most 63"),
        ('start: p::0\np::_ : "a" %if odd(_)', "unknown condition odd"),
        ('start: %lark {\nstart: "a"', "never closed"),
        ('root ::= TagDispatch(("a", missing))', "missing is not defined"),
        ('root ::= Regex("(")', "never closed"),
        ("root ::= Substring(1)", "takes strings"),
        ("start: %json " + PAIR % '{"item_separator": ";"}', 'a regex for ","'),
    ],
)
def test_a_mistake_is_explained(grammar, words):
    error = refusal(mw.Grammar(grammar))
    assert words in error.reason and error.location


def test_a_parametric_rule_with_too_many_values_is_past_a_limit():
    grammar = mw.Grammar('start: n::0\nn::_ : "a" n::incr(_) | "b"')
    error = refusal(grammar, mw.Limits(compile_work=5000))
    assert isinstance(error, LimitError) and "n is written out once for each" in error.reason
