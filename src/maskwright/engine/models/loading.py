"""Loads a model, and chooses the fastest way to run it that gives the model's own results."""

import logging
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM

from maskwright.engine.models.head import can_detach, detached
from maskwright.engine.models.interface import Chunk, LoadedModel, Logits, Runner
from maskwright.engine.models.linear import can_reorder, reordered
from maskwright.engine.models.packed import ATTENTION, PackedRunner
from maskwright.engine.models.separate import SeparateRunner
from maskwright.engine.models.tensors import are_close
from maskwright.engine.models.uncached import UncachedRunner

_log = logging.getLogger(__name__)

_LENGTH_FIELDS = ("max_position_embeddings", "max_seq_len", "seq_length", "context_length")


def load_model(
    name: str, width: int, device: str, dtype: str, revision: str | None = None
) -> LoadedModel:
    """The model of this name or in this folder. Its logits are cut to the first `width` tokens."""
    place = _device(device)
    if dtype == "auto" and place.type == "cpu":
        dtype = "float32"  # Few CPUs are fast in the half types that checkpoints come in.
    try:
        model: Any = AutoModelForCausalLM.from_pretrained(
            Path(name).expanduser() if name.startswith("~") else name,
            revision=revision,
            dtype=dtype if dtype == "auto" else getattr(torch, dtype),
        )
    except (SafetensorError, UnpicklingError, EOFError) as error:
        raise OSError(
            f"the weights of {name} cannot be read: a file may be cut short, or be a Git LFS "
            "pointer. Download them again"
        ) from error
    except RuntimeError as error:  # A damaged archive, weights of other shapes, or no memory.
        raise OSError(f"cannot load {name}: {error}") from error
    model.to(place).eval().requires_grad_(False)
    config = model.config.get_text_config()
    lengths = (getattr(config, field, None) for field in _LENGTH_FIELDS)
    return LoadedModel(make_runner(model, width), next((n for n in lengths if n and n > 0), None))


def make_runner(model: Any, width: int) -> Runner:
    """A runner that takes the model over. Each faster way is tried against the model's own."""
    try:
        separate = SeparateRunner(model, width)
    except NotImplementedError as error:
        _log.warning("%s, so it will be slow", error)
        return UncachedRunner(model, width)
    runner: Runner = separate
    expected = _trial(runner, width)
    if separate.is_attention_only and _can_pack(model):
        own_attention, has_plain_head = model.config._attn_implementation, can_detach(model)
        try:
            model.set_attn_implementation(ATTENTION)
            packed = PackedRunner(model, width)
            _check_close(_trial(packed, width), expected, model.dtype)
            runner = packed
        except Exception as error:
            _log.info("%s runs one sequence at a time: %s", type(model).__name__, error)
            model.set_attn_implementation(own_attention)
    layers = torch.nn.ModuleList([model])
    if isinstance(runner, PackedRunner) and has_plain_head:
        whole = runner.head
        try:
            with detached(model, width) as runner.head:
                _check_close(_trial(runner, width), expected, model.dtype)
            layers.append(runner.head)
        except Exception as error:
            _log.info("%s computes all of its logits: %s", type(model).__name__, error)
            runner.head = whole
    if can_reorder(model):
        try:
            with reordered(layers):
                _check_close(_trial(runner, width), expected, model.dtype)
        except Exception as error:
            _log.info("%s keeps torch's usual linear layers: %s", type(model).__name__, error)
    return runner


def _device(name: str) -> torch.device:
    if name == "auto":
        offered = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
        return offered or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(f"torch cannot use the device {name!r}: {reason}") from error


def _can_pack(model: Any) -> bool:
    """Rules out features that break packing only in long sequences, which `_trial` cannot see."""
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    # These rotary embeddings follow the longest sequence in a pass, so requests would interact.
    rope = str(getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None))
    return (
        model.is_backend_compatible()
        and layers <= {"full_attention", "sliding_attention"}
        and not getattr(config, "attention_chunk_size", None)
        and not getattr(config, "attn_temperature_tuning", None)
        and not any(kind in rope for kind in ("'dynamic'", "'longrope'"))
    )


def _trial(runner: Runner, width: int) -> Logits:
    """The logits of two short sequences, over two steps."""
    first, second = runner.new_cache(), runner.new_cache()
    tokens = [width * n // 11 for n in range(1, 11)]
    results = [
        *runner.run([Chunk(first, tokens[:4]), Chunk(second, tokens[4:7])]),
        *runner.run([Chunk(second, tokens[7:9], 2), Chunk(first, tokens[9:])]),
    ]
    rows = []
    for result in results:
        if isinstance(result, Exception):
            raise result
        rows.append(result)
    return np.concatenate(rows)


def _check_close(actual: Logits, expected: Logits, dtype: torch.dtype) -> None:
    if not are_close(actual, expected, dtype):
        raise ArithmeticError("its logits would change")
