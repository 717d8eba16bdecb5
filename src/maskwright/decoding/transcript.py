"""A sequence's text as a stream, split into reasoning and answer.

Text is handed out only once it is final: bytes that may yet turn out to be part of a start marker,
of a stop string or of a character are held back.
"""

import codecs
import copy
from dataclasses import dataclass

from maskwright.decoding.prelude import Written
from maskwright.decoding.rules import DecodingRules
from maskwright.decoding.text_search import TextSearch


@dataclass(frozen=True)
class Delta:
    """The text that has become final since it was last read."""

    text: str = ""
    reasoning: str = ""


TranscriptMark = tuple[int, int, bytes, bool]


class Transcript:
    """Takes bytes, and gives out text. With `drops_space`, the answer's lead-in is left out."""

    def __init__(self, rules: DecodingRules, drops_space: bool) -> None:
        stops = [text.encode(errors="surrogatepass") for text in rules.stop]
        self._stops = TextSearch(stops) if stops else None
        repeats_start = rules.reasoning is not None and rules.reasoning_opened
        self._start = rules.reasoning.start.encode() if rules.reasoning and repeats_start else b""
        """A start marker that the model may write again, though the prompt has it."""
        self._drops_space = drops_space
        self._reasoning, self._answer = bytearray(), bytearray()
        self._reasoning_read = self._answer_read = 0
        self._held = b""
        """The end of the answer, as far as it could grow into a stop string."""
        self.cut_bytes = 0
        """How many of the answer's last bytes a stop string has taken off."""

    def fork(self) -> "Transcript":
        """An independent copy."""
        twin = copy.copy(self)
        twin._reasoning, twin._answer = self._reasoning.copy(), self._answer.copy()
        return twin

    def mark(self) -> TranscriptMark:
        """Where it stands, for `restore`."""
        return len(self._reasoning), len(self._answer), self._held, self._drops_space

    def restore(self, mark: TranscriptMark) -> None:
        """Go back to a mark. Call `settle_reads` once the text that stays has been added again."""
        reasoning, answer, self._held, self._drops_space = mark
        del self._reasoning[reasoning:], self._answer[answer:]
        self.cut_bytes = 0

    def settle_reads(self) -> None:
        """After a step back, the next `read` goes on from the end of the text that is left."""
        self._reasoning_read = min(self._reasoning_read, len(self._reasoning))
        self._answer_read = min(self._answer_read, len(self._answer))

    @property
    def watched_bytes(self) -> bytes | None:
        """Text without these bytes completes no stop string. None if one is under way."""
        return None if self._held else b"" if self._stops is None else self._stops.first_bytes

    @property
    def answer(self) -> str:
        """All of the answer so far, less a last character that is not whole."""
        whole = self._answer[: len(self._answer) - self.cut_bytes]
        return codecs.utf_8_decode(whole, "replace", False)[0]

    def add(self, written: Written) -> list[tuple[int, bytes]]:
        """Add text. Returns the stop strings that end in its answer, the earliest first.

        With each comes the count of bytes from its start to the end of the answer.
        """
        self._reasoning += written.reasoning
        text = written.answer
        if text and self._drops_space:
            text, self._drops_space = text.removeprefix(b" "), False
        self._answer += text
        if self._stops is None or not text:
            return []
        seen = self._held + text
        self._held, found = self._stops.step(self._held, text)
        return [(len(seen) - at, seen[at:end]) for at, end in found]

    def read(self, is_reasoning: bool, is_finished: bool) -> Delta:
        """What has become final since the last call. A character waits for all of its bytes."""
        reasoning = ""
        if self._reasoning_read < len(self._reasoning):
            if not self._reasoning_read and self._start:
                opening = self._reasoning.lstrip()
                if opening.startswith(self._start):
                    self._reasoning_read = len(self._reasoning) - len(opening) + len(self._start)
                elif is_reasoning and not is_finished and self._start.startswith(opening):
                    return Delta()
            unread = self._reasoning[self._reasoning_read :]
            reasoning, used = codecs.utf_8_decode(unread, "replace", False)
            self._reasoning_read += used
        end = len(self._answer) - (self.cut_bytes if is_finished else len(self._held))
        text, used = codecs.utf_8_decode(self._answer[self._answer_read : end], "replace", False)
        self._answer_read += used
        return Delta(text, reasoning)
