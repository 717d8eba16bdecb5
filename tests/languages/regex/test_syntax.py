"""What each piece of regex syntax matches, and what is refused."""

import pytest
from text_outputs import check, refusal

import maskwright as mw
from maskwright.errors import LimitError, UnsupportedError
from maskwright.languages.budget import Budget
from maskwright.languages.regex import Dialect, parse_dialect, parse_pattern, parse_regex
from maskwright.languages.regex.measures import has_assertion
from maskwright.languages.source import Source
from maskwright.limits import Limits
from maskwright.program.regular import ANYTHING
from maskwright.program.solver import Solver

WHOLE = [
    ("", [""], ["a"]),
    ("ab+c?", ["ab", "abbc"], ["a", "abab", "xab"]),
    ("a{2}b{1,}c{,2}", ["aab", "aabbcc"], ["ab", "aabccc"]),
    ("[a-c]{3,40}", ["abc", "a" * 40], ["ab", "a" * 41]),
    ("<.+?>()x??", ["<a>", "<a><b>x"], ["<>"]),
    (".", ["é", "😀", "\t"], ["\n", "\r", "\u2028", "ab"]),
    (r"\d\w\s", ["1_ ", "1a\xa0"], ["١a ", "1é ", "1ab"]),
    (r"\D\W\S", ["aéb"], ["1éb", "aab", "aé "]),
    (r"[^α-ωА-я]", ["é", "東"], ["β", "я"]),
    (r"[\w-.]+[+-]", ["a-._+", "a-"], ["a/+"]),
    (r"[^]\]|[]x|[\b]", ["\n]", "\b"], ["x"]),
    (r"[[:upper:]_][[:^alpha:]][^[:punct:][:space:]]\e", ["A1é\x1b"], ["a1b\x1b", "A1!\x1b"]),
    ("[^]]+|[]a]b", ["xy", "]b"], ["x]"]),
    (r"\x41\u00e9\u{1F600}\ud83d\ude00\U0001F600\cJ\0\101", ["Aé😀😀😀\n\0A"], []),
    (r"[\ud83d\ude00-\ud83d\ude4f]\N{BULLET}", ["😃•"], ["🚀•"]),
    (r"\-\_\/\:a{x}]}{", ["-_/:a{x}]}{"], []),
    (r"\p{Lu}\p{Letter}\P{L}\pN", ["Éя-٣"], ["éя-3", "Éяa3"]),
    (r"\p{Script=Greek}[\p{sc=Han}\d]\p{Cyrillic}", ["λ東д", "λ1д"], ["l東д", "λかд"]),
    (r"(?P<a>x)(?<b>y)(?:z)(?#note)+", ["xyz", "xyzz"], ["xy"]),
    (r"\Aa\Z|^b$|(^c|d$)", ["a", "b", "c", "d"], ["a\n", ""]),
    ("(?i)sé[k-l][^a]ς", ["SÉKbΣ", "sélBσ"], ["ſékbς", "sékAς"]),
    ("a(?i:b(?-i:c))d", ["aBcd"], ["ABcd", "aBCd", "aBcD"]),
    ("(?s).(?-s:.)", ["\na"], ["a\n"]),
    ("(?m)a$\n^b", ["a\nb"], ["ab"]),
    ("(?x) ab + [ ] \\# # note\n c", ["abb #c"], ["abab #c", "ab#c"]),
    (r"(?u)\w\d", ["é٣"], ["-3"]),
    (r"(?=.*\d)(?=.*[a-z])(?!.*--).{3,5}", ["a-1", "11a"], ["abc", "a--1", "a1"]),
    (r".*\bcat\b.*", ["a cat.", "cat"], ["cats", "_cat"]),
    (r"a\B.", ["ab"], ["a-"]),
    (r"((?!-)[a-z-]{1,9}(?<!-)\.)+", ["a-b.c."], ["-a.", "a.b-."]),
    (r"[a-z]*(?<=ed|ing)", ["red", "ing"], ["ng", "rid"]),
    (r".?(?<!\w)a", ["a", "-a"], ["ba"]),
]


@pytest.mark.parametrize(("pattern", "accepted", "rejected"), WHOLE)
def test_a_regex_matches_whole(pattern, accepted, rejected):
    check(mw.Regex(pattern), accepted, rejected)


