"""`%declare _INDENT _DEDENT` works as with Lark's `Indenter`."""

import ast
import random
from pathlib import Path

import lark
import pytest
from lark.indenter import PythonIndenter
from text_outputs import COMPILER, check, refusal, walk

import maskwright as mw

PYTHON = (Path(lark.__file__).parent / "grammars" / "python.lark").read_text() + "start: file_input"
PROGRAM = """
import os

class Tree:  # A comment.
    def paths(self, root,
  depth=[1,
         2]):
\x20
# Neither this line nor the blank ones count.
        for name in os.listdir(root):
           if name:
             yield f"{root}/{name}"
        return {}
x = 1
"""


def test_larks_own_python_grammar():
    ast.parse(PROGRAM)
    rejected = [
        "if x:\ny\n",
        "x\n  y\n",
        "if x:\n    y\n  z\n",
        "if x:\n    y\n     z\n",
        "x = 1 +\n2\n",
        "if x:\n    y\n    else:\n    z\n",
    ]
    compiled = check(mw.Grammar(PYTHON), [PROGRAM, "if x:\n\ty\n        z\n"], rejected)
    assert not compiled.warnings
    parser, rng = lark.Lark(PYTHON, parser="lalr", postlex=PythonIndenter()), random.Random(0)
    for steps in range(0, 100, 10):
        parser.parse(walk(compiled, rng, steps))
    for end in range(0, len(PROGRAM), 7):
        matcher = compiled.matcher()
        assert all(map(matcher.accept, PROGRAM[:end].encode()))
        parser.parse(PROGRAM[:end] + bytes(matcher.completion()).decode())


BLOCK = 'start: "a" _NL _INDENT "b" _NL _DEDENT\n%declare _INDENT _DEDENT\n'


@pytest.mark.parametrize(
    ("grammar", "words"),
    [
        (BLOCK + r"_NL: /\n/", "must take the indentation too"),
        (BLOCK.replace("_NL", "END") + r"END: /\n */", "named _NEWLINE or _NL"),
        (BLOCK.replace("_NL _DEDENT", "_NL") + r"_NL: /\n */", "a _DEDENT after each"),
    ],
)
def test_what_the_indenter_could_not_work_with_is_refused(grammar, words):
    assert words in refusal(mw.Grammar(grammar)).reason


def test_line_ends_count_in_brackets_that_the_grammar_puts_around_them():
    grammar = BLOCK.replace('"a"', '"{"').replace("_DEDENT\n%", '_DEDENT "}"\n%') + r"_NL: /\n */"
    (warning,) = COMPILER.compile(mw.Grammar(grammar)).warnings
    assert "line ends count between { and }" in warning
    check(mw.Grammar(grammar), ["{\n  b\n}"], ["{b}", "{\n  b\n }"])
