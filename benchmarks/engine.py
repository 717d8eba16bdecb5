"""The built-in engine's speed: drafts, masks, batching and the prefix cache.

    python benchmarks/engine.py [--rounds 5] [--only pace worst neighbours throughput prefix ...]

The sides of each comparison take turns within one run, and each reports its median round. Times
include reading the prompts. Decoding is greedy. The exit status is 1 if a target is missed.
"""

import argparse
import itertools
import operator
import random
import statistics
import sys
import time
from dataclasses import replace
from functools import partial

import torch
import transformers

import maskwright as mw
from maskwright.engine import (
    Chat,
    Engine,
    EngineConfig,
    Output,
    Request,
    SamplingParams,
    SpeculativeConfig,
)

NOTES = [
    "Ada Moreno, 36, is an engineer at Norvik in Oslo. She works full time.",
    "Ben Okafor, 52, is a teacher at Hillside in Lagos. He works part time.",
    "Chloe Martin, 29, is a nurse at Mercy in Lyon. She works full time.",
    "Dev Patel, 41, is a lawyer at Kestrel in Pune. He is a contractor.",
    "Eva Novak, 63, is a baker at Sunrise in Brno. She works part time.",
    "Finn Walsh, 24, is a driver at Rapid in Cork. He is a contractor.",
    "Gina Rossi, 47, is a chemist at Solvo in Turin. She works full time.",
    "Hugo Silva, 33, is a designer at Lumen in Porto. He works full time.",
]
FIELDS = {
    "first_name": {"type": "string", "maxLength": 30},
    "last_name": {"type": "string", "maxLength": 30},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "job_title": {"type": "string", "maxLength": 30},
    "company_name": {"type": "string", "maxLength": 30},
    "city": {"type": "string", "maxLength": 30},
    "employment_type": {"enum": ["full_time", "part_time", "contractor"]},
}
PERSON = {
    "type": "object",
    "properties": FIELDS,
    "required": list(FIELDS),
    "additionalProperties": False,
}
GREEDY = SamplingParams(temperature=0, max_tokens=200, jump_forward=False)


def uncached(options, **settings):
    """Every round sends the same prompts, which a prefix cache would read only once."""
    return EngineConfig(
        device="cpu", backend=options.backend, enable_prefix_caching=False, **settings
    )


def prompts(engine):
    messages = ([{"role": "user", "content": f"Extract as JSON: {note}"}] for note in NOTES)
    return [engine.chat_prompt(message) for message in messages]


def together(engine, requests):
    """Run the requests as one batch. Returns each one's token ids."""
    results = dict(engine.as_completed(requests))
    for result in results.values():
        if isinstance(result, Exception):
            raise result
        if result[0].error:
            raise RuntimeError(result[0].error)
    return [[token.id for token in results[at][0].tokens] for at in range(len(requests))]


def in_turn(engine, requests):
    return [tokens for request in requests for tokens in together(engine, [request])]


def race(sides, options):
    """Each side's median seconds, and its outputs. A first round warms up, and is not counted."""
    clock = time.process_time if options.clock == "cpu" else time.perf_counter
    outputs = {name: run() for name, run in sides.items()}
    times = {name: [] for name in sides}
    for round_ in range(options.rounds):
        for name in list(sides)[:: -1 if round_ % 2 else 1]:
            began = clock()
            sides[name]()
            times[name].append(clock() - began)
    return {name: statistics.median(own) for name, own in times.items()}, outputs


def verdict(label, ratio, target, meets=operator.ge):
    is_met = meets(ratio, target)
    print(f"  {label:44} {ratio:6.2f}x  (target {target}: {'met' if is_met else 'MISSED'})")
    return is_met


