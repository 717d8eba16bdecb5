"""All that depends on mlx-lm's version: where it generates, and its variables there."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import CellType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from maskwright.integrations.processors import host_calls, require_variables, state_in, unsupported

_HOST, _MODULE = "mlx-lm", "mlx_lm.generate"
_SINGLE = ("generate_step", "speculative_generate_step")

_State = TypeVar("_State")


def check() -> None:
    """Raises `RuntimeError` if the installed version lacks anything that is read here."""
    if not find_spec("mlx_lm"):
        return
    module = import_module(_MODULE)
    for name in _SINGLE:
        require_variables(_HOST, getattr(module, name, None), ["max_tokens"])


def state_of_sequence(
    processor: object,
    batched: WeakKeyDictionary[Any, _State],
    start: Callable[[int | None], _State],
) -> _State | None:
    """A processor's state for the sequence being sampled, or None if mlx-lm is not the caller.

    `start` makes a state from the sequence's token limit. `batched` holds those of batches, whose
    sequences have no call of their own, and are known by their token buffers.
    """
    if (single := next(host_calls(_MODULE, _SINGLE), None)) is not None:
        return state_in(single, processor, lambda: start(_limit(single.f_locals["max_tokens"])))
    if (call := next(host_calls(_MODULE, ["_step"]), None)) is None:
        return None
    try:
        batch, at = call.f_locals["self"], call.f_locals["e"]
        sequence, max_tokens = batch._token_context[at], batch.max_tokens[at]
    except (KeyError, AttributeError):
        raise unsupported(_HOST) from None
    if sequence not in batched:
        batched[sequence] = start(_limit(max_tokens))
    return batched[sequence]


def whole_prompt() -> list[int]:
    """The running `stream_generate`'s prompt, of which a processor may be shown the end only."""
    call = next(host_calls(_MODULE, ["stream_generate"]), None)
    return [] if call is None else list(call.f_locals["prompt"].tolist())


def model_variable() -> CellType | None:
    """The running `generate_step`'s own `model`. None in a batch, and with a draft model."""
    if (call := next(host_calls(_MODULE, ["generate_step"]), None)) is None:
        return None
    try:
        forward = call.f_locals["_model_call"]
        cell: CellType = forward.__closure__[forward.__code__.co_freevars.index("model")]
    except (KeyError, ValueError):
        raise unsupported(_HOST) from None
    return cell


def _limit(max_tokens: int) -> int | None:
    return max_tokens if max_tokens >= 0 else None
