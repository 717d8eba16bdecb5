"""Times a large compile in the background, beside the same compile on the caller's thread.

    python benchmarks/background.py [--rounds 7]

Every compile gets a new 1 MB schema. The first background compile also starts a worker process, and
is shown apart. It fails if the later ones take over 1.2 times as long as the direct ones.
"""

import argparse
import json
import statistics
import sys
from time import perf_counter

import llama
from server import large_request

import maskwright as mw

LIMIT = 1.2


def seconds(compile, salt):
    schema = json.loads(large_request(salt))["response_format"]["json_schema"]["schema"]
    constraint = mw.JsonSchema(schema)
    began = perf_counter()
    compile(constraint)
    return perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds

    compiler = mw.Compiler(llama.vocabulary())

    def in_background(constraint):
        return compiler.submit(constraint).result()

    seconds(compiler.compile, "x")
    first = seconds(in_background, "y")
    pairs = [
        (seconds(compiler.compile, f"a{at}"), seconds(in_background, f"b{at}"))
        for at in range(rounds)
    ]
    direct, background = map(statistics.median, zip(*pairs, strict=True))
    ratio = background / direct
    print(f"direct: {direct:.2f} s; in the background: {background:.2f} s, {ratio:.2f} times")
    print(f"the first in the background, which starts a worker: {first:.2f} s")
    sys.exit(ratio > LIMIT)


if __name__ == "__main__":
    main()
