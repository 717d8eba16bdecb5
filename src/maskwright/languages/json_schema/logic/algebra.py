"""Works out the shapes of a term.

Negation is pushed down to single keywords, so the complement of a union is never taken. Each choice
is applied to the shapes that are already known, where most of its alternatives turn out empty.
"""

from collections.abc import Callable, Iterable, Iterator

from maskwright.constraints.schema.keywords import ENUM, LOGIC, REF
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.logic import unevaluated
from maskwright.languages.json_schema.logic.branch_index import BranchIndex
from maskwright.languages.json_schema.logic.emptiness import Emptiness
from maskwright.languages.json_schema.logic.flattening import Flattened, flatten
from maskwright.languages.json_schema.shapes import objects, operations, strings
from maskwright.languages.json_schema.shapes.model import (
    EVERYTHING,
    OBJECTS,
    STRINGS,
    WHOLE,
    KeyRule,
    Objects,
    Rank,
    Shape,
    Shapes,
    Strings,
)
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.shapes.unions import drop_covered, merge_constants
from maskwright.languages.json_schema.source.document import reference_cycle
from maskwright.languages.json_schema.source.reader import Applicator, Reader
from maskwright.languages.json_schema.terms import ANY, NEVER, Factor, Not, Subschema, Term, factors
from maskwright.program.regular import ANYTHING, NOTHING, Regular

_DEEPEST_SHARING = 6
"""How many expansions may nest just to cache a result. The limit `nesting` does not count them."""

# Applicators that narrow the shapes most go first. The last two depend on which branches hold.
_PRIORITY = {
    "propertyNames": 0,
    "enum": 1,
    "oneOf": 2,
    "anyOf": 2,
    "if": 3,
    "not": 4,
    "unevaluatedProperties": 5,
    "unevaluatedItems": 5,
}


