"""The nodes that nearly every schema needs: its punctuation, and any JSON value."""

from collections.abc import Iterable
from functools import cache

from maskwright.languages.budget import Budget
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.emit.numbers import number_nodes
from maskwright.languages.json_schema.emit.whitespace import Spacing, named_spacing
from maskwright.languages.json_schema.shapes.model import INTEGERS, NUMBERS, Numbers
from maskwright.limits import Limits
from maskwright.program import Builder
from maskwright.program.nodes import (
    Array,
    Extra,
    Literals,
    Node,
    Number,
    Object,
    OneOf,
    Punctuation,
    String,
    Text,
)

_NO_CONTEXT = SchemaContext(Budget(Limits()), [])


def range_nodes(shape: Numbers) -> list[Number]:
    """The nodes for a plain range of numbers or integers, which costs no work worth counting."""
    return list(number_nodes(_NO_CONTEXT, shape))


SCALARS: dict[str, Node] = {
    "string": String(),
    "number": range_nodes(NUMBERS)[0],
    "integer": range_nodes(INTEGERS)[0],
    "boolean": Literals(("false", "true")),
    "null": Literals(("null",)),
}
"""The node for all the values of each type that is no container."""

_WORDS = Literals(("false", "null", "true"))


def one_of(builder: Builder, nodes: Iterable[Node]) -> OneOf:
    """The union of nodes that are yet to be added."""
    return OneOf(tuple(dict.fromkeys(map(builder.add, nodes))))


class CommonNodes:
    """Adds each of these nodes to a program when it is first asked for."""

    def __init__(self, builder: Builder, spacing: Spacing) -> None:
        self.builder = builder
        self._spacing = spacing
        self._punctuation: dict[str, Punctuation] = {}
        self._any_entries: tuple[Extra, ...] = ()

    @staticmethod
    def for_objects(
        builder: Builder, whitespace: str, outer_levels: int, *, are_open: bool
    ) -> "CommonNodes":
        """Starts an empty builder with what objects need, by a copy, which is quickest."""
        ready = _ready_for_objects(whitespace, outer_levels, are_open)
        builder.start_as(ready.builder)
        copy = CommonNodes(builder, ready._spacing)
        copy._punctuation, copy._any_entries = ready._punctuation.copy(), ready._any_entries
        return copy

    def punctuation(self, bracket: str) -> Punctuation:
        """What stands between the entries of the container that this bracket closes."""
        found = self._punctuation.get(bracket)
        if found is None:
            gap, colon, comma, close = self._spacing
            indices = map(self.builder.add, map(Text, (gap, colon, comma, close[bracket])))
            found = self._punctuation[bracket] = Punctuation(*indices)
        return found

    def any_entries(self) -> tuple[Extra, ...]:
        """The `extras` of an object that takes any key with any value."""
        if not self._any_entries:
            builder, string = self.builder, SCALARS["string"]
            value = builder.reserve()
            self._any_entries = (Extra(builder.add(string), value),)
            array = Array(self.punctuation("]"), (((value, 0),),))
            any_object = Object(self.punctuation("}"), extras=self._any_entries)
            parts = (SCALARS["number"], string, array, any_object, _WORDS)
            builder.define(value, one_of(builder, parts))
        return self._any_entries

    def any_value(self) -> int:
        """The index of the node for any JSON value."""
        return self.any_entries()[0].value


@cache
def _ready_for_objects(whitespace: str, outer_levels: int, are_open: bool) -> CommonNodes:
    common = CommonNodes(Builder(), named_spacing(whitespace, outer_levels))
    common.punctuation("}")
    if are_open:
        common.any_entries()
    return common
