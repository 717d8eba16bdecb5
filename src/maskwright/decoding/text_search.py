"""Finds any of many byte strings in text that arrives piece by piece.

The strings are kept sorted and found by bisection, so a step costs about the same for ten thousand
of them as for one, and there is no automaton to build.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable


class TextSearch:
    """Immutable. The caller keeps the state: the end of the text that may start a pattern."""

    def __init__(self, patterns: Iterable[bytes]) -> None:
        self._patterns = sorted(set(patterns))
        self.first_bytes = bytes({pattern[0] for pattern in self._patterns if pattern})
        self._starts = re.compile(
            b"[%b]" % re.escape(self.first_bytes) if self.first_bytes else b"(?!)"
        )

    def step(self, held: bytes, text: bytes) -> tuple[bytes, list[tuple[int, int]]]:
        """The bytes to hold after `text`, and the patterns that end in it, by their start.

        Each is given as its start and end in `held + text`.
        """
        patterns, seen = self._patterns, held + text
        found, keep = [], len(seen)
        for match in self._starts.finditer(seen):
            start = match.start()
            for end in range(max(start, len(held)) + 1, len(seen) + 1):
                piece = seen[start:end]
                at = bisect_left(patterns, piece)
                if at < len(patterns) and patterns[at] == piece:
                    found.append((start, end))
                    at += 1
                if at == len(patterns) or not patterns[at].startswith(piece):
                    break
            else:
                keep = min(keep, start)
        return seen[keep:], found
