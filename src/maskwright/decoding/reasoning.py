"""How a model marks its reasoning, and where in its tokens the reasoning ends.

The end marker is found in the bytes, however they were split into tokens. The masks and the reply's
text both take their boundary from `EndMarker.step`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from maskwright.decoding.rows import bit_row
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell

_FAMILIES = {"deepseek_r1": ("<think>", "</think>"), "qwen3": ("<think>", "</think>")}


@dataclass(frozen=True)
class ReasoningMarkers:
    """The texts that open and close a model's reasoning. `start` may be empty."""

    start: str
    end: str

    def __post_init__(self) -> None:
        if not (isinstance(self.start, str) and isinstance(self.end, str) and self.end):
            raise ValueError("the reasoning markers must be text, and the end marker not empty")

    @classmethod
    def named(cls, name: str) -> "ReasoningMarkers":
        """The markers of a model family, by the name of its reasoning parser in vLLM."""
        if name not in _FAMILIES:
            raise ValueError(f"unknown reasoning parser {name!r}: use {' or '.join(_FAMILIES)}")
        return cls(*_FAMILIES[name])

    def closed_in(self, prompt: Sequence[int], vocabulary: Vocabulary) -> bool:
        """Whether the prompt's last turn has already ended its reasoning.

        A special token that is no part of a marker starts a turn, so earlier turns do not count.
        """
        turn = len(prompt)
        while turn and not _is_silent(self, vocabulary, prompt[turn - 1]):
            turn -= 1
        _, end, after = vocabulary.decode(prompt[turn:]).rpartition(self.end.encode())
        return bool(end) and not (self.start and self.start.encode() in after)


class EndMarker:
    """The end marker in one vocabulary. A state is the count of its bytes that have just come."""

    def __init__(self, markers: ReasoningMarkers, vocabulary: Vocabulary) -> None:
        self._markers = markers
        self._vocabulary = vocabulary
        self._text = markers.end.encode()
        states = range(len(self._text))
        last_byte = self._text[-1]
        enders = [token for token, text in enumerate(vocabulary.tokens) if last_byte in text]

        self.overruns: list[NDArray[np.int32]] = [
            bit_row(vocabulary, (token for token in enders if self.step(state, token)[1]))
            for state in states
        ]
        """By state, the tokens that complete the marker and go on past it."""

        whole = next((token for token in enders if vocabulary.tokens[token] == self._text), None)
        self._next = [self._first_token(state, whole) for state in states]
        self.longest_run = max(len(self.run_from(state)) for state in states)

    def text_of(self, token: int) -> bytes:
        """What a token adds to the reasoning."""
        if _is_silent(self._markers, self._vocabulary, token):
            return b""
        return self._vocabulary.decode([token])

    def step(self, state: int, token: int) -> tuple[int | None, bytes]:
        """The state after a token, or None if it ends the reasoning, and its bytes past the end."""
        seen = self._text[:state] + self.text_of(token)
        _, found, after = seen.partition(self._text)
        if found:
            return None, after
        longest = min(len(seen), len(self._text) - 1)
        return next(n for n in range(longest, -1, -1) if seen.endswith(self._text[:n])), b""

    def run_from(self, state: int | None) -> list[int]:
        """The tokens that end the reasoning from this state."""
        run = []
        while state is not None:
            run.append(self._next[state])
            state, _ = self.step(state, run[-1])
        return run

    def _first_token(self, state: int, whole: int | None) -> int:
        if whole is not None and self.step(state, whole) == (None, b""):
            return whole
        if tokens := spell(self._vocabulary, self._text[state:]):
            return tokens[0]
        raise ValueError(f"the vocabulary cannot spell the end marker {self._markers.end!r}")


@lru_cache(maxsize=8)
def end_marker(markers: ReasoningMarkers, vocabulary: Vocabulary) -> EndMarker:
    """The shared `EndMarker`, since building one reads the whole vocabulary."""
    return EndMarker(markers, vocabulary)


def _is_silent(markers: ReasoningMarkers, vocabulary: Vocabulary, token: int) -> bool:
    if token not in vocabulary.special_token_ids:
        return False
    spelling = vocabulary.tokens[token]
    return spelling not in markers.start.encode() and spelling not in markers.end.encode()
