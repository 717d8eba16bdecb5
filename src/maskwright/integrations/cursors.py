"""The cursor of one request in a server that has its own scheduler, such as vLLM or SGLang."""

import copy
from collections.abc import Iterable

from maskwright.backends.interface import CompiledConstraint
from maskwright.decoding.budget_cursor import BudgetCursor
from maskwright.decoding.cursor import Cursor


class RequestCursor:
    """Holds a cursor, which it makes when it is first used.

    Such a host handles the reasoning itself, so the tokens that are left for the answer, which
    `finish_within_budget` needs, are known only when the answer starts.
    """

    def __init__(self, compiled: CompiledConstraint, stop_token_ids: Iterable[int] = ()) -> None:
        self.compiled = compiled
        self._stop_token_ids = possible_stops(stop_token_ids, compiled.vocabulary.size)
        self._budget: int | None = None
        self._cursor: Cursor | None = None

    @property
    def cursor(self) -> Cursor:
        """If the reasoning has left too few tokens for any answer, this has no budget."""
        if self._cursor is None:
            budgeted = None if self._budget is None else self._within(self._budget)
            self._cursor = self._unbudgeted() if budgeted is None or budgeted.error else budgeted
        return self._cursor

    @property
    def has_started(self) -> bool:
        """Whether the answer has a token."""
        return self._cursor is not None and bool(self._cursor.tokens)

    def set_budget(self, max_tokens: int) -> None:
        """Has the answer close within that many tokens. It is ignored once the answer started."""
        if max_tokens != self._budget and not self.has_started:
            self._budget, self._cursor = max_tokens, None

    def fork(self) -> "RequestCursor":
        """An independent copy."""
        twin = copy.copy(self)
        twin._cursor = None if self._cursor is None else self._cursor.fork()
        return twin

    def stop_token_fault(self) -> str | None:
        """Why no output can start, given the request's stop tokens."""
        return self._unbudgeted().error

    def budget_fault(self, max_tokens: int) -> str | None:
        """Why no output can finish within that many tokens."""
        return self._within(max_tokens).error

    def _unbudgeted(self) -> Cursor:
        return Cursor(self.compiled, self._stop_token_ids)

    def _within(self, max_tokens: int) -> Cursor:
        return BudgetCursor(self.compiled, self._stop_token_ids, max_tokens=max(max_tokens, 1))


def possible_stops(stop_token_ids: Iterable[int], size: int) -> list[int]:
    """The stop tokens that a model with `size` logits can produce. Configs name others too."""
    return sorted({token for token in stop_token_ids if 0 <= token < size})