def throughput(options):
    print(f"Tokens per second, {options.tokens} tokens for each sequence, no jumps or drafts")
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    params = replace(GREEDY, max_tokens=options.tokens, ignore_eos=True)
    # The list is too long to end in time, so every side makes the same number of tokens.
    people = mw.JsonSchema({"type": "array", "items": PERSON, "minItems": options.tokens})

    def generate(prompt):
        count = {"min_new_tokens": options.tokens, "max_new_tokens": options.tokens}
        ids = torch.tensor([prompt])
        output = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, **count)
        return output[:, len(prompt) :].tolist()

    with Engine(options.model, uncached(options, constraint_drafts=0)) as engine:
        texts = prompts(engine)
        sides = {"transformers.generate, batch 1": partial(generate, texts[0])}
        for size in (1, 8):
            for kind, constraint in (("free", None), ("constrained", people)):
                requests = [Request(text, constraint, params) for text in texts[:size]]
                sides[f"{kind}, batch {size}"] = partial(together, engine, requests)
        seconds, outputs = race(sides, options)

    rate = {}
    for name, batch in outputs.items():
        if {len(tokens) for tokens in batch} != {options.tokens}:
            raise RuntimeError(f"{name} did not make {options.tokens} tokens for each sequence")
        rate[name] = len(batch) * options.tokens / seconds[name]
        print(f"  {name:44} {rate[name]:6.1f}")
    pairs = [
        ("constrained, batch 1", "free, batch 1", 0.97),
        ("constrained, batch 8", "free, batch 8", 0.97),
        ("free, batch 1", "transformers.generate, batch 1", 1.0),
        ("free, batch 8", "free, batch 1", 3.0),
    ]
    return [verdict(f"{a} / {b}", rate[a] / rate[b], target) for a, b, target in pairs]


def pace(options):
    print("Tokens per second with the form shown and the prompt cached, default settings")
    verdicts = []
    with Engine(options.model, EngineConfig(device="cpu")) as engine:
        people = {"type": "array", "items": PERSON, "minItems": 5, "maxItems": 5}
        params = SamplingParams(temperature=0, max_tokens=500)
        for name, notes, form, size in (
            ("one record", NOTES[: options.requests], PERSON, 1),
            ("a list of five", [" ".join(NOTES[3:])], people, 1),
            ("one record, batch of 8", NOTES, PERSON, 8),
        ):
            chats = [Chat([{"role": "user", "content": f"Extract: {note}"}]) for note in notes]
            held = [Request(chat, form, params) for chat in chats]
            plain = replace(params, max_tokens=options.tokens, ignore_eos=True)
            free = [Request(engine.tokenize(request), None, plain) for request in held]
            run = partial(in_turn if size == 1 else together, engine)
            sides = {"free": partial(run, free), "constrained": partial(run, held)}
            seconds, outputs = race(sides, options)
            rates = [sum(map(len, outputs[side])) / seconds[side] for side in sides]
            label = f"{name}: {rates[1]:.1f} / {rates[0]:.1f} free"
            verdicts.append(verdict(label, rates[1] / rates[0], 2 if size == 1 else 1))
    return verdicts


def worst(options):
    print("Where drafts cannot help: a full batch that samples long strings, with / without them")
    story = mw.JsonSchema({"type": "string", "minLength": 4000})
    params = SamplingParams(temperature=1, max_tokens=options.tokens)
    config = EngineConfig(device="cpu")
    with (
        Engine(options.model, config) as drafting,
        Engine(options.model, replace(config, constraint_drafts=0)) as plain,
    ):
        texts = [f"A story. {note} One day" for note in NOTES * 2]
        requests = [Request(text, story, replace(params, seed=n)) for n, text in enumerate(texts)]
        sides = {engine: partial(together, engine, requests) for engine in (drafting, plain)}
        seconds, outputs = race(sides, options)
    print(f"  {'the same' if outputs[drafting] == outputs[plain] else 'OTHER'} tokens")
    return [verdict("speed with / without", seconds[plain] / seconds[drafting], 0.97)]


