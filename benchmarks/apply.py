"""Times `apply_bitmask` on the CPU against a plain `fill_` of the same logits.

    python benchmarks/apply.py [--threads N]

Each figure is the fastest of many short runs, called from Python, and the sides take turns.
XGrammar is timed too, if it is installed.
"""

import argparse
from functools import partial
from importlib.util import find_spec
from timeit import repeat

import numpy as np
import torch

import maskwright as mw

SIZE = 128_256
SHARE_ALLOWED = {"dense": 0.96, "mixed": 0.5, "sparse": 0.001}


def microseconds(calls, rows):
    number = max(1, 32 // rows)
    turns = [[min(repeat(call, number=number, repeat=5)) for call in calls] for _ in range(20)]
    return np.min(turns, axis=0) / number * 1e6


def random_mask(rows, share):
    mask = mw.allocate_bitmask(rows, SIZE)
    allowed = np.random.default_rng(0).random((rows, SIZE)) < share
    mask[:] = np.packbits(allowed, axis=1, bitorder="little").view(np.int32)
    return mask


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="torch's threads (default 1)")
    torch.set_num_threads(parser.parse_args().threads)
    engines = {"Maskwright": mw.apply_bitmask}
    if find_spec("xgrammar"):
        from xgrammar import apply_token_bitmask_inplace as apply

        engines["XGrammar"] = lambda logits, mask: apply(logits, torch.from_numpy(mask))

    print("| Type | Rows | Mask | `fill_`, µs |", " | ".join(f"{n}, times" for n in engines), "|")
    print("|---" * (4 + len(engines)) + "|")
    for dtype in ("float32", "bfloat16"):
        for rows in (1, 32):
            logits = torch.randn(rows, SIZE).to(getattr(torch, dtype))
            for kind, share in SHARE_ALLOWED.items():
                mask = random_mask(rows, share)
                calls = [partial(f, logits, mask) for f in engines.values()]
                fill, *times = microseconds([partial(logits.fill_, -torch.inf), *calls], rows)
                ratios = " | ".join(f"{time / fill:.2f}" for time in times)
                print(f"| {dtype} | {rows} | {kind} | {fill:.1f} | {ratios} |")


if __name__ == "__main__":
    main()
