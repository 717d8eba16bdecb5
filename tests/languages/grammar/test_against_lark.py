"""On random grammars, the outputs are the texts that the `lark` package parses, and no others."""

import random
from contextlib import suppress
from itertools import product

import lark
import pytest
from lark.indenter import Indenter
from reference import mask_of, reference_mask
from text_outputs import COMPILER, outputs_up_to, walk

import maskwright as mw
from maskwright.languages.grammar.builtin_terminals import BUILTIN_REGEXES

LITERALS = ['"a"', '"ab"', '"b"', '"1"', '"a1"', '"A"i', '" "', '"bb"']
ATOMS = ["a", "b", "1", "[ab]", "[a1]", "[^b ]", ".", "ab", "(a|ab)", "(ab|a)", "(a1|b)", "(1|b+)"]
MARKS = ["", "", "", "+", "+", "*", "?", "+?", "*?", "??", "{1,2}"]
LOOKAROUND = ["(?!a)", "(?!1b)", "(?=b)", r"\b", "(?<!a)"]
IGNORED = ["", "", '%ignore " "', '%ignore " "', "%ignore / +/", "%ignore /1[^a]*/\n%ignore / /"]
ALPHABET = "ab1 "


def random_regex(rng):
    items = [rng.choice(ATOMS) + rng.choice(MARKS) for _ in range(rng.choice([1, 1, 2, 2, 3]))]
    if rng.random() < 0.1:
        items.insert(rng.randint(0, len(items)), rng.choice(LOOKAROUND))
    return f"/{''.join(items)}/"


def random_terminal(rng):
    parts = [rng.choice([random_regex(rng), rng.choice(LITERALS)]) for _ in range(2)]
    return rng.choice([*[random_regex(rng)] * 5, parts[0], " | ".join(parts), " ".join(parts)])


def random_grammar(rng):
    terminals = [*rng.sample(LITERALS, 3), "A", "B", "C"]

    def sequence(rules):
        items = rng.choices(terminals + rules, k=rng.randint(1, 3))
        return " ".join(item + rng.choice(["", "", "", "", "?", "+", "*"]) for item in items)

    rules = {"start": ["x", "y"], "x": ["y", "x"], "y": []}
    lines = [f"{name}: {sequence(uses)} | {sequence(uses)}" for name, uses in rules.items()]
    lines += [
        f"{name}{rng.choice(['', '', '', '', '.2'])}: {random_terminal(rng)}" for name in "ABC"
    ]
    return "\n".join([*lines, rng.choice(IGNORED)])


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.exceptions.LarkError:
        return False
    return True


def texts_up_to(alphabet, length):
    return ["".join(text) for size in range(length + 1) for text in product(alphabet, repeat=size)]


def departs(compiled):
    return any("longest match" in text or "Lark" in text for text in compiled.warnings)


def compare(seed, length=4):
    """Returns whether there was a parser to compare with."""
    rng = random.Random(seed)
    grammar, lexer = random_grammar(rng), rng.choice([True, "contextual", "basic"])
    try:
        compiled = COMPILER.compile(mw.Grammar(grammar, lexer=lexer))
    except mw.ConstraintError as error:
        assert any(
            word in error.reason for word in ("can never finish", "lookbehind", "split", "boundary")
        )
        return False
    outputs = outputs_up_to(compiled, ALPHABET, length)
    for steps in (0, 3, 9):
        walk(compiled, rng, steps)
    try:
        parser = lark.Lark(grammar, parser="lalr", lexer="contextual" if lexer is True else lexer)
    except lark.exceptions.LarkError:
        return False
    expected = {text for text in texts_up_to(ALPHABET, length) if parses(parser, text)}
    if not departs(compiled):
        assert outputs - expected == set()
    if lexer is not True and not any("leave no output" in text for text in compiled.warnings):
        assert expected - outputs == set()
    return not departs(compiled)


def test_random_grammars():
    assert sum(map(compare, range(100))) > 20


