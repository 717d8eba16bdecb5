"""Context-free grammars, in GBNF or Lark. The language is the grammar's: there is no lexer."""

import re
from typing import Literal

from maskwright.languages.context import Context
from maskwright.languages.grammar.gbnf import read_gbnf
from maskwright.languages.grammar.lark import read_lark
from maskwright.languages.grammar.rules import write_rules
from maskwright.languages.source import Source

Syntax = Literal["gbnf", "lark"]

_QUOTED_OR_COMMENT = r'"(?:[^"\\\n]|\\.)*"?|(?:#|//)[^\n]*|\[[^\]\n]*\]?'
_FIRST_MARK = re.compile(rf"{_QUOTED_OR_COMMENT}|(?P<gbnf>::=)|(?P<lark>[:%])")


def syntax_of(text: str) -> Syntax:
    """Tells the two apart by the mark that defines the first rule."""
    for found in _FIRST_MARK.finditer(text):
        if found.lastgroup is not None:
            return "gbnf" if found.lastgroup == "gbnf" else "lark"
    return "lark" if "start" in text else "gbnf"


def write_grammar(source: Source, syntax: Syntax, context: Context) -> int:
    """The node of the context's draft for the grammar."""
    return write_rules(read_gbnf(source) if syntax == "gbnf" else read_lark(source), context)
