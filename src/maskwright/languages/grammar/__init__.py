"""Context-free grammars, in GBNF or Lark. Only Lark has a lexer."""

import re
from typing import Literal

from maskwright.constraints.kinds import LexerChoice
from maskwright.languages.budget import Budget
from maskwright.languages.context import Context
from maskwright.languages.grammar.gbnf import read_gbnf
from maskwright.languages.grammar.lark import read_lark
from maskwright.languages.grammar.rules import write_rules
from maskwright.languages.grammar.syntax import Rules
from maskwright.languages.source import Source

__all__ = ["Syntax", "read_grammar", "syntax_of", "write_grammar"]

Syntax = Literal["gbnf", "lark"]

_FIRST_MARK = re.compile(r"(?:#|//)[^\n]*|(?P<gbnf>::=)|(?P<lark>[:%])")


def write_grammar(
    text: str, pointer: str, syntax: Syntax | None, context: Context, lexer: LexerChoice = True
) -> int:
    """The node of the context's graph for a grammar, in the given syntax or else in its own.

    `pointer` is its place in a structural tag. Without one, it is the whole constraint.
    """
    rules = read_grammar(text, pointer, syntax, context.budget, lexer)
    return write_rules(rules, context, is_whole=not pointer)


def read_grammar(
    text: str, pointer: str, syntax: Syntax | None, budget: Budget, lexer: LexerChoice
) -> Rules:
    """The grammar's rules, as they are written."""
    source = Source(text, budget, pointer)
    source.spend(len(text) // 64 + (text.count("\n") + text.count("\\")) // 4, 0)
    is_gbnf = (syntax or syntax_of(text)) == "gbnf"
    return read_gbnf(source) if is_gbnf else read_lark(source, lexer)


def syntax_of(text: str) -> Syntax:
    """Tells the two apart by the mark that defines the first rule, which no literal precedes."""
    for found in _FIRST_MARK.finditer(text):
        if found.lastgroup is not None:
            return "gbnf" if found.lastgroup == "gbnf" else "lark"
    return "lark" if "start" in text else "gbnf"
