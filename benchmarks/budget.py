"""Times a step under `finish_within_budget`, with room to spare, against a plain one.

    python benchmarks/budget.py [--rounds N] [--room TIMES_THE_TEXT]

A step is one fill and one commit of a `SequenceState`. Each round starts from a new compiler, and
each token's time is the best of the rounds. A host that cannot append has to bar in its masks the
tokens that would leave no room.
"""

import argparse
import json
import random
from time import perf_counter

import llama
import numpy as np
from shapes import WORDS, prose

import maskwright as mw
from maskwright.decoding import DecodingRules, SequenceState


def closed(**properties):
    keys = {"properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "object", **keys}


def unique(items, **more):
    return mw.JsonSchema({"type": "array", "items": items, "uniqueItems": True, **more})


def cases(rng):
    """Each one's name, constraint and a valid text."""
    names = rng.sample([f"{a} {b} {c}" for a in WORDS for b in WORDS for c in WORDS], 1000)
    person = closed(name={"type": "string"}, age={"type": "integer"}, note={"type": "string"})
    people = [{"name": name, "age": len(name), "note": prose(rng, 9)} for name in names[:20]]
    yield "Records", mw.JsonSchema({"type": "array", "items": person}), json.dumps(people)
    essay = {"type": "string", "minLength": 3000}
    yield "`minLength: 3000`", mw.JsonSchema(essay), json.dumps(prose(rng, 600))
    keys = mw.JsonSchema(closed(**{name: {"type": "string"} for name in names}), key_order="any")
    yield "1,000 keys in any order", keys, json.dumps(dict.fromkeys(sorted(names), "x"))
    yield "Unique strings", unique({"type": "string"}), json.dumps(names[:100])
    record = closed(code={"enum": names}, score={"type": "integer", "minimum": 1, "maximum": 5})
    records = [{"code": name, "score": 3} for name in names[:100]]
    yield "Unique records", unique(record), json.dumps(records)
    rows = [[rng.randrange(1000) for _ in range(5)] for _ in range(40)]
    yield "At least 4 unique arrays", unique({"type": "array"}, minItems=4), json.dumps(rows)
    with open("examples/c_like.lark") as grammar:
        code = "".join(f"int {name}(int x) {{ return (x + 1) * 2; }}\n" for name in WORDS)
        yield "`examples/c_like.lark`", mw.Grammar(grammar.read()), code


def times_of(constraint, tokens, rules):
    vocabulary = llama.vocabulary("llama3")
    compiled = mw.Compiler(vocabulary, "native").compile(constraint)
    sequence = SequenceState(vocabulary, compiled, rules)
    mask, times = mw.allocate_bitmask(1, vocabulary.size), []
    for token in tokens:
        before = perf_counter()
        sequence.fill_bitmask(mask, 0)
        taken = sequence.commit([token])
        times.append(perf_counter() - before)
        if taken != [token] or not mask[0, token >> 5] >> (token & 31) & 1:
            raise SystemExit(f"the text was changed: {sequence.error or sequence.text[-60:]!r}")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--room", type=int, default=4, help="the budget over the text's tokens")
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    args = parser.parse_args()

    print(
        "| Constraint | Plain step, µs | With a budget | If it cannot append |\n|---|---|---|---|"
    )
    for name, constraint, text in cases(random.Random(0)):
        if args.only not in name:
            continue
        tokens = llama.encoding("llama3").encode_ordinary(text)
        limit = args.room * len(tokens) + 1000
        kinds = [
            DecodingRules(max_tokens=limit, finish_within_budget=closes, can_append=appends)
            for closes, appends in [(False, True), (True, True), (True, False)]
        ]
        rounds = [[times_of(constraint, tokens, r) for r in kinds] for _ in range(args.rounds)]
        plain, *others = np.min(rounds, axis=0).mean(axis=1)
        ratios = " | ".join(f"{other / plain:,.2f}" for other in others)
        print(f"| {name} | {plain * 1e6:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
