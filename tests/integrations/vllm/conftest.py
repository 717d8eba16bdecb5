"""The tests in `opt_in` need vLLM, and run only when they are named: see `make test-vllm`."""

from types import SimpleNamespace

import pytest

collect_ignore = ["opt_in"]


@pytest.fixture(scope="session")
def model_config(smol_name, smol_tokenizer):
    """As much of vLLM's `ModelConfig` as is read. The logits are wider than the tokenizer."""
    return SimpleNamespace(
        model=smol_name,
        runner_type="generate",
        is_diffusion=False,
        skip_tokenizer_init=False,
        get_vocab_size=lambda: len(smol_tokenizer) + 128,
        try_get_generation_config=lambda: {"eos_token_id": [0, 2, 10**6]},
    )
