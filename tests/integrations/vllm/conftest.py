"""The tests in `opt_in` need vLLM, and run only when they are named: see `make test-vllm`."""

import sys
from types import ModuleType, SimpleNamespace

import pytest

collect_ignore = ["opt_in"]


@pytest.fixture(scope="session")
def model_config(smol_name, smol_tokenizer):
    """As much of vLLM's `ModelConfig` as is read. The logits are wider than the tokenizer."""
    return SimpleNamespace(
        model=smol_name,
        runner_type="generate",
        max_model_len=2048,
        is_diffusion=False,
        skip_tokenizer_init=False,
        get_vocab_size=lambda: len(smol_tokenizer) + 128,
        try_get_generation_config=lambda: {"eos_token_id": [0, 2, 10**6]},
    )


@pytest.fixture
def version():
    return "0.35.0"


@pytest.fixture
def vllm(monkeypatch, smol_tokenizer, version):
    """Every stand-in by its name. The plugin is asked for, but not yet registered."""
    from vllm_stand_ins import stand_ins

    monkeypatch.setenv("MASKWRIGHT_VLLM", "1")
    everything = {}
    for path, names in stand_ins(smol_tokenizer, version).items():
        module = ModuleType(f"vllm{path}")
        vars(module).update(names)
        monkeypatch.setitem(sys.modules, module.__name__, module)
        everything |= names
    return SimpleNamespace(**everything)
