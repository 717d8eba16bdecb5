"""Fuzzes GBNF grammars with atheris. constraint_checks.py says what must hold.

python fuzz/gbnf.py -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["maskwright.languages"]):
    from constraint_checks import check, spliced

    import maskwright as mw
    import maskwright.languages.grammar

SYNTAX = r"""
    root x y "a" "ab" "" "\u00e9" [a-c] [^a] [] . | ( ) (= * + ? {2} {0,3} <a> <eos> !<[97]>
    Token(98)
"""
PIECES = [f" {piece}" for piece in SYNTAX.split()] + ["\nx ::= ", "\ny ::= "]


def fuzz(data):
    check(mw.Grammar, "root ::= " + spliced(data, PIECES))


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
