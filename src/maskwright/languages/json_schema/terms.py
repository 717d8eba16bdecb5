"""Terms: what a value must be, as a conjunction of subschemas that hold or fail.

A term only names subschemas and never looks into them. There are finitely many for a document, so
work that is memoised by term comes to an end on recursive schemas too.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from maskwright.constraints.json_text import Path
from maskwright.constraints.schema.keywords import ASSERTIONS, KEYWORDS


class Subschema:
    """A schema object, compared by identity. `groups` has a bit for each kind of its keywords."""

    __slots__ = ("data", "depth", "groups", "path", "scope")

    def __init__(
        self, data: dict[str, Any], groups: int, scope: Any, path: Path, depth: int
    ) -> None:
        self.data = data
        self.groups = groups
        self.scope = scope
        self.path = path
        self.depth = depth

    def only(self, words: Iterable[str]) -> "Subschema":
        """A new subschema in the same place, with only these of its keywords."""
        data, groups = {word: self.data[word] for word in words}, 0
        for word in data.keys() & ASSERTIONS:
            groups |= KEYWORDS[word].group
        return Subschema(data, groups & self.groups, self.scope, self.path, self.depth)


class Not(NamedTuple):
    """The values that fail a subschema."""

    subschema: Subschema


Factor = Subschema | Not
Term = Factor | tuple[Factor, ...]

NOWHERE: Path = ("",)
"""The path of the subschemas below, which all documents share, as they are so common."""

ANY = Subschema({}, 0, None, NOWHERE, 0)
NEVER = Subschema({"type": []}, 0, None, NOWHERE, 0)
TYPED = {
    name: Subschema({"type": name}, 0, None, NOWHERE, 0)
    for name in ("null", "boolean", "integer", "number", "string", "array", "object")
}


def factors(term: Term) -> tuple[Factor, ...]:
    """The parts of a conjunction."""
    if isinstance(term, (Subschema, Not)):
        return () if term is ANY else (term,)
    return term


def negate(factor: Factor) -> Factor:
    """Every other value."""
    if isinstance(factor, Not):
        return factor.subschema
    return NEVER if factor is ANY else ANY if factor is NEVER else Not(factor)


def both(first: Term, second: Term) -> Term:
    """The values that fit both. The first one's keys come first."""
    if second is ANY or first is NEVER or first is second:
        return first
    if first is ANY or second is NEVER:
        return second
    known = factors(first)
    added = tuple([factor for factor in factors(second) if factor not in known])
    for factor in added:
        if negate(factor) in known:
            return NEVER
    return known + added if added else first