def compiler_with_long_tokens(alphabet):
    longer = [text.encode() for text in texts_up_to(alphabet, 4) if len(text) > 1]
    tokens = [*(bytes([byte]) for byte in range(256)), *longer, b"<eos>"]
    return mw.Compiler(mw.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1]), "native")


def check_masks(compiler, grammar, rng, steps):
    vocabulary, matcher, tokens = compiler.vocabulary, compiler.compile(grammar).matcher(), []
    for _ in range(steps):
        allowed = mask_of(matcher, vocabulary)
        assert allowed == reference_mask(grammar, vocabulary, tokens), (grammar, tokens)
        if not (choices := sorted(allowed - set(vocabulary.eos_token_ids))):
            break
        tokens.append(rng.choice([token for token in choices if token > 255] or choices))
        assert matcher.accept(tokens[-1])


def test_tokens_that_span_terminals(seeds=range(60)):
    compiler = compiler_with_long_tokens(ALPHABET)
    for rng in map(random.Random, seeds):
        with suppress(mw.ConstraintError):
            check_masks(compiler, mw.Grammar(random_grammar(rng)), rng, 6)


def test_tokens_that_span_lines():
    rules = 'start: line+\nline: x _NL [_INDENT line+ _DEDENT]\nx: /a+/ | "(" x+ ")"\n'
    grammar = mw.Grammar(rules + '_NL: /\\n */+\n%ignore " "\n%declare _INDENT _DEDENT')
    compiler = compiler_with_long_tokens("a()\n ")
    for seed in range(5):
        check_masks(compiler, grammar, random.Random(seed), 30)


@pytest.mark.parametrize("path", BUILTIN_REGEXES)
def test_a_built_in_terminal_has_the_length_that_lark_orders_it_by(path):
    parser = lark.Lark(f"start: X\n%import {path} -> X", parser="lalr")
    assert BUILTIN_REGEXES[path][1] == len(parser.get_terminal("X").pattern.value)


@pytest.mark.parametrize(
    ("path", "alphabet"),
    [
        ("common.SIGNED_NUMBER", "1.e-"),
        ("common.ESCAPED_STRING", '"\\a'),
        ("common.C_COMMENT", "/*a"),
        ("python.DEC_NUMBER", "01_"),
        ("python.IMAG_NUMBER", "1.ej"),
        ("python.STRING", '"\\r'),
    ],
)
def test_a_built_in_terminal_ends_where_larks_does(path, alphabet):
    grammar = f"start: X /./?\n%import {path} -> X"
    parser, length = lark.Lark(grammar, parser="lalr"), 9 - len(alphabet)
    expected = {text for text in texts_up_to(alphabet, length) if parses(parser, text)}
    assert outputs_up_to(COMPILER.compile(mw.Grammar(grammar)), alphabet, length) == expected


class TreeIndenter(Indenter):
    NL_type, INDENT_type, DEDENT_type, tab_len = "_NL", "_INDENT", "_DEDENT", 8
    OPEN_PAREN_types, CLOSE_PAREN_types = ("LPAR",), ("RPAR",)


@pytest.mark.parametrize(
    ("rules", "newline", "alphabet", "length"),
    [
        ('start: _NL? tree+\ntree: "a" _NL [_INDENT tree+ _DEDENT]', r"/(\n[\t ]*)+/", "a\n ", 8),
        ('start: tree\ntree: "a" [_NL _INDENT tree _DEDENT]', r"/\n[\t ]*/", "a\n \t", 6),
        ('start: (x _NL [_INDENT x _NL _DEDENT])+\nx: "a" | "(" x ")"', r"/\n */+", "a\n ()", 6),
    ],
)
def test_indentation(rules, newline, alphabet, length):
    grammar = f'{rules}\n_NL: {newline}\n%ignore " "\n%declare _INDENT _DEDENT'
    parser = lark.Lark(grammar, parser="lalr", postlex=TreeIndenter())
    compiled = COMPILER.compile(mw.Grammar(grammar))
    assert not compiled.warnings
    starts = [text for text in texts_up_to(alphabet, length) if not text.startswith(("\t", ")"))]
    assert outputs_up_to(compiled, alphabet, length) == {t for t in starts if parses(parser, t)}
