"""Times the kinds of constraint on which masks are slowest.

    python benchmarks/cliffs.py [--rounds N] [--only PART_OF_A_NAME] [--vocabulary llama4]
    python benchmarks/cliffs.py --search 100 --seed 1

`--search` takes that many random constraints from `shapes.py` in place of the fixed ones.
Each round starts from a new compiler, so nothing is remembered. `First mask` includes compiling. A
mask is one fill and one accept, and each token's time is the best of the rounds, in CPU time.
"""

import argparse
import json
import random
from functools import partial
from time import thread_time

import llama
import numpy as np
import shapes
from shapes import WORDS

import maskwright as mw

EMPHASIS = 'root ::= span+\nspan ::= [^*]+ | "*" span+ "*" | "**" span+ "**"'
LINE = 'root ::= span+\nspan ::= [^*_\\n]+ | "*" span+ "*" | "**" span+ "**" | "_" span+ "_"'
COMMENTS = 'root ::= ([^/]+ | "/" | comment)*\ncomment ::= "/*" (comment | .)* "*/"'


def cases(rng):
    """Each one's name, constraint and a valid text."""

    prose = partial(shapes.prose, rng)

    def unique(items):
        return mw.JsonSchema({"type": "array", "items": items, "uniqueItems": True})

    marked = "".join(f"{prose(8)} **{prose(2)}** " for _ in range(100))
    yield "Nested emphasis", mw.Grammar(EMPHASIS), marked
    yield "The same within one line, with underscores", mw.Grammar(LINE), marked
    code = "".join(f"x = y / 2; /* {prose(3)} /* {prose(2)} */ */ " for _ in range(50))
    yield "Nested comments", mw.Grammar(COMMENTS), code
    banned = "|".join(rng.sample([a + b for a in WORDS for b in WORDS], 200))
    yield (
        "200 banned words, and a length",
        mw.Regex(rf"(?!.*\b({banned})\b).{{1,1000}}"),
        prose(130),
    )
    review = {"type": "string", "pattern": rf"^(?!.*\b({banned})\b).{{50,1000}}$"}
    yield "The same in a JSON string", mw.JsonSchema(review), json.dumps(prose(130))
    answer = f"{prose(200)}. Answer: {prose(20)}"
    yield "A count that overlaps what follows", mw.Regex(r".{10,2000}\. Answer: .{1,200}"), answer
    labels = "".join(f"{prose(3)}." for _ in range(25))
    yield "Nested counts", mw.Regex(r"(.{1,63}\.){1,127}"), labels
    bullets = "".join(f"- {prose(5)} - {prose(3)}\n" for _ in range(20))
    yield "Counted lines that need not end", mw.Regex(r"(- .{1,80}\n?){1,30}"), bullets
    lines = {
        "type": "string",
        "pattern": r"^.{1,80}(\n.{1,80}){0,19}$",
        "minLength": 100,
        "maxLength": 1000,
    }
    yield (
        "Counted lines, and a length",
        mw.JsonSchema(lines),
        json.dumps("\n".join(prose(8) for _ in range(15))),
    )
    yield "Counted words in any script", mw.Regex(r"(?u)(\w{1,20}\W{0,3}){1,150}"), prose(130)
    two_parts = mw.Regex(r"(?!.*banned).{10,80}and.{100,1000}")
    yield "A lookahead over two counts", two_parts, f"{prose(4)} and {prose(130)}"
    yield "A count that can start anywhere", mw.Regex(".*[a-z].{20}"), prose(130) + "x" * 21
    nested = "".join(f"({prose(1)} ({prose(1)};);)" for _ in range(19)) + ";"
    yield (
        "A small count of a recursive rule",
        mw.Grammar('root ::= ([^()] | "(" root ")"){1,20} ";"'),
        nested,
    )
    overlapping = mw.Grammar('root ::= span+\nspan ::= [a-z *]+ | "*" span+ "*"')
    yield "Markup whose text can hold the marks", overlapping, marked[:1000].rstrip("*")
    yield (
        "Recursion around single characters",
        mw.Grammar('root ::= . root . | ""'),
        prose(200)[:800],
    )
    scores = [at / 1000 for at in rng.sample(range(1, 1000), 300)]
    fraction = {"type": "number", "minimum": 0, "maximum": 1}
    yield "300 unique numbers", unique(fraction), json.dumps(scores)
    rank = {"type": "integer", "minimum": 1, "maximum": 400}
    yield "A ranking of 400", unique(rank), json.dumps(rng.sample(range(1, 401), 400))
    keys = rng.sample([f"{a} {b} {c}" for a in WORDS for b in WORDS for c in WORDS], 1000)
    fields = {"type": "object", "properties": {key: {"type": "string"} for key in keys}}
    shuffled = json.dumps(dict.fromkeys(rng.sample(keys, len(keys)), "x"))
    yield "1,000 keys in any order", mw.JsonSchema(fields, key_order="any"), shuffled


def times_of(constraint, text, name):
    """Microseconds: the first mask, then each token's."""
    encoding, vocabulary = llama.encoding(name), llama.vocabulary(name)
    compiler, mask = mw.Compiler(vocabulary, "native"), mw.allocate_bitmask(1, vocabulary.size)
    compiler.compile(
        mw.Grammar('root ::= "a"')
    )  # It prepares the vocabulary, and imports a reader.
    before = thread_time()
    matcher = compiler.compile(constraint).matcher()
    matcher.fill_bitmask(mask)
    times = [thread_time() - before]
    for token in [*encoding.encode_ordinary(text), encoding.eot_token]:
        before = thread_time()
        matcher.fill_bitmask(mask)
        is_taken = matcher.accept(token)
        times.append(thread_time() - before)
        if not (is_taken and mask[0, token >> 5] >> (token & 31) & 1):
            raise SystemExit(matcher.error or f"the masks blocked a valid text: {text[:60]!r}")
    return np.array(times) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--vocabulary", choices=llama.SIZES, default="llama3")
    parser.add_argument("--search", type=int, metavar="N", help="run N random constraints")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = random.Random(args.seed)

    print("| Constraint | First mask, ms | Mean mask, µs | Worst mask, µs |\n|---|---|---|---|")
    for name, constraint, text in shapes.cases(rng, args.search) if args.search else cases(rng):
        if args.only not in name:
            continue
        rounds = np.array([times_of(constraint, text, args.vocabulary) for _ in range(args.rounds)])
        # Only the first round parses a pattern: the process remembers that.
        first, masks = rounds[0, 0] / 1000, rounds[:, 1:].min(axis=0)
        print(f"| {name} | {first:,.1f} | {masks.mean():,.1f} | {masks.max():,.0f} |", flush=True)


if __name__ == "__main__":
    main()
