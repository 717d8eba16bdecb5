"""Has a running completion of llama-cpp-python end where its sequence does, or raise.

A logits processor can do neither: it is called from C, which discards exceptions, and the host has
cut the text at a stop string before the processor sees the token. But the host calls its own
`detokenize` after each token and before it looks for stop strings, so that is where both happen.
"""

from collections.abc import Callable
from types import FrameType
from typing import Any

from maskwright.decoding import SequenceState
from maskwright.integrations.llama_cpp import seams
from maskwright.integrations.stand_ins import StandIn


class _Output(bytes):
    """An output's text, in which the host finds a stop string only where the sequence has ended."""

    has_stopped = False

    def __contains__(self, stop: object) -> bool:
        return self.has_stopped

    def index(self, *stop: Any) -> int:
        return len(self)


def watch_completion(
    completion: FrameType, llm: Any, follow: Callable[[list[int]], SequenceState]
) -> None:
    """`follow` moves the sequence to the end of the output's tokens, and raises if it fails."""
    written = seams.tokens_of(completion)
    start = len(written)  # After an empty prompt, the host puts its BOS token there.

    def detokenize(own: Callable[..., bytes], tokens: list[int], *args: Any, **more: Any) -> bytes:
        text = own(tokens, *args, **more)
        if not seams.is_end_of_output(tokens, written):
            return text
        sequence = follow(written[start:])
        output = _Output(text[: max(len(text) - sequence.cut_bytes, 0)])
        output.has_stopped = isinstance(sequence.stop_reason, str)
        return output

    StandIn.during(completion, llm, "detokenize", detokenize)
