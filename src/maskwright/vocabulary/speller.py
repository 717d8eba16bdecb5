"""From bytes back to ordinary tokens."""

import re
from contextlib import suppress
from functools import cached_property, lru_cache

from maskwright.vocabulary.core import Vocabulary


class Speller:
    """Splits bytes into one vocabulary's tokens. It builds its table on first need."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def split(self, text: bytes) -> list[int]:
        """The tokenizer's own split where that serves, or else longest matches while any fit."""
        own = own_split(self._vocabulary, text)
        return self.longest_matches(text) if own is None else own

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """Each ordinary token's id, by its bytes."""
        tokens, special = self._vocabulary.tokens, self._vocabulary.special_token_ids
        return {text: token for token, text in enumerate(tokens) if text and token not in special}

    @cached_property
    def max_length(self) -> int:
        """The length in bytes of the longest ordinary token."""
        return max(map(len, self.ids), default=0)

    def longest_matches(self, text: bytes) -> list[int]:
        """The longest token at each place, as far into the text as any token fits."""
        tokens: list[int] = []
        start = 0
        while start < len(text):
            ends = range(min(len(text), start + self.max_length), start, -1)
            end = next((end for end in ends if text[start:end] in self.ids), None)
            if end is None:
                break
            tokens.append(self.ids[text[start:end]])
            start = end
        return tokens


shared_speller = lru_cache(maxsize=4)(Speller)


def spell(vocabulary: Vocabulary, text: bytes) -> list[int] | None:
    """Ordinary tokens that join to all of `text`, or None if `Speller` finds none."""
    tokens = shared_speller(vocabulary).split(text)
    return tokens if vocabulary.decode(tokens) == text else None


def own_split(vocabulary: Vocabulary, text: bytes) -> list[int] | None:
    """The tokenizer's split, if there is one and it spells exactly `text` in ordinary tokens."""
    if vocabulary.encode is None:
        return None
    # The text may start or end inside a character, or have one that no token spells.
    with suppress(ValueError):
        tokens = list(vocabulary.encode(text.decode()))
        # A tokenizer may normalise the text, or find a special token's spelling in it.
        if vocabulary.special_token_ids.isdisjoint(tokens) and vocabulary.decode(tokens) == text:
            return tokens
    return None


def spell_with_special(vocabulary: Vocabulary, text: bytes) -> list[int] | None:
    """As `spell`, but a special token stands for its own spelling. An EOS token never does."""
    pattern, ids = _special_spellings(vocabulary)
    tokens: list[int] = []
    for at, piece in enumerate(pattern.split(text)):
        run = [ids[piece]] if at % 2 else spell(vocabulary, piece)
        if run is None:
            return None
        tokens += run
    return tokens


@lru_cache(maxsize=4)
def _special_spellings(vocabulary: Vocabulary) -> tuple[re.Pattern[bytes], dict[bytes, int]]:
    special = vocabulary.special_token_ids.difference(vocabulary.eos_token_ids)
    ids = {vocabulary.tokens[token]: token for token in special if vocabulary.tokens[token]}
    longest_first = map(re.escape, sorted(ids, key=len, reverse=True))
    return re.compile(b"(%b)" % (b"|".join(longest_first) or b"(?!)")), ids
