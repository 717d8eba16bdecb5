"""One `Matcher` for all the peers: stop tokens, rollback across them, forks and failure.

A peer supplies a `PeerState`, which knows only the text of the output, and no stop token.
"""

import copy
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.peers.tokens import PeerTokens
from maskwright.backends.stops import stop_tokens


class PeerFailure(Exception):
    """The peer gave up in mid-output. Its state is good for nothing more."""


class PeerState(Protocol):
    """A peer's position in the output. Any method may raise `PeerFailure`."""

    def allowed(self) -> NDArray[np.int32]:
        """The mask, with `end` set if the output is complete. The caller may overwrite it."""

    def advance(self, token: int) -> bool:
        """Take one token. False changes nothing."""

    def rewind(self, n: int) -> None:
        """Undo the last `n` tokens, at least one."""

    def is_complete(self) -> bool:
        """Whether the output may end here."""

    def forced_bytes(self) -> bytes:
        """The text that every valid continuation starts with, or a prefix of it."""

    def fork(self) -> "PeerState":
        """An independent copy."""


@dataclass(frozen=True, eq=False)
class PeerConstraint:
    """A constraint that a peer has compiled. `start` makes a `PeerState`, from any thread."""

    backend: str
    warnings: tuple[str, ...]
    tokens: PeerTokens
    start: Callable[[], PeerState]
    weigh: Callable[[], int]

    @property
    def nbytes(self) -> int:
        """About how much memory the peer holds for it."""
        return self.weigh()

    def warm(self) -> None:
        """Does nothing: the peers have no way to work ahead."""

    def matcher(self, stop_token_ids: Iterable[int] = ()) -> "PeerMatcher":
        """A matcher at the start of the output."""
        return PeerMatcher(self, frozenset(stop_tokens(self.tokens.vocabulary, stop_token_ids)))


