"""`unevaluatedProperties` and `unevaluatedItems`.

Which keys or items count as evaluated depends on which subschemas hold. So the shapes are split by
that, and within each part the keyword is an ordinary `additionalProperties` or `items`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from maskwright.constraints.schema.keywords import Draft
from maskwright.languages.json_schema.logic.flattening import Flattened
from maskwright.languages.json_schema.shapes.model import (
    Arrays,
    KeyRule,
    Objects,
    Oracle,
    Rank,
    Shape,
    Shapes,
)
from maskwright.languages.json_schema.shapes.operations import intersect, subtract
from maskwright.languages.json_schema.source import containers
from maskwright.languages.json_schema.source.document import reference_cycle
from maskwright.languages.json_schema.source.reader import Applicator, Reader
from maskwright.languages.json_schema.terms import ANY, Subschema
from maskwright.program.regular import Regular

_KINDS = {"unevaluatedProperties": "object", "unevaluatedItems": "array"}


class Logic(Oracle, Protocol):
    """The part of the algebra that splitting needs."""

    reader: Reader

    def flattened(self, subschema: Subschema) -> Flattened: ...

    def restrict(self, shapes: Shapes, subschema: Subschema, rank: Rank | None) -> Shapes: ...

    def exclude(self, shapes: Shapes, subschema: Subschema) -> Shapes: ...

    def overlapping_branches(self, applicator: Applicator, shape: Shape) -> Iterable[int]: ...


class _Evaluated(NamedTuple):
    """The keys or the items that the subschemas so far have evaluated."""

    names: tuple[str, ...] = ()
    patterns: tuple[Regular, ...] = ()
    prefix: int = 0
    contained: tuple[Subschema, ...] = ()
    everything: bool = False


_Part = tuple[Shapes, _Evaluated]


def satisfy(
    logic: Logic, shapes: Shapes, applicator: Applicator, rank: Rank | None
) -> Iterator[Shape]:
    """The values among the shapes for which the keyword holds."""
    kind = _KINDS[applicator.operator]
    yield from (shape for shape in shapes if shape.kind != kind)
    splitter = _Splitter(logic, applicator, rank)
    for part, evaluated in splitter.parts([shape for shape in shapes if shape.kind == kind]):
        yield from intersect(logic.context, part, [splitter.remainder(evaluated)], rank)


def violate(logic: Logic, shape: Shape, applicator: Applicator) -> Iterator[Shape]:
    """The values of the shape for which it fails, and maybe some that fail a keyword beside it."""
    if shape.kind == _KINDS[applicator.operator]:
        splitter = _Splitter(logic, applicator, None)
        for part, evaluated in splitter.parts([shape]):
            for piece in part:
                yield from subtract(logic, piece, splitter.remainder(evaluated))


class _Splitter:
    def __init__(self, logic: Logic, applicator: Applicator, rank: Rank | None) -> None:
        self._logic = logic
        self._applicator = applicator
        self._rank = rank
        self._within: set[Subschema] = set()

    def parts(self, shapes: Shapes) -> list[_Part]:
        """The shapes, split so that in each part the same keys or items are evaluated."""
        if self._applicator.parts[0] is ANY:
            return [(shapes, _Evaluated(everything=True))]
        return self._split(shapes, _Evaluated(), self._applicator.owner)

    def remainder(self, evaluated: _Evaluated) -> Shape:
        """The containers in which all that is not evaluated fits the keyword's subschema."""
        value = ANY if evaluated.everything else self._applicator.parts[0]
        if self._applicator.operator == "unevaluatedProperties":
            rules = () if value is ANY else (KeyRule(evaluated.patterns, False, value),)
            return Objects(dict.fromkeys(evaluated.names, ANY), rules=rules, covers_other_keys=True)
        if evaluated.contained and value is not ANY:
            value = self._logic.reader.any_of(self._applicator, (value, *evaluated.contained))
        return Arrays((ANY,) * evaluated.prefix, value)

    def _split(self, shapes: Shapes, evaluated: _Evaluated, holding: Subschema) -> list[_Part]:
        if not shapes:
            return []
        if holding in self._within:
            raise reference_cycle(self._applicator.path)
        self._within.add(holding)
        flat = self._logic.flattened(holding)
        for subschema in flat.subschemas:
            evaluated = self._with_own(evaluated, subschema)
        parts = [(shapes, evaluated)]
        for applicator, _ in flat.choices:
            if applicator.operator == "anyOf":
                for branch in filter(self._can_evaluate, applicator.parts):
                    parts = self._by_test(parts, branch, ANY, ANY)
            elif applicator.operator == "if" and any(map(self._can_evaluate, applicator.parts)):
                parts = self._by_test(parts, *applicator.parts)
            elif applicator.operator == "oneOf" and any(map(self._can_evaluate, applicator.parts)):
                parts = [piece for part in parts for piece in self._by_branch(part, applicator)]
        self._within.remove(holding)
        return parts

    def _by_test(
        self, parts: list[_Part], test: Subschema, then: Subschema, otherwise: Subschema
    ) -> list[_Part]:
        found: list[_Part] = []
        for shapes, evaluated in parts:
            self._logic.context.spend(4)
            if evaluated.everything:
                found.append((shapes, evaluated))
                continue
            passing = self._logic.restrict(shapes, test, self._rank)
            for part in self._split(passing, evaluated, test):
                found += self._split(*part, then)
            found += self._split(self._logic.exclude(shapes, test), evaluated, otherwise)
        return found

    def _by_branch(self, part: _Part, applicator: Applicator) -> Iterator[_Part]:
        shapes, evaluated = part
        for shape in shapes:
            for at in self._logic.overlapping_branches(applicator, shape):
                branch = applicator.parts[at]
                yield from self._split(
                    self._logic.restrict([shape], branch, None), evaluated, branch
                )

    def _can_evaluate(self, top: Subschema) -> bool:
        seen, pending = {top}, [top]
        while pending:
            flat = self._logic.flattened(pending.pop())
            if any(self._with_own(_Evaluated(), own) != _Evaluated() for own in flat.subschemas):
                return True
            for applicator, _ in flat.choices:
                if applicator.operator in ("anyOf", "oneOf", "if"):
                    pending += [part for part in applicator.parts if part not in seen]
                    seen.update(applicator.parts)
        return False

    def _with_own(self, evaluated: _Evaluated, subschema: Subschema) -> _Evaluated:
        """Add what the subschema's own keywords evaluate."""
        data, context, document = subschema.data, self._logic.context, self._logic.reader.document
        context.spend(3)
        first, rest = containers.item_keywords(data)
        is_object = self._applicator.operator == "unevaluatedProperties"
        if ("additionalProperties" if is_object else rest) in data or (
            self._applicator.operator in data and subschema is not self._applicator.owner
        ):
            return evaluated._replace(everything=True)
        if is_object:
            rules = containers.read_pattern_rules(document, context, subschema)
            return evaluated._replace(
                names=(*evaluated.names, *data.get("properties", ())),
                patterns=(*evaluated.patterns, *(rule.patterns[0] for rule in rules)),
            )
        contained = evaluated.contained
        if "contains" in data and subschema.scope.resource.draft >= Draft.OF_2020:
            contained += (containers.child(document, subschema, "contains"),)
        prefix = max(evaluated.prefix, len(data.get(first, ())))
        return evaluated._replace(prefix=prefix, contained=contained)
