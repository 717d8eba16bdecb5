import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from maskwright import JsonSchema
from maskwright.cli.app import app
from maskwright.constraints.description import describe

CAR = Path(__file__).parents[2] / "examples" / "car.json"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. An unexpected exception escapes."""
    monkeypatch.chdir(tmp_path)
    environment = {"HF_HUB_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

    def invoke(*arguments, stdin=None):
        return CliRunner(env=environment).invoke(
            app, list(map(str, arguments)), input=stdin, catch_exceptions=False
        )

    return invoke


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file in the command's folder, and returns its name."""

    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, smol_tokenizer):
    """The folder of a small random model with a real chat template and a quick, small tokenizer."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    corpus = [smol_tokenizer.chat_template, describe(JsonSchema(json.loads(CAR.read_text())))]
    tokenizer = smol_tokenizer.train_new_from_iterator(corpus, 600, show_progress=False)
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=1024,
        initializer_range=0.5,
    )
    folder = tmp_path_factory.mktemp("tiny-model")
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
