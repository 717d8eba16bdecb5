"""Works out the shapes of a term.

Negation is pushed down to single keywords, so the complement of a union is never taken. Each choice
is applied to the shapes that are already known, where most of its alternatives turn out empty.
"""

from collections.abc import Callable, Iterable, Iterator

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.logic import unevaluated
from maskwright.languages.json_schema.logic.emptiness import Emptiness
from maskwright.languages.json_schema.logic.plans import Plan, make_plan
from maskwright.languages.json_schema.logic.rivals import Rivals
from maskwright.languages.json_schema.shapes import objects, operations, strings
from maskwright.languages.json_schema.shapes.model import (
    EVERYTHING,
    OBJECTS,
    STRINGS,
    WHOLE,
    Objects,
    Rank,
    Rule,
    Shape,
    Shapes,
    Strings,
)
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.shapes.unions import drop_covered, merge_constants
from maskwright.languages.json_schema.source.document import endless
from maskwright.languages.json_schema.source.keywords import ENUM, LOGIC, REF
from maskwright.languages.json_schema.source.reader import Link, Reader
from maskwright.languages.json_schema.terms import ANY, NEVER, Factor, Not, Subschema, Term, factors
from maskwright.program.regular import ANYTHING, NOTHING, Regular

_DEEPEST_SHARING = 6
"""Expansions inside expansions escape the limit on nesting, so only a few are begun by choice."""

