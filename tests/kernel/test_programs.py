"""The kernel on programs that are built node by node, the wrong ones included."""

import itertools
import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import mask_of

import maskwright as mw
from maskwright.backends.native import NativeBackend
from maskwright.program import Program, nodes, regular
from maskwright.program.solver import Solver

EOS = 256
A = nodes.Literals(("a",))
MARKS = [nodes.Text(regular.text(text)) for text in ("", ":", ",", "}")]
PUNCTUATION = nodes.Punctuation(0, 1, 2, 3)


@pytest.fixture(scope="module")
def load(byte_vocabulary):
    backend = NativeBackend(byte_vocabulary, mw.Limits())
    return lambda *program: backend.load(Program(list(program), len(program) - 1)).matcher()


def accepts(matcher, text):
    return matcher.validate([*text.encode(), EOS]) == len(text.encode()) + 1


class Raw:
    def __init__(self, *words):
        self.code = b"".join(word.to_bytes(4, "little") for word in words)


@pytest.mark.parametrize(
    ("program", "complaint"),
    [
        ([], "out of range"),
        ([nodes.Series((1,))], "not a node"),
        ([nodes.Series((-1,))], "out of range"),
        ([A, nodes.Series((2, 0)), nodes.OneOf((0, 1))], "left-recursive"),
        ([nodes.Series(()), nodes.Repeat(0)], "matches the empty text"),
        ([nodes.Literals(("",))], "literal is empty"),
        ([nodes.Literals(("\ud800",))], "no valid text"),
        ([nodes.Tokens((257,))], "token id"),
        ([nodes.Text(Raw(2, 1, 0, 0))], "later row"),
        ([nodes.Text(Raw(1, 0, 9, 97))], "cut short"),
        ([nodes.Text(Raw(0, 0, 2, 9, 1))], "malformed"),
        ([nodes.Text("a")], "expected bytes"),
        ([nodes.Number("integer", (0, 0), (9, 0), step=(0, 0))], "step"),
        ([A, nodes.Object(nodes.Punctuation(0, 0, 0, 0))], "wrong kind"),
        ([*MARKS, nodes.Object(PUNCTUATION, ("a",), (0,), required=(1,))], "out of range"),
        ([*MARKS, nodes.Array(PUNCTUATION, ())], "no slot"),
        ([("a",)], "unknown kind"),
    ],
)
def test_a_malformed_program_is_refused(load, program, complaint):
    with pytest.raises(ValueError, match=complaint):
        load(*program)


def test_a_way_into_nothing_is_not_offered(load, byte_vocabulary):
    endless = nodes.Series((0, 1))
    matcher = load(A, endless, nodes.Literals(("b",)), nodes.OneOf((1, 2)))
    assert mask_of(matcher, byte_vocabulary) == {ord("b")}


def test_tokens_match_by_id(load, byte_vocabulary):
    matcher = load(nodes.Tokens((200,)), nodes.Tokens((97,), negated=True), nodes.Series((0, 1)))
    assert (matcher.forced_tokens(), matcher.completion()) == ([200], [200, 0])
    assert matcher.accept(200)
    assert mask_of(matcher, byte_vocabulary) == set(range(128)) - {97}


def test_a_goal_leaves_room_under_the_most_keys(load):
    marks = ((0, 1), (1, 2), (2, 4), (3, 6))
    rule = nodes.Object(PUNCTUATION, tuple("abcd"), (4,) * 4, most=2, marks=marks, goal=7)
    matcher = load(*MARKS, nodes.Literals(("0",)), rule)
    assert bytes(matcher.forced_tokens()) == b'{"a":0,"d":0}'


def test_a_program_prints():
    program = Program([nodes.Text(regular.repeat(regular.text("ab"), 1, 2))], 0)
    assert str(program).splitlines()[0] == "root: 0"
    assert "repeat('ab', 1, 2)" in str(program)


def value(pair):
    return pair[0] * Fraction(10) ** pair[1]


