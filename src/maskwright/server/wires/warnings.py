"""Nothing that a client sends is dropped in silence: it is read, refused, or warned of."""

import re
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar, copy_context
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeVar

from maskwright.server.errors import ApiError

T = TypeVar("T")

_MOST_WARNINGS = 32
_MOST_UNKNOWN_KEYS = 64

_BOOKKEEPING = {
    # Who asks, and what it costs.
    *("user", "metadata", "client_metadata", "safety_identifier", "user_profile_id"),
    *("service_tier", "priority", "speed", "billing_policy", "inference_geo"),
    # How to cache, store and send.
    *("cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("prompt_cache_breakpoint", "store", "stream_options", "include_obfuscation"),
    *("eager_input_streaming", "prediction", "truncation", "spaces_between_special_tokens"),
    # What a client sends back from earlier replies.
    *("type", "id", "index", "status", "phase", "annotations", "citations", "caller", "agent"),
    *("parsed", "parsed_output", "parsed_arguments", "count", "max_model_len", "token_strs"),
}
"""Keys that OpenAI, Anthropic or vLLM define, and that ask nothing of the model's output."""

_CONSTRAINT_NAME = re.compile(
    r"schema|grammar|regex|ebnf|guided|structur|constraint|^(response|output)?(format|mimetype)$"
    r"|^response(model|type)$|^(choices?|json|jsonobject|jsonmode)$"
)
"""Matches, in `_folded` form, what other APIs and libraries call a constraint."""

_warnings: ContextVar[list[str]] = ContextVar("warnings")


def with_warnings(function: Callable[..., T], *arguments: Any) -> tuple[T, list[str]]:
    """The function's result, and all that was passed to `warn` while it ran."""
    context, warnings = copy_context(), list[str]()
    context.run(_warnings.set, warnings)
    return context.run(function, *arguments), warnings


def warn(place: str, reason: str) -> None:
    """Tell the client of a thing that has no effect. A reason is given once, at its first place."""
    warnings = _warnings.get([])
    if len(warnings) == _MOST_WARNINGS:
        warnings.append("there are more warnings, which are not shown")
    elif len(warnings) < _MOST_WARNINGS and not any(w.endswith(f": {reason}") for w in warnings):
        warnings.append(f"{place}: {reason}")


def leave_out_reasoning(place: str) -> None:
    """Warn of earlier reasoning that cannot be decrypted."""
    warn(place, "this reasoning is left out: it was encrypted for another key, server or run")


def last_given(values: Mapping[str, T | None]) -> T | None:
    """The value of a setting that has several names. Of two that differ, the later one holds."""
    given = [(name, value) for name, value in values.items() if value is not None]
    for name, value in given:
        if value != given[-1][1]:
            warn(name, f"this is ignored, since the request also has {given[-1][0]}")
    return given[-1][1] if given else None


def report_unknown(unknown: Mapping[str, Any], unset: Collection[str], place: str) -> None:
    """Warn of each key that nothing reads. `unset` has the known keys that the object lacks.

    A key that is a slip for one of those, or that holds a constraint, is a 400 instead: few clients
    show warnings, and the reply would look like the one that they asked for.
    """
    if len(unknown) > _MOST_UNKNOWN_KEYS:
        raise ApiError(f"{place or 'the request body'}: too many unknown keys", place or None)
    for key, value in unknown.items():
        if key in _BOOKKEEPING:
            continue
        param = f"{place}.{key[:80]}".lstrip(".")
        if meant := slip_for(key[:80], frozenset(unset)):
            raise ApiError(f'{param}: unknown key (did you mean "{meant}"?)', param)
        if _holds_constraint(key, value, depth=2):
            message = "this looks like a constraint, which goes in response_format or in "
            raise ApiError(f"{param} is not supported here: {message}structured_outputs", param)
        warn(param, f'the unknown key "{key[:80]}" is ignored')


@lru_cache(maxsize=256)
def slip_for(word: str, known: frozenset[str]) -> str | None:
    """The known word that this one is but for its case, its underscores or a typo."""
    by_folded = {_folded(name): name for name in known}
    close = get_close_matches(_folded(word), by_folded, n=1, cutoff=0.8)
    return by_folded[close[0]] if close else None


def _holds_constraint(key: str, value: Any, depth: int) -> bool:
    """It also looks inside, as for an `extra_body` that a client sent without unpacking it."""
    if value and _CONSTRAINT_NAME.search(_folded(key[:80])):
        return True
    inside = value.items() if depth and isinstance(value, dict) else ()
    return any(_holds_constraint(*entry, depth - 1) for entry in inside)


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