class Algebra:
    """The shapes of one document's terms, each worked out once.

    Where a `rank` is None, the subschema only tests a value and declares none of its keys.
    """

    def __init__(self, reader: Reader, context: SchemaContext) -> None:
        self.reader = reader
        self.context = context
        self.emptiness = Emptiness()
        self._shapes: dict[Term, Shapes] = {}
        self._flattened: dict[Subschema, Flattened] = {}
        self._branch_indexes: dict[Applicator, BranchIndex] = {}
        self._expanding: set[Term] = set()
        self._applying: set[Applicator] = set()

    def is_empty(self, term: Term) -> bool:
        """True only if no value fits the term."""
        known = self.emptiness.known.get(term)
        if known is not None:
            return known
        if term in self._expanding:
            return self.emptiness.guess()
        return self.emptiness.decide(self, term)

    def is_empty_without_guessing(self, term: Term) -> bool:
        """`is_empty` for use once emitting is over, when it can prove more.

        A recursive term counts as having a value while it is being expanded. The first search
        expands the terms that it meets, so the second need not assume that.
        """
        if self.is_empty(term):
            return True
        self.emptiness.forget_guesses()
        return self.is_empty(term)

    def shapes(self, term: Term) -> Shapes:
        """The values that fit the term, or all values while those are being worked out."""
        if isinstance(term, Subschema) and not term.groups & (LOGIC | REF):
            own = self.reader.read(term)
            if not term.groups & ENUM or not own.applicators:
                return own.shapes
        found = self._shapes.get(term)
        if found is None:
            if term in self._expanding:
                return EVERYTHING
            found = self._shapes[term] = self._expand(term)
        return found

    def flattened(self, subschema: Subschema) -> Flattened:
        """The subschema, flattened."""
        flat = self._flattened.get(subschema)
        if flat is None:
            flat = self._flattened[subschema] = flatten(self.reader, self.context, subschema)
        return flat

    def restrict(self, shapes: Shapes, subschema: Subschema, rank: Rank | None) -> Shapes:
        """The values among the shapes that fit the subschema."""
        if subschema is ANY or not shapes:
            return shapes
        flat = self.flattened(subschema)
        self.context.spend(1)
        if flat.choices and self._can_share(shapes, subschema):
            return intersect(self.context, shapes, self.shapes(subschema), rank)
        shapes = intersect(self.context, shapes, flat.shapes, rank)
        choices = [
            (applicator, None if rank is None else rank + at) for applicator, at in flat.choices
        ]
        return self._apply(shapes, choices) if choices else self._prune(shapes)

    def exclude(self, shapes: Shapes, subschema: Subschema) -> Shapes:
        """The values among the shapes that fail the subschema."""
        flat = self.flattened(subschema)
        found: list[Shape] = []
        has_split = False
        for shape in shapes:
            self.context.spend(1)
            ways = self._ways_to_fail(shape, flat)
            has_split |= len(ways) > 1
            found += ways
        return drop_covered(self.context, found) if has_split else found

    def overlapping_branches(self, applicator: Applicator, shape: Shape) -> Iterable[int]:
        """The positions of the applicator's branches that may share a value with the shape."""
        if applicator not in self._branch_indexes:
            self._branch_indexes[applicator] = BranchIndex(
                [self.flattened(branch).shapes for branch in applicator.parts]
            )
        return self._branch_indexes[applicator].of(self, shape)

    def _expand(self, term: Term) -> Shapes:
        # The result is cached, so it must not depend on what a running emptiness search assumes.
        outer = self._applying, self.emptiness.search, self.context.path
        self._applying, self.emptiness.search = set(), None
        self._expanding.add(term)
        shapes = self._conjoin(factors(term))
        self._expanding.remove(term)
        self._applying, self.emptiness.search, self.context.path = outer
        return shapes

    def _conjoin(self, parts: tuple[Factor, ...]) -> Shapes:
        if len(parts) > 2 and isinstance(parts[-1], Not) and parts[:-1] in self._shapes:
            # Chained `if`s ask for (a, not b), then (a, not b, not c): start from the former.
            self.context.spend(2 + len(parts) / 16)
            return self.exclude(self._shapes[parts[:-1]], parts[-1].subschema)
        self.context.spend(len(parts) * (2 + len(parts) / 256))
        shapes = EVERYTHING
        choices: dict[Applicator, Rank | None] = {}
        for position, part in enumerate(parts):
            if isinstance(part, Subschema):
                flat = self.flattened(part)
                shapes = intersect(self.context, shapes, flat.shapes, (position,))
                for applicator, at in flat.choices:
                    choices.setdefault(applicator, (position, *at))
        shapes = self._apply(shapes, choices.items())
        for part in parts:
            if isinstance(part, Not):
                shapes = self.exclude(shapes, part.subschema)
        return shapes

    def _can_share(self, shapes: Shapes, subschema: Subschema) -> bool:
        """Whether the shapes restrict only the type, so the subschema's cached shapes serve."""
        if not WHOLE.issuperset(shapes) or subschema in self._expanding:
            return False
        return subschema in self._shapes or (
            len(shapes) == len(WHOLE) and len(self._expanding) < _DEEPEST_SHARING
        )

    def _prune(self, shapes: Iterable[Shape]) -> list[Shape]:
        return [shape for shape in shapes if not operations.is_empty(self, shape)]

    def _apply(self, shapes: Shapes, choices: Iterable[tuple[Applicator, Rank | None]]) -> Shapes:
        ordered = sorted(choices, key=lambda choice: _PRIORITY[choice[0].operator])
        for done, (applicator, rank) in enumerate(ordered):
            if not shapes:
                break
            self._begin(applicator)
            self.context.spend(1 + done / 32)
            shapes = self._satisfy(shapes, applicator, rank)
            self._applying.remove(applicator)
        return shapes

    def _begin(self, applicator: Applicator) -> None:
        self.context.path = applicator.path
        if applicator in self._applying:
            raise reference_cycle(applicator.path)
        if len(self._applying) >= self.context.limits.nesting:
            raise self.context.past("nesting", "the boolean keywords nest too deeply")
        self._applying.add(applicator)

    def _satisfy(self, shapes: Shapes, applicator: Applicator, rank: Rank | None) -> Shapes:
        """The values among the shapes for which the applicator holds."""
        found: list[Shape] = []
        match applicator.operator:
            case "anyOf" | "enum":
                for branch in applicator.parts:
                    found += self.restrict(shapes, branch, rank)
                if applicator.operator == "enum":
                    return merge_constants(found)
            case "oneOf":
                for at, branch in enumerate(applicator.parts):
                    for shape in self.restrict(shapes, branch, rank):
                        self.context.path = applicator.path
                        overlapping = [
                            other
                            for other in self.overlapping_branches(applicator, shape)
                            if other != at
                        ]
                        found += self._fail_all(
                            [shape], [applicator.parts[other] for other in overlapping]
                        )
                return merge_constants(found)
            case "not":
                return self.exclude(shapes, applicator.parts[0])
            case "if":
                return merge_constants(self._conditional(shapes, applicator, rank))
            case "propertyNames":
                if not any(isinstance(shape, Objects) for shape in shapes):
                    return shapes
                named = self._named(applicator, strings.written)
                allowed = [named if shape is OBJECTS else shape for shape in EVERYTHING]
                return self._prune(intersect(self.context, shapes, allowed, None))
            case _:
                found = self._prune(unevaluated.satisfy(self, shapes, applicator, rank))
        self.context.path = applicator.path
        return drop_covered(self.context, found)

    def _conditional(self, shapes: Shapes, applicator: Applicator, rank: Rank | None) -> Shapes:
        test, then, otherwise = applicator.parts
        if then is ANY and otherwise is ANY:
            return shapes
        flat = self.flattened(test)
        undecided: list[Shape] = []
        failing: list[Shape] = []
        for shape in shapes:
            (undecided if self._overlap(shape, flat) else failing).append(shape)
        if rank is not None:
            undecided = [self._listing_tested(shape, flat, (*rank, 0)) for shape in undecided]
            rank = (*rank, 1)
        passing = self.restrict(undecided, test, None)
        failing += self.exclude(undecided, test)
        return [*self.restrict(passing, then, rank), *self.restrict(failing, otherwise, rank)]

    def _listing_tested(self, shape: Shape, test: Flattened, rank: Rank) -> Shape:
        """The same shape, with the keys that a condition tests declared in its key order."""
        for tested in test.shapes:
            if isinstance(shape, Objects) and isinstance(tested, Objects):
                return objects.with_listing(
                    self.context, shape, objects.declared_order(tested), rank
                )
        return shape

    def _overlap(self, shape: Shape, flat: Flattened) -> Shape | None:
        """The subschema's shape of the same type, unless the two are plainly disjoint."""
        for other in flat.shapes:
            if other.kind == shape.kind:
                return None if operations.are_disjoint(self, shape, other) else other
        return None

    def _ways_to_fail(self, shape: Shape, flat: Flattened) -> list[Shape]:
        own = self._overlap(shape, flat)
        if own is None:
            return [shape]
        ways = list(operations.subtract(self, shape, own))
        for applicator, _ in flat.choices:
            if shape in ways:
                break
            self._begin(applicator)
            ways += self._violate(shape, applicator)
            self._applying.remove(applicator)
        self.context.spend(2 * len(ways))
        return [shape] if shape in ways else self._prune(ways)

    def _violate(self, shape: Shape, applicator: Applicator) -> Iterator[Shape]:
        """The values of the shape for which the applicator fails."""
        match applicator.operator:
            case "anyOf" | "enum" | "oneOf":
                branches = [
                    applicator.parts[at] for at in self.overlapping_branches(applicator, shape)
                ]
                fitting_none = self._fail_all([shape], branches)
                yield from fitting_none
                if applicator.operator == "oneOf" and shape not in fitting_none:
                    yield from self._fitting_two(shape, applicator)
            case "not":
                yield from self.restrict([shape], applicator.parts[0], None)
            case "if":
                test, then, otherwise = applicator.parts
                if then is not ANY:
                    yield from self.exclude(self.restrict([shape], test, None), then)
                if otherwise is not ANY:
                    yield from self.exclude(self.exclude([shape], test), otherwise)
            case "propertyNames":
                if isinstance(shape, Objects):
                    yield from operations.subtract(
                        self, shape, self._named(applicator, strings.admitted)
                    )
            case _:
                yield from unevaluated.violate(self, shape, applicator)

    def _fitting_two(self, shape: Shape, applicator: Applicator) -> Iterator[Shape]:
        for at in self.overlapping_branches(applicator, shape):
            for fitting in self.restrict([shape], applicator.parts[at], None):
                for other in self.overlapping_branches(applicator, fitting):
                    if other > at:
                        yield from self.restrict([fitting], applicator.parts[other], None)

    def _fail_all(self, shapes: Shapes, subschemas: Iterable[Subschema]) -> Shapes:
        for subschema in subschemas:
            if not shapes:
                break
            shapes = self.exclude(shapes, subschema)
        return shapes

    def _named(self, applicator: Applicator, language_of: Callable[[Strings], Regular]) -> Objects:
        """The objects whose keys all fit a `propertyNames`."""
        outer, self._applying = self._applying, set()
        language = strings.as_language(
            self.restrict([STRINGS], applicator.parts[0], None), language_of
        )
        self._applying = outer
        if language is ANYTHING:
            return OBJECTS
        return Objects(rules=(KeyRule(() if language is NOTHING else (language,), False, NEVER),))
