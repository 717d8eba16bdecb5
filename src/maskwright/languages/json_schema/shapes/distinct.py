"""How many different values a union of shapes holds, which is what uniqueItems can use up."""

from itertools import islice

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes import numbers, strings
from maskwright.languages.json_schema.shapes.model import Constants, Numbers, Shapes, Strings
from maskwright.program.nodes import PLENTY

_MOST_LISTED = 2_000


def count_values(context: SchemaContext, shapes: Shapes) -> int:
    """The count, up to `PLENTY`, which is also the answer if any of them is a container."""
    listed: set[tuple[str, object]] = set()
    long_ranges = 0
    patterned = False
    for shape in shapes:
        if isinstance(shape, Constants):
            context.spend(len(shape.values) / 32)
            listed.update((shape.kind, value) for value in shape.values)
        elif isinstance(shape, Numbers):
            members = numbers.enumerate_members(shape)
            if members is None:
                return PLENTY
            if (size := _estimate(shape)) > _MOST_LISTED:
                long_ranges = max(long_ranges, size)
            else:
                found = list(islice(members, 8 * _MOST_LISTED))
                context.spend(len(found))
                listed.update(("number", value) for value in found)
        elif not isinstance(shape, Strings) or _has_plenty(context, shape):
            return PLENTY
        else:
            patterned = True
    others = sum(kind in ("null", "boolean") for kind, _ in listed)
    numeric = sum(kind == "number" for kind, _ in listed)
    texts = len(listed) - others - numeric
    if patterned:
        texts = context.count(strings.as_language(shapes, strings.written))
    return min(PLENTY, others + max(numeric, long_ranges) + texts)


def _has_plenty(context: SchemaContext, shape: Strings) -> bool:
    if shape.least > shape.most:
        return False
    return context.count(strings.written(shape), shape.least, shape.most) == PLENTY


def _estimate(shape: Numbers) -> int:
    """At most the size of a finite set of numbers, and exactly that for a plain range."""
    if shape.step is None or shape.low > shape.high:
        return 0
    first, last = numbers.multiples(shape.low, shape.high, shape.step)
    size = last - first + 1 - len(shape.excluded)
    for excluded_step in shape.excluded_steps:
        shared = numbers.common_multiple(shape.step, excluded_step)
        first, last = numbers.multiples(shape.low, shape.high, shared)
        size -= last - first + 1
    return size
