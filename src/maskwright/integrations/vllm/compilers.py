"""One compiler for each model that a process serves, over the tokens that vLLM sees."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from maskwright.compiler import Compiler
from maskwright.vocabulary import Vocabulary


@dataclass(frozen=True)
class _Model:
    name: str
    size: int
    tokenizer: Any
    config: Any = field(compare=False)


def compiler_for(model_config: Any, tokenizer: Any) -> Compiler:
    """The compiler for vLLM's `ModelConfig` and tokenizer. Its masks have the model's width."""
    return _build(
        _Model(model_config.model, model_config.get_vocab_size(), tokenizer, model_config)
    )


def possible_stops(stop_token_ids: Iterable[int], size: int) -> frozenset[int]:
    """The stop tokens that a model with `size` logits can produce. Configs name others too."""
    return frozenset(token for token in stop_token_ids if 0 <= token < size)


@lru_cache(maxsize=2)
def _build(model: _Model) -> Compiler:
    # vLLM stops at these and at the tokenizer's EOS, but not at the one in the model's own config.
    named = model.config.try_get_generation_config().get("eos_token_id")
    eos_ids = [named] if isinstance(named, int) else named or []
    known = possible_stops(eos_ids, min(model.size, len(model.tokenizer)))
    return Compiler(
        Vocabulary.from_tokenizer(model.tokenizer, model.size, eos_token_ids=sorted(known))
    )
