"""Shapes: sets of JSON values of one type, described as that type's keywords describe them.

What a subschema allows is a union of shapes. Shapes are compared by identity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, Protocol

from maskwright.constraints.json_text import Path
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.terms import ANY, NEVER, Factor, Term
from maskwright.program.regular import UNBOUNDED, Regular

Exact = int | Fraction
"""A number from a schema. It is a `Fraction` if it was written with a point or an exponent."""

Bound = tuple[Exact | float, int]
"""A number, and 0 if it is included. An exclusive bound has 1 (just above it) or -1 (just below).

Only infinities are floats.
"""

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
    """A range's multiples of `step` that are no multiple of any of `excluded_steps`.

    `excluded` has single numbers to leave out. If `integer`, none is written with a fraction.
    """

    kind: ClassVar[str] = "number"
    low: Bound = LOWEST
    high: Bound = HIGHEST
    step: Exact | None = None
    excluded_steps: frozenset[Exact] = frozenset()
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


class Contains(NamedTuple):
    """From `least` to `most` of the items from position `start` on must fit `test`."""

    test: Factor
    start: int
    least: int
    most: int


@dataclass(slots=True, eq=False)
class Arrays:
    """Arrays. `prefix` has the terms for the first items, and `rest` the one for all later items.

    `unique` is the path of a `uniqueItems` that must hold. `repeats` is that of one that must fail,
    because it stands under a negation.
    """

    kind: ClassVar[str] = "array"
    prefix: tuple[Term, ...] = ()
    rest: Term = ANY
    least: int = 0
    most: int = UNBOUNDED
    contains: tuple[Contains, ...] = ()
    unique: Path | None = None
    repeats: Path | None = None

    def item(self, position: int) -> Term:
        """What the item at a position must fit."""
        return self.prefix[position] if position < len(self.prefix) else self.rest


class KeyRule(NamedTuple):
    """What the values of undeclared keys must fit.

    With `inside` it applies to the keys that match one of the patterns, like `patternProperties`.
    Without, to the keys that match none, like `additionalProperties`.
    """

    patterns: tuple[Regular, ...]
    inside: bool
    value: Term


CLOSED = KeyRule((), False, NEVER)


class SomeKey(NamedTuple):
    """The object must have one of `names`, or else a key outside `skipped` that fits `rule`.

    It comes from an `anyOf` of `required`, or from negating `additionalProperties` and its kin.
    """

    names: frozenset[str]
    rule: KeyRule | None = None
    skipped: frozenset[str] = frozenset()


class Listing(NamedTuple):
    """The names under one subschema's `properties` and `required`, which decide the key order."""

    rank: Rank
    declared: tuple[str, ...]
    required: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Objects:
    """Objects. `members` has the values of the named keys, and `rules` those of all other keys.

    `needs` has `dependentRequired` as pairs. Every name in `required`, `needs` and `some_keys` is a
    member. The last two fields are for `extra_keys="forbid"`: whether there is `properties` or
    `patternProperties`, and whether there is `additionalProperties` or `unevaluatedProperties`.
    """

    kind: ClassVar[str] = "object"
    members: dict[str, Term] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    rules: tuple[KeyRule, ...] = ()
    least: int = 0
    most: int = UNBOUNDED
    needs: tuple[tuple[str, str], ...] = ()
    some_keys: tuple[SomeKey, ...] = ()
    listings: tuple[Listing, ...] = ()
    has_properties: bool = False
    covers_other_keys: bool = False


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
    """Answers questions about the terms inside a container. `logic.Algebra` implements it."""

    context: SchemaContext

    def is_empty(self, term: Term) -> bool:
        """True only if no value fits the term. It may fail to tell."""

    def shapes(self, term: Term) -> Shapes:
        """The values that fit the term. For a term that is being expanded, all values."""
