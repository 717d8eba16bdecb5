"""Asks llama.cpp or MLX the same questions free, under its own grammars and under ours.

    ~/.cache/maskwright/llama-cpp/bin/python benchmarks/local_hosts.py llama-cpp [--seeds 8]
    ~/.cache/maskwright/mlx/bin/python benchmarks/local_hosts.py mlx [--seeds 8]

Each needs the environment that `make test-llama-cpp` or `make test-mlx` sets up. Every prompt shows
its schema. The modes take turns, so that they share the machine's noise. The speed is that of
decoding: it runs from an output's first token to its last. `jsonschema` is the judge.
"""

import argparse
import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import jsonschema

import maskwright as mw
from maskwright.constraints.description import with_description

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from host_schemas import HARD, PLAIN

MAX_TOKENS, TEMPERATURE = 64, 0.7
OUTCOMES = ("valid", "invalid", "unfinished")


class LlamaCpp:
    modes = ("free", "llama.cpp's grammar", "Maskwright")

    def __init__(self, model):
        from llama_cpp import Llama

        from maskwright.integrations import llama_cpp

        model = model or f"{sys.prefix}/models/smol.gguf"
        self.llm = Llama(model, n_ctx=512, n_threads=1, n_threads_batch=1, verbose=False)
        self.adapter, self.compiler = llama_cpp, mw.Compiler(llama_cpp.vocabulary_of(self.llm))

    def stream(self, mode, messages, schema, seed):
        """Yields each token's text, and the finish reason with the last."""
        options = {"seed": seed, "temperature": TEMPERATURE, "max_tokens": MAX_TOKENS}
        if mode == "Maskwright":
            compiled = self.compiler.compile(mw.JsonSchema(schema))
            options["logits_processor"] = self.adapter.ConstraintLogitsProcessor(compiled)
        elif mode != "free":
            options["response_format"] = {"type": "json_object", "schema": schema}
        for chunk in self.llm.create_chat_completion(messages, stream=True, **options):
            (choice,) = chunk["choices"]
            if "role" not in choice["delta"] and choice["finish_reason"] != "length":
                yield choice["delta"].get("content", ""), choice["finish_reason"]


class Mlx:
    modes = ("free", "Maskwright")

    def __init__(self, model):
        import mlx.core as mx
        import mlx_lm

        from maskwright.integrations import mlx

        self.model, self.tokenizer = mlx_lm.load(model or "HuggingFaceTB/SmolLM2-135M-Instruct")
        if not mx.metal.is_available():
            self.model.set_dtype(mx.float32)  # On a CPU, only this type has fast matrix products.
        self.adapter, self.compiler = mlx, mw.Compiler(mlx.vocabulary_of(self.tokenizer))

    def stream(self, mode, messages, schema, seed):
        """Yields each token's text, and the finish reason with the last."""
        import mlx.core as mx
        from mlx_lm import sample_utils, stream_generate

        mx.random.seed(seed)
        options = {"sampler": sample_utils.make_sampler(TEMPERATURE)}
        if mode == "Maskwright":
            compiled = self.compiler.compile(mw.JsonSchema(schema))
            options["logits_processors"] = [self.adapter.ConstraintLogitsProcessor(compiled)]
        prompt = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        for step in stream_generate(self.model, self.tokenizer, prompt, MAX_TOKENS, **options):
            yield step.text, step.finish_reason


def judge(text, reason, schema):
    if reason != "stop":
        return "unfinished"
    try:
        jsonschema.validate(json.loads(text), schema)
    except (ValueError, jsonschema.ValidationError):
        return "invalid"
    return "valid"


def measure(host, cases, seeds):
    """For each mode, its outcomes, tokens and seconds."""
    totals = defaultdict(Counter)
    for prompt, schema in cases.values():
        messages = with_description([{"role": "user", "content": prompt}], mw.JsonSchema(schema))
        for seed in range(seeds):
            for mode in host.modes:
                steps = host.stream(mode, messages, schema, seed)
                texts, reasons, times = zip(
                    *((*step, time.perf_counter()) for step in steps), strict=True
                )
                totals[mode][judge("".join(texts), reasons[-1], schema)] += 1
                totals[mode].update(tokens=len(times) - 1, seconds=times[-1] - times[0])
    return totals


def main():
    hosts = {"llama-cpp": LlamaCpp, "mlx": Mlx}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("host", choices=hosts)
    parser.add_argument("--model", help="by default SmolLM2-135M-Instruct")
    parser.add_argument("--seeds", type=int, default=8, help="outputs for each schema")
    args = parser.parse_args()

    host = hosts[args.host](args.model)
    columns = ("schemas", "mode", *OUTCOMES, "tokens/s", "of free")
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name, cases in (("plain", PLAIN), ("hard", HARD)):
        totals = measure(host, cases, args.seeds)
        speeds = {mode: total["tokens"] / total["seconds"] for mode, total in totals.items()}
        for mode, speed in speeds.items():
            counts = " | ".join(str(totals[mode][outcome]) for outcome in OUTCOMES)
            share = speed / speeds["free"]
            print(f"| {name} | {mode} | {counts} | {speed:.1f} | {share:.2f} |", flush=True)


if __name__ == "__main__":
    main()
