"""Tiny random models in folders, with a real tokenizer, and engines over them."""

import pytest

from maskwright.decoding.draft_cost import DraftCost
from maskwright.engine import Engine, EngineConfig

TEMPLATE = (
    "{% for message in messages %}<|turn|>{{ message.role }}\n{{ message.content + '<|end|>' }}"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


@pytest.fixture(autouse=True)
def untimed_drafts(monkeypatch):
    """The engine fits its drafts to the time that its passes take, and no test may be timed."""
    monkeypatch.setattr(DraftCost, "min_odds", 0.1)


def make_tokenizer(corpus):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=300,
        special_tokens=["<|end|>", "<|turn|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([corpus], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=TEMPLATE
    )


@pytest.fixture(scope="session")
def make_tiny(tmp_path_factory):
    """Saves a Llama with random weights, moved by `noise` if it is to resemble another."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    def make(noise=0.0, corpus='{"name":"Ada","age":12,"tags":["red","green"]} </think> true'):
        tokenizer = make_tokenizer(corpus)
        config = LlamaConfig(
            vocab_size=len(tokenizer) + 7,
            hidden_size=32,
            intermediate_size=48,
            num_hidden_layers=1,
            num_attention_heads=4,
            num_key_value_heads=2,
            max_position_embeddings=256,
            initializer_range=0.3,
            bos_token_id=None,
            eos_token_id=0,
        )
        torch.manual_seed(0)
        model = LlamaForCausalLM(config)
        for weight in model.parameters():
            weight.data += noise * torch.randn_like(weight)
        folder = tmp_path_factory.mktemp("tiny")
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def tiny(make_tiny):
    return make_tiny()


@pytest.fixture(scope="session")
def tiny_draft(make_tiny):
    return make_tiny(noise=0.03)


@pytest.fixture(scope="session")
def engine(tiny):
    with Engine(tiny) as engine:
        yield engine


@pytest.fixture
def make_engine(tiny):
    engines = []

    def make(**config):
        engines.append(Engine(tiny, EngineConfig(**config)))
        return engines[-1]

    yield make
    for engine in engines:
        engine.close()


@pytest.fixture
def tokens_read(monkeypatch):
    """Counts the tokens that engines' steps put through their models."""
    from maskwright.engine.scheduler import Scheduler

    counts, schedule = [], Scheduler.schedule

    def counted(self):
        shares = schedule(self)
        counts.extend(len(share.tokens) for share in shares)
        return shares

    monkeypatch.setattr(Scheduler, "schedule", counted)
    return lambda: sum(counts)
