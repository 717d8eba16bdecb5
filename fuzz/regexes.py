"""Fuzzes the regex parser with atheris. constraint_checks.py says what must hold.

python fuzz/regexes.py -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["maskwright.languages"]):
    from constraint_checks import check, spliced

    import maskwright as mw

SYNTAX = r"""
    a b é . ^ $ | ( ) (?: (?= (?! (?<= (?<! (?P<n> (?i) (?x) (?m) (?u) (?s: (?# * + ? {2} {1,3} {,2}
    [ [^ ] a-z - \b \B \d \W \s \A \Z \p{Lu} \N{BULLET} \x4 \u{1f600} \ud83d \ude00 \c \0 \1
    [:alpha:] && -- (?-u) \<
"""
PIECES = SYNTAX.split()


def searched_by(engine):
    return lambda pattern: mw.JsonSchema(
        {"type": "string", "pattern": pattern, "x-regex-engine": engine}
    )


KINDS = [mw.Regex, mw.Regex, searched_by("rust-regex"), searched_by("python-re")]


def fuzz(data):
    check(KINDS[len(data) % len(KINDS)], spliced(data, PIECES))


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