@pytest.mark.parametrize(
    ("pattern", "found", "not_found"),
    [
        ("b+", ["abc", "\nb\n"], ["", "a"]),
        ("^a|b$", ["ax", "xb"], ["xa", "bx", "b\n"]),
        ("(^|,)a(,|$)", ["a", "x,a,y"], ["xa", "ax"]),
        ("[0-9]{2,3}", ["x12345"], ["1x2"]),
        ("^a{,2}$", ["a{,2}"], ["aa"]),
        ("^[^]]$", ["]]"], ["a"]),
        ("(?<!x)y", ["y", "xyy"], ["xy"]),
        ("/^a$/", [], ["a", "/a/"]),
    ],
)
def test_a_schemas_pattern_is_a_search(pattern, found, not_found):
    language, solver = parse_pattern(pattern, Limits()), Solver(Limits())
    assert [text for text in found + not_found if solver.matches(language, text)] == found


@pytest.mark.parametrize("pattern", ["^a$", "^(a|b)$", "^a$|(^b|^c)d$", "(?:^(?:^a$))", r"\Aa\z"])
def test_anchors_at_the_ends_leave_no_assertion(pattern):
    assert not has_assertion(parse_pattern(pattern, Limits()))
    assert not has_assertion(parse_regex(pattern, Limits()))


@pytest.mark.parametrize("pattern", ["", ".*", "^", "[a-z]*$"])
def test_a_pattern_that_is_always_found_admits_anything(pattern):
    assert parse_pattern(pattern, Limits()) == ANYTHING


@pytest.mark.parametrize(
    ("pattern", "column", "words"),
    [
        ("ab(c", 3, "never closed"),
        ("a)", 2, "closes nothing"),
        ("a[b", 2, "never closed"),
        ("a|*", 3, "nothing to repeat"),
        ("a**", 3, "nothing to repeat"),
        ("a{3,2}", 2, "out of order"),
        ("[az-b]", 3, "out of order"),
        ("a\\", 2, "backslash"),
        (r"\xg", 1, "hexadecimal"),
        (r"\u{110000}", 1, "beyond"),
        (r"a\p{Nonesuch}", 2, "Nonesuch"),
        ("(?z)", 1, "unknown group"),
        ("a^b", 1, "no text matches"),
        (r"\ud800", 1, "no text matches"),
    ],
)
def test_a_malformed_regex_is_refused_with_its_place(pattern, column, words):
    error = refusal(mw.Regex(pattern))
    assert error.location == f"line 1, column {column}" and words in error.reason


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        (r"(a)\1", "back-references"),
        (r"(?<x>a)\k<x>", "back-references"),
        ("(?P<x>a)(?P=x)", "back-references"),
        ("a(b*(?<!ab))", "lookbehind"),
        ("a++", "possessive"),
        ("(?>a)", "atomic"),
        (r"\Qa\E", r"\Q"),
        ("a{99999999999}", "count"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(pattern, words):
    error = refusal(mw.Regex(pattern))
    assert isinstance(error, UnsupportedError) and words in error.reason


def test_an_error_gives_the_pointer_of_each_caller():
    for pointer in ("/a/pattern", "/b/pattern"):
        with pytest.raises(mw.ConstraintError) as caught:
            parse_pattern("a\nb(", Limits(), pointer)
        assert caught.value.location == f"{pointer}, line 2, column 2"


@pytest.mark.parametrize(
    ("pattern", "limits", "name"),
    [
        pytest.param("(" * 20_000 + ")" * 20_000, Limits(), "nesting", id="groups"),
        pytest.param("a" + "(?<!b)" * 400, Limits(), "nesting", id="lookbehinds"),
        pytest.param("[ab]" * 200, Limits(compile_work=100), "compile_work", id="work"),
        pytest.param("{" + "1" * 4_000_000, Limits(), "compile_work", id="unclosed count"),
        pytest.param("é" * 60, Limits(source_bytes=100), "source_bytes", id="size"),
    ],
)
def test_a_regex_past_a_limit_names_it(pattern, limits, name):
    error = refusal(mw.Regex(pattern), limits)
    assert isinstance(error, LimitError) and name in error.reason


@pytest.mark.parametrize(
    ("pattern", "warned"),
    [
        ("[a-z&&[^aeiou]]", ["column 5: &&", "column 7: ["]),
        (r"[\w--_]", ["column 4: --"]),
        ("[[a-c]x]", ["column 2: ["]),
        (r"[[\]][--/][a\&&][[(][0-9]|[[:alpha:]]|a&&b--", []),
    ],
)
def test_a_class_that_dialects_read_differently_earns_a_warning(pattern, warned):
    for _ in range(2):  # The second time, the pattern comes from the cache.
        warnings = []
        parse_dialect(Source(pattern, Budget(Limits())), Dialect.REGEX, warnings=warnings)
        assert [warning.split(" inside")[0].split(", ")[1] for warning in warnings] == warned


def test_a_schema_has_no_posix_classes():
    assert "validators" in refusal(mw.JsonSchema({"pattern": "[[:alpha:]]"})).reason
