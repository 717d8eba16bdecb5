"""Fuzzes Lark grammars with atheris. constraint_checks.py says what must hold.

python fuzz/lark_grammars.py -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["maskwright.languages"]):
    from constraint_checks import check, spliced

    import maskwright as mw
    import maskwright.languages.grammar

SYNTAX = r"""
    start x A t{x} p "a" "ab"i "" "a".."c" /a*/ /(?!b)\w/s | ( ) [ ] * + ? ~2..3 {2} & ~ ->y
    <a> <eos> <[^97]> %json{"type":"null"} %lark{start:"a"} %regex{"substring_chars":"ab"}
    /a.*?b/ /a(?!b)/ /\bb/ /\s+/ /#.*/ "\n" n::0 n::incr([0:2]) %if bit_clear(0)
"""
LINES = ["x:", "A:", "t{p}:", "x[lazy]:", "%ignore", "%extend x:", "%import common.WS -> A"]
LINES += ["A.2:", "n::_ :", 'x[stop="a", max_chars=3]:', 'x[stop="a", max_tokens=2]:']
PIECES = [f" {piece}" for piece in SYNTAX.split()] + [f"\n{line} " for line in LINES]


def fuzz(data):
    check(mw.Grammar, "start: " + spliced(data, PIECES))


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
