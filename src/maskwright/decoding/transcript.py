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


class Transcript:
    """Takes bytes, and gives out text. With `drops_space`, the answer's lead-in is left out."""

    def __init__(self, rules: DecodingRules, drops_space: bool) -> None:
        stops = [text.encode(errors="surrogatepass") for text in rules.stop]
        self._stops = TextSearch(stops) if stops else None
        repeats_start = rules.reasoning is not None and rules.reasoning_opened
        self._start = rules.reasoning.start.encode() if rules.reasoning and repeats_start else b""
        """The start marker, for as long as the reasoning may still open with it."""
        self._drops_space = drops_space
        self._reasoning = self._answer = b""
        self._held = b""
        """The end of the answer, as far as it could grow into a stop string."""

    def fork(self) -> "Transcript":
        """An independent copy."""
        return copy.copy(self)

    @property
    def watched_bytes(self) -> bytes | None:
        """Text without these bytes completes no stop string. None if one is under way."""
        return None if self._held else b"" if self._stops is None else self._stops.first_bytes

    def add(self, written: Written) -> list[tuple[int, str]]:
        """Add text. Returns the stop strings that end in its answer, the earliest first.

        With each comes the count of bytes from its start to the end of the answer, for `cut`.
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
        return [(len(seen) - at, seen[at:end].decode(errors="replace")) for at, end in found]

    def cut(self, count: int) -> None:
        """Drop the last bytes of the answer."""
        self._answer, self._held = self._answer[: len(self._answer) - count], b""

    def close(self) -> None:
        """No more will come, so whatever is held back is text after all."""
        self._drop_start_marker()
        self._start = self._held = b""

    def read(self) -> Delta:
        """What has become final since the last call. A character waits for all of its bytes."""
        reasoning = ""
        if self._reasoning and self._drop_start_marker():
            reasoning, used = codecs.utf_8_decode(self._reasoning, "replace", False)
            self._reasoning = self._reasoning[used:]
        final = self._answer[: len(self._answer) - len(self._held)]
        text, used = codecs.utf_8_decode(final, "replace", False)
        self._answer = self._answer[used:]
        return Delta(text, reasoning)

    def end_reasoning(self) -> None:
        """The reasoning is over, so no start marker can come any more."""
        self._drop_start_marker()
        self._start = b""

    def _drop_start_marker(self) -> bool:
        """Drop a leading start marker. False while it is too early to tell if there is one."""
        opening = self._reasoning.lstrip()
        if self._start and opening.startswith(self._start):
            self._reasoning = opening.removeprefix(self._start)
        elif self._start and self._start.startswith(opening):
            return False
        self._start = b""
        return True
