"""Times the kinds of constraint on which masks are slowest, with Llama 3's vocabulary.

    python benchmarks/cliffs.py [--rounds N] [--only PART_OF_A_NAME]

Each round starts from a new compiler, so nothing is remembered. `First mask` includes compiling. A
mask is one fill and one accept, and each token's time is the best of the rounds.
"""

import argparse
import json
import random
from time import perf_counter

import llama
import numpy as np
from maskbench import follows
from schema_engines import Maskwright

import maskwright as mw

NOUNS = (
    "amber bridge cedar delta ember field grove harbor island juniper kettle lantern meadow north "
    "orchard pebble quarry river stone"
)
WORDS = NOUNS.split()
EMPHASIS = 'root ::= span+\nspan ::= [^*]+ | "*" span+ "*" | "**" span+ "**"'
LINE = 'root ::= span+\nspan ::= [^*_\\n]+ | "*" span+ "*" | "**" span+ "**" | "_" span+ "_"'
COMMENTS = 'root ::= ([^/]+ | "/" | comment)*\ncomment ::= "/*" (comment | .)* "*/"'


def cases(rng):
    """Each one's name, constraint and a valid text."""

    def prose(words):
        return " ".join(rng.choices(WORDS, k=words))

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
    scores = [at / 1000 for at in rng.sample(range(1, 1000), 300)]
    fraction = {"type": "number", "minimum": 0, "maximum": 1}
    yield "300 unique numbers", unique(fraction), json.dumps(scores)
    rank = {"type": "integer", "minimum": 1, "maximum": 400}
    yield "A ranking of 400", unique(rank), json.dumps(rng.sample(range(1, 401), 400))
    keys = rng.sample([f"{a} {b} {c}" for a in WORDS for b in WORDS for c in WORDS], 1000)
    fields = {"type": "object", "properties": {key: {"type": "string"} for key in keys}}
    shuffled = json.dumps(dict.fromkeys(rng.sample(keys, len(keys)), "x"))
    yield "1,000 keys in any order", mw.JsonSchema(fields, key_order="any"), shuffled


def times_of(constraint, text):
    """Microseconds: the first mask, then each token's."""
    engine, encoding = Maskwright(), llama.encoding()
    engine.compile({"type": "null"}, {})  # The first compile prepares the vocabulary.
    engine.compiler.compile(mw.Grammar('root ::= "a"'))  # The first grammar imports its reader.
    before = perf_counter()
    compiled = engine.compiler.compile(constraint)
    engine.start(compiled)[0]()
    times = [(perf_counter() - before) * 1e6]
    if not follows(engine, compiled, [*encoding.encode_ordinary(text), encoding.eot_token], times):
        raise SystemExit(f"the masks blocked a valid text: {text[:60]!r}")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    args = parser.parse_args()

    print("| Constraint | First mask, ms | Mean mask, µs | Worst mask, µs |\n|---|---|---|---|")
    for name, constraint, text in cases(random.Random(0)):
        if args.only not in name:
            continue
        rounds = np.array([times_of(constraint, text) for _ in range(args.rounds)])
        # Only the first round parses a pattern: the process remembers that.
        first, masks = rounds[0, 0] / 1000, rounds[:, 1:].min(axis=0)
        print(f"| {name} | {first:,.1f} | {masks.mean():,.1f} | {masks.max():,.0f} |", flush=True)


if __name__ == "__main__":
    main()
