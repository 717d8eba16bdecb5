"""Has a running completion of llama-cpp-python end where its sequence does, or raise.

A logits processor can do neither: it is called from C, which discards exceptions, and the host has
cut the text at a stop string before the processor sees the token. But the host calls its own
`detokenize` after each token and before it looks for stop strings, so that is where both happen.
"""

import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from maskwright.decoding import SequenceState
from maskwright.integrations.llama_cpp import seams
from maskwright.integrations.processors import state_in


class _Output(bytes):
    """An output's text, in which the host finds a stop string only where the sequence has ended."""

    has_stopped = False

    def __contains__(self, stop: object) -> bool:
        return self.has_stopped

    def index(self, *stop: Any) -> int:
        return len(self)


class _Lifetime:
    """Kept among a call's variables, so that it is freed with them."""


class CompletionWatch:
    """Stands in for `llm.detokenize` until the completion's call is over.

    `follow` moves the sequence to the end of the output's tokens, and raises if it has failed.
    """

    def __init__(
        self, completion: FrameType, llm: Any, follow: Callable[[list[int]], SequenceState]
    ) -> None:
        self._tokens, self._follow = seams.tokens_of(completion), follow
        self._own = vars(llm).get("detokenize")
        if isinstance(self._own, CompletionWatch):  # An abandoned stream has left it there.
            self._own = self._own._own
        self._original = self._own or type(llm).detokenize.__get__(llm)
        self._llm = llm
        llm.detokenize = self
        weakref.finalize(state_in(completion, self, _Lifetime), self.remove)

    def __call__(self, tokens: list[int], *args: Any, **kwargs: Any) -> bytes:
        text: bytes = self._original(tokens, *args, **kwargs)
        if not seams.is_end_of_output(tokens, self._tokens):
            return text
        try:
            sequence = self._follow(self._tokens)
        except BaseException:  # Its traceback would keep the call alive.
            self.remove()
            raise
        output = _Output(text[: max(len(text) - sequence.cut_bytes, 0)])
        output.has_stopped = isinstance(sequence.stop_reason, str)
        return output

    def remove(self) -> None:
        """Leave the model as it was found."""
        if vars(self._llm).get("detokenize") is self:
            del self._llm.detokenize
            if self._own is not None:
                self._llm.detokenize = self._own
