"""Sets of arrays."""

from collections.abc import Iterator
from dataclasses import replace

from maskwright.languages.json_schema.shapes.distinct import count_values
from maskwright.languages.json_schema.shapes.model import Arrays, Contains, Oracle
from maskwright.languages.json_schema.terms import NEVER, Term, both, factors, negate
from maskwright.program.regular import UNBOUNDED


def meet(first: Arrays, second: Arrays) -> Arrays:
    """The arrays in both."""
    length = max(len(first.prefix), len(second.prefix))
    return Arrays(
        tuple([both(first.item(at), second.item(at)) for at in range(length)]),
        both(first.rest, second.rest),
        max(first.least, second.least),
        min(first.most, second.most),
        tuple(dict.fromkeys(first.contains + second.contains)),
        first.unique or second.unique,
        first.repeats or second.repeats,
    )


def subtract(oracle: Oracle, shape: Arrays, other: Arrays) -> Iterator[Arrays]:
    """The arrays outside `other`: one shape for each way in which they can fail it."""
    if shape.least < other.least:
        yield replace(shape, most=min(shape.most, other.least - 1))
    if shape.most > other.most:
        yield replace(shape, least=max(shape.least, other.most + 1))
    for at, term in enumerate(other.prefix):
        for factor in factors(term):
            oracle.context.spend(2 + len(other.prefix) / 8)
            items = [shape.item(position) for position in range(max(at + 1, len(shape.prefix)))]
            items[at] = both(items[at], negate(factor))
            yield replace(shape, prefix=tuple(items), least=max(shape.least, at + 1))
    start = len(other.prefix)
    for factor in factors(other.rest):
        later = (*shape.prefix[start:], shape.rest)
        if all(oracle.is_empty(both(item, factor)) for item in later):
            yield replace(shape, least=max(shape.least, start + 1))
        else:
            yield _with_contains(shape, Contains(negate(factor), start, 1, UNBOUNDED))
    for contains in other.contains:
        if contains.least:
            yield _with_contains(shape, contains._replace(least=0, most=contains.least - 1))
        if contains.most != UNBOUNDED:
            yield _with_contains(shape, contains._replace(least=contains.most + 1, most=UNBOUNDED))
    if other.unique and not shape.unique:
        yield replace(shape, repeats=other.unique, least=max(shape.least, 2))


def _with_contains(shape: Arrays, contains: Contains) -> Arrays:
    if contains.most == 0 and contains.start == 0:
        return meet(shape, Arrays(rest=negate(contains.test)))
    return meet(shape, Arrays(contains=(contains,)))


def longest(oracle: Oracle, shape: Arrays) -> int:
    """The greatest length: `maxItems`, or less if no value fits some position."""
    for at, item in enumerate((*shape.prefix, shape.rest)):
        if at >= shape.most or oracle.is_empty(item):
            return at
    return shape.most


def is_empty(oracle: Oracle, shape: Arrays) -> bool:
    """True only if the set has no array."""
    if shape.least > shape.most or (shape.unique and shape.repeats):
        return True
    needed = (*shape.prefix, shape.rest)[: shape.least]
    if any(oracle.is_empty(item) for item in needed):
        return True
    if any(_is_out_of_reach(oracle, shape, contains) for contains in shape.contains):
        return True
    if shape.unique and shape.least > 1:
        values = [part for item in needed for part in oracle.shapes(item)]
        return count_values(oracle.context, values) < shape.least
    return False


def _is_out_of_reach(oracle: Oracle, shape: Arrays, contains: Contains) -> bool:
    def count(test: Term, length: int) -> int:
        """How many positions from `contains.start` up to `length` cannot fit the test."""
        listed = shape.prefix[contains.start : length]
        others = max(0, length - max(contains.start, len(shape.prefix)))
        found = sum(oracle.is_empty(both(item, test)) for item in listed)
        return found + (others if others and oracle.is_empty(both(shape.rest, test)) else 0)

    if contains.least > contains.most:
        return True
    if contains.most < shape.least and count(negate(contains.test), shape.least) > contains.most:
        return True
    length = len(shape.prefix) if shape.rest is NEVER else shape.most
    length = min(length, shape.most)
    return contains.least > max(0, length - contains.start) - count(contains.test, length)
