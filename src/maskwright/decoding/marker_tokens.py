"""Reasoning markers in the tokens of one vocabulary.

Markers are found in the bytes, however those were split into tokens. The masks and the reply's text
both take their boundaries from here.
"""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskwright.decoding.reasoning import ReasoningMarkers
from maskwright.decoding.rows import bit_row, whole_row
from maskwright.decoding.text_search import TextSearch
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell_with_special

LONGEST_GAP = 8
"""How many bytes of whitespace may stand between a marker and what follows it."""


class Scanned(NamedTuple):
    """Some more reasoning, split where a marker stands in it."""

    reasoning: bytes
    held: bytes = b""
    """If it goes on, its last bytes, which may be the start of a marker."""
    marker: bytes | None = None
    overrun: bytes = b""
    """What the token holds after the marker."""


class MarkerTokens:
    """Any number of sequences may share it. `calls` are the call starts that end the reasoning."""

    def __init__(
        self,
        markers: ReasoningMarkers,
        vocabulary: Vocabulary,
        calls: tuple[str, ...],
        allows_gap: bool,
    ) -> None:
        self.markers, self.vocabulary = markers, vocabulary
        self._longest_gap = LONGEST_GAP if allows_gap else 0
        self.start, self.end = markers.start.encode(), markers.end.encode()
        self.answer_start = markers.answer_start.encode()
        self._end_tokens = self._spell(self.end)
        self.call_tokens = {call.encode(): self._spell(call.encode()) for call in calls}
        special = vocabulary.special_token_ids
        self._silent = {token for token in special if markers.is_foreign(token, vocabulary)}
        endings = [self.end, *self.call_tokens]
        self._search = TextSearch(endings)

        self._leads = frozenset(self._holding({ending[:1] for ending in endings}))
        self._notable = frozenset[int](), self._leads
        self._tails = self._holding({ending[-1:] for ending in endings})
        self._reasoning_rows: dict[bytes, NDArray[np.int32]] = {}
        self._openers: dict[bytes, frozenset[int]] = {}
        self.longest_run = max(len(self.run_from(self.end[:n])) for n in range(len(self.end)))
        self.reasoning_row(b"")
        self.openers(b"")

        whitespace = (token for token, text in enumerate(vocabulary.tokens) if _is_blank(text))
        lengths = {token: len(vocabulary.tokens[token]) for token in set(whitespace) - special}
        self.gap_rows = [
            bit_row(
                vocabulary,
                (token for token in lengths if used + lengths[token] <= self._longest_gap),
            )
            for used in range(LONGEST_GAP + 1)
        ]
        """By the bytes of the gap so far, the whitespace tokens that still fit in it."""

    def text_of(self, token: int) -> bytes:
        """What a token adds to the reasoning."""
        return b"" if token in self._silent else self.vocabulary.decode([token])

    def notable(self, stops: frozenset[int]) -> frozenset[int]:
        """The stop tokens, and those that can start a marker. No other one needs scanning."""
        last = self._notable
        if last[0] != stops:
            last = self._notable = stops, self._leads | stops
        return last[1]

    def scan(self, held: bytes, text: bytes) -> Scanned:
        """Read more reasoning, after the bytes that the last scan held back."""
        seen = held + text
        held, found = self._search.step(held, text) if text else (held, [])
        if not found:
            return Scanned(seen[: len(seen) - len(held)], held)
        start, end = min(found, key=lambda span: span[1])
        return Scanned(seen[:start], b"", seen[start:end], seen[end:])

    def overshoots(self, scanned: Scanned) -> bool:
        """Whether a token runs past its marker and into the answer, where no constraint saw it."""
        is_gap = scanned.marker == self.end and _is_blank(scanned.overrun)
        return bool(scanned.overrun) and not (is_gap and len(scanned.overrun) <= self._longest_gap)

    def reasoning_row(self, held: bytes) -> NDArray[np.int32]:
        """The tokens that may follow `held` before a constrained answer: all that stop short."""
        if held not in self._reasoning_rows:
            endings = [self.end, *self.call_tokens]
            texts = self.vocabulary.tokens
            near = (at for at in self._tails if any(end in held + texts[at] for end in endings))
            barred = (at for at in near if self.overshoots(self.scan(held, self.text_of(at))))
            row = whole_row(self.vocabulary) & ~bit_row(self.vocabulary, barred)
            self._reasoning_rows[held] = row
        return self._reasoning_rows[held]

    def openers(self, written: bytes) -> frozenset[int]:
        """The tokens that go on with `start` or `answer_start`, of which `written` has come.

        The first token may hold a space before the marker.
        """
        if written not in self._openers:
            self._openers[written] = frozenset(
                token
                for marker in (self.start, self.answer_start)
                if marker and marker.startswith(written)
                for space in ([b""] if written else [b"", b" "])
                for token in self._continuing(space, marker[len(written) :], marker == self.start)
            )
        return self._openers[written]

    def run_from(self, held: bytes) -> list[int]:
        """The tokens that end the reasoning after `held`."""
        written = max(n for n in range(len(self.end)) if held.endswith(self.end[:n]))
        own = self._end_tokens
        starts = list(accumulate((len(self.vocabulary.tokens[token]) for token in own), initial=0))
        if written in starts:
            return own[starts.index(written) :]
        # The model knows the marker by these tokens, and not by the same text spelled out.
        is_fixed = len(own) == 1 or not self.vocabulary.special_token_ids.isdisjoint(own)
        return own.copy() if is_fixed else self._spell(self.end[written:])

    def _continuing(self, space: bytes, rest: bytes, may_overrun: bool) -> list[int]:
        texts, special = self.vocabulary.tokens, self.vocabulary.special_token_ids
        first = (spell_with_special(self.vocabulary, rest) or [])[:1]
        if not first or first[0] in special or texts[first[0]] == self.start:
            return [] if space else first  # The model knows this token, and would not spell it out.
        whole = space + rest
        return [
            token
            for token in self._holding({rest[:1]})
            if token not in special
            and texts[token].startswith(space + rest[:1])
            and (whole.startswith(texts[token]) or (may_overrun and texts[token].startswith(whole)))
        ]

    def _holding(self, some_bytes: set[bytes]) -> list[int]:
        texts = self.vocabulary.tokens
        return [at for byte in some_bytes for at, text in enumerate(texts) if byte[0] in text]

    def _spell(self, text: bytes) -> list[int]:
        if tokens := spell_with_special(self.vocabulary, text):
            return tokens
        raise ValueError(
            f"the vocabulary cannot spell the marker {text.decode(errors='replace')!r}"
        )


def _is_blank(text: bytes) -> bool:
    """JSON's whitespace only, since some hosts leave the gap in front of the answer."""
    return bool(text) and not text.strip(b" \t\n\r")


def marker_tokens(
    markers: ReasoningMarkers, vocabulary: Vocabulary, calls: tuple[str, ...], allows_gap: bool
) -> MarkerTokens:
    """The shared `MarkerTokens`, since building one reads the whole vocabulary."""
    return _shared(markers.texts, markers, vocabulary, calls, allows_gap)


@lru_cache(maxsize=8)
def _shared(
    texts: tuple[str, ...],
    markers: ReasoningMarkers,
    vocabulary: Vocabulary,
    calls: tuple[str, ...],
    allows_gap: bool,
) -> MarkerTokens:
    """`texts` completes the key, since markers compare by their start and end alone."""
    return MarkerTokens(markers, vocabulary, calls, allows_gap)
