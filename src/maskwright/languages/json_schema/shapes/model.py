"""The shapes themselves. They are compared by identity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, Protocol

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.terms import ANY, NEVER, Factor, Path, Term
from maskwright.program.regular import UNBOUNDED, Regular

Exact = int | Fraction
"""A number from a schema. It is a `Fraction` if it was written with a point or an exponent."""

Bound = tuple[Exact | float, int]
"""A number and a nudge: 1 is just above it and -1 just below. Only infinities are floats."""

LOWEST: Bound = (-math.inf, 0)
HIGHEST: Bound = (math.inf, 0)

Rank = tuple[int, ...]
"""The position of a keyword, then of one inside it, and so on. Ranks sort as the text reads."""


@dataclass(slots=True, eq=False)
class Constants:
    """Listed scalars of one type. If `integer`, numbers are written without a fraction."""

    kind: str
    values: frozenset[Any]
    integer: bool = False


@dataclass(slots=True, eq=False)
class Numbers:
    """A range's multiples of `step` that are no multiple of any of `off_steps`."""

    kind: ClassVar[str] = "number"
    low: Bound = LOWEST
    high: Bound = HIGHEST
    step: Exact | None = None
    off_steps: frozenset[Exact] = frozenset()
    excluded: frozenset[Exact] = frozenset()
    integer: bool = False


@dataclass(slots=True, eq=False)
class Strings:
    """The strings of a bounded length that are in all the languages and have all the formats."""

    kind: ClassVar[str] = "string"
    least: int = 0
    most: int = UNBOUNDED
    languages: tuple[Regular, ...] = ()
    formats: tuple[str, ...] = ()
    excluded: frozenset[str] = frozenset()


class Tally(NamedTuple):
    """From `least` to `most` of the items from position `start` on must fit `test`."""

    test: Factor
    start: int
    least: int
    most: int


@dataclass(slots=True, eq=False)
class Arrays:
    """Arrays. `unique` and `repeats` are the place of a uniqueItems that must hold or fail."""

    kind: ClassVar[str] = "array"
    prefix: tuple[Term, ...] = ()
    rest: Term = ANY
    least: int = 0
    most: int = UNBOUNDED
    tallies: tuple[Tally, ...] = ()
    unique: Path | None = None
    repeats: Path | None = None

    def item(self, position: int) -> Term:
        """What the item at a position must fit."""
        return self.prefix[position] if position < len(self.prefix) else self.rest


class Rule(NamedTuple):
    """A value for the keys that match one of the patterns if `inside`, and none otherwise."""

    patterns: tuple[Regular, ...]
    inside: bool
    value: Term


CLOSED = Rule((), False, NEVER)


class Want(NamedTuple):
    """Some key must be there: one of `names`, or one outside `skipped` that fits `rule`."""

    names: frozenset[str]
    rule: Rule | None = None
    skipped: frozenset[str] = frozenset()


class Listing(NamedTuple):
    """The names that one subschema lists, from which the order of the keys follows."""

    rank: Rank
    declared: tuple[str, ...]
    required: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Objects:
    """Objects. `members` says all about its names' values, and `rules` speak of the other keys.

    Every name in `required`, `needs` and a want's `names` is a member. `declares` is whether any
    properties were declared, and `settled` whether anything was said about all the others.
    """

    kind: ClassVar[str] = "object"
    members: dict[str, Term] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    rules: tuple[Rule, ...] = ()
    least: int = 0
    most: int = UNBOUNDED
    needs: tuple[tuple[str, str], ...] = ()
    wants: tuple[Want, ...] = ()
    listings: tuple[Listing, ...] = ()
    declares: bool = False
    settled: bool = False


Shape = Constants | Numbers | Strings | Arrays | Objects
Shapes = Sequence[Shape]

NULL = Constants("null", frozenset([None]))
BOOLEANS = Constants("boolean", frozenset([True, False]))
INTEGERS = Numbers(step=1, integer=True)
NUMBERS = Numbers()
STRINGS = Strings()
ARRAYS = Arrays()
OBJECTS = Objects()

EVERYTHING: Shapes = (NULL, BOOLEANS, NUMBERS, STRINGS, ARRAYS, OBJECTS)
WHOLE = frozenset(EVERYTHING)
"""The shapes that hold every value of their type."""


class Oracle(Protocol):
    """What the operations on containers ask about the terms inside them."""

    context: SchemaContext

    def is_empty(self, term: Term) -> bool:
        """True only if no value fits the term. It may fail to tell."""

    def shapes(self, term: Term) -> Shapes:
        """The values that fit the term, or more of them while those are being worked out."""
