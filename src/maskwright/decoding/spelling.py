"""From bytes to tokens, and from tokens to a row of a bitmask."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from maskwright.vocabulary import Vocabulary


def spell(vocabulary: Vocabulary, text: bytes) -> list[int] | None:
    """Ordinary tokens that join to `text`, the tokenizer's own if it has them. None if none do."""
    if vocabulary.encode is not None:
        with suppress(UnicodeDecodeError):
            tokens = vocabulary.encode(text.decode())
            if vocabulary.decode(tokens) == text:
                return tokens
    ids, tokens = _ordinary_ids(vocabulary), []
    while text:
        length = next((n for n in range(len(text), 0, -1) if text[:n] in ids), None)
        if length is None:
            return None
        tokens.append(ids[text[:length]])
        text = text[length:]
    return tokens


def bit_row(vocabulary: Vocabulary, tokens: Iterable[int]) -> NDArray[np.int32]:
    """A bitmask row that allows just these tokens."""
    bits = np.zeros(-(-vocabulary.size // 32) * 32, np.bool_)
    bits[list(tokens)] = True
    return np.packbits(bits, bitorder="little").view("<i4")


@lru_cache(maxsize=4)
def whole_row(vocabulary: Vocabulary) -> NDArray[np.int32]:
    """The row that allows every token, and no padding. Callers share it, so it is read-only."""
    row = bit_row(vocabulary, range(len(vocabulary.tokens)))
    row.flags.writeable = False
    return row


@lru_cache(maxsize=4)
def _ordinary_ids(vocabulary: Vocabulary) -> dict[bytes, int]:
    special = vocabulary.special_token_ids
    return {text: token for token, text in enumerate(vocabulary.tokens) if token not in special}
