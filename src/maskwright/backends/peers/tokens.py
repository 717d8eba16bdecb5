"""The vocabulary as the peers see it.

Each peer is given one extra token, `end`, as its only stop token. It never reaches a caller: the
peer uses it to say that the output is complete, and our matcher handles the real stop tokens.
"""

from bisect import bisect_right
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from maskwright.languages.tokens import TokenNames
from maskwright.program.nodes import Tokens
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import Speller


class PeerTokens:
    """Tables that every constraint of one backend shares."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.end = len(vocabulary.tokens)
        self.words = self.end // 32 + 1
        """The width of the peer's masks, which have a bit for `end`."""
        special = vocabulary.special_token_ids
        self.texts = [b"" if i in special else text for i, text in enumerate(vocabulary.tokens)]
        """Each token's bytes, or none for a special token."""
        self.names = TokenNames(
            vocabulary.tokens, special, vocabulary.eos_token_ids, in_free_text=False
        )
        self._speller = Speller(vocabulary)

    def members(self, tokens: Tokens) -> list[int]:
        """The ids that a node allows, in ascending order."""
        if tokens.negated:
            return sorted(self._whole_texts.difference(tokens.ids))
        return sorted(token for token in tokens.ids if self.vocabulary.tokens[token])

    def split(self, text: bytes) -> list[int]:
        """Tokens that spell as much of `text` as ends on a whole character."""
        return self._speller.split(_whole_characters(text))

    def is_prefix(self, text: bytes) -> bool:
        """Whether some longer token starts with `text`."""
        index = bisect_right(self._sorted, text)
        return index < len(self._sorted) and self._sorted[index].startswith(text)

    def longest_allowed(self, words: NDArray[np.int32]) -> int:
        """The length in bytes of the longest token in a mask."""
        bits = np.unpackbits(words.view(np.uint8), count=self.end, bitorder="little")
        return int((self._lengths * bits).max(initial=0))

    @property
    def max_length(self) -> int:
        """The length in bytes of the longest token."""
        return self._speller.max_length

    @cached_property
    def _whole_texts(self) -> frozenset[int]:
        texts = enumerate(self.texts)
        return frozenset(token for token, text in texts if text and _whole_characters(text) == text)

    @cached_property
    def _sorted(self) -> list[bytes]:
        return sorted(self._speller.ids)

    @cached_property
    def _lengths(self) -> NDArray[np.int32]:
        return np.fromiter(map(len, self.texts), np.int32, self.end)


def _whole_characters(text: bytes) -> bytes:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return text[: error.start]
    return text
