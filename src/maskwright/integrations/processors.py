"""What the logits processors for transformers, llama.cpp and MLX share.

These hosts show a processor the tokens so far, and never say when a new output starts. The tokens
cannot tell: after the prompt "Rain is", "Rain is never" may be an output or the next prompt. So a
processor looks up the call stack for the host's generating function, and keeps its state in that
call. Only when it is called from elsewhere does it have to go by the tokens.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from types import FrameType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import allocate_bitmask
from maskwright.decoding import DecodingRules, ReasoningMarkers, RequestError, SequenceState
from maskwright.decoding.admission import budget_wish

_State = TypeVar("_State")


def host_calls(module: str, functions: Collection[str]) -> Iterator[FrameType]:
    """The running calls of these functions of a host's module, from the innermost out."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name in functions and frame.f_globals.get("__name__") == module:
            yield frame
        frame = frame.f_back


def state_in(call: FrameType, processor: object, start: Callable[[], _State]) -> _State:
    """A processor's state for one call of the host. It is made once, and freed with the call."""
    # A frame keeps extra keys in `f_locals` (PEP 667), and no variable can have this name.
    variables, key = call.f_locals, f"<maskwright {id(processor)}>"
    if key not in variables:
        variables[key] = start()
    state: _State = variables[key]
    return state


def require_variables(host: str, function: Any, names: Iterable[str]) -> None:
    """Raises `RuntimeError` unless a host's function exists, and has these local variables."""
    code = getattr(function, "__code__", None)
    if code is None or not {*code.co_varnames, *code.co_cellvars}.issuperset(names):
        raise unsupported(host)


def unsupported(host: str) -> RuntimeError:
    """The error for a version of a host that generates in a way that is not known here."""
    return RuntimeError(f"this version of {host} is not supported: see docs/hosts.md for the range")


class Sequences:
    """Makes the sequence for each output under one constraint."""

    def __init__(
        self,
        compiled: CompiledConstraint,
        stop_token_ids: Iterable[int],
        lead_in: bool | None,
        reasoning: ReasoningMarkers | None,
    ) -> None:
        if not hasattr(compiled, "matcher"):
            found = type(compiled).__name__
            raise TypeError(f"expected what Compiler.compile returns, not a {found}")
        self.compiled, self.vocabulary = compiled, compiled.vocabulary
        self._has_budget = budget_wish(compiled)
        self._rules = DecodingRules(
            stop_token_ids=[token for token in stop_token_ids if 0 <= token < self.vocabulary.size],
            lead_in=self.vocabulary.drops_leading_space if lead_in is None else lead_in,
            reasoning=reasoning,
            can_append=False,
        )

    def new(
        self, prompt: Sequence[int], max_tokens: int | None, stop: Sequence[str] = ()
    ) -> SequenceState:
        """`max_tokens` and `stop` are the host's. Raises `RuntimeError` if they cannot be met."""
        try:
            # The limit is the host's to enforce. A sequence that ended at it would force a stop
            # token, and a host that goes a little further would take that for a finished output.
            limit = max(max_tokens, 1) if self._has_budget and max_tokens is not None else None
            rules = replace(self._rules, max_tokens=limit, stop=stop)
            rules = rules.after_prompt(prompt, self.vocabulary)
            return SequenceState(self.vocabulary, self.compiled, rules, prompt=prompt)
        except RequestError as error:
            raise RuntimeError(f"the constraint failed: {error}") from None


class Generation:
    """One output of a host that decodes each sequence by itself."""

    def __init__(self, sequence: SequenceState, prompt: Sequence[int]) -> None:
        self.sequence = sequence
        self.prompt_length = len(prompt)
        self._prompt = list(prompt)

    def could_reach(self, tokens: Sequence[int]) -> bool:
        """Whether the tokens are the prompt, any start of the output so far, and one more."""
        known = self._prompt + self.sequence.tokens
        return len(tokens) > self.prompt_length and list(tokens[:-1]) == known[: len(tokens) - 1]

    def follow(self, output: Sequence[int]) -> None:
        """Move to the end of what the host has sampled. Raises `RuntimeError` for a failure."""
        sequence = self.sequence
        if not sequence.follow(output) and not sequence.is_finished:
            at = len(sequence.tokens)
            sequence.fail(f"token {output[at]} was sampled after {at} tokens, against the mask")
        raise_failure(sequence)

    def mask_after(self, output: Sequence[int], size: int) -> NDArray[np.int32]:
        """One row for a vocabulary of that size. Raises `RuntimeError` for a failure."""
        self.follow(output)
        mask = allocate_bitmask(1, size)
        self.sequence.fill_bitmask(mask)
        raise_failure(self.sequence)
        return mask


def raise_failure(sequence: SequenceState) -> None:
    """These hosts have no other way to tell an output that failed from one that finished."""
    if sequence.error is not None:
        raise RuntimeError(f"the constraint failed: {sequence.error}")
