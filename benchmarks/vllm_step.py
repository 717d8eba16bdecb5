"""Times what constraints add to one step of vLLM's scheduler, stock against the plugin.

    VLLM_RUN=benchmarks/vllm_step.py .ci/vllm python3 [--sequences 256] [--drafts 4]

No model runs: vLLM's own manager fills a batch's masks, those after drafts included, and then takes
the tokens of a known answer. On a GPU this is the time that a step waits for, and a live server on
a CPU is too slow to show it.
"""

import argparse
import json
import os
import statistics
import time
from types import SimpleNamespace
from unittest.mock import patch

os.environ |= {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "MASKWRIGHT_VLLM": "1"}

import vllm.v1.structured_output
from vllm.config import StructuredOutputsConfig
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.tokenizers.hf import CachedHfTokenizer
from vllm.v1.request import Request

from maskwright.integrations.vllm import register

FIELDS = {"name": {"type": "string"}, "year": {"type": "integer"}, "sold": {"type": "boolean"}}
CAR = {"type": "object", "properties": FIELDS, "required": [*FIELDS], "additionalProperties": False}
SCHEMA = {"type": "array", "items": CAR}
ANSWER = [{"name": f"The red car, mark {at}", "year": 1990 + at, "sold": True} for at in range(20)]
STEPS = 40


def start_manager(tokenizer, sequences, drafts):
    model = SimpleNamespace(
        model=tokenizer.name_or_path,
        hf_config=SimpleNamespace(model_type="llama"),
        runner_type="generate",
        is_diffusion=False,
        max_model_len=4096,
        skip_tokenizer_init=False,
        get_vocab_size=lambda: len(tokenizer),
        try_get_generation_config=dict,
    )
    config = SimpleNamespace(
        model_config=model,
        structured_outputs_config=StructuredOutputsConfig(),
        # This executor has the manager compile at once, and not in the background.
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=sequences),
        speculative_config=SimpleNamespace(num_speculative_tokens=drafts),
        num_speculative_tokens=drafts,
        num_spec_tokens_for_verification=drafts,
    )
    module = vllm.v1.structured_output
    with patch.object(module, "cached_tokenizer_from_config", lambda **_: tokenizer):
        return module.StructuredOutputManager(config)


def start_request(manager, name, tokens):
    config = manager.vllm_config
    params = SamplingParams(
        structured_outputs=StructuredOutputsParams(json=SCHEMA), max_tokens=4000
    )
    params._validate_structured_outputs(
        config.model_config, config.structured_outputs_config, manager.tokenizer
    )
    params.update_from_generation_config({}, manager.tokenizer.eos_token_id)
    request = Request(name, [1], params, None)
    manager.grammar_init(request)
    request.append_output_token_ids(tokens)
    assert manager.accept_tokens(request, tokens)
    return request


def step_milliseconds(tokenizer, sequences, drafts):
    """The median step. The sequences are at different places, and every draft is right."""
    manager = start_manager(tokenizer, sequences, drafts)
    tokens = tokenizer.encode(json.dumps(ANSWER), add_special_tokens=False)
    names = [str(at) for at in range(sequences)]
    requests = {name: start_request(manager, name, tokens[: int(name) % 50]) for name in names}
    seconds = []
    for _ in range(min(STEPS, (len(tokens) - 50) // (drafts + 1))):
        ahead = {name: tokens[requests[name].num_output_tokens :][: drafts + 1] for name in names}
        proposed = {name: ahead[name][:drafts] for name in names} if drafts else {}
        for name in names:
            requests[name].append_output_token_ids(ahead[name])
        start = time.perf_counter()
        manager.grammar_bitmask(requests, names, proposed)
        accepted = [manager.accept_tokens(requests[name], ahead[name]) for name in names]
        seconds.append(time.perf_counter() - start)
        assert all(accepted)
    return statistics.median(seconds) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--sequences", type=int, default=256)
    parser.add_argument("--drafts", type=int, default=4)
    args = parser.parse_args()

    tokenizer = CachedHfTokenizer.from_pretrained(args.tokenizer)
    for backend in ("stock", "Maskwright"):
        if backend != "stock":
            register()
        for drafts in sorted({0, args.drafts}):
            step = step_milliseconds(tokenizer, args.sequences, drafts)
            print(f"{backend}, {drafts} drafts: {step:.2f} ms a step", flush=True)


if __name__ == "__main__":
    main()
