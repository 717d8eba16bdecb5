"""A sequence's text as a stream, split into reasoning and answer.

Text is handed out only once it is final: bytes that may yet turn out to be part of a marker, of a
stop string or of a character are held back.
"""

import codecs
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskwright.decoding.reasoning import ReasoningMarkers


@dataclass(frozen=True)
class Delta:
    """The text that has become final since it was last read."""

    text: str = ""
    reasoning: str = ""


@dataclass
class _Channel:
    held: bytes = b""
    final: bytes = b""

    def release(self, keep: int = 0) -> None:
        """Make all but the last `keep` held bytes final."""
        cut = max(0, len(self.held) - keep)
        self.final += self.held[:cut]
        self.held = self.held[cut:]

    def read(self) -> str:
        """The final bytes as text. A character that is not whole yet waits for its other bytes."""
        text, used = codecs.utf_8_decode(self.final, "replace", False)
        self.final = self.final[used:]
        return text


class Transcript:
    """Takes each token's bytes, and gives out text."""

    def __init__(self, stop: Sequence[str], markers: ReasoningMarkers | None) -> None:
        self._stops = {text.encode(errors="surrogatepass"): text for text in stop}
        self._start = b"" if markers is None else markers.start.encode()
        """The start marker, for as long as the reasoning may still open with it."""
        self._end = b"" if markers is None else markers.end.encode()
        self._reasoning = _Channel()
        self._answer = _Channel()

    def fork(self) -> "Transcript":
        """An independent copy."""
        twin = copy.copy(self)
        twin._reasoning, twin._answer = copy.copy(self._reasoning), copy.copy(self._answer)
        return twin

    def add_reasoning(self, text: bytes, marker_bytes: int) -> None:
        """Add to the reasoning, whose last `marker_bytes` may be the start of the end marker."""
        self._reasoning.held += text
        if self._drop_start_marker():
            self._reasoning.release(keep=marker_bytes)

    def end_reasoning(self, text: bytes) -> None:
        """Add the last of the reasoning, up to and with the end marker."""
        self._reasoning.held = (self._reasoning.held + text).removesuffix(self._end)
        self._drop_start_marker()
        self._reasoning.release()

    def add_answer(self, text: bytes) -> list[tuple[int, str]]:
        """Add to the answer. Returns the stop strings that end in `text`, the earliest first.

        With each comes the count of bytes from its start to the end of the answer, for `cut`.
        """
        self._answer.release(keep=self._possible_stop())
        self._answer.held += text
        return sorted(self._stops_in_last(len(text)), key=lambda found: -found[0])

    def cut(self, count: int) -> None:
        """Drop the last bytes of the answer."""
        self._answer.held = self._answer.held[: len(self._answer.held) - count]

    def close(self) -> None:
        """No more will come, so whatever is held back is text after all."""
        self._reasoning.release()
        self._answer.release()

    def read(self) -> Delta:
        """What has become final since the last call."""
        self._answer.release(keep=self._possible_stop())
        return Delta(self._answer.read(), self._reasoning.read())

    def _drop_start_marker(self) -> bool:
        """Drop a leading start marker. False while it is too early to tell if there is one."""
        opening = self._reasoning.held.lstrip()
        if self._start and opening.startswith(self._start):
            self._reasoning.held = opening.removeprefix(self._start)
        elif self._start and self._start.startswith(opening):
            return False
        self._start = b""
        return True

    def _stops_in_last(self, count: int) -> Iterator[tuple[int, str]]:
        held = self._answer.held
        for stop, text in self._stops.items():
            at = held.find(stop, max(0, len(held) - count - len(stop) + 1))
            while at >= 0:
                yield len(held) - at, text
                at = held.find(stop, at + 1)

    def _possible_stop(self) -> int:
        """The length of the longest end of the answer that could grow into a stop string."""
        held = self._answer.held
        for at in range(len(held) if self._stops else 0):
            tail = held[at:]
            if any(len(stop) > len(tail) and stop.startswith(tail) for stop in self._stops):
                return len(tail)
        return 0
