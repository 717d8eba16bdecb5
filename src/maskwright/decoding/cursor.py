"""`Cursor`: a sequence's matcher, with its lead-in. It never raises, and remembers why it failed.

Hosts drive a sequence from places where an exception would stop a server, or be swallowed. A cursor
that has failed allows the stop tokens only and accepts nothing, and its sequence reads `error`.
"""

import copy
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint, Matcher
from maskwright.backends.native import NativeMatcher
from maskwright.decoding import lead_in as lead_ins
from maskwright.decoding.rows import stop_row
from maskwright.decoding.rules import DecodingRules
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell, spell_with_special

_Self = TypeVar("_Self", bound="Cursor")


class Cursor:
    """One answer's place in a constraint, under the rules' stop tokens, lead-in and prefix."""

    narrows = False
    """Whether its masks are narrower than its matcher's. See `BudgetCursor`."""

    def __init__(
        self, compiled: CompiledConstraint, vocabulary: Vocabulary, rules: DecodingRules
    ) -> None:
        self.vocabulary = vocabulary
        self.stops = frozenset((*vocabulary.eos_token_ids, *rules.stop_token_ids))
        self.tokens: list[int] = []
        """The tokens that it has accepted."""
        self._failure: str | None = None
        self._lead_in_row: NDArray[np.int32] | None = None
        self._first_size = 1
        """How many tokens the matcher took for the first one, which may hold the lead-in."""
        try:
            self.matcher: Matcher = compiled.matcher(rules.stop_token_ids)
            if rules.answer_prefix:
                self._start_after(rules.answer_prefix)
            elif rules.lead_in:
                self._lead_in_row = lead_ins.first_row(compiled, self.vocabulary, self.stops)
        except Exception as error:
            self._break(error)

    @property
    def error(self) -> str | None:
        """Why it failed. A rollback undoes a failure of the matcher's own, but no other."""
        try:
            return self._failure or self.matcher.error
        except Exception as error:
            return self._break(error)

    @property
    def is_complete(self) -> bool:
        """Whether the output is valid as it stands."""
        try:
            return self._failure is None and self.matcher.is_accepting
        except Exception as error:
            return not self._break(error)

    @property
    def is_finished(self) -> bool:
        """Whether it has accepted a stop token."""
        return self._failure is None and bool(self.tokens) and self.tokens[-1] in self.stops

    @property
    def is_at_lead_in(self) -> bool:
        """Whether the next token may start with a space that is no part of the value."""
        return self._lead_in_row is not None and not self.tokens

    @property
    def has_spare_token(self) -> bool:
        """Whether there is room for a token that is no part of the answer."""
        return True

    @property
    def native(self) -> NativeMatcher | None:
        """Its matcher, unless it has failed or a lead-in may come."""
        is_plain = self._failure is None and not self.is_at_lead_in
        return self.matcher if is_plain and isinstance(self.matcher, NativeMatcher) else None

    def restart(self, tokens: Sequence[int] = ()) -> None:
        """Go back to the start, and take tokens that are known to be allowed."""
        self.rollback(len(self.tokens))
        for token in tokens:
            self.accept(token)

    def accept(self, token: int) -> bool:
        """Advance by one token. False changes nothing."""
        if self._failure is not None:
            return False
        try:
            if self.tokens or self._lead_in_row is None:
                accepted = self.matcher.accept(token)
            else:
                accepted = self._accept_first(token)
        except Exception as error:
            return not self._break(error)
        if accepted:
            self.tokens.append(token)
        return accepted

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of the tokens it would accept in turn. A costly one does not fail it."""
        try:
            if self._failure is None and not self.is_at_lead_in:
                return self.matcher.validate(tokens)
        except Exception as error:
            self._break(error)
        return self._validate_on_fork(tokens)

    def rollback(self, count: int) -> None:
        """Undo the last tokens that it accepted."""
        if count and self._failure is None:
            del self.tokens[-count:]
            try:
                self.matcher.rollback(count if self.tokens else count - 1 + self._first_size)
            except Exception as error:
                self._break(error)

    def fill(self, mask: NDArray[np.int32], row: int) -> None:
        """Overwrite one row with the tokens that may come next. It is never empty."""
        try:
            if self._failure is None and self._lead_in_row is not None and not self.tokens:
                mask[row] = self._lead_in_row
            elif self._failure is None:
                self.matcher.fill_bitmask(mask, row)
                if not isinstance(self.matcher, NativeMatcher) and not mask[row].any():
                    self.fail("no token can continue the output")
        except Exception as error:
            self._break(error)
        if self._failure is not None:
            mask[row] = stop_row(self.vocabulary, self.stops)

    def forced_tokens(self) -> list[int]:
        """The tokens that must come next. There are none while a lead-in space may come."""
        try:
            is_open = self._failure is not None or self.is_at_lead_in
            return [] if is_open else self.matcher.forced_tokens()
        except Exception as error:
            self._break(error)
            return []

    def is_complete_without(self, count: int) -> bool:
        """Whether the output is valid without its last `count` bytes, which may split a token."""
        undone, text = 0, b""
        while len(text) < count and undone < len(self.tokens):
            undone += 1
            text = self.vocabulary.decode([self.tokens[-undone]]) + text
        kept = spell(self.vocabulary, text[: len(text) - count]) if count <= len(text) else None
        probe = self.fork()
        probe.rollback(undone)
        if kept is None or not all(Cursor.accept(probe, token) for token in kept):
            return False
        return probe.is_complete and not probe.is_finished

    def fork(self: _Self) -> _Self:
        """An independent copy."""
        twin = copy.copy(self)
        twin.tokens = self.tokens.copy()
        try:
            if self._failure is None:
                twin.matcher = self.matcher.fork()
        except Exception as error:
            twin._break(error)
        return twin

    def fail(self, reason: str) -> None:
        """Fail for good. The first reason stands."""
        self._failure = self._failure or reason

    def _break(self, error: Exception) -> str:
        reason = f"{type(error).__name__}: {error}"
        self.fail(reason)
        return reason

    def _accept_first(self, token: int) -> bool:
        pieces = lead_ins.without_lead_in(self.vocabulary, token, self.stops)
        if pieces is None or self.matcher.validate(pieces) < len(pieces):
            return False
        self._first_size = len(pieces)
        return all(map(self.matcher.accept, pieces))

    def _validate_on_fork(self, tokens: Sequence[int]) -> int:
        probe = self.fork()
        barred = (at for at, token in enumerate(tokens) if not Cursor.accept(probe, token))
        return next(barred, len(tokens))

    def _start_after(self, prefix: str) -> None:
        text = prefix.encode(errors="surrogatepass")
        taken = 0
        # A constraint may name a special token, or take the same spelling as plain text.
        for tokens in (spell(self.vocabulary, text), spell_with_special(self.vocabulary, text)):
            if tokens is not None and self.stops.isdisjoint(tokens):
                count = self.matcher.validate(tokens)
                if count == len(tokens) and all(map(self.matcher.accept, tokens)):
                    return
                taken = max(taken, len(self.vocabulary.decode(tokens[:count])))
        at = len(text[:taken].decode(errors="ignore"))
        self.fail(
            "no valid output starts with the given text: it stops fitting at "
            f"{prefix[at:][:20]!r}, after {at} characters"
        )
