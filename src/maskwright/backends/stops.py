"""A matcher's stop tokens, which are the same on every backend."""

from collections.abc import Iterable
from operator import index

from maskwright.vocabulary import Vocabulary


def stop_tokens(vocabulary: Vocabulary, requested: Iterable[int]) -> list[int]:
    """The EOS ids, then the requested ones. Raises `ValueError` for an id out of range."""
    stops = [*vocabulary.eos_token_ids, *map(index, requested)]
    for token in stops:
        if not 0 <= token < vocabulary.size:
            raise ValueError(
                f"the stop token {token} is outside the vocabulary of {vocabulary.size} tokens"
            )
    return stops
