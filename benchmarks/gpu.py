"""Checks and times the GPU path, with no network. `make test-gpu` builds the kernel and runs this.

    python benchmarks/gpu.py [--device cuda]

It holds the GPU's masks and samples to the CPU's, runs the engine on a Llama of a billion random
weights, and times applying masks, and drafted against free decoding. With `--device cpu` the same
checks run on a tiny model, in Triton's interpreter, and the times mean nothing.

Random weights accept only the drafts that the constraint leaves little choice about, so the speed
shows what a drafted pass costs, and not what a trained model gains.
"""

import argparse
import json
import os
import sysconfig
import tempfile
import time
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import maskwright as mw
from maskwright.decoding.rows import tokens_in
from maskwright.engine import Engine, EngineConfig, Request, SamplingParams
from maskwright.engine.draws import Draw
from maskwright.engine.sampler import Sampler

FIELDS = {
    "customer_name": {"type": "string", "maxLength": 12},
    "delivery_method": {"enum": ["standard_shipping", "express_shipping", "collect_in_store"]},
    "number_of_parcels": {"type": "integer", "minimum": 1, "maximum": 9},
    "is_paid_in_advance": {"type": "boolean"},
}
ORDER = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
CONSTRAINT = mw.JsonSchema(ORDER, extra_keys="forbid", whitespace="compact")
SAMPLINGS = [
    {"temperature": 0},
    {"temperature": 1},
    {"temperature": 0.7, "top_p": 0.9, "top_k": 50, "min_p": 0.01},
    {"temperature": 1, "repetition_penalty": 1.3, "frequency_penalty": 0.5, "logit_bias": {40: 3}},
]
REAL = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
TINY = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}


def require(condition, claim):
    if not condition:
        raise SystemExit(f"FAILED: {claim}")
    print(f"ok: {claim}")


def make_model(folder, device):
    """Random weights, under a tokenizer that is trained on Python's own library."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    is_real = device != "cpu"
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[: None if is_real else 2]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=128_000 if is_real else 600,
        special_tokens=["<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((path.read_text("latin-1") for path in sources), trainer)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|end|>").save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=128_256 if is_real else 640,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=0,
        **(REAL if is_real else TINY),
    )
    torch.manual_seed(0)
    with torch.device(device):
        LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)


def walked_masks(vocabulary, count):
    """The masks along random outputs: narrow ones, and those of a string."""
    compiled, rng = mw.Compiler(vocabulary).compile(CONSTRAINT), np.random.default_rng(0)
    masks, matcher = mw.allocate_bitmask(count, vocabulary.size), compiled.matcher()
    for row in range(count):
        matcher = compiled.matcher() if matcher.is_accepting else matcher
        matcher.fill_bitmask(masks, row)
        matcher.accept(int(rng.choice(tokens_in(masks[row]))))
    return masks


def check_masks(masks, width, device):
    from maskwright.bitmask.torch_ops import apply_with_torch
    from maskwright.bitmask.triton_kernel import apply_with_triton

    for name, apply in (("Triton", apply_with_triton), ("torch", apply_with_torch)):
        agree = []
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            for count, rows in ((1, None), (16, None), (len(masks), [3, 0, 7])):
                expected = torch.randn(count, width + 70).to(dtype)
                logits, mask = expected.clone().to(device), torch.from_numpy(masks[:count])
                mw.apply_bitmask(expected, mask, rows)
                apply(logits, mask.to(device), rows and torch.tensor(rows, device=device))
                agree.append(torch.equal(logits.cpu(), expected))
        require(all(agree), f"{name}'s masks are the CPU's")


def check_samples(masks, width, device):
    from maskwright.engine.models.device_picks import DevicePicks

    draws = [
        Draw(
            Sampler(SamplingParams(**SAMPLINGS[row % len(SAMPLINGS)]), [5, 6], row, 0),
            None if row % 5 == 0 else mask,
            [40, 41, 40][: row % 4],
            is_audited=row % 5 != 0,
        )
        for row, mask in enumerate(masks)
    ]
    logits = 3 * torch.randn(len(draws), width)
    expected = [draw.pick(row) for draw, row in zip(draws, logits.numpy(), strict=True)]
    on_device = logits.clone().to(device)
    DevicePicks(on_device.clone(), draws)  # Triton compiles now.
    with synchronisations(device) as waits:
        picks = DevicePicks(on_device, draws)
    require(list(map(picks, range(len(draws)))) == expected, "the batch's samples are the CPU's")
    if device != "cpu":
        require(len(waits) == 1, f"sampling a batch waits for the GPU once ({len(waits)})")


@contextmanager
def synchronisations(device):
    """Gives a list that gets an entry each time that torch waits for the GPU."""
    mode = torch.cuda.set_sync_debug_mode if device != "cpu" else str
    mode("warn")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
    mode("default")


def generate(engine, constraint, count, **sampling):
    params = SamplingParams(max_tokens=120, jump_forward=False)
    requests = [
        Request(f"Order {at}:", constraint, replace(params, seed=at, **sampling), lead_in=False)
        for at in range(count)
    ]
    results = dict(engine.as_completed(requests))
    return [results[at][0] for at in range(count)]


def check_engine(folder, device):
    """In float32, where rounding seldom decides between two tokens."""
    texts = []
    for drafts in (0, EngineConfig.constraint_drafts):
        config = EngineConfig(device=device, dtype="float32", constraint_drafts=drafts)
        with Engine(folder, config) as engine:
            outputs = [o for one in SAMPLINGS for o in generate(engine, CONSTRAINT, 2, **one)]
            accepted = engine.stats().drafts_accepted
        texts.append([output.text for output in outputs])
    require(all(list(json.loads(text)) == list(FIELDS) for text in texts[1]), "outputs are valid")
    require(accepted and texts[0] == texts[1], f"{accepted} accepted drafts change no output")


def seconds(work, device, repeats):
    """The best of several runs, each until the device is done."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        torch.zeros(1, device=device).item()
        times.append(time.perf_counter() - began)
    return min(times)


