"""All that depends on llama-cpp-python's version: where it generates, and its variables there."""

from importlib.util import find_spec
from types import FrameType
from typing import Any

from maskwright.integrations.processors import host_calls, require_variables

_HOST, _MODULE = "llama-cpp-python", "llama_cpp.llama"

LONGEST_DECODED = 32
"""The host decodes a token into a buffer of this many bytes, and drops one that does not fit."""


def check() -> None:
    """Raises `RuntimeError` if the installed version lacks anything that is read here."""
    if not find_spec("llama_cpp"):
        return
    from llama_cpp import Llama

    require_variables(_HOST, getattr(Llama, "generate", None), ["sample_idx"])
    require_variables(_HOST, getattr(Llama, "_create_completion", None), ["max_tokens"])


def generating_call() -> FrameType | None:
    """The running `Llama.generate`, which every kind of completion goes through."""
    return next(host_calls(_MODULE, ["generate"]), None)


def model_of(call: FrameType) -> Any:
    """The `Llama` that generates."""
    return call.f_locals["self"]


def settled_length(call: FrameType) -> int:
    """How many tokens precede the one being sampled. A processor is shown the drafts after them."""
    return int(call.f_locals["sample_idx"]) + 1


def max_tokens() -> int | None:
    """The running completion's token limit, which the host has already fitted to the context."""
    call = next(host_calls(_MODULE, ["_create_completion"]), None)
    return None if call is None else int(call.f_locals["max_tokens"])
