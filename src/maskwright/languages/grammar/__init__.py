"""Context-free grammars, in GBNF or Lark. The language is the grammar's: there is no lexer."""

import re
from typing import Literal

from maskwright.languages.context import Context
from maskwright.languages.grammar.gbnf import read_gbnf
from maskwright.languages.grammar.lark import read_lark
from maskwright.languages.grammar.rules import write_rules
from maskwright.languages.source import Source

__all__ = ["Syntax", "syntax_of", "write_grammar"]

Syntax = Literal["gbnf", "lark"]

_FIRST_MARK = re.compile(r"(?:#|//)[^\n]*|(?P<gbnf>::=)|(?P<lark>[:%])")


def write_grammar(text: str, pointer: str, syntax: Syntax | None, context: Context) -> int:
    """The node of the context's graph for a grammar, in the given syntax or else in its own."""
    source = Source(text, context.budget, pointer)
    source.spend(len(text) // 64 + (text.count("\n") + text.count("\\")) // 4, 0)
    read = read_gbnf if (syntax or syntax_of(text)) == "gbnf" else read_lark
    return write_rules(read(source), context)


def syntax_of(text: str) -> Syntax:
    """Tells the two apart by the mark that defines the first rule, which no literal precedes."""
    for found in _FIRST_MARK.finditer(text):
        if found.lastgroup is not None:
            return "gbnf" if found.lastgroup == "gbnf" else "lark"
    return "lark" if "start" in text else "gbnf"
