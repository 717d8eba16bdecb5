"""Real tokenizers and a real model, each loaded once for the whole run."""

import base64
from importlib.metadata import distribution

import pytest
from hypothesis import HealthCheck, settings

import maskwright as mw

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_SPECIAL = {
    128_000: "<|begin_of_text|>",
    128_001: "<|end_of_text|>",
    128_006: "<|start_header_id|>",
    128_007: "<|end_header_id|>",
    128_008: "<|eom_id|>",
    128_009: "<|eot_id|>",
    128_010: "<|python_tag|>",
}


@pytest.fixture(scope="session")
def smol_name():
    return SMOL


@pytest.fixture(scope="session")
def smol_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture(scope="session")
def smol_vocabulary():
    return mw.Vocabulary.from_pretrained(SMOL)


@pytest.fixture(scope="session")
def smol_model():
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32).eval()


@pytest.fixture(scope="session")
def llama3_encoding():
    import tiktoken

    path = distribution("llama-models").locate_file("llama_models/llama3/tokenizer.model")
    lines = map(bytes.split, path.read_bytes().splitlines())
    return tiktoken.Encoding(
        "llama3",
        pat_str=LLAMA3_PATTERN,
        mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in lines},
        special_tokens={
            LLAMA3_SPECIAL.get(at, f"<|reserved_{at}|>"): at for at in range(128_000, 128_256)
        },
    )


@pytest.fixture(scope="session")
def llama3_vocabulary(llama3_encoding):
    return mw.Vocabulary.from_tiktoken(llama3_encoding, eos_token_ids=[128_001, 128_009])


@pytest.fixture(scope="session")
def byte_vocabulary():
    """Token `b` is the byte `b`, and 256 is the EOS."""
    tokens = [bytes([byte]) for byte in range(256)]
    return mw.Vocabulary(
        [*tokens, b"<eos>"], eos_token_ids=[256], encode=lambda text: list(text.encode())
    )
