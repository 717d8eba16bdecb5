"""All that depends on llama-cpp-python's version: where it generates, and its variables there."""

import weakref
from collections.abc import Callable
from importlib.util import find_spec
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.integrations.processors import host_calls, require_variables

_HOST, _MODULE = "llama-cpp-python", "llama_cpp.llama"
_COMPLETION_VARIABLES = ["max_tokens", "stop", "completion_tokens", "remaining_tokens"]

LONGEST_DECODED = 32
"""The host decodes a token into a buffer of this many bytes, and drops one that does not fit."""


def check() -> None:
    """Raises `RuntimeError` if the installed version lacks anything that is read here."""
    if not find_spec("llama_cpp"):
        return
    from llama_cpp import Llama

    require_variables(_HOST, getattr(Llama, "generate", None), ["sample_idx"])
    require_variables(_HOST, getattr(Llama, "_create_completion", None), _COMPLETION_VARIABLES)


def generating_call() -> FrameType | None:
    """The running `Llama.generate`, which every kind of completion goes through."""
    return next(host_calls(_MODULE, ["generate"]), None)


def model_of(call: FrameType) -> Any:
    """The `Llama` that generates."""
    return call.f_locals["self"]


def settled_length(call: FrameType) -> int:
    """How many tokens precede the one being sampled. A processor is shown the drafts after them."""
    return int(call.f_locals["sample_idx"]) + 1


def completion_call() -> FrameType | None:
    """The running completion, unless `Llama.generate` was called directly."""
    return next(host_calls(_MODULE, ["_create_completion"]), None)


def limits_of(completion: FrameType) -> tuple[int, list[str]]:
    """Its token limit, which the host has already fitted to the context, and its stop strings."""
    variables = completion.f_locals
    return int(variables["max_tokens"]), list(filter(None, variables["stop"]))


def tokens_of(completion: FrameType) -> list[int]:
    """The host's own list of the output's tokens, which it appends to."""
    tokens: list[int] = completion.f_locals["completion_tokens"]
    return tokens


def is_end_of_output(tokens: list[int], output: list[int]) -> bool:
    """Whether the host is decoding all of that output, or all that its stream has yet to send."""
    if tokens is output:
        return True
    variables = call.f_locals if (call := completion_call()) else {}
    return (
        variables.get("completion_tokens") is output and variables.get("remaining_tokens") is tokens
    )


def after_each_sample(llm: Any, hook: Callable[[int], int]) -> None:
    """Passes each later token of the running `Llama.generate` through `hook`, in Python."""
    sampler = llm._sampler  # The host makes a new one for each call.
    sample = type(sampler).sample
    alive = weakref.proxy(sampler)
    sampler.sample = lambda *arguments: hook(sample(alive, *arguments))


def has_recurrent_state(llm: Any) -> bool:
    """Whether some layers keep a state from which a token cannot be taken back."""
    if hasattr(llm, "_is_hybrid"):
        return bool(llm._is_hybrid or llm._is_recurrent)
    return any(kind in key for key in llm.metadata for kind in (".ssm.", ".wkv.", ".shortconv."))


def decode(llm: Any, tokens: list[int]) -> NDArray[np.float32]:
    """Runs the tokens after the model's `n_tokens`. Returns the host's own buffer of logits."""
    start = llm.n_tokens
    llm._ctx.kv_cache_seq_rm(-1, start, -1)
    llm._batch.set_batch(batch=tokens, n_past=start, logits_all=True)
    llm._ctx.decode(llm._batch)
    llm.input_ids[start : start + len(tokens)] = tokens
    return np.ctypeslib.as_array(llm._ctx.get_logits(), (len(tokens), llm.n_vocab()))


def count_as_evaluated(llm: Any, logits: NDArray[np.float32]) -> None:
    """The rest of `Llama.eval`, for the next of the tokens that `decode` has run."""
    if llm._logits_all:
        llm.scores[llm.n_tokens] = logits
    llm.n_tokens += 1
