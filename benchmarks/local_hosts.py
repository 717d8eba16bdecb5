"""Asks a local host the same questions free, under its own grammars, and under ours.

    ~/.cache/maskwright/llama-cpp/bin/python benchmarks/local_hosts.py llama.cpp [--save FOLDER]
    ~/.cache/maskwright/mlx/bin/python benchmarks/local_hosts.py MLX [--save FOLDER]
    python benchmarks/local_hosts.py transformers [--save FOLDER]

The first two need the environment that `make test-llama-cpp` or `make test-mlx` sets up. For
llama.cpp, have pip build it: the ready-built one that micromamba installs has no AVX2.

Every prompt shows its schema. The modes take turns, so that they share the machine's noise. The
speed is that of decoding: it runs from an output's first token to its last. `jsonschema` is the
judge. speed_chart.py draws what `--save` writes.
"""

import argparse
import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import jsonschema
from questions import CALLS, RECORDS

import maskwright as mw
from maskwright.constraints.description import with_description

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from host_schemas import HARD

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FREE, OWN, UNDRAFTED, OURS = "Free", "The host's grammar", "Maskwright, no drafts", "Maskwright"
QUESTIONS = {"records": RECORDS, "calls": CALLS, "hard": list(HARD.values())}
MAX_TOKENS = 96


class LlamaCpp:
    modes = (FREE, OWN, UNDRAFTED, OURS)

    def __init__(self, model, threads):
        from llama_cpp import Llama

        from maskwright.integrations import llama_cpp

        model = model or f"{sys.prefix}/models/smol.gguf"
        self.llm = Llama(
            model,
            n_ctx=1024,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )
        self.adapter, self.vocabulary = llama_cpp, llama_cpp.vocabulary_of(self.llm)

    def answer(self, messages, processors, schema, temperature, seed):
        """The output's text. `schema` is for the host's own grammar."""
        form = schema and {"type": "json_object", "schema": schema}
        options = {"seed": seed, "temperature": temperature, "max_tokens": MAX_TOKENS}
        reply = self.llm.create_chat_completion(
            messages, logits_processor=processors, response_format=form, **options
        )
        return reply["choices"][0]["message"]["content"]


class Mlx:
    modes = (FREE, UNDRAFTED, OURS)

    def __init__(self, model, threads):
        import mlx.core as mx
        import mlx_lm

        from maskwright.integrations import mlx

        self.model, self.tokenizer = mlx_lm.load(model or SMOL)
        if not mx.metal.is_available():
            self.model.set_dtype(mx.float32)  # On a CPU, only this type has fast matrix products.
        self.adapter, self.vocabulary = mlx, mlx.vocabulary_of(self.tokenizer)

    def answer(self, messages, processors, schema, temperature, seed):
        """The output's text."""
        import mlx.core as mx
        from mlx_lm import generate, sample_utils

        mx.random.seed(seed)
        options = {"sampler": sample_utils.make_sampler(temperature), "max_tokens": MAX_TOKENS}
        prompt = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        return generate(self.model, self.tokenizer, prompt, logits_processors=processors, **options)


class Transformers:
    modes = (FREE, UNDRAFTED, OURS)

    def __init__(self, model, threads):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        from maskwright.integrations import transformers

        torch.set_num_threads(threads)
        self.model = AutoModelForCausalLM.from_pretrained(model or SMOL, dtype=torch.float32)
        self.tokenizer = AutoTokenizer.from_pretrained(model or SMOL)
        self.adapter, self.vocabulary = transformers, mw.Vocabulary.from_pretrained(model or SMOL)

    def answer(self, messages, processors, schema, temperature, seed):
        """The output's text."""
        import torch

        torch.manual_seed(seed)
        inputs = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        options = {"do_sample": True, "temperature": temperature} if temperature else {}
        (output,) = self.model.generate(
            **inputs, logits_processor=processors, max_new_tokens=MAX_TOKENS, **options
        )
        return self.tokenizer.decode(output[inputs.input_ids.shape[1] :], skip_special_tokens=True)


class Stopwatch(list):
    """A logits processor that notes the time of each token."""

    def __call__(self, tokens, logits):
        self.append(time.perf_counter())
        return logits


def is_valid(text, schema):
    try:
        jsonschema.validate(json.loads(text), schema)
    except (ValueError, jsonschema.ValidationError):
        return False
    return True


def measure(host, compiler, questions, args):
    """For each mode: its outputs, the valid ones, those that drafts changed, tokens and seconds."""
    totals = defaultdict(Counter)
    for seed in range(args.seeds):
        for prompt, schema in questions:
            constraint, texts = mw.JsonSchema(schema), {}
            messages = with_description([{"role": "user", "content": prompt}], constraint)
            for mode in host.modes:
                processors = [times := Stopwatch()]
                if mode in (UNDRAFTED, OURS):
                    make = host.adapter.ConstraintLogitsProcessor
                    processors.append(make(compiler.compile(constraint), draft=mode == OURS))
                own = schema if mode == OWN else None
                text = texts[mode] = host.answer(messages, processors, own, args.temperature, seed)
                totals[mode].update(outputs=1, valid=int(is_valid(text, schema)))
                totals[mode].update(tokens=len(times) - 1, seconds=times[-1] - times[0])
            totals[OURS].update(changed=int(texts[OURS] != texts[UNDRAFTED]))
    return totals


def main():
    hosts = {"llama.cpp": LlamaCpp, "MLX": Mlx, "transformers": Transformers}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("host", choices=hosts)
    parser.add_argument("--model", help="by default SmolLM2-135M-Instruct")
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=["records", "calls"])
    parser.add_argument("--sample", type=int, help="only so many questions of each kind")
    parser.add_argument("--seeds", type=int, default=1, help="outputs for each question")
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--save", type=Path, help="a folder, for HOST.json")
    args = parser.parse_args()

    host = hosts[args.host](args.model, args.threads)
    compiler, overall = mw.Compiler(host.vocabulary), defaultdict(Counter)
    print("| Questions | Decoding | Valid | Tokens/s | Times free speed |\n" + "|---" * 5 + "|")
    for name in args.questions:
        totals = measure(host, compiler, QUESTIONS[name][: args.sample], args)
        speeds = {mode: total["tokens"] / total["seconds"] for mode, total in totals.items()}
        for mode, total in totals.items():
            overall[mode].update(total)
            valid, ratio = f"{total['valid']} of {total['outputs']}", speeds[mode] / speeds[FREE]
            print(f"| {name} | {mode} | {valid} | {speeds[mode]:.1f} | {ratio:.2f} |", flush=True)
    print(f"\nDrafts changed {overall[OURS]['changed']} of {overall[OURS]['outputs']} outputs.")
    if args.save:
        speeds = {mode: total["tokens"] / total["seconds"] for mode, total in overall.items()}
        args.save.mkdir(parents=True, exist_ok=True)
        (args.save / f"{args.host}.json").write_text(json.dumps(speeds))


if __name__ == "__main__":
    main()
