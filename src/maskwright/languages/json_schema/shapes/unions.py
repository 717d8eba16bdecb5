"""Keeps unions short. The kernel runs every alternative that still matches, at each token.

A shape is dropped only for one that allows the same texts, not just the same values: which keys
an object declares decides their order, and whether `extra_keys="forbid"` lets them in.
"""

from typing import Any

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import numbers, objects, strings
from maskwright.languages.json_schema.shapes.model import (
    Arrays,
    Constants,
    Numbers,
    Objects,
    Shape,
    Shapes,
    Strings,
)
from maskwright.languages.json_schema.terms import NEVER, NOWHERE, Subschema, Term, factors

_MOST_COMPARED = 200


def merge_constants(shapes: Shapes) -> list[Shape]:
    """The same union with no shape twice, and the constants of each type in one."""
    merged: list[Shape] = []
    constants: dict[tuple[str, bool], list[Constants]] = {}
    for shape in dict.fromkeys(shapes):
        if isinstance(shape, Constants):
            constants.setdefault((shape.kind, shape.integer), []).append(shape)
        else:
            merged.append(shape)
    for (kind, integer), parts in constants.items():
        if len(parts) == 1:
            merged.append(parts[0])
        else:
            values: frozenset[Any] = frozenset().union(*[part.values for part in parts])
            merged.append(Constants(kind, values, integer))
    return merged


def drop_covered(context: SchemaContext, shapes: Shapes) -> list[Shape]:
    """The same union without the shapes that another one plainly covers."""
    by_kind: dict[str, list[Shape]] = {}
    for shape in merge_constants(shapes):
        by_kind.setdefault(shape.kind, []).append(shape)
    found: list[Shape] = []
    for group in by_kind.values():
        if not 1 < len(group) <= _MOST_COMPARED:
            found += group
            continue
        kept: list[Shape] = []
        for shape in group:
            context.spend(len(kept) / 8)
            if not any(_covers(context, other, shape) for other in kept):
                kept = [other for other in kept if not _covers(context, shape, other)]
                kept.append(shape)
        found += kept
    return found


def _covers(context: SchemaContext, wide: Shape, narrow: Shape) -> bool:
    if isinstance(wide, Objects):
        return (
            isinstance(narrow, Objects)
            and wide.required <= narrow.required
            and _covers_objects(context, wide, narrow)
        )
    match wide, narrow:
        case Strings(), Strings():
            return strings.covers(wide, narrow)
        case Strings(languages=(), formats=()), Constants():
            return all(strings.contains(context, wide, value) for value in narrow.values)
        case Numbers(), Numbers():
            return numbers.covers(wide, narrow)
        case Arrays(), Arrays():
            return _covers_arrays(wide, narrow)
    return False


def _covers_arrays(wide: Arrays, narrow: Arrays) -> bool:
    positions = range(max(len(wide.prefix), len(narrow.prefix)) + 1)
    return (
        wide.least <= narrow.least
        and wide.most >= narrow.most
        and (not wide.unique or bool(narrow.unique))
        and (not wide.repeats or bool(narrow.repeats))
        and all(contains in narrow.contains for contains in wide.contains)
        and all(_covers_term(wide.item(at), narrow.item(at)) for at in positions)
    )


def _covers_objects(context: SchemaContext, wide: Objects, narrow: Objects) -> bool:
    if not (
        wide.members.keys() <= narrow.members.keys()
        and wide.least <= narrow.least
        and wide.most >= narrow.most
        and wide.has_properties == narrow.has_properties
        and wide.covers_other_keys == narrow.covers_other_keys
        and wide.rules == narrow.rules
        and set(wide.needs) <= set(narrow.needs)
        and set(wide.some_keys) <= set(narrow.some_keys)
    ):
        return False
    context.spend(1 + len(narrow.members) / 32)
    for name, value in reversed(narrow.members.items()):
        known = wide.members.get(name)
        if value is known or value is NEVER:
            continue
        if known is None or not _covers_term(known, value):
            return False
    return wide.listings == narrow.listings or (
        objects.declared_order(wide) == objects.declared_order(narrow)
    )


def _covers_term(wide: Term, narrow: Term) -> bool:
    """True only if the second is the first with more factors, none of which can declare keys."""
    if narrow is wide or narrow is NEVER:
        return True
    known, asked = factors(wide), factors(narrow)
    return all(factor in asked for factor in known) and not any(
        isinstance(factor, Subschema) and factor.path is not NOWHERE and factor not in known
        for factor in asked
    )
