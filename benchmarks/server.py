"""Measures a stream's gaps between tokens while another request compiles a 1 MB schema.

    python benchmarks/server.py [--model NAME] [--rounds 3]

Each round times a stream while a request with a new schema is read and compiled, and then the same
tokens of a stream that runs alone. It fails if the longest gap is over 1.3 times the longest alone.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live_server import SMOL, LiveServer

SCHEMA_BYTES = 1_000_000
FIRST_TOKENS = 10
"""A stream runs this long before its gaps count."""
LIMIT = 1.3


def large_request(salt):
    """A request body whose schema no cache has seen."""
    records, size = {}, 0
    while size < SCHEMA_BYTES:
        name = f"record_{salt}_{len(records)}"
        fields = {
            f"{name}_code": {"type": "string", "pattern": f"^[A-Z]{{2}}-{len(records)}$"},
            f"{name}_count": {"type": "integer", "minimum": 0, "maximum": len(records)},
            f"{name}_state": {"enum": [f"{name}_open", f"{name}_shut"]},
            f"{name}_tags": {"type": "array", "items": {"type": "string"}, "maxItems": 4},
        }
        records[name] = {"type": "object", "properties": fields, "required": list(fields)[:2]}
        size += len(json.dumps({name: records[name]}))
    schema = {"type": "object", "properties": records}
    format = {"type": "json_schema", "json_schema": {"name": "records", "schema": schema}}
    return json.dumps({"prompt": "JSON:", "max_tokens": 1, "response_format": format}).encode()


def token_times(server):
    """The time at which each token of one long stream arrives."""
    with server.chat(
        "Tell a long story.",
        max_tokens=7000,
        stream=True,
        logprobs=True,
        extra={"ignore_eos": True},
    ) as stream:
        for chunk in stream:
            if chunk.choices[0].logprobs:
                yield time.perf_counter()


def measure(server, salt):
    """The gaps alone, the gaps during the other request, and how long that one took."""
    body = large_request(salt)
    times = token_times(server)
    busy = list(islice(times, FIRST_TOKENS - 1, FIRST_TOKENS))
    with ThreadPoolExecutor() as pool:
        other = pool.submit(server.http.post, "/v1/completions", content=body)
        while not other.done():
            busy.append(next(times))
    times.close()
    response = other.result()
    if response.is_error:
        raise SystemExit(f"the large schema was refused: {response.text}")
    times = token_times(server)
    quiet = list(islice(times, FIRST_TOKENS - 1, FIRST_TOKENS - 1 + len(busy)))
    times.close()
    return gaps(quiet), gaps(busy), response.elapsed.total_seconds()


def gaps(times):
    return [1000 * (later - earlier) for earlier, later in pairwise(times)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=SMOL)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with LiveServer(args.model) as server:
        server.chat(max_tokens=8)  # Warms up.
        rounds = [measure(server, salt) for salt in range(args.rounds)]
    quiet, busy = (np.concatenate([one[side] for one in rounds]) for side in (0, 1))

    print(f"{'gap between tokens, ms':24}{'alone':>10}{'compiling':>12}{'ratio':>8}")
    ratios = {}
    for label, rank in (("median", 50), ("p95", 95), ("longest", 100)):
        alone, compiling = np.percentile(quiet, rank), np.percentile(busy, rank)
        ratios[label] = compiling / alone
        print(f"{label:24}{alone:10.1f}{compiling:12.1f}{ratios[label]:8.2f}")
    print(f"{'gaps':24}{len(quiet):10}{len(busy):12}")
    print(f"the large request took {np.median([one[2] for one in rounds]):.1f} s (median)")
    return int(ratios["longest"] > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
