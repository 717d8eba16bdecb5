"""Whichever runner a model gets, it gives the logits of the model's own forward pass."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from maskwright.engine.models.interface import Chunk
from maskwright.engine.models.loading import make_runner
from maskwright.engine.models.packed import PackedRunner
from maskwright.engine.models.separate import SeparateRunner
from maskwright.engine.models.uncached import UncachedRunner

WIDTH = 50
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {**SMALL, "intermediate_size": 48, "num_key_value_heads": 2}
DYNAMIC_ROPE = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10_000.0}
FAMILIES = [
    ("llama", GROUPED, PackedRunner),
    ("qwen3", {**GROUPED, "head_dim": 16}, PackedRunner),
    ("gpt2", SMALL, PackedRunner),
    ("mistral", {**GROUPED, "sliding_window": 8}, PackedRunner),
    ("mixtral", {**GROUPED, "num_local_experts": 3}, PackedRunner),
    (
        "gemma2",
        {**GROUPED, "head_dim": 8, "sliding_window": 8, "attn_logit_softcapping": 0.5},
        PackedRunner,
    ),
    ("llama", {**GROUPED, "rope_parameters": DYNAMIC_ROPE}, SeparateRunner),
    ("bloom", SMALL, SeparateRunner),
    ("gpt_oss", {**GROUPED, "head_dim": 8, "num_local_experts": 4}, SeparateRunner),
    ("lfm2", {**GROUPED, "layer_types": ["conv", "full_attention"]}, SeparateRunner),
    ("mamba", {"hidden_size": 32, "num_hidden_layers": 2}, SeparateRunner),
    ("openai-gpt", SMALL, UncachedRunner),
]


def build(family, settings, dtype=torch.float32):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        family,
        vocab_size=WIDTH + 3,
        initializer_range=0.2,
        bos_token_id=1,
        eos_token_id=1,
        **settings,
    )
    return AutoModelForCausalLM.from_config(config, dtype=dtype).eval().requires_grad_(False)


@pytest.mark.parametrize(("family", "settings", "kind"), FAMILIES, ids=[f[0] for f in FAMILIES])
def test_chunks_of_any_size_give_the_models_own_logits(family, settings, kind):
    model = build(family, settings)
    texts = torch.randint(2, WIDTH, (2, 90))
    expected = model(texts).logits[..., :WIDTH]
    runner = make_runner(model, WIDTH)
    assert type(runner) is kind

    caches = [runner.new_cache(), runner.new_cache()]
    for sizes in [(3, 11), (1, 1), (12, 1), (1, 4), (70, 2), (1, 1)]:
        if runner.can_truncate and caches[0].length:
            runner.run([Chunk(caches[0], [5, 6, 7], 0)])
            caches[0].truncate(caches[0].length - 3)
        if start := caches[0].length:
            own = texts[0, start : start + 2].tolist()
            probes = [Chunk(caches[0], tokens, 2, is_probe=True) for tokens in ([5, 6, 7], own)]
            logits = runner.run(probes)[1]
            torch.testing.assert_close(
                torch.tensor(logits), expected[0, start : start + 2], atol=1e-3, rtol=1e-3
            )
        chunks = [
            Chunk(cache, text[cache.length :][:size].tolist(), min(size, 2))
            for cache, text, size in zip(caches, texts, sizes, strict=True)
        ]
        for chunk, logits, own in zip(chunks, runner.run(chunks), expected, strict=True):
            end = chunk.cache.length
            torch.testing.assert_close(
                torch.tensor(logits), own[end - chunk.wanted : end], atol=1e-3, rtol=1e-3
            )


def test_half_precision_is_packed_too():
    assert type(make_runner(build("llama", GROUPED, torch.bfloat16), WIDTH)) is PackedRunner


@pytest.mark.parametrize(("family", "settings"), [("llama", GROUPED), ("bloom", SMALL)])
def test_a_chunk_that_breaks_the_model_fails_alone(family, settings):
    runner = make_runner(build(family, settings), WIDTH)
    (alone,) = runner.run([Chunk(runner.new_cache(), [3, 4])])
    sound = Chunk(runner.new_cache(), [3, 4])
    logits, error = runner.run([sound, Chunk(runner.new_cache(), [999])])
    assert isinstance(error, IndexError)
    assert sound.cache.length == 2
    torch.testing.assert_close(logits, alone)


def test_a_step_writes_into_the_cache_without_copying_it():
    cache = PackedRunner(build("llama", GROUPED), WIDTH).new_cache()
    first = cache.write(0, torch.zeros(1, 2, 100, 16))
    cache.length = 100
    assert cache.write(0, torch.ones(1, 2, 1, 16)).data_ptr() == first.data_ptr()


def test_a_model_that_reads_its_weights_directly_keeps_them():
    model = build("llama", GROUPED)
    head = model.lm_head.weight.clone()
    model.register_forward_pre_hook(lambda module, _: module.lm_head.weight[0].sum() and None)
    assert type(make_runner(model, WIDTH)) is PackedRunner
    assert torch.equal(model.lm_head.weight, head)
