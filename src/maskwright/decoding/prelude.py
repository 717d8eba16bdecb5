"""What comes before the answer of a model that reasons: its markers, and the reasoning itself."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskwright.decoding.cursor import Cursor
from maskwright.decoding.marker_tokens import LONGEST_GAP, MarkerTokens
from maskwright.decoding.rows import bit_row, has_token, whole_row


class Phase(Enum):
    """Where a sequence stands."""

    OPENING = auto()
    """The model may yet write the start marker, or answer at once."""
    REASONING = auto()
    GAP = auto()
    """The reasoning has ended, and whitespace may come before a constrained answer."""
    ANSWER = auto()


class Written(NamedTuple):
    """The text that one token has settled."""

    reasoning: bytes = b""
    answer: bytes = b""


class Prelude:
    """One sequence's way to its answer. `cursor` is None for a free output.

    It is given no stop tokens. `copy.copy` makes an independent copy.
    """

    def __init__(self, markers: MarkerTokens, is_opened: bool) -> None:
        self.markers = markers
        self.phase = Phase.REASONING if is_opened or not markers.start else Phase.OPENING
        self.held = b""
        """The text of the opening or of the gap so far, or reasoning that may start a marker."""
        self.may_be_answer = self.phase is Phase.OPENING
        """Whether the answer can go on from here. While opening, the cursor has taken `held`."""
        self._skipped = 0
        """The bytes of whitespace in the opening that the constraint did not take."""

    def fill(self, mask: NDArray[np.int32], row: int, cursor: Cursor | None) -> None:
        """Overwrite one row with the tokens that may come next."""
        markers, words = self.markers, mask[row]
        if self.phase is Phase.REASONING:
            words[:] = self.reasoning_row(cursor)
            return
        if not self.may_be_answer:
            words[:] = 0
        elif cursor is None:
            words[:] = whole_row(markers.vocabulary)
        else:
            cursor.fill(mask, row)
        if self.phase is Phase.GAP:
            if cursor is None or not cursor.narrows or cursor.has_spare_token:
                words |= markers.gap_rows[len(self.held)]
        else:
            words |= bit_row(markers.vocabulary, markers.openers(self.held.lstrip()))
            if not self.held.strip():
                words |= markers.gap_rows[self._skipped]

    def reasoning_row(self, cursor: Cursor | None) -> NDArray[np.int32]:
        """The tokens that may come next in the reasoning."""
        whole = whole_row(self.markers.vocabulary)
        return whole if cursor is None else self.markers.reasoning_row(self.held)

    def advance(self, token: int, text: bytes, cursor: Cursor | None) -> Written | None:
        """Take one token, whose text as part of an answer is `text`. None changes nothing."""
        if self.phase is Phase.REASONING:
            return self._reason(self.markers.text_of(token), cursor)
        is_answer = self.may_be_answer and (cursor is None or cursor.accept(token))
        if self.phase is Phase.OPENING:
            return self._open(token, text, cursor, is_answer)
        if is_answer:
            self._enter(Phase.ANSWER)
            return Written(answer=text)
        if not self.is_gap(token) or not (cursor is None or cursor.has_spare_token):
            return None
        self.held += text
        return Written()

    def is_gap(self, token: int) -> bool:
        """Whether the token is whitespace that fits between the reasoning and the answer."""
        return self.phase is Phase.GAP and has_token(self.markers.gap_rows[len(self.held)], token)

    def unsettled(self) -> Written:
        """What the held bytes are if nothing more comes."""
        if self.phase is Phase.GAP:
            return Written()
        return Written(answer=self.held) if self.may_be_answer else Written(self.held)

    def _open(self, token: int, text: bytes, cursor: Cursor | None, fits: bool) -> Written | None:
        markers = self.markers
        piece = markers.vocabulary.decode([token])
        if not fits and not self.held.strip():
            if has_token(markers.gap_rows[self._skipped], token):  # GLM writes "\n<think>".
                self._skipped += len(piece)
                return Written()
            piece = piece.lstrip()
        if not fits and token not in markers.openers(self.held.lstrip()):
            return None
        seen = self.held + piece
        opening = seen.lstrip()
        if opening.startswith(markers.start):
            self._restart(Phase.REASONING, cursor)
            return self._reason(opening.removeprefix(markers.start), cursor) or Written()
        if opening and opening == markers.answer_start:
            self._restart(Phase.ANSWER if cursor is None else Phase.GAP, cursor)
            return Written()
        is_partial = markers.start.startswith(opening) or markers.answer_start.startswith(opening)
        if is_partial and len(seen) - len(opening) <= LONGEST_GAP:
            self.held, self.may_be_answer = seen, fits
            return Written()
        answer = self.held + text
        self._enter(Phase.ANSWER)
        return Written(answer=answer)

    def _reason(self, text: bytes, cursor: Cursor | None) -> Written | None:
        scanned = self.markers.scan(self.held, text)
        if scanned.marker is None:
            self.held = scanned.held
            return Written(scanned.reasoning)
        if cursor is None:
            self._enter(Phase.ANSWER)
            return Written(scanned.reasoning, scanned.overrun)
        if self.markers.overshoots(scanned):
            return None
        if scanned.marker == self.markers.end:
            self._enter(Phase.GAP, scanned.overrun)
            return Written(scanned.reasoning)
        cursor.restart(self.markers.call_tokens[scanned.marker])
        self._enter(Phase.ANSWER)
        return Written(scanned.reasoning, scanned.marker)

    def _restart(self, phase: Phase, cursor: Cursor | None) -> None:
        """What looked like the start of the answer was a marker."""
        if cursor is not None:
            cursor.restart()
        self._enter(phase)

    def _enter(self, phase: Phase, held: bytes = b"") -> None:
        self.phase, self.held, self.may_be_answer = phase, held, phase is not Phase.REASONING
