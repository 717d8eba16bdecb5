"""A GGUF model under the engine's loop. llama.cpp does the forward passes, and the tokenizing."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.compiler import Compiler
from maskwright.constraints.description import Message, text_of
from maskwright.engine.assembly import start_loop
from maskwright.engine.config import EngineConfig
from maskwright.engine.local import LocalModel
from maskwright.engine.models.interface import LoadedModel, Logits
from maskwright.engine.models.single_cache import SingleCacheRunner
from maskwright.engine.prompts import Prompts
from maskwright.integrations.llama_cpp.tokens import ControlTokens, vocabulary_of
from maskwright.tools.detection.rendering import renderer

_DEFAULT_CONTEXT = 8192
"""llama.cpp allocates its whole cache at once, which for a model's full length is gigabytes."""

_SAMPLING_KEYS = {
    "temp": ("temperature", float),
    "top_k": ("top_k", int),
    "top_p": ("top_p", float),
    "min_p": ("min_p", float),
    "penalty_repeat": ("repetition_penalty", float),
}
"""What a file may hold under `general.sampling`."""


def open_file(path: str, max_model_len: int | None, settings: Mapping[str, Any]) -> Any:
    """The `llama_cpp.Llama` for a GGUF file, with these of its arguments."""
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no GGUF file at {path}")
    try:
        from llama_cpp import Llama
    except ImportError as error:
        raise ImportError("a GGUF file needs llama.cpp: pip install llama-cpp-python") from error
    for name in settings.keys() - inspect.signature(Llama).parameters.keys():
        raise TypeError(f"{name} is no setting of EngineConfig or of llama_cpp.Llama")
    usual = {"n_ctx": max_model_len or _DEFAULT_CONTEXT, "n_gpu_layers": -1, "verbose": False}
    usual["flash_attn"] = True  # Without it, logits depend on how many tokens run together.
    return Llama(path, **{**usual, **settings})


class LlamaModel(LocalModel):
    """Runs a `llama_cpp.Llama`. Between calls, that can still be used on its own."""

    def __init__(self, llm: Any, config: EngineConfig) -> None:
        config = replace(config, max_num_seqs=1)
        vocabulary = vocabulary_of(llm)
        compiler = Compiler(vocabulary, config.backend, limits=config.limits)
        runner = SingleCacheRunner(_Context(llm))
        loaded = LoadedModel(runner, min(llm.n_ctx(), llm._model.n_ctx_train() or llm.n_ctx()))
        loop, max_length = start_loop(loaded, config, compiler)
        tokenizer = _Tokenizer(llm, config.chat_template)
        prompts = Prompts(tokenizer, vocabulary, max_length, _Control(llm))
        super().__init__(llm.model_path, config, compiler, prompts, loop)
        for key, (name, kind) in _SAMPLING_KEYS.items():
            if (value := llm.metadata.get(f"general.sampling.{key}")) is not None:
                self.sampling_defaults[name] = kind(value)


class _Control(ControlTokens):
    """See `prompts.Control`."""

    def __init__(self, llm: Any) -> None:
        super().__init__(llm)
        self._llm = llm

    def encode(self, rendered: str) -> list[int]:
        return self.tokenize(self._llm.tokenize, rendered.encode(), add_bos=False)


class _Tokenizer:
    """The part of a transformers tokenizer that `Prompts` uses."""

    def __init__(self, llm: Any, chat_template: str | None) -> None:
        self._llm = llm
        self.chat_template = chat_template or llm.metadata.get("tokenizer.chat_template")
        ends = {"bos_token": llm.token_bos(), "eos_token": llm.token_eos()}
        self._ends = {
            name: llm._model.token_get_text(token) if token >= 0 else ""
            for name, token in ends.items()
        }
        # The converter may have taken BOS out of the template, and flagged it for every prompt.
        self._adds_bos = self.encode("") == [llm.token_bos()]

    def encode(self, text: str, add_special_tokens: bool = True, **_: Any) -> list[int]:
        return list(self._llm.tokenize(text.encode(), add_special_tokens, special=True))

    def apply_chat_template(
        self,
        messages: Sequence[Message],
        *,
        tokenize: bool,
        chat_template: str | None = None,
        continue_final_message: bool = False,
        **variables: Any,
    ) -> str:
        render = renderer(chat_template or self.chat_template, None)
        text: str = render(messages, **self._ends | variables)
        if continue_final_message:
            start = text_of(messages[-1])
            start = start if start in text else start.strip()
            text = text[: text.rindex(start) + len(start)]
        bos: str = self._ends["bos_token"]
        return bos + text.removeprefix(bos) if self._adds_bos else text


class _Context:
    """See `single_cache.Context`. It keeps `llm.input_ids` true to the cache, as the host does."""

    def __init__(self, llm: Any) -> None:
        import llama_cpp

        self._host, self._llm = llama_cpp, llm
        self.rewind(0)
        self.read([0, 0], 0)
        self.can_truncate = self.rewind(1) == 1

    @property
    def _memory(self) -> Any:
        if self._llm.ctx is None:
            raise RuntimeError("the Llama is closed")
        return self._host.llama_get_memory(self._llm.ctx)

    def held(self) -> NDArray[np.intc]:
        tokens: NDArray[np.intc] = self._llm.input_ids
        return tokens[: self._host.llama_memory_seq_pos_max(self._memory, 0) + 1]

    def rewind(self, length: int) -> int:
        # A recurrent layer or a sliding window has let go of the first tokens.
        has_all = self._host.llama_memory_seq_pos_min(self._memory, 0) == 0
        if has_all and self._host.llama_memory_seq_rm(self._memory, 0, length, -1):
            return length
        self._host.llama_memory_clear(self._memory, False)
        return 0

    def read(self, tokens: list[int], wanted: int) -> Logits:
        llm, start = self._llm, len(self.held())
        llm.reset()  # The host then starts afresh, since its own logits for these are missing.
        llm.input_ids[start : start + len(tokens)] = tokens
        logits = np.empty((wanted, llm.n_vocab()), np.float32)
        first_wanted = len(tokens) - wanted
        for at in range(0, len(tokens), llm.n_batch):
            part = tokens[at : at + llm.n_batch]
            rows = range(max(first_wanted - at, 0), len(part))
            llm._batch.set_batch(part, start + at, False)
            for row in rows:
                llm._batch.batch.logits[row] = True
            llm._ctx.decode(llm._batch)
            for row in rows:
                pointer = self._host.llama_get_logits_ith(llm.ctx, row)
                logits[at + row - first_wanted] = np.ctypeslib.as_array(pointer, logits.shape[1:])
        return logits
