"""Merges a subschema with its `allOf` parts and its references, which must all hold."""

from collections.abc import Iterator
from typing import NamedTuple

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import EVERYTHING, Rank, Shapes
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.source.document import reference_cycle
from maskwright.languages.json_schema.source.reader import Applicator, Reader
from maskwright.languages.json_schema.terms import Subschema

_LAST = 1 << 32
"""The rank of an `if`. Its keys come after the schema's others, which it usually tests."""


class Flattened(NamedTuple):
    """`shapes` is the intersection of the own keywords of all the `subschemas`.

    `choices` are their applicators that could not be merged, such as `anyOf`, `not` and `if`.
    """

    subschemas: tuple[Subschema, ...]
    shapes: Shapes
    choices: tuple[tuple[Applicator, Rank], ...] = ()


def flatten(reader: Reader, context: SchemaContext, top: Subschema) -> Flattened:
    """Flatten a subschema, in the order of the text and without recursion."""
    keywords = reader.read(top)
    if not keywords.applicators:
        return Flattened((top,), keywords.shapes)
    shapes = EVERYTHING
    choices: list[tuple[Applicator, Rank]] = []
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
            case Applicator() as applicator:
                is_condition = applicator.operator == "if"
                choices.append((applicator, (_LAST, position) if is_condition else (position,)))
            case (Applicator() as applicator, Subschema() as part):
                context.path = applicator.path
                if part not in finished:
                    finished[part] = False
                    stack.append((part, _steps(reader, part)))
                elif not finished[part]:
                    raise reference_cycle(applicator.path)
            case _:
                if (own := reader.read(subschema).shapes) is not EVERYTHING:
                    context.spend(len(finished) / 32)  # What has been joined so far is copied.
                    shapes = intersect(context, shapes, own, (position,))
    return Flattened(tuple(finished), shapes, tuple(choices))


def _steps(
    reader: Reader, subschema: Subschema
) -> Iterator[Applicator | tuple[Applicator, Subschema] | Subschema]:
    """The subschema's choices and `allOf` parts, in the order of the text.

    The subschema itself is yielded where its `properties` stand, which fixes the order of its keys.
    """
    applicators = reader.read(subschema).applicators
    words = list(subschema.data) if applicators else []
    before = words[: words.index("properties")] if "properties" in words else []
    is_due = True
    for applicator in applicators:
        if is_due and applicator.keyword not in before:
            is_due = False
            yield subschema
        if applicator.operator == "allOf":
            yield from ((applicator, part) for part in applicator.parts)
        else:
            yield applicator
    if is_due:
        yield subschema
