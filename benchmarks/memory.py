"""Runs many distinct schemas through one compiler, and prints its memory on the way. Needs Linux.

python benchmarks/memory.py [--schemas N]
"""

import argparse
import json
import os
from pathlib import Path

import llama
from maskbench import follows
from schema_engines import Maskwright


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def case(number):
    """Its key, its pattern and its bound are all its own, so it adds to every cache."""
    properties = {
        f"code_{number}": {"type": "string", "pattern": f"^{number}-[a-z]{{1,{number % 90 + 9}}}$"},
        "size": {"type": "integer", "maximum": number + 10},
        "note": {"type": "string"},
    }
    value = {f"code_{number}": f"{number}-oak", "size": 7, "note": "Keep dry."}
    return {"type": "object", "properties": properties}, json.dumps(value)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--schemas", type=int, default=50_000)
    count = parser.parse_args().schemas
    engine = Maskwright()
    before = resident_megabytes()
    print("| Schemas | In the cache | Its count, MB | Process growth, MB |\n|---|---|---|---|")
    for number in range(1, count + 1):
        schema, text = case(number)
        assert follows(engine, engine.compile(schema, {}), llama.encoding().encode(text), [])
        if number % max(1, count // 5) == 0:
            info, grown = engine.compiler.cache_info(), resident_megabytes() - before
            print(f"| {number:,} | {info.entries:,} | {info.nbytes / 1e6:.0f} | {grown:.0f} |")


if __name__ == "__main__":
    main()
