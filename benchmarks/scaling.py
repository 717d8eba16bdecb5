"""Times how masks scale: with the vocabulary, and with the length and depth of the output.

    python benchmarks/scaling.py

Each line sets a figure beside the one that it should be judged by, from the same run. Both are the
best of several rounds. The memory figure needs Linux.
"""

import json
import random
from multiprocessing import get_context
from time import perf_counter

import llama
import numpy as np
from maskbench import follows
from memory import resident_megabytes
from schema_engines import Maskwright

ROUNDS = 7
SENTENCE = "the parcel left our depot early and should reach you by noon unless it snows again"
WORDS = SENTENCE.split()
ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 1},
        "status": {"enum": ["packed", "shipped", "lost"]},
        "note": {"type": "string"},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["id", "status", "note"],
}
ORDERS = {"type": "array", "items": ORDER}
NESTED = {"anyOf": [ORDER, {"type": "array", "items": {"$ref": "#"}}]}


def orders(count, seed=0):
    rng = random.Random(seed)
    return [
        {
            "id": rng.randrange(1, 10**6),
            "status": rng.choice(ORDER["properties"]["status"]["enum"]),
            "note": " ".join(rng.choices(WORDS, k=rng.randint(3, 14))),
            "tags": rng.sample(WORDS, 2),
        }
        for _ in range(count)
    ]


def tokens_of(value, name="llama3"):
    return llama.encoding(name).encode_ordinary(json.dumps(value))


def mask_times(engine, schema, tokens):
    """Each token's mask in microseconds. Every round compiles anew, so no mask is remembered."""
    rounds = []
    for round_ in range(ROUNDS):
        compiled = engine.compile({**schema, "title": f"{round_} {random.random()}"}, {})
        rounds.append([])
        assert follows(engine, compiled, tokens, rounds[-1])
    return np.min(rounds, axis=0)


def along_the_output(engine):
    times = mask_times(engine, ORDERS, tokens_of(orders(400)))
    yield (
        "Tokens 9,500 to 10,500",
        times[9500:10_500].mean(),
        "tokens 100 to 1,100",
        times[100:1100].mean(),
    )

    deep = orders(40)
    for _ in range(49):
        deep = [deep]
    shallow, nested = (mask_times(engine, NESTED, tokens_of(v)) for v in (orders(40), deep))
    yield "At depth 50", nested[30:-30].mean(), "at depth 1", shallow[5:-5].mean()

    notes = tokens_of([order["note"] for order in orders(100)])
    plain, bounded = (
        mask_times(engine, {"type": "array", "items": {"type": "string", **more}}, notes).mean()
        for more in ({}, {"maxLength": 100})
    )
    yield "In strings with maxLength 100", bounded, "in plain strings", plain

    large, small = (
        mask_times(engine, ORDERS, tokens_of(orders(40), name)).mean()
        for engine, name in ((Maskwright("llama4"), "llama4"), (engine, "llama3"))
    )
    yield "With Llama 4's 202k tokens", large, "with Llama 3's 128k", small


def prepare(ours):
    """Milliseconds and megabytes, from a loaded tokenizer to the first masks."""

    tokens, memory, start = tokens_of(orders(1)), resident_megabytes(), perf_counter()
    engine = Maskwright() if ours else llama.llguidance_tokenizer()
    if ours:
        assert follows(engine, engine.compile(ORDERS, {}), tokens, [])
    return (perf_counter() - start) * 1000, resident_megabytes() - memory


def preparation():
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = pool.map(prepare, [True, False] * 3, chunksize=1)
    (our_time, our_memory), (their_time, their_memory) = min(runs[::2]), min(runs[1::2])
    yield "Preparing Llama 3's vocabulary, ms", our_time, "llguidance", their_time
    yield "Its memory, MB", our_memory, "llguidance", their_memory


def main():
    rows = list(preparation())
    engine = Maskwright()
    rows += [(f"{what}, µs a mask", *rest) for what, *rest in along_the_output(engine)]
    print("| What | Maskwright | Beside | | Ratio |\n|---|---|---|---|---|")
    for what, figure, other, beside in rows:
        print(f"| {what} | {figure:,.2f} | {other} | {beside:,.2f} | {figure / beside:.2f} |")


if __name__ == "__main__":
    main()
