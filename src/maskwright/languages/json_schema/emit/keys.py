"""The undeclared keys of an object, split into regions in which the same rules apply."""

from typing import NamedTuple

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import CLOSED, KeyRule, Objects, Oracle
from maskwright.languages.json_schema.shapes.strings import all_of
from maskwright.languages.json_schema.terms import ANY, NEVER, Term, both
from maskwright.program.nodes import PLENTY
from maskwright.program.regular import ANYTHING, Regular, complement


class Region(NamedTuple):
    """Keys that match exactly the patterns `matched`. `capacity` leaves out the members."""

    language: Regular
    matched: frozenset[Regular]
    value: Term
    capacity: int


_Cell = tuple[tuple[Regular, ...], frozenset[Regular]]
"""The languages that some keys are all in, and the patterns that they match."""


def governs(rule: KeyRule, matched: frozenset[Regular]) -> bool:
    """Whether the rule speaks of the keys that match exactly these patterns."""
    return matched.isdisjoint(rule.patterns) != rule.inside


def regions(oracle: Oracle, shape: Objects) -> list[Region]:
    """Disjoint regions, with every key that the object may have beside its members."""
    if CLOSED in shape.rules:
        return []
    context = oracle.context
    rules = [rule for rule in shape.rules if rule.value is not ANY]
    splitting = rules + [some_key.rule for some_key in shape.some_keys if some_key.rule]
    banned = {p for rule in rules if rule.inside and rule.value is NEVER for p in rule.patterns}
    cells: list[_Cell] = [((), frozenset())]
    for pattern in dict.fromkeys(pattern for rule in splitting for pattern in rule.patterns):
        cells = [part for cell in cells for part in _split(context, cell, pattern)]
        cells = [cell for cell in cells if banned.isdisjoint(cell[1])]
    found = []
    for languages, matched in cells:
        value: Term = ANY
        for rule in rules:
            if governs(rule, matched):
                value = both(value, rule.value)
        if value is not NEVER and (capacity := _capacity(context, all_of(languages), shape)):
            found.append(Region(all_of(languages), matched, value, capacity))
    return found


def _split(context: SchemaContext, cell: _Cell, pattern: Regular) -> list[_Cell]:
    languages, matched = cell
    if pattern is ANYTHING:
        return [(languages, matched | {pattern})]
    inside, outside = (*languages, pattern), (*languages, complement(pattern))
    if languages:
        context.spend(8 + 2 * len(languages))
        if not context.has_text(all_of(inside)):
            return [cell]
        if not context.has_text(all_of(outside)):
            return [(languages, matched | {pattern})]
    return [(inside, matched | {pattern}), (outside, matched)]


def _capacity(context: SchemaContext, language: Regular, shape: Objects) -> int:
    count = context.count(language)
    if count == PLENTY:
        return count
    return count - sum(context.matches(language, name) for name in shape.members)
