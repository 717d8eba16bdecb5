"""Whether any value fits a term, through recursive schemas.

This is a least fixed point. A term that is reached again while it is being explored counts as
empty, since the smallest value that fits a term cannot contain another that fits it. If the term
then turns out to have a value, the answers that relied on the assumption are worked out again.
"""

from dataclasses import dataclass, field

from maskwright.languages.json_schema.shapes import operations
from maskwright.languages.json_schema.shapes.model import Oracle
from maskwright.languages.json_schema.terms import ANY, NEVER, TYPED, Term

_DEEPEST = 32
_SHARED: dict[Term, bool] = {term: term is NEVER for term in (ANY, NEVER, *TYPED.values())}


@dataclass(slots=True)
class Search:
    """One iteration. `assumed` has the terms with no value so far, `relied_on` those met again."""

    assumed: set[Term] = field(default_factory=set)
    relied_on: set[Term] = field(default_factory=set)


class Emptiness:
    """Answers "empty" only with proof. Where it cannot look, it guesses that there is a value."""

    def __init__(self) -> None:
        self.known = _SHARED.copy()
        self.search: Search | None = None
        self._has_guessed = False
        self._depth = 0

    def guess(self) -> bool:
        """Says "not empty" for a term that is too deep or is being expanded, and notes that."""
        self._has_guessed = True
        return False

    def forget_guesses(self) -> None:
        """Drop the answers that may rest on a guess."""
        if self._has_guessed:
            self.known = _SHARED | {term: True for term, empty in self.known.items() if empty}
            self._has_guessed = False

    def decide(self, oracle: Oracle, term: Term) -> bool:
        """The answer for a term that is not yet `known`."""
        if self._depth >= _DEEPEST:
            return self.guess()
        if (search := self.search) is not None:
            if term not in search.assumed:
                return self._explore(oracle, term, search)
            search.relied_on.add(term)
            return True
        while True:
            search = self.search = Search()
            is_empty = self._explore(oracle, term, search)
            self.search = None
            if not is_empty:
                return False
            if search.relied_on <= search.assumed:
                self.known.update(dict.fromkeys(search.assumed, True))
                return True
            oracle.context.spend(len(search.assumed))

    def _explore(self, oracle: Oracle, term: Term, search: Search) -> bool:
        self._depth += 1
        search.assumed.add(term)
        for shape in oracle.shapes(term):
            if not operations.is_empty(oracle, shape):
                search.assumed.remove(term)
                self.known[term] = False
                break
        self._depth -= 1
        return term in search.assumed
