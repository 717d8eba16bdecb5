"""Drafts for transformers' greedy search and sampling: see `integrations.lookahead`.

Its own assisted generation draws other random numbers, and looks for stop strings once a pass.
"""

from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from maskwright.decoding import SequenceState
from maskwright.integrations.lookahead import MOST_DRAFTS, Lookahead
from maskwright.integrations.stand_ins import StandIn

_CACHE_NAMES = ("cache", "past_key_values")
_POSITIONS = ("position_ids", "cache_position")
_EXTENDED = ("input_ids", "attention_mask", *_POSITIONS)

_Pass = tuple[Any, list[dict[str, Any]]]
"""The model's outputs, and the state in which it left each layer's cache."""


def start_drafting(call: FrameType, sequence: SequenceState) -> None:
    """Draft in this running `_sample` of one row, if its cache can take drafts back."""
    model, arguments = call.f_locals["self"], call.f_locals["model_kwargs"]
    cache = next((arguments[name] for name in _CACHE_NAMES if name in arguments), None)
    layers = getattr(cache, "layers", [])
    if layers and all(map(_can_rewind, layers)) and not getattr(cache, "offloading", False):
        StandIn.during(call, model, "forward", _Forward(model, cache, sequence))


def _can_rewind(layer: Any) -> bool:
    is_window = type(layer) is DynamicSlidingWindowLayer and hasattr(layer, "record_past")
    return type(layer) is DynamicLayer or is_window


class _Forward:
    """Stands in for the model in one output. Between its calls, the cache holds no drafts."""

    def __init__(self, model: Any, cache: Any, sequence: SequenceState) -> None:
        self._cache = cache
        self._lookahead: Lookahead[_Pass] = Lookahead(sequence, model)

    def __call__(self, original: Callable[..., Any], *args: Any, **inputs: Any) -> Any:
        is_ours = any(inputs.get(name) is self._cache for name in _CACHE_NAMES)
        if args or not is_ours or not _is_plain_step(inputs):
            return original(*args, **inputs)
        (outputs, states), ahead = self._lookahead.step(
            int(inputs["input_ids"]), MOST_DRAFTS, lambda ids: self._run(original, inputs, ids)
        )
        for layer, state in zip(self._cache.layers, states, strict=True):
            own = {"record_past": layer.record_past} if layer.is_sliding else {}
            vars(layer).update(state)
            if ahead or layer.is_sliding:
                layer.crop(-ahead)
            vars(layer).update(own)
        logits = outputs.logits[:, : outputs.logits.shape[1] - ahead]
        return type(outputs)(**{**outputs, "logits": logits})

    def _run(self, forward: Callable[..., Any], inputs: dict[str, Any], tokens: list[int]) -> _Pass:
        inputs = inputs | {"input_ids": inputs["input_ids"].new_tensor([tokens])}
        if (mask := inputs.get("attention_mask")) is not None:
            inputs["attention_mask"] = torch.cat([mask, mask.new_ones(1, len(tokens) - 1)], 1)
        for name in _POSITIONS:
            if (first := inputs.get(name)) is not None:
                inputs[name] = first + torch.arange(len(tokens), device=first.device)
        if "logits_to_keep" in inputs:
            inputs["logits_to_keep"] = len(tokens)

        windows = [one for one in self._cache.layers if one.is_sliding and not one.record_past]
        for layer in windows:  # What slides out of a window has to come back if a draft is wrong.
            layer.record_past = True
        outputs = forward(**inputs)
        outputs.logits[0, -1, 0].item()  # Waits for the device, so that the pass can be timed.
        states = [vars(layer).copy() for layer in self._cache.layers]
        for layer in windows:
            layer.record_past = False
        return outputs, states


def _is_plain_step(inputs: dict[str, Any]) -> bool:
    """Whether it takes one token and gives its logits, with nothing else that is per token."""
    mask = inputs.get("attention_mask")
    return (
        inputs.get("input_ids") is not None
        and inputs["input_ids"].numel() == 1
        and (mask is None or getattr(mask, "ndim", 0) == 2)
        and all(name in _EXTENDED for name, value in inputs.items() if torch.is_tensor(value))
        and not any(name.startswith("output_") and value for name, value in inputs.items())
    )