class PeerMatcher:
    """See `Matcher`. `_text` holds the tokens that the state has taken, and stops only follow."""

    def __init__(self, constraint: PeerConstraint, stops: frozenset[int]) -> None:
        self._constraint = constraint
        self._tokens = constraint.tokens
        self._stops = stops
        self._state = constraint.start()
        self._text: list[int] = []
        self._stops_taken = 0
        self._error: str | None = None

    def fill_bitmask(self, mask: NDArray[np.int32], row: int = 0) -> None:
        """Overwrite one row with the tokens allowed next."""
        words = _row(mask, row, self._tokens.vocabulary.size)
        filled, may_stop = 0, True
        if self._error is None and not self._stops_taken:
            try:
                allowed, may_stop = self._next_tokens()
            except PeerFailure as failure:
                self._fail(failure)
            else:
                filled = min(len(words), len(allowed))
                words[:filled] = allowed[:filled]
        words[filled:] = 0
        if may_stop:
            bits = words.view(np.uint32).data
            for token in self._stops:
                bits[token >> 5] |= 1 << (token & 31)

    def accept(self, token: int) -> bool:
        """Advance by one token. False changes nothing."""
        token = operator.index(token)
        if token in self._stops:
            accepted = self.is_accepting
            self._stops_taken += accepted
            return accepted
        if self._error is not None or self._stops_taken or not 0 <= token < self._tokens.end:
            return False
        try:
            accepted = self._state.advance(token)
        except PeerFailure as failure:
            self._fail(failure)
            return False
        if accepted:
            self._text.append(token)
        return accepted

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of the tokens would be accepted in turn."""
        if self._error is not None:
            return 0
        count = 0
        try:
            while count < len(tokens) and self.accept(tokens[count]):
                count += 1
        finally:
            self._undo(count)
        return count

    def rollback(self, n: int) -> None:
        """Undo the last `n` accepted tokens, and any failure that they led to."""
        taken = len(self._text) + self._stops_taken
        if not 0 <= operator.index(n) <= taken:
            raise ValueError(f"cannot roll back {n} tokens: {taken} have been accepted")
        if n:
            self._undo(n)

    def fork(self) -> "PeerMatcher":
        """An independent copy, with the same history."""
        twin = copy.copy(self)
        twin._text = self._text.copy()
        if self._error is None:  # A failed state is never used again, only replaced.
            twin._state = self._state.fork()
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "PeerMatcher":
        return self.fork()

    def forced_tokens(self) -> list[int]:
        """The text that must come next, less a tail that could merge with what follows."""
        if self._error is not None or self.is_accepting:
            return []
        try:
            forced = self._state.forced_bytes()
        except PeerFailure as failure:
            self._fail(failure)
            return []
        firm = self._firm_length(forced)
        tokens = []
        for token in self._tokens.split(forced):
            firm -= len(self._tokens.texts[token])
            if firm < 0 or token in self._stops:
                break
            tokens.append(token)
        return tokens[: self.validate(tokens)]

    def completion(self) -> list[int]:
        """Only the native backend can do this."""
        raise NotImplementedError(
            f"the {self._constraint.backend} backend cannot complete an output; use native"
        )

    @property
    def is_accepting(self) -> bool:
        """Whether the output is complete."""
        if self._error is not None:
            return False
        try:
            return self._stops_taken > 0 or self._state.is_complete()
        except PeerFailure as failure:
            self._fail(failure)
            return False

    @property
    def is_finished(self) -> bool:
        """Whether a stop token has been accepted."""
        return self._stops_taken > 0

    @property
    def error(self) -> str | None:
        """Why the matcher failed, if it did."""
        return self._error

    def _next_tokens(self) -> tuple[NDArray[np.int32], bool]:
        """The mask without stop tokens, and whether the output is complete."""
        allowed = self._state.allowed()
        bits = allowed.view(np.uint32).data
        complete = _take_bit(bits, self._tokens.end)
        barred = [stop for stop in self._stops if stop < self._tokens.end and _take_bit(bits, stop)]
        if not complete and not np.count_nonzero(allowed):
            if barred:
                text = self._tokens.vocabulary.tokens[barred[0]].decode(errors="backslashreplace")
                raise PeerFailure(f"the output needs the stop token {barred[0]} ({text!r}) as text")
            raise PeerFailure("no token can continue the output")
        return allowed, complete

    def _firm_length(self, forced: bytes) -> int:
        """Where in `forced` the first token can start that runs on past its end."""
        for start in range(max(0, len(forced) - self._tokens.max_length), len(forced)):
            tail = forced[start:]
            if self._tokens.is_prefix(tail) and self._longest_after(forced[:start]) > len(tail):
                return start
        return len(forced)

    def _longest_after(self, text: bytes) -> int:
        """The length of the longest token that may follow `text`, or 0 if we cannot get there."""
        tokens = self._tokens.split(text)
        if self._tokens.vocabulary.decode(tokens) != text:
            return 0
        probe = self.fork()
        if not all(map(probe.accept, tokens)):
            return 0
        try:
            return self._tokens.longest_allowed(probe._next_tokens()[0])
        except PeerFailure:
            return 0

    def _undo(self, n: int) -> None:
        stops = min(n, self._stops_taken)
        self._stops_taken -= stops
        n -= stops
        del self._text[len(self._text) - n :]
        try:
            if self._error is not None:
                self._replay()
            elif n:
                self._state.rewind(n)
        except PeerFailure as failure:
            self._fail(failure)

    def _replay(self) -> None:
        self._error = None
        self._state = self._constraint.start()
        if not all(map(self._state.advance, self._text)):
            raise PeerFailure("it rejects a token that it accepted before")

    def _fail(self, failure: PeerFailure) -> None:
        self._error = f"{self._constraint.backend}: {failure}"


def _row(mask: NDArray[np.int32], row: int, size: int) -> NDArray[np.int32]:
    mask = np.asarray(mask)
    if mask.dtype != np.int32 or mask.ndim != 2:
        raise TypeError(f"the mask must be a 2-D int32 array, not {mask.ndim}-D {mask.dtype}")
    if mask.shape[1] * 32 < size:
        raise ValueError(f"a row of {mask.shape[1]} words is too narrow for {size} tokens")
    if not 0 <= row < len(mask):
        raise IndexError(f"row {row} is outside a mask of {len(mask)} rows")
    words: NDArray[np.int32] = mask[row]
    return words


def _take_bit(bits: memoryview, token: int) -> bool:
    """Clear a token's bit, and say whether it was set."""
    bit = bits[token >> 5] & 1 << (token & 31)
    bits[token >> 5] ^= bit
    return bit != 0
