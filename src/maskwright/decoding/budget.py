"""Finishing within a token budget.

A closing run is a list of tokens that completes the output. One token can make the shortest such
run longer by any amount, so a token is taken only if some closing run still fits after it. Checking
a run is cheap and searching for one is not, so known runs are tried first.
"""

from collections.abc import Iterator
from typing import cast
from weakref import WeakKeyDictionary

from maskwright.backends.interface import CompiledConstraint
from maskwright.backends.native import NativeMatcher
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.rules import RequestError
from maskwright.vocabulary.speller import spell

_MOST_TOKENS = 20_000
"""What one constraint keeps of its closing runs, at about 40 bytes a token."""


class Closings:
    """The closing runs of one constraint, by matcher state. Each is checked before it is used."""

    def __init__(self) -> None:
        self._runs: dict[int, list[int]] = {}
        self._tokens = 0

    def first(self, cursor: Cursor, max_tokens: int, marker_tokens: int = 0) -> list[int]:
        """The run that closes an empty output. Raises `RequestError` if it does not fit."""
        try:
            closing = _completion(cursor)
        except NotImplementedError as error:
            raise RequestError(
                f"finish_within_budget needs the native backend: {error}", "finish_within_budget"
            ) from None
        except RuntimeError as error:
            raise RequestError(
                f"found no output to finish with: {error}", "finish_within_budget"
            ) from None
        needed = marker_tokens + len(closing)
        if needed > max_tokens:
            raise RequestError(
                f"finish_within_budget needs {needed} tokens for the shortest valid output that "
                f"it knows, but max_tokens leaves {max_tokens}",
                "max_tokens",
            )
        return closing

    def after(self, cursor: Cursor, closing: list[int], room: int) -> list[int] | None:
        """A run that closes the output after the cursor's last token, or None if none is found.

        `closing` is the run from before that token. The result has at most `room` tokens, unless
        no run that short is found.
        """
        matcher = cast(NativeMatcher, cursor.matcher)
        states = matcher._state_key(True), matcher._state_key(False)
        stop = cursor.vocabulary.eos_token_ids[0]
        for run in self._guesses(cursor, closing, states):
            if len(run) <= room and matcher.validate([*run, stop]) > len(run):
                return run
        try:
            run = matcher.completion()
        except RuntimeError:  # The token leads to a failure, or past a limit.
            return None
        if self._tokens > _MOST_TOKENS:
            self._runs, self._tokens = {}, 0
        self._runs.update(dict.fromkeys(states, run))
        self._tokens += len(run) + 2
        return run

    def _guesses(
        self, cursor: Cursor, closing: list[int], states: tuple[int, int]
    ) -> Iterator[list[int]]:
        exact, similar = map(self._runs.get, states)
        if exact is not None:
            yield exact
        yield closing  # Inside a string or a number, the run stays as it is.
        yield closing[1:]
        if similar is not None:
            yield similar
        # In a text of a fixed length, the token takes the place of as much filler.
        texts = cursor.vocabulary.tokens
        left = len(texts[cursor.tokens[-1]])
        for at, token in enumerate(closing):
            if left <= len(texts[token]):
                yield [*(spell(cursor.vocabulary, texts[token][left:]) or ()), *closing[at + 1 :]]
                return
            left -= len(texts[token])


_closings: WeakKeyDictionary[CompiledConstraint, Closings] = WeakKeyDictionary()


def closings_of(compiled: CompiledConstraint) -> Closings:
    """The `Closings` that a constraint's sequences share."""
    return _closings.setdefault(compiled, Closings())


def _completion(cursor: Cursor) -> list[int]:
    if error := cursor.error:
        raise RuntimeError(error)
    tokens = cursor.matcher.completion()
    if cursor.is_at_lead_in and cursor.vocabulary.decode(tokens[:1]).startswith(b" "):
        return [*(spell(cursor.vocabulary, b" ") or ()), *tokens]  # The first space is dropped.
    return tokens