# The choices that narrow most go first. The last two need to know which branches hold.
_TURNS = {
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
        self._plans: dict[Subschema, Plan] = {}
        self._rivals: dict[Link, Rivals] = {}
        self._expanding: set[Term] = set()
        self._applying: set[Link] = set()

    def is_empty(self, term: Term) -> bool:
        """True only if no value fits the term."""
        known = self.emptiness.known.get(term)
        if known is not None:
            return known
        if term in self._expanding:
            return self.emptiness.guess()
        return self.emptiness.decide(self, term)

    def shapes(self, term: Term) -> Shapes:
        """The values that fit the term, or all values while those are being worked out."""
        if isinstance(term, Subschema) and not term.groups & (LOGIC | REF):
            reading = self.reader.read(term)
            if not term.groups & ENUM or not reading.links:
                return reading.shapes
        found = self._shapes.get(term)
        if found is None:
            if term in self._expanding:
                return EVERYTHING
            found = self._shapes[term] = self._expand(term)
        return found

    def plan(self, subschema: Subschema) -> Plan:
        """The subschema, flattened."""
        plan = self._plans.get(subschema)
        if plan is None:
            plan = self._plans[subschema] = make_plan(self.reader, self.context, subschema)
        return plan

    def restrict(self, shapes: Shapes, subschema: Subschema, rank: Rank | None) -> Shapes:
        """The values among the shapes that fit the subschema."""
        if subschema is ANY or not shapes:
            return shapes
        plan = self.plan(subschema)
        self.context.spend(1)
        if plan.choices and self._can_share(shapes, subschema):
            return intersect(self.context, shapes, self.shapes(subschema), rank)
        shapes = intersect(self.context, shapes, plan.shapes, rank)
        choices = [(link, None if rank is None else rank + at) for link, at in plan.choices]
        return self._apply(shapes, choices) if choices else self._prune(shapes)

    def exclude(self, shapes: Shapes, subschema: Subschema) -> Shapes:
        """The values among the shapes that fail the subschema."""
        plan = self.plan(subschema)
        found: list[Shape] = []
        has_split = False
        for shape in shapes:
            self.context.spend(1)
            ways = self._ways_to_fail(shape, plan)
            has_split |= len(ways) > 1
            found += ways
        return drop_covered(self.context, found) if has_split else found

    def rivals_of(self, link: Link, shape: Shape) -> Iterable[int]:
        """The positions of the link's branches that may share a value with the shape."""
        if link not in self._rivals:
            self._rivals[link] = Rivals([self.plan(branch).shapes for branch in link.parts])
        return self._rivals[link].of(self, shape)

    def _expand(self, term: Term) -> Shapes:
        # The result is kept, so it must not rest on what a search under way has assumed.
        outer = self._applying, self.emptiness.search, self.context.place
        self._applying, self.emptiness.search = set(), None
        self._expanding.add(term)
        shapes = self._conjoin(factors(term))
        self._expanding.remove(term)
        self._applying, self.emptiness.search, self.context.place = outer
        return shapes

    def _conjoin(self, parts: tuple[Factor, ...]) -> Shapes:
        if len(parts) > 2 and isinstance(parts[-1], Not) and parts[:-1] in self._shapes:
            # A row of conditions on one tag negates one more of them each time.
            self.context.spend(2 + len(parts) / 16)
            return self.exclude(self._shapes[parts[:-1]], parts[-1].subschema)
        self.context.spend(len(parts) * (2 + len(parts) / 256))
        shapes = EVERYTHING
        choices: dict[Link, Rank | None] = {}
        for position, part in enumerate(parts):
            if isinstance(part, Subschema):
                plan = self.plan(part)
                shapes = intersect(self.context, shapes, plan.shapes, (position,))
                for link, at in plan.choices:
                    choices.setdefault(link, (position, *at))
        shapes = self._apply(shapes, choices.items())
        for part in parts:
            if isinstance(part, Not):
                shapes = self.exclude(shapes, part.subschema)
        return shapes

    def _can_share(self, shapes: Shapes, subschema: Subschema) -> bool:
        """Whether the shapes tell nothing, so that the subschema's own, kept shapes will do."""
        if not WHOLE.issuperset(shapes) or subschema in self._expanding:
            return False
        return subschema in self._shapes or (
            len(shapes) == len(WHOLE) and len(self._expanding) < _DEEPEST_SHARING
        )

    def _prune(self, shapes: Iterable[Shape]) -> list[Shape]:
        return [shape for shape in shapes if not operations.is_empty(self, shape)]

    def _apply(self, shapes: Shapes, choices: Iterable[tuple[Link, Rank | None]]) -> Shapes:
        ordered = sorted(choices, key=lambda choice: _TURNS[choice[0].operator])
        for done, (link, rank) in enumerate(ordered):
            if not shapes:
                break
            self._begin(link)
            self.context.spend(1 + done / 32)
            shapes = self._hold(shapes, link, rank)
            self._applying.remove(link)
        return shapes

    def _begin(self, link: Link) -> None:
        self.context.place = link.place
        if link in self._applying:
            raise endless(link.place)
        if len(self._applying) >= self.context.limits.nesting:
            raise self.context.past("nesting", "the boolean keywords nest too deeply")
        self._applying.add(link)

    def _hold(self, shapes: Shapes, link: Link, rank: Rank | None) -> Shapes:
        """The values among the shapes for which the link holds."""
        found: list[Shape] = []
        match link.operator:
            case "anyOf" | "enum":
                for branch in link.parts:
                    found += self.restrict(shapes, branch, rank)
                if link.operator == "enum":
                    return merge_constants(found)
            case "oneOf":
                for at, branch in enumerate(link.parts):
                    for shape in self.restrict(shapes, branch, rank):
                        self.context.place = link.place
                        rivals = [other for other in self.rivals_of(link, shape) if other != at]
                        found += self._fail_all([shape], [link.parts[other] for other in rivals])
                return merge_constants(found)
            case "not":
                return self.exclude(shapes, link.parts[0])
            case "if":
                return merge_constants(self._conditional(shapes, link, rank))
            case "propertyNames":
                if not any(isinstance(shape, Objects) for shape in shapes):
                    return shapes
                named = self._named(link, strings.written)
                allowed = [named if shape is OBJECTS else shape for shape in EVERYTHING]
                return self._prune(intersect(self.context, shapes, allowed, None))
            case _:
                found = self._prune(unevaluated.hold(self, shapes, link, rank))
        self.context.place = link.place
        return drop_covered(self.context, found)

    def _conditional(self, shapes: Shapes, link: Link, rank: Rank | None) -> Shapes:
        test, then, otherwise = link.parts
        if then is ANY and otherwise is ANY:
            return shapes
        plan = self.plan(test)
        undecided: list[Shape] = []
        failing: list[Shape] = []
        for shape in shapes:
            (undecided if self._overlap(shape, plan) else failing).append(shape)
        if rank is not None:
            undecided = [self._listing_tested(shape, plan, (*rank, 0)) for shape in undecided]
            rank = (*rank, 1)
        passing = self.restrict(undecided, test, None)
        failing += self.exclude(undecided, test)
        return [*self.restrict(passing, then, rank), *self.restrict(failing, otherwise, rank)]

    def _listing_tested(self, shape: Shape, test: Plan, rank: Rank) -> Shape:
        """The same shape, in which the keys that a condition tests have their place."""
        for tested in test.shapes:
            if isinstance(shape, Objects) and isinstance(tested, Objects):
                return objects.with_listing(
                    self.context, shape, objects.declared_order(tested), rank
                )
        return shape

    def _overlap(self, shape: Shape, plan: Plan) -> Shape | None:
        """The plan's shape of the same type, unless it plainly shares no value with this one."""
        for other in plan.shapes:
            if other.kind == shape.kind:
                return None if operations.are_disjoint(self, shape, other) else other
        return None

    def _ways_to_fail(self, shape: Shape, plan: Plan) -> list[Shape]:
        own = self._overlap(shape, plan)
        if own is None:
            return [shape]
        ways = list(operations.subtract(self, shape, own))
        for link, _ in plan.choices:
            if shape in ways:
                break
            self._begin(link)
            ways += self._break(shape, link)
            self._applying.remove(link)
        self.context.spend(2 * len(ways))
        return [shape] if shape in ways else self._prune(ways)

    def _break(self, shape: Shape, link: Link) -> Iterator[Shape]:
        """The values of the shape for which the link fails."""
        match link.operator:
            case "anyOf" | "enum" | "oneOf":
                branches = [link.parts[at] for at in self.rivals_of(link, shape)]
                fitting_none = self._fail_all([shape], branches)
                yield from fitting_none
                if link.operator == "oneOf" and shape not in fitting_none:
                    yield from self._fitting_two(shape, link)
            case "not":
                yield from self.restrict([shape], link.parts[0], None)
            case "if":
                test, then, otherwise = link.parts
                if then is not ANY:
                    yield from self.exclude(self.restrict([shape], test, None), then)
                if otherwise is not ANY:
                    yield from self.exclude(self.exclude([shape], test), otherwise)
            case "propertyNames":
                if isinstance(shape, Objects):
                    yield from operations.subtract(self, shape, self._named(link, strings.admitted))
            case _:
                yield from unevaluated.fail(self, shape, link)

    def _fitting_two(self, shape: Shape, link: Link) -> Iterator[Shape]:
        for at in self.rivals_of(link, shape):
            for fitting in self.restrict([shape], link.parts[at], None):
                for other in self.rivals_of(link, fitting):
                    if other > at:
                        yield from self.restrict([fitting], link.parts[other], None)

    def _fail_all(self, shapes: Shapes, subschemas: Iterable[Subschema]) -> Shapes:
        for subschema in subschemas:
            if not shapes:
                break
            shapes = self.exclude(shapes, subschema)
        return shapes

    def _named(self, link: Link, language_of: Callable[[Strings], Regular]) -> Objects:
        """The objects whose keys all fit a `propertyNames`."""
        outer, self._applying = self._applying, set()
        language = strings.as_language(self.restrict([STRINGS], link.parts[0], None), language_of)
        self._applying = outer
        if language is ANYTHING:
            return OBJECTS
        return Objects(rules=(Rule(() if language is NOTHING else (language,), False, NEVER),))
