"""The lead-in space: a space at the very start of an answer, which is no part of its value.

A base model answers "Capital:" with " Paris", and SentencePiece starts every text with a space
that its decoder drops. A first token that starts with a space therefore stands for the rest of its
bytes, and the matcher is given those as other tokens.
"""

from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import shared_speller


@dataclass(frozen=True)
class SpacedTokens:
    """The tokens of one vocabulary that start with a space."""

    ids: NDArray[np.intp]
    remainders: dict[int, list[int]]
    """Tokens that spell each one without its space. It is left out if there are none."""
    spellable: NDArray[np.intp]
    """Those whose remainder is not empty."""
    heads: NDArray[np.intp]
    """For each of `spellable`, the first token of its remainder."""
    is_single: NDArray[np.bool_]
    """For each of `spellable`, whether that token is all of the remainder."""
    bare_spaces: list[int]


@lru_cache(maxsize=4)
def spaced_tokens(vocabulary: Vocabulary) -> SpacedTokens:
    """The shared table, since building one reads the whole vocabulary."""
    speller, texts = shared_speller(vocabulary), vocabulary.tokens
    special = vocabulary.special_token_ids
    ids = [token for token, text in enumerate(texts) if text[:1] == b" " and token not in special]
    remainders = {}
    for token in ids:
        pieces = speller.longest_matches(texts[token][1:])
        if sum(len(texts[piece]) for piece in pieces) == len(texts[token]) - 1:
            remainders[token] = pieces
    spellable = [token for token, pieces in remainders.items() if pieces]
    return SpacedTokens(
        np.array(ids, np.intp),
        remainders,
        np.array(spellable, np.intp),
        np.array([remainders[token][0] for token in spellable], np.intp),
        np.array([len(remainders[token]) == 1 for token in spellable], np.bool_),
        [token for token, pieces in remainders.items() if not pieces],
    )


def without_lead_in(vocabulary: Vocabulary, token: int, stops: frozenset[int]) -> list[int] | None:
    """What the matcher is given for an output's first token, or None if no tokens spell that."""
    is_text = 0 <= token < len(vocabulary.tokens) and token not in vocabulary.special_token_ids
    if not is_text or token in stops or not vocabulary.tokens[token].startswith(b" "):
        return [token]
    pieces = spaced_tokens(vocabulary).remainders.get(token)
    return pieces if pieces is not None and stops.isdisjoint(pieces) else None


_first_rows: WeakKeyDictionary[CompiledConstraint, tuple[frozenset[int], NDArray[np.int32]]]
_first_rows = WeakKeyDictionary()


def first_row(
    compiled: CompiledConstraint, vocabulary: Vocabulary, stops: frozenset[int]
) -> NDArray[np.int32]:
    """The mask at the start of an output, if a lead-in space may come first. Callers share it."""
    known = _first_rows.get(compiled)
    if known is None or known[0] != stops:
        known = _first_rows[compiled] = stops, _first_row(compiled, vocabulary, stops)
    return known[1]


def _first_row(
    compiled: CompiledConstraint, vocabulary: Vocabulary, stops: frozenset[int]
) -> NDArray[np.int32]:
    spaced, matcher = spaced_tokens(vocabulary), compiled.matcher(stops)
    mask = np.empty((1, -(-vocabulary.size // 32)), np.int32)
    matcher.fill_bitmask(mask, 0)
    allowed = np.unpackbits(mask[0].view(np.uint8), bitorder="little").view(np.bool_)
    may_stop = allowed[list(stops)]
    allowed[list(stops)] = False

    starts_well = allowed[spaced.heads]
    allowed[spaced.ids] = False
    allowed[spaced.bare_spaces] = True
    allowed[spaced.spellable[starts_well & spaced.is_single]] = True
    for token in spaced.spellable[starts_well & ~spaced.is_single].tolist():
        pieces = spaced.remainders[token]
        allowed[token] = stops.isdisjoint(pieces) and matcher.validate(pieces) == len(pieces)
    allowed[list(stops)] = may_stop
    return np.packbits(allowed, bitorder="little").view("<i4")
