"""Times quotes (`"x-quote-from"`) from texts of 10 KB and 100 KB, with Llama 3's vocabulary.

    python benchmarks/quotes.py [--kilobytes 10 100 1000]

The texts are parts of Python's own reference manual. Each round compiles for a new text, so nothing
is remembered. Times are the median over the rounds of this process's CPU time.
"""

import argparse
import json
import random
import re
from pydoc_data.topics import topics
from statistics import mean, median
from time import process_time

import llama

import maskwright as mw

ROUNDS = 5
QUOTE = {"type": "string", "x-quote-from": True}
MANUAL = re.sub(r"\s+", " ", " ".join(topics.values()))


def fields(count, of):
    properties = {f"field{at}": of(at) for at in range(count)}
    return {"type": "object", "properties": properties, "required": list(properties)}


def cases(quote):
    """Each schema with an output that fits it. `quote()` gives a dozen words of the text."""
    bounded = fields(20, lambda at: QUOTE | {"minLength": 10, "maxLength": 400 + at})
    unique = {"type": "array", "items": QUOTE, "uniqueItems": True}
    return {
        "1 field": (fields(1, lambda _: QUOTE), {"field0": quote()}),
        "20 fields": (fields(20, lambda _: QUOTE), {key: quote() for key in bounded["required"]}),
        "20, with lengths": (bounded, {key: quote() for key in bounded["required"]}),
        "1, with a pattern": (
            fields(1, lambda _: QUOTE | {"pattern": r"\d"}),
            {"field0": quote(r"\d")},
        ),
        "unique list": (unique, list(dict.fromkeys(quote() for _ in range(10)))),
    }


def measure(compiler, text, schema, value):
    """Milliseconds to compile, those of each mask, and the compiled constraint's megabytes."""
    bitmask = mw.allocate_bitmask(1, compiler.vocabulary.size)
    tokens = llama.encoding().encode_ordinary(json.dumps(value, ensure_ascii=False))
    start = process_time()
    compiled = compiler.compile(mw.JsonSchema(schema, quote_from=text))
    compiling, megabytes = process_time() - start, compiled.nbytes / 1e6
    matcher, masks = compiled.matcher(), []
    for token in tokens:
        start = process_time()
        matcher.fill_bitmask(bitmask, 0)
        assert matcher.accept(token), matcher.error
        masks.append(1e3 * (process_time() - start))
    assert matcher.is_accepting
    return 1e3 * compiling, median(masks), mean(masks), max(masks), megabytes


def rounds(compiler, size):
    """The figures of each round, by case."""
    figures = {}
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        words = (MANUAL * (2 + size // len(MANUAL)))[rng.randrange(len(MANUAL)) :][:size].split()

        def quote(pattern="", rng=rng, words=words):
            while True:
                at = rng.randrange(len(words) - 12)
                if re.search(pattern, found := " ".join(words[at : at + 12])):
                    return found

        for name, (schema, value) in cases(quote).items():
            text = " ".join([*words, name])
            figures.setdefault(name, []).append(measure(compiler, text, schema, value))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kilobytes", type=int, nargs="+", default=[10, 100])
    compiler = mw.Compiler(llama.vocabulary(), "native")
    print("| Text | Schema | Compile, ms | Median mask, ms | Mean | Slowest | Compiled, MB |")
    print("|---|---|---|---|---|---|---|")
    for kilobytes in parser.parse_args().kilobytes:
        for name, figures in rounds(compiler, 1000 * kilobytes).items():
            cells = " | ".join(f"{median(column):.3g}" for column in zip(*figures, strict=True))
            print(f"| {kilobytes} KB | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
