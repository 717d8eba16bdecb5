"""One compiler for each model that a process serves, over the tokens that vLLM sees."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from maskwright.compiler import Compiler
from maskwright.integrations.answers import model_vocabulary


@dataclass(frozen=True)
class _Model:
    name: str
    size: int
    tokenizer: Any
    config: Any = field(compare=False)


def takes_constraints(model_config: Any) -> bool:
    """Whether the model of vLLM's `ModelConfig` writes text, and has a tokenizer."""
    return not model_config.skip_tokenizer_init and model_config.runner_type != "pooling"


def compiler_for(model_config: Any, tokenizer: Any) -> Compiler:
    """The compiler for vLLM's `ModelConfig` and tokenizer. Its masks have the model's width."""
    return _build(
        _Model(model_config.model, model_config.get_vocab_size(), tokenizer, model_config)
    )


@lru_cache(maxsize=2)
def _build(model: _Model) -> Compiler:
    # vLLM stops at these and at the tokenizer's EOS, but not at the one in the model's own config.
    named = model.config.try_get_generation_config().get("eos_token_id")
    eos_ids = [named] if isinstance(named, int) else named or []
    return Compiler(model_vocabulary(model.tokenizer, model.size, eos_ids))
