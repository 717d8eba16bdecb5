"""Runs MaskBench schemas through Maskwright and the installed peers, and writes a table and plots.

    python benchmarks/maskbench.py CASES [--sample N] [--engines ...] [--output FOLDER]

CASES is a folder of MaskBench's own files, or a `.jsonl` or `.jsonl.xz` file with `spec`, `accept`
and `reject` on each line. Each engine has a process of its own, and they take each schema in turn,
so that a noisy machine slows them alike. Times cover the schemas that every engine passed.

Some valid instances have their keys in another order than the schema lists them. A schema counts as
one of those if Maskwright blocks a valid instance by default, and none with `key_order="any"`. The
engines that can take keys in any order are then told to, and the table gives coverage both ways.
"""

import argparse
import gc
import json
import lzma
import multiprocessing
import os
import random
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter_ns
from typing import NamedTuple

os.environ["RAYON_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import llama
import numpy as np
from schema_engines import ENGINES

import maskwright as mw
from maskwright.constraints.options import GENERATING

PATIENCE_SECONDS = 30
OUTCOMES = ["pass", "refused", "blocks valid", "allows invalid", "crash or timeout"]


class Result(NamedTuple):
    outcome: str
    first_mask: float = 0.0  # Compiling and the first fill, in microseconds, like the masks.
    masks: tuple = ()
    cold: int = 0  # How many of the masks are those of the first valid text.


def read_cases(path):
    """Each case as a dict with `spec`, `accept` and `reject`."""
    if not path.is_dir():
        with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
            cases = [json.loads(line) for line in lines if line.strip()]
        return [case for case in cases if case.get("kind", "json") == "json"]
    cases = []
    for file in sorted(path.glob("*.json")):
        source = json.loads(file.read_bytes())
        cases.append({"spec": source["schema"], "accept": [], "reject": []})
        for test in source.get("tests", []):
            text = json.dumps(test["data"], ensure_ascii=False)
            cases[-1]["accept" if test["valid"] else "reject"].append(text)
    return cases


def out_of_order(cases):
    """For each case, whether its valid texts need keys in any order."""
    tokens = [*(bytes([byte]) for byte in range(256)), b"<eos>"]
    compiler = mw.Compiler(mw.Vocabulary(tokens, eos_token_ids=[256]), backend="native")

    def takes_all(case, key_order):
        matcher = compiler.compile(mw.JsonSchema(case["spec"], key_order=key_order)).matcher()
        texts = ([*text.encode(), 256] for text in case.get("accept", []))
        return all(matcher.validate(text) == len(text) for text in texts)

    def needs_any(case):
        try:
            return not takes_all(case, "schema") and takes_all(case, "any")
        except ValueError:
            return False

    return list(map(needs_any, cases))


def with_key_orders(cases):
    """Decided in another process, so that the timed ones inherit nothing that was compiled."""
    with multiprocessing.Pool(1) as pool:
        needs = pool.apply(out_of_order, (cases,))
    return [
        case | {"options": {"key_order": "any" if need else "schema"}}
        for case, need in zip(cases, needs, strict=True)
    ]


def follows(engine, compiled, tokens, times):
    """Whether the masks let the tokens through. A mask's time is one fill and one accept."""
    fill, accept = engine.start(compiled)
    for token in tokens:
        before = perf_counter_ns()
        fill()
        spent = perf_counter_ns() - before
        allowed = engine.row[token // 32] >> token % 32 & 1
        if allowed:
            before = perf_counter_ns()
            accept(token)
            spent += perf_counter_ns() - before
        times.append(spent / 1000)
        if not allowed:
            return False
    return True


def run_case(engine, case):
    encoding = llama.encoding()
    valid, invalid = (
        [[*encoding.encode_ordinary(text), encoding.eot_token] for text in case.get(key, [])]
        for key in ("accept", "reject")
    )
    before = perf_counter_ns()
    try:
        compiled = engine.compile(case["spec"], case.get("options", {}))
    except (ValueError, RuntimeError):
        return Result("refused")
    engine.start(compiled)[0]()
    first_mask, times = (perf_counter_ns() - before) / 1000, []
    taken = [follows(engine, compiled, tokens, times) for tokens in valid + invalid]
    if any(taken[len(valid) :]):
        return Result("allows invalid")
    if not all(taken[: len(valid)]):
        return Result("blocks valid")
    return Result("pass", first_mask, np.array(times), len(valid[0]) if valid else 0)


def serve(name, pipe):
    engine = ENGINES[name]()
    run_case(engine, {"spec": {"type": "object"}, "accept": ['{"warm": ["up", 1]}']})
    gc.freeze()
    pipe.send(None)
    while True:
        pipe.send(run_case(engine, pipe.recv()))


def results_of(name, cases):
    """One result for each case, from a process that is replaced if it hangs or dies."""
    process = None
    for case in cases:
        if process is None:
            pipe, theirs = multiprocessing.Pipe()
            process = multiprocessing.Process(target=serve, args=(name, theirs), daemon=True)
            process.start()
            theirs.close()
            pipe.recv()
        pipe.send(case)
        try:
            if pipe.poll(PATIENCE_SECONDS):
                yield pipe.recv()
                continue
        except (EOFError, ConnectionError):
            pass
        process.kill()
        process = None
        yield Result("crash or timeout")


def figures(results):
    masks = np.concatenate([result.masks for result in results])
    cold = [result for result in results if result.cold]
    first = [result.first_mask for result in results]
    return {
        "Mask, mean": masks.mean(),
        **{f"Mask, p{q}": np.percentile(masks, q) for q in (50, 99, 99.9)},
        "Cold mask, mean": np.concatenate([r.masks[: r.cold] for r in cold]).mean(),
        **{f"First mask, p{q}": np.percentile(first, q) for q in (50, 99)},
        "Cold request, mean": np.mean([r.first_mask + r.masks[: r.cold].sum() for r in cold]),
    }


def table(cases, results, timed):
    counts = [Counter(result.outcome for result in runs) for runs in results.values()]
    columns = [figures(runs) for runs in timed.values()]
    rows = [["", *results], ["---"] * (len(results) + 1)]
    rows += [[f"Schemas: {key}", *(f"{count[key]:,}" for count in counts)] for key in OUTCOMES]
    rows += [[f"{key}, µs", *(f"{column[key]:,.1f}" for column in columns)] for key in columns[0]]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.append(f"\nTimes are over the {len(next(iter(timed.values()))):,} schemas that all pass.")
    if "maskwright" in results and any(case["options"]["key_order"] == "any" for case in cases):
        passed = [
            case["options"]["key_order"]
            for case, result in zip(cases, results["maskwright"], strict=True)
            if result.outcome == "pass"
        ]
        lines.append(
            f"Of {len(cases):,} schemas, Maskwright passes {len(passed):,}. {passed.count('any'):,}"
            f' of those need key_order="any", so {len(passed) - passed.count("any"):,} pass in'
            " the schema's own order."
        )
    if "llguidance" in results and "maskwright" in results:
        pairs = zip(results["maskwright"], results["llguidance"], strict=True)
        hard = [ours.masks for ours, theirs in pairs if theirs.outcome == "refused"]
        if len(masks := np.concatenate([(), *hard])):
            lines.append(f"On those that llguidance refuses, our mean is {masks.mean():.1f} µs.")
    return "\n".join(lines) + "\n"


def plot(timed, folder):
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    percentiles, trade = (Figure(figsize=(6.4, 3.8), layout="constrained") for _ in range(2))
    curves, points = percentiles.add_subplot(), trade.add_subplot()
    marks = np.array([25, 50, 75, 90, 95, 99, 99.9, 99.99])
    for name, results in timed.items():
        masks, summary = np.concatenate([result.masks for result in results]), figures(results)
        curves.plot([f"{q:g}" for q in marks], np.percentile(masks, marks), "o-", label=name)
        place = summary["First mask, p50"] / 1000, summary["Mask, mean"]
        points.scatter(*place, s=70)
        points.annotate(name, place, xytext=(0, 9), textcoords="offset points", ha="center")
    curves.set(yscale="log", xlabel="Percentile", ylabel="Time per mask (µs)")
    curves.legend()
    points.set(xscale="log", yscale="log", title="Lower and further left is faster")
    points.set(xlabel="Time to the first mask, median (ms)", ylabel="Time per mask, mean (µs)")
    points.margins(0.25)
    for axis in (curves.yaxis, points.xaxis, points.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())
    for axes, file in ((curves, "mask-percentiles.png"), (points, "first-mask.png")):
        axes.grid(alpha=0.3, which="both")
        axes.figure.savefig(folder / file, dpi=110)


def main():
    installed = [name for name in ENGINES if find_spec(name.removesuffix("-warm"))]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path)
    parser.add_argument("--sample", type=int, help="use a fixed random sample of this size")
    parser.add_argument("--engines", nargs="+", choices=installed, default=installed)
    parser.add_argument(
        "--served", action="store_true", help="give every schema the options that we serve with"
    )
    parser.add_argument("--output", type=Path, default=Path("build/maskbench"))
    args = parser.parse_args()

    if not args.cases.exists() or not (cases := read_cases(args.cases)):
        parser.error(f"no cases in {args.cases}")
    random.Random(0).shuffle(cases)
    cases = cases[: args.sample]
    served = {"options": GENERATING._asdict()}
    cases = [case | served for case in cases] if args.served else with_key_orders(cases)
    rows = list(zip(*(results_of(name, cases) for name in args.engines), strict=True))
    passed = [row for row in rows if all(result.outcome == "pass" for result in row)]
    if not any(row[0].cold for row in passed):
        parser.error("no schema with a valid text passed on every engine")
    results, timed = (
        dict(zip(args.engines, zip(*some, strict=True), strict=True)) for some in (rows, passed)
    )
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "table.md").write_text(text := table(cases, results, timed), encoding="utf-8")
    print(text, end="")
    plot(timed, args.output)


if __name__ == "__main__":
    main()