def neighbours(options):
    print(
        "A free stream's longest wait for a token, beside requests with slow masks and quick ones"
    )
    rng = random.Random(0)

    def slow():
        words = "|".join("".join(rng.choices("aeinorst", k=7)) for _ in range(1500))
        pattern = rf"^(?!.*({words}))([A-Z].{{5,200}}\. ?){{2,6}}$"
        return mw.JsonSchema({"type": "string", "pattern": pattern, "minLength": 100})

    def quick():
        return mw.JsonSchema({"type": "string", "minLength": 4000})

    rows = {"type": "array", "items": {"type": "array"}, "uniqueItems": True, "minItems": 40}
    params = SamplingParams(temperature=1, seed=0, max_tokens=300, ignore_eos=True)
    waits = {quick: [], slow: []}
    with Engine(options.model, uncached(options, constraint_drafts=0)) as engine:
        for make in [quick, slow] * options.rounds:
            others = [Request("A story:", make(), params) for _ in range(2)]
            closing = replace(params, finish_within_budget=make is slow)
            others.append(Request("Rows:", mw.JsonSchema(rows), closing))
            handles = [engine.submit(request, lambda _: None) for request in others]
            for handle in handles:
                handle.admitted.result()
            stream = engine.stream(
                Request("Once", None, replace(params, max_tokens=options.tokens))
            )
            times = [time.perf_counter() for _ in stream]
            waits[make].append(max(b - a for a, b in itertools.pairwise(times)) * 1000)
            for handle in handles:
                handle.abort()
    usual, longest = (statistics.median(waits[make]) for make in (quick, slow))
    print(f"  {longest:.0f} ms and {usual:.0f} ms  (target: at most 50 ms more)")
    return [longest - usual <= 50]


def prefix(options):
    print("Seconds to the first token, for a new question after a 1,000-token system prompt")
    numbers = itertools.count()
    with Engine(options.model, EngineConfig(device="cpu")) as engine:
        system = engine.tokenizer.decode(engine.tokenizer.encode(" ".join(NOTES * 8))[:1000])

        def ask(salt):
            question = f"Question {next(numbers)}: who works in Oslo?"
            chat = Chat(
                [{"role": "system", "content": system}, {"role": "user", "content": question}]
            )
            request = Request(chat, None, replace(GREEDY, max_tokens=1), cache_salt=salt)
            return Output.joined(engine.stream(request)).cached_tokens

        ask("shared")
        sides = {"uncached": lambda: ask(str(next(numbers))), "cached": lambda: ask("shared")}
        seconds, cached = race(sides, options)
    for name in sides:
        print(f"  {name:44} {seconds[name]:6.2f}   {cached[name]} tokens from the cache")
    return [verdict("cached / uncached", seconds["cached"] / seconds["uncached"], 0.2, operator.le)]


def drafters(options):
    print(f"Drafts for {options.large_model}, {options.requests} extractions in turn, no jumps")
    methods = {
        "no method": None,
        "ngram": SpeculativeConfig(method="ngram"),
        "draft_model": SpeculativeConfig(method="draft_model", model=options.model),
    }
    config = uncached(options)
    engines = {
        name: Engine(options.large_model, replace(config, speculative=method))
        for name, method in methods.items()
    }
    texts = prompts(engines["no method"])[: options.requests]
    requests = [Request(text, mw.JsonSchema(PERSON), GREEDY) for text in texts]
    sides = {name: partial(in_turn, engine, requests) for name, engine in engines.items()}
    seconds, outputs = race(sides, options)

    for name, engine in engines.items():
        stats = engine.stats()
        engine.close()
        line = f"  {name:44} {sum(map(len, outputs[name])) / seconds[name]:6.1f} tokens/s"
        if methods[name]:
            line += f", {seconds['no method'] / seconds[name]:.2f}x"
            line += f", {stats.drafts_accepted / max(1, stats.drafts_proposed):.0%} accepted"
            line += ", same tokens" if outputs[name] == outputs["no method"] else ", OTHER TOKENS"
        print(line)
    return [own == outputs["no method"] for own in outputs.values()]


def main():
    parts = {
        part.__name__: part for part in (pace, worst, neighbours, throughput, prefix, drafters)
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--large-model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--backend", default="native")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--requests", type=int, choices=range(1, len(NOTES) + 1), default=3)
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    options = parser.parse_args()

    transformers.logging.disable_progress_bar()
    print(f"{options.model}, float32, {torch.get_num_threads()} CPU threads, {options.clock} time")
    verdicts = [met for name in options.only for met in parts[name](options)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
