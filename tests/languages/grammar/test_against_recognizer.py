"""Random grammars have the language that a plain fixed point gives them.

The grammars are dense in left recursion, cycles, empty rules and ambiguity. An expression is a
literal, a rule's number, or a tuple that starts with its operator.
"""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from text_outputs import COMPILER, outputs_up_to

import maskwright as mw

RULES, LENGTH = 4, 5
COUNTS = [(0, 1), (0, None), (1, None), (2, 2), (0, 2), (2, None)]

expressions = st.recursive(
    st.sampled_from(["a", "b", "ab", "", ("class",)]) | st.integers(0, RULES - 1),
    lambda inner: (
        st.tuples(st.sampled_from(["then", "or"]), st.lists(inner, min_size=2, max_size=3))
        | st.tuples(st.just("repeat"), inner, st.sampled_from(COUNTS))
    ),
    max_leaves=5,
)
rules = st.lists(st.lists(expressions, min_size=1, max_size=3), min_size=1, max_size=3).map(
    lambda options: ("or", [("then", items) for items in options])
)
grammars = st.lists(rules, min_size=RULES, max_size=RULES)


def spell(expression, names, a_class):
    match expression:
        case str():
            return f'"{expression}"'
        case int():
            return names[expression]
        case ("class",):
            return a_class
        case ("repeat", body, (least, most)):
            return f"({spell(body, names, a_class)}){{{least},{most or ''}}}"
        case (operator, parts):
            between = " " if operator == "then" else " | "
            return f"({between.join(spell(part, names, a_class) for part in parts)})"


def joined(firsts, seconds):
    return {a + b for a, b in product(firsts, seconds) if len(a + b) <= LENGTH}


def texts_of(expression, known, terminal):
    match expression:
        case str():
            return terminal(expression) if expression else {""}
        case int():
            return known[expression]
        case ("class",):
            return terminal("a") | terminal("b")
        case ("or", parts):
            return set().union(*(texts_of(part, known, terminal) for part in parts))
        case ("then", parts):
            texts = {""}
            for part in parts:
                texts = joined(texts, texts_of(part, known, terminal))
            return texts
        case ("repeat", body, (least, most)):
            once, power, texts = texts_of(body, known, terminal), {""}, set()
            for count in range((most or LENGTH) + 1):
                texts |= power if count >= least else set()
                power = joined(power, once)
            return texts


def language(grammar, terminal):
    known, earlier = [set()] * RULES, None
    while known != earlier:
        known, earlier = [texts_of(rule, known, terminal) for rule in grammar], known
    return known[0]


def outputs(text, alphabet):
    try:
        compiled = COMPILER.compile(mw.Grammar(text, lexer=False))
    except mw.ConstraintError as error:
        assert "can never finish" in error.reason
        return set()
    return outputs_up_to(compiled, alphabet, LENGTH)


@settings(max_examples=100)
@given(grammars)
def test_gbnf(grammar):
    names = ["root", "x", "y", "z"]
    text = "\n".join(
        f"{names[n]} ::= {spell(rule, names, '[ab]')}" for n, rule in enumerate(grammar)
    )
    assert outputs(text, "ab") == language(grammar, lambda literal: {literal})


@settings(max_examples=20)
@given(grammars)
def test_lark_with_ignored_text(grammar):
    names = ["start", "x", "y", "z"]
    lines = [f"{names[n]}: {spell(rule, names, '/[ab]/')}" for n, rule in enumerate(grammar)]
    gaps = {"_" * n for n in range(LENGTH + 1)}
    expected = joined(gaps, language(grammar, lambda literal: joined({literal}, gaps)))
    assert outputs("\n".join([*lines, '%ignore "_"']), "ab_") == expected