def time_masks(masks, width, device):
    for count in (1, len(masks)):
        logits = torch.randn(count, width, device=device, dtype=torch.bfloat16)
        for place, mask in (("host", masks), ("device", torch.from_numpy(masks).to(device))):
            took = seconds(partial(mw.apply_bitmask, logits, mask[:count]), device, 20)
            print(f"apply_bitmask, {count} rows, the mask on the {place}: {took * 1e6:.0f} µs")


def time_engine(folder, device):
    repeats = 1 if device == "cpu" else 3
    with Engine(folder, EngineConfig(device=device)) as engine:
        for count in (1, 16 if device != "cpu" else 2):
            rates = []
            for constraint, sampling in ((None, {"ignore_eos": True}), (CONSTRAINT, {})):
                run = partial(generate, engine, constraint, count, temperature=0, **sampling)
                tokens = sum(len(output.tokens) for output in run())
                rates.append(tokens / seconds(run, device, repeats))
            free, drafted = rates
            ratio = f"{drafted / free:.2f} times"
            print(f"batch of {count}: {free:.0f} tokens/s free, {drafted:.0f} drafted, {ratio}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    device = parser.parse_args().device
    if device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
        from maskwright.engine.models import packed

        packed.LAZY_DEVICES = ()  # Sample as on a GPU.
    elif not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU. To run the same checks without one: --device cpu")

    with tempfile.TemporaryDirectory() as folder:
        make_model(folder, device)
        vocabulary = mw.Vocabulary.from_pretrained(folder)
        masks, width = walked_masks(vocabulary, 32), len(vocabulary.tokens)
        print(f"{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, {width:,} tokens")
        check_masks(masks, width, device)
        check_samples(masks, width, device)
        check_engine(folder, device)
        time_masks(masks, width, device)
        time_engine(folder, device)


if __name__ == "__main__":
    main()