DECIMALS = st.tuples(st.integers(-130, 130), st.integers(-2, 1))
STEPS = st.tuples(st.integers(1, 12), st.integers(-2, 1))
MANTISSAS = [
    sign + text
    for sign in ("", "-")
    for size in (1, 2, 3)
    for text in map("".join, itertools.product("0123456789.", repeat=size))
    if re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", text) and len(text.replace(".", "")) <= 2
]


@settings(max_examples=40)
@given(
    form=st.sampled_from(["integer", "decimal", "either"]),
    bounds=st.lists(DECIMALS, min_size=2, max_size=2).map(lambda two: sorted(two, key=value)),
    step=st.none() | STEPS,
    excluded=st.lists(STEPS, max_size=2),
)
def test_numbers_are_exact_and_have_no_dead_end(load, form, bounds, step, excluded):
    def valid(text):
        number = Fraction(text)
        return (
            form in ("either", "integer" if text.lstrip("-").isdigit() else "decimal")
            and value(bounds[0]) <= number <= value(bounds[1])
            and (step is None or number % value(step) == 0)
            and all(number % value(other) != 0 for other in excluded)
        )

    texts = [text + power for text in MANTISSAS for power in ("", "e-2", "E-01", "e0", "e+1", "e2")]
    try:
        matcher = load(nodes.Number(form, *bounds, step, tuple(excluded), width=2))
    except mw.ConstraintError:
        assert not any(map(valid, texts))
        return
    assert [text for text in texts if accepts(matcher, text) != valid(text)] == []
    for prefix in {text[: matcher.validate(text.encode())] for text in texts}:
        copy = matcher.fork()
        assert all(map(copy.accept, prefix.encode()))
        assert valid(prefix + bytes(copy.completion()).decode())


LETTERS = st.sampled_from(["a", "b", "ab", ""]).map(lambda text: (regular.text(text), {text}))
WORDS = {"".join(word) for size in range(6) for word in itertools.product("ab", repeat=size)}


def joined(left, right):
    return {a + b for a in left for b in right} & WORDS


def repeated(pair, least, more):
    found, power = set(), {""}
    for count in range(least + more + 1):
        found |= power if count >= least else set()
        power = joined(power, pair[1])
    return regular.repeat(pair[0], least, least + more), found


def combined(parts):
    return st.one_of(
        st.builds(lambda a, b: (regular.concat(a[0], b[0]), joined(a[1], b[1])), parts, parts),
        st.builds(lambda a, b: (regular.union(a[0], b[0]), a[1] | b[1]), parts, parts),
        st.builds(lambda a, b: (regular.intersection(a[0], b[0]), a[1] & b[1]), parts, parts),
        st.builds(lambda a: (regular.complement(a[0]), WORDS - a[1]), parts),
        st.builds(repeated, parts, st.integers(0, 3), st.sampled_from([0, 1, 2, 6])),
        st.just((regular.ANYTHING, WORDS)),
    )


@settings(max_examples=300)
@given(st.recursive(LETTERS, combined, max_leaves=8), st.integers(0, 5), st.integers(0, 5))
def test_regular_languages_agree_with_sets_of_words(pair, least, most):
    solver, (language, words) = Solver(mw.Limits()), pair
    assert {word for word in WORDS if solver.matches(language, word)} == words
    language = regular.intersection(language, regular.repeat(regular.chars([(97, 98)])))
    fitting = sum(least <= len(word) <= most for word in words)
    assert solver.count(language, least, most, 40) == min(fitting, 40)
    assert solver.is_empty(language, least, most) == (fitting == 0)


def test_a_long_least_length_is_not_counted_out():
    solver, pairs = Solver(mw.Limits(automaton_work=5000)), regular.repeat(regular.text("ab"))
    assert solver.is_empty(pairs, 10**9 + 1, 10**9 + 1)
    assert not solver.is_empty(pairs, 10**9 + 1, 10**9 + 2)
