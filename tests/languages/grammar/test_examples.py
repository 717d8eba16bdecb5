"""The example grammars admit real texts, and what they admit is right."""

import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import lark
from text_outputs import COMPILER, check, walk

import maskwright as mw

ROOT = Path(__file__).parents[3]
SELECT = (ROOT / "examples/select.gbnf").read_text("utf-8")
C_LIKE = (ROOT / "examples/c_like.lark").read_text("utf-8")


def test_sqlite_runs_every_query():
    written = (ROOT / "benchmarks/texts/queries.sql").read_text("utf-8").strip().split("\n\n")
    compiled, rng = check(mw.Grammar(SELECT), written, ["SELECT * FROM users;"]), random.Random(0)
    queries = {walk(compiled, rng, rng.randrange(400)) for _ in range(150)}
    assert len(queries) > 100
    with closing(sqlite3.connect(":memory:")) as database:
        for table in re.findall(r"CREATE TABLE[^;]*", SELECT):
            database.execute(table.replace("#", ""))
        database.execute("INSERT INTO customers VALUES (1, 'Ada', 'Ghana', '2020-01-31')")
        database.execute("INSERT INTO orders VALUES (1, 1, 'rake', 2, 9.5, '2024-05-01')")
        for query in [*written, *queries]:
            database.execute(query).fetchall()


def test_both_c_like_grammars_admit_real_programs():
    programs = (ROOT / "benchmarks/texts/programs.c").read_text("utf-8").split("////\n")
    for grammar in (C_LIKE, (ROOT / "benchmarks/texts/c_like.gbnf").read_text("utf-8")):
        check(mw.Grammar(grammar), programs, ["int f() { return 1 }", "int x = 1 +;", ""])


def test_lark_parses_every_c_like_program():
    parser, rng = lark.Lark(C_LIKE, lexer="dynamic_complete"), random.Random(0)
    compiled = COMPILER.compile(mw.Grammar(C_LIKE))
    for _ in range(10):
        assert parser.parse(walk(compiled, rng, 40)).children
