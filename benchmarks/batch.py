"""Times a whole step of a large batch through `BatchManager`, and what each rule adds to it.

    python benchmarks/batch.py [--sequences 256] [--drafts 4] [--threads 2]

A step proposes drafts, fills every row, and commits one token for each sequence. The sequences
write lists of orders, from different places. llguidance's executor fills the same rows between
our steps. Each figure is the median of 40 steps.
"""

import argparse
import json
import random
import statistics
from time import perf_counter

import llama
import llguidance
import llguidance.numpy
from scaling import ORDERS, WORDS, orders, tokens_of

import maskwright as mw
from maskwright.decoding import BatchManager, DecodingRules, ReasoningMarkers

STEPS = 40


def rules_to_time():
    rng = random.Random(0)
    many = [" ".join(rng.choices(WORDS, k=3)) + f" #{at}" for at in range(10_000)]
    return {
        "None": DecodingRules(),
        "`min_tokens`": DecodingRules(min_tokens=1000),
        "Reasoning": DecodingRules(reasoning=ReasoningMarkers("<think>", "</think>")),
        "Two stop strings": DecodingRules(stop=["\n\n", "Observation:"]),
        "10,000 stop strings": DecodingRules(stop=many),
        "`finish_within_budget`": DecodingRules(max_tokens=2000, finish_within_budget=True),
    }


class Ours:
    def __init__(self, batch, rules, starts):
        self.batch = batch
        self.sequences = batch.start(mw.JsonSchema(ORDERS), rules, n=len(starts)).result().sequences
        for sequence, start in zip(self.sequences, starts, strict=True):
            sequence.commit(start)

    def step(self, drafts, sampled):
        for sequence, own in zip(self.sequences, drafts, strict=True):
            sequence.propose(own)
        masks = self.batch.fill(self.sequences)
        for sequence, own in zip(self.sequences, sampled, strict=True):
            sequence.commit(own)
        assert masks.drafts == drafts


class Llguidance:
    def __init__(self, threads, starts, rows):
        tokenizer = llama.llguidance_tokenizer()
        grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(ORDERS))
        first = llguidance.LLMatcher(tokenizer, grammar)
        self.matchers = [first.deep_copy() for _ in starts]
        assert all(map(llguidance.LLMatcher.consume_tokens, self.matchers, starts))
        self.executor = llguidance.LLExecutor(threads)
        self.mask = mw.allocate_bitmask(rows, tokenizer.vocab_size)

    def step(self, drafts, sampled):
        rows = range(0, len(self.mask), len(drafts[0]) + 1)
        jobs = list(zip(self.matchers, rows, drafts, strict=True))
        llguidance.numpy.fill_next_token_bitmask_par_with_draft_tokens(
            self.executor, jobs, self.mask
        )
        assert all(map(llguidance.LLMatcher.consume_tokens, self.matchers, sampled))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sequences", type=int, default=256)
    parser.add_argument("--drafts", type=int, default=4, help="at least 1")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    texts = [tokens_of(orders(8, seed)) for seed in range(args.sequences)]
    starts = [text[: seed % 50] for seed, text in enumerate(texts)]
    rests = [text[len(start) :] for text, start in zip(texts, starts, strict=True)]
    print("| Rule | A step, ms | llguidance's, with no rule | Ratio |\n|---|---|---|---|")
    with BatchManager(mw.Compiler(llama.vocabulary()), threads=args.threads) as batch:
        for name, rules in rules_to_time().items():
            peer = Llguidance(args.threads, starts, len(starts) * (args.drafts + 1))
            times = {Ours(batch, rules, starts): [], peer: []}
            for step in range(STEPS):
                drafts = [rest[step : step + args.drafts] for rest in rests]
                sampled = [own[:1] for own in drafts]
                for engine, own_times in times.items():
                    began = perf_counter()
                    engine.step(drafts, sampled)
                    own_times.append(perf_counter() - began)
            ours, theirs = (1000 * statistics.median(each) for each in times.values())
            print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
