"""What the logits processors for transformers, llama.cpp and MLX share.

These hosts show a processor the tokens so far, and never say when a new output starts. The tokens
cannot tell: after the prompt "Rain is", "Rain is never" may be an output or the next prompt. So a
processor looks up the call stack for the host's generating function, and keeps its state in that
call. Only when it is called from elsewhere does it have to go by the tokens.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import allocate_bitmask
from maskwright.compiler.compiled import Compiled
from maskwright.constraints.request_fields import finishes_within_budget
from maskwright.decoding.budget_cursor import BudgetCursor
from maskwright.decoding.cursor import Cursor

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


class Cursors:
    """Makes the cursor for each output under one constraint."""

    def __init__(
        self, compiled: CompiledConstraint, stop_token_ids: Iterable[int], lead_in: bool | None
    ) -> None:
        if not hasattr(compiled, "matcher"):
            found = type(compiled).__name__
            raise TypeError(f"expected what Compiler.compile returns, not a {found}")
        self.compiled = compiled
        self._stop_token_ids = tuple(stop_token_ids)
        self._lead_in = compiled.vocabulary.drops_leading_space if lead_in is None else lead_in
        source = compiled._constraint if isinstance(compiled, Compiled) else None
        self.has_budget = finishes_within_budget(source)

    def new(self, max_tokens: int | None) -> Cursor:
        """`max_tokens` is the host's limit on this output, if it has one."""
        if self.has_budget and max_tokens is not None:
            return BudgetCursor(self.compiled, self._stop_token_ids, max_tokens=max_tokens)
        return Cursor(self.compiled, self._stop_token_ids, lead_in=self._lead_in)


class Generation:
    """One output of a host that decodes each sequence by itself."""

    def __init__(self, cursor: Cursor, prompt: Sequence[int]) -> None:
        self.cursor = cursor
        self.prompt_length = len(prompt)
        self._prompt = list(prompt)

    def could_reach(self, tokens: Sequence[int]) -> bool:
        """Whether the tokens are the prompt, any start of the output so far, and one more."""
        known = self._prompt + self.cursor.tokens
        return len(tokens) > self.prompt_length and list(tokens[:-1]) == known[: len(tokens) - 1]

    def mask_after(self, output: Sequence[int], width: int) -> NDArray[np.int32]:
        """One row for logits of that width. If the cursor has an error, it allows stops only."""
        cursor = self.cursor
        # A host that looks ahead or drafts asks for masks beyond the stop token too.
        if not (cursor.follow(output) or cursor.is_finished or cursor.error):
            at = len(cursor.tokens)
            cursor.fail(f"token {output[at]} was sampled after {at} tokens, against the mask")
        mask = allocate_bitmask(1, max(width, cursor.vocabulary.size))
        cursor.fill(mask)
        return mask
