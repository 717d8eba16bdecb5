"""A subschema with its `allOf` and its references flattened: what always holds, and the choices."""

from collections.abc import Iterator
from typing import NamedTuple

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import EVERYTHING, Rank, Shapes
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.source.document import endless
from maskwright.languages.json_schema.source.reader import Link, Reader
from maskwright.languages.json_schema.terms import Subschema

_LAST = 1 << 32
"""The keys of a condition come after the others, so that what it tests is written first."""


class Plan(NamedTuple):
    """`shapes` joins the own keywords of all the `subschemas`. `choices` are their other links."""

    subschemas: tuple[Subschema, ...]
    shapes: Shapes
    choices: tuple[tuple[Link, Rank], ...] = ()


def make_plan(reader: Reader, context: SchemaContext, top: Subschema) -> Plan:
    """Flatten a subschema, in the order of the text and without recursion."""
    reading = reader.read(top)
    if not reading.links:
        return Plan((top,), reading.shapes)
    shapes = EVERYTHING
    choices: list[tuple[Link, Rank]] = []
    finished = {top: False}
    stack = [(top, _steps(reader, top))]
    position = 0
    while stack:
        subschema, steps = stack[-1]
        position += 1
        context.spend(0.5)
        match next(steps, None):
            case None:
                finished[stack.pop()[0]] = True
            case Link() as link:
                is_condition = link.operator == "if"
                choices.append((link, (_LAST, position) if is_condition else (position,)))
            case (Link() as link, Subschema() as part):
                context.place = link.place
                if part not in finished:
                    finished[part] = False
                    stack.append((part, _steps(reader, part)))
                elif not finished[part]:
                    raise endless(link.place)
            case _:
                if (own := reader.read(subschema).shapes) is not EVERYTHING:
                    context.spend(len(finished) / 32)  # What has been joined so far is copied.
                    shapes = intersect(context, shapes, own, (position,))
    return Plan(tuple(finished), shapes, tuple(choices))


def _steps(
    reader: Reader, subschema: Subschema
) -> Iterator[Link | tuple[Link, Subschema] | Subschema]:
    """Its choices, its conjuncts, and itself where its `properties` stand among those."""
    links = reader.read(subschema).links
    words = list(subschema.data) if links else []
    before = words[: words.index("properties")] if "properties" in words else []
    is_due = True
    for link in links:
        if is_due and link.keyword not in before:
            is_due = False
            yield subschema
        if link.operator == "allOf":
            yield from ((link, part) for part in link.parts)
        else:
            yield link
    if is_due:
        yield subschema
