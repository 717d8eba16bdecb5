"""An mlx-lm model under the engine's loop. MLX does the forward passes."""

import copy
from dataclasses import replace
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import can_trim_prompt_cache, make_prompt_cache, trim_prompt_cache

from maskwright.compiler import Compiler
from maskwright.engine.assembly import start_loop
from maskwright.engine.config import EngineConfig
from maskwright.engine.local import LocalModel
from maskwright.engine.models.interface import LoadedModel, Logits
from maskwright.engine.models.single_cache import SingleCacheRunner
from maskwright.engine.prompts import Prompts
from maskwright.integrations.mlx.chat import vocabulary_of

_PREFILL_TOKENS = 512


class MlxModel(LocalModel):
    """Runs the model and the tokenizer that `mlx_lm.load` returns."""

    def __init__(self, model: Any, tokenizer: Any, config: EngineConfig) -> None:
        config = replace(config, max_num_seqs=1)
        vocabulary = vocabulary_of(tokenizer)
        compiler = Compiler(vocabulary, config.backend, limits=config.limits)
        mx.eval(model.parameters())  # The loop's thread cannot finish this thread's lazy work.
        runner = SingleCacheRunner(_Context(model, len(vocabulary.tokens)))
        longest = getattr(getattr(model, "args", None), "max_position_embeddings", None)
        loop, max_length = start_loop(LoadedModel(runner, longest), config, compiler)
        inner = tokenizer._tokenizer
        if config.chat_template is not None:
            inner = copy.copy(inner)
            inner.chat_template = config.chat_template
        prompts = Prompts(inner, vocabulary, max_length)
        super().__init__(inner.name_or_path, config, compiler, prompts, loop)


class _Context:
    """See `single_cache.Context`."""

    def __init__(self, model: Any, width: int) -> None:
        self._model, self._width = model, width
        self._tokens: list[int] = []
        self._cache = make_prompt_cache(model)
        # A sliding window's cache can be trimmed only until it is full.
        has_window = any(hasattr(layer, "max_size") for layer in self._cache)
        self.can_truncate = can_trim_prompt_cache(self._cache) and not has_window

    def held(self) -> list[int]:
        return self._tokens

    def rewind(self, length: int) -> int:
        if length and can_trim_prompt_cache(self._cache):
            trim_prompt_cache(self._cache, len(self._tokens) - length)
        else:
            self._cache, length = make_prompt_cache(self._model), 0
        del self._tokens[length:]
        return length

    def read(self, tokens: list[int], wanted: int) -> Logits:
        unwanted = tokens[: len(tokens) - wanted]
        try:
            for at in range(0, len(unwanted), _PREFILL_TOKENS):
                # MLX is lazy, so logits that nobody asks for are never worked out.
                self._model(mx.array([unwanted[at : at + _PREFILL_TOKENS]]), cache=self._cache)
                mx.eval([layer.state for layer in self._cache])
            logits = np.empty((0, self._width), np.float32)
            if wanted:
                rows = self._model(mx.array([tokens[-wanted:]]), cache=self._cache)
                logits = np.array(rows[0, :, : self._width].astype(mx.float32))
        except Exception:
            self.rewind(0)  # Some layers may have taken the tokens.
            raise
        self._tokens += tokens
        return logits
