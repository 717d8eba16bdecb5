"""Reads a text that arrives in pieces.

The parsers are plain recursive descent, written as generators: a step yields when it needs more
text, and is resumed when more has come. No step decides before the text settles the matter, so the
result does not depend on where the pieces are cut.
"""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TypeVar

from maskwright.languages.tags.patterns import GAP, Pattern, Wildcard

T = TypeVar("T")
Step = Generator[None, None, T]
Emit = Callable[[str], object]

END = Wildcard("", 0, 0)
"""In a pattern, the end of the whole text."""


class Mismatch(Exception):
    """The text is not what the format or the schema has at this place."""


class Match(NamedTuple):
    """Which pattern matched, where it ends, and what its last wildcard other than a gap took."""

    which: int
    end: int
    captured: str = ""


_UNDECIDED = Match(-1, -1)


class Scanner:
    """The text from `position` on is unread. `is_final` says that no more will come."""

    def __init__(self, text: str = "", *, is_final: bool = False) -> None:
        self.text = text
        self.position = 0
        self.is_final = is_final
        self._bookmarks = 0

    def add(self, piece: str) -> None:
        """Append a piece, and forget what has been read unless a bookmark needs it."""
        if not self._bookmarks:
            self.text, self.position = self.text[self.position :], 0
        self.text += piece

    @contextmanager
    def bookmark(self) -> Iterator[int]:
        """The current position, to which `position` may be set back inside the context."""
        self._bookmarks += 1
        try:
            yield self.position
        finally:
            self._bookmarks -= 1

    def peek(self, patterns: Sequence[Pattern]) -> Step[Match | None]:
        """The longest match here, and of equal ones the first."""
        while True:
            matches = [self._match(*pair) for pair in enumerate(patterns)]
            if _UNDECIDED not in matches:
                return max(filter(None, matches), key=lambda match: match.end, default=None)
            yield

    def take(self, patterns: Sequence[Pattern]) -> Step[Match | None]:
        """As `peek`, and then move past the match."""
        if match := (yield from self.peek(patterns)):
            self.position = match.end
        return match

    def expect(self, patterns: Sequence[Pattern]) -> Step[Match]:
        """As `take`, but raises `Mismatch` if there is no match."""
        if match := (yield from self.take(patterns)):
            return match
        raise Mismatch

    def until(self, stops: Sequence[Pattern], emit: Emit) -> Step[Match | None]:
        """Emit the text up to the first of the stops, or to its end, and stay there.

        Each stop begins with a literal.
        """
        first = _any_of("".join(sorted({str(stop[0])[0] for stop in stops})))
        while True:
            found = first.search(self.text, self.position)
            self.skip((found.start() if found else len(self.text)) - self.position, emit)
            if found:
                if match := (yield from self.peek(stops)):
                    return match
                self.skip(1, emit)
            elif self.is_final:
                return None
            else:
                yield

    def skip(self, length: int, emit: Emit) -> None:
        """Emit so many characters, which must have come, and move past them."""
        if length:
            self.position += length
            emit(self.text[self.position - length : self.position])

    def _match(self, which: int, pieces: Pattern) -> Match | None:
        text, at, captured = self.text, self.position, ""
        cut_short = None if self.is_final else _UNDECIDED
        for piece in pieces:
            if isinstance(piece, str):
                if not text.startswith(piece, at):
                    is_cut = len(text) - at < len(piece) and piece.startswith(text[at:])
                    return cut_short if is_cut else None
                at += len(piece)
                continue
            end = at if piece is END else _run_end(piece.characters, text, at)
            if end == len(text) and not self.is_final:
                return _UNDECIDED
            if not piece.least <= end - at <= piece.most or (piece is END and end < len(text)):
                return None
            at, captured = end, captured if piece == GAP else text[at:end]
        return Match(which, at, captured)


def finished(step: Step[T]) -> T:
    """The result of a step over a text that is final, which therefore never waits."""
    try:
        next(step)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a step waits although its text is final")


def _run_end(characters: str, text: str, start: int) -> int:
    found = re.compile(characters + "*").match(text, start)
    return found.end() if found else start


@lru_cache(maxsize=256)
def _any_of(characters: str) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(characters)}]" if characters else "(?!)")
