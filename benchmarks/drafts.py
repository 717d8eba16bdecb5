"""Counts the tokens that one pass of a model would gain with drafts, on MaskBench.

    python benchmarks/drafts.py CASES [--sample 300] [--drafts 8]

CASES is as for maskbench.py. No model runs: a valid instance stands in for its output, in Llama 3's
tokens, and the schema is the prompt. A pass gains the drafts that were right, and one token more.
Each spelling of the JSON has a compiler of its own, so nothing is learnt from another.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

import llama
from maskbench import read_cases

import maskwright as mw
from maskwright.decoding import SequenceState

SPELLINGS = {"Spaced": {}, "Indented": {"indent": 2}, "Compact": {"separators": (",", ":")}}


def replay(sequence, output, limit):
    counts = Counter(tokens=len(output))
    while (done := len(sequence.tokens)) < len(output):
        began = time.thread_time()
        drafts = sequence.draft(limit)
        seconds = time.thread_time() - began
        right = max(n for n in range(len(drafts) + 1) if drafts[:n] == output[done : done + n])
        sequence.commit(output[done : done + right + 1])
        counts.update(passes=1, drafts=len(drafts), right=right, seconds=seconds)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path)
    parser.add_argument("--sample", type=int, default=300)
    parser.add_argument("--drafts", type=int, default=8, help="the most in one pass")
    args = parser.parse_args()

    cases = [case for case in read_cases(args.cases) if case.get("accept")]
    random.Random(0).shuffle(cases)
    vocabulary = llama.vocabulary()
    print("| JSON | Tokens a pass | Drafts accepted | Drafting, a pass |\n" + "|---" * 4 + "|")
    for spelling, flags in SPELLINGS.items():
        compiler, total = mw.Compiler(vocabulary), Counter()
        for case in cases[: args.sample]:
            try:
                compiled = compiler.compile(mw.JsonSchema(case["spec"], key_order="loose"))
            except mw.ConstraintError:
                continue
            text = json.dumps(json.loads(case["accept"][0]), ensure_ascii=False, **flags)
            output, prompt = vocabulary.encode(text), vocabulary.encode(json.dumps(case["spec"]))
            sequence = SequenceState(vocabulary, compiled, prompt=prompt[:4000])
            if sequence.validate(output) == len(output):
                total.update(replay(sequence, output, args.drafts))
        gain, share = total["tokens"] / total["passes"], total["right"] / total["drafts"]
        micros = 1e6 * total["seconds"] / total["passes"]
        print(f"| {spelling} | {gain:.2f} | {share:.0%} | {micros:.0f} µs |", flush=True)


if __name__ == "__main__":
    main()
