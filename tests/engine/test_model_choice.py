"""Which files of a model the engine reads: those of a revision, and another chat template."""

import shutil

import pytest
from huggingface_hub import constants

from maskwright.engine import Engine, EngineConfig


def test_every_file_comes_from_the_revision(make_tiny, tmp_path, monkeypatch):
    """The hub's cache holds this model under one tag only, so any other read would fail."""
    cached, commit = tmp_path / "models--tests--tiny", "a" * 40
    shutil.copytree(make_tiny(), cached / "snapshots" / commit)
    settings = '{"do_sample": true, "top_k": 7, "eos_token_id": 0}'
    (cached / "snapshots" / commit / "generation_config.json").write_text(settings)
    (cached / "refs").mkdir()
    (cached / "refs" / "v2").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with Engine("tests/tiny", EngineConfig(revision="v2")) as engine:
        assert engine.sampling_defaults == {"top_k": 7}
    with pytest.raises(OSError):
        Engine("tests/tiny")


def test_a_chat_template_replaces_the_models_own(make_tiny):
    folder = make_tiny()
    template = "{% for message in messages %}Q: {{ message.content }}{% endfor %}"
    with Engine(folder, EngineConfig(chat_template=template)) as engine:
        prompt = engine.chat_prompt([{"role": "user", "content": "Ada"}])
        assert engine.tokenizer.decode(prompt) == "Q: Ada"
    with pytest.raises(ValueError, match="chat_template, line 2"):
        Engine(folder, EngineConfig(chat_template="\n{% for %}"))
