"""A text with the places where its excerpts may start and end, as the kernel reads it."""

import hashlib
from array import array
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from maskwright import _kernel

# Bits above a code point. kernel/regex/suffix_automaton.hpp has the same.
_MAY_START = 1 << 21
_MAY_END = 1 << 22


class MarkedText:
    """`words` has 32 bits per character: its code point, and whether it can be first or last."""

    def __init__(self, words: bytes) -> None:
        self.words = words

    @classmethod
    def of(cls, text: str, spans: Sequence[tuple[int, int]]) -> "MarkedText":
        """The text, marked at the start and the end of each span."""
        words = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint32)
        words[[start for start, _ in spans]] |= _MAY_START
        words[[end - 1 for _, end in spans]] |= _MAY_END
        return cls(words.tobytes())

    @cached_property
    def automaton(self) -> _kernel.SuffixAutomaton:
        """Built when the kernel first asks, and then shared by all that quote the text."""
        return _kernel.SuffixAutomaton(self.words)

    def digest(self) -> tuple[int, ...]:
        """A 128-bit hash, as four words."""
        return tuple(array("I", hashlib.blake2b(self.words, digest_size=16).digest()))

    def __reduce__(self) -> tuple[type["MarkedText"], tuple[bytes]]:
        return MarkedText, (self.words,)

    def __str__(self) -> str:
        points = np.frombuffer(self.words, np.uint32) & (_MAY_START - 1)
        return points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
