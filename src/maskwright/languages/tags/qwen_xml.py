"""Writes an object as Qwen does: `<parameter=KEY>VALUE</parameter>` for each key.

A string value stands unquoted, and any other is JSON. The schema is lowered as JSON first, and
its objects are then respelled here.
"""

from collections.abc import Iterator
from typing import NamedTuple

from maskwright.languages.context import Context
from maskwright.languages.json_schema import objects_of, split_strings
from maskwright.languages.regex import parse_regex
from maskwright.languages.simplify import EMPTY, NOTHING, Embedded
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.free_text import FreeText
from maskwright.limits import Limits
from maskwright.program.nodes import Extra, Object, String, Text
from maskwright.program.regular import (
    ANYTHING,
    UNBOUNDED,
    complement,
    concat,
    intersection,
    text,
    union,
)

_OPEN, _CLOSE = "<parameter=", "</parameter>"
_SPACE = " \t\n\r"
_KEY = parse_regex(r"[^<>\x00-\x1f]+", Limits())
_TRIMMED = parse_regex(r"(?:[^ \t\n\r](?:[^]*[^ \t\n\r])?)?", Limits())
_GAPS = {"compact": r"\n?", "any": r"[ \t\n\r]*", "bounded": r"[ \t\n\r]{0,20}"}
_MOST_UNORDERED = 10


class _State(NamedTuple):
    """How far the names have come if they are ordered, a bit for each that matters, their count."""

    position: int
    seen: int
    keys: int


def write_parameters(node: int, schema: Field, whitespace: str, context: Context) -> int:
    """The node of the graph for the objects that the node `node` of the program admits."""
    objects = objects_of(context.builder, node)
    if not objects:
        raise schema.error("in the qwen_xml style, the schema must admit an object")
    writer = _Parameters(schema, whitespace, context)
    return context.graph.series([writer.gap, context.graph.one_of(map(writer.write, objects))])


class _Parameters:
    def __init__(self, schema: Field, whitespace: str, context: Context) -> None:
        self._schema = schema
        self._context = context
        self._graph = context.graph
        spaces = parse_regex(_GAPS.get(whitespace, whitespace), context.limits)
        self.gap = self._graph.repeat(self._graph.text(spaces), 0, 1)
        self._raw = FreeText([_CLOSE], context.graph).language

    def write(self, shape: Object) -> int:
        """Each state of the object becomes a node for the rest of it."""
        graph = self._graph
        parameters = [
            self._parameter(*pair) for pair in zip(shape.names, shape.values, strict=True)
        ]
        extras = self._extras(shape)
        if not shape.ordered and len(parameters) - parameters.count(NOTHING) > _MOST_UNORDERED:
            raise self._schema.unsupported(
                f"in the qwen_xml style, any_order is supported for up to {_MOST_UNORDERED} keys"
            )
        moves: dict[_State, list[tuple[int, _State]]] = {}
        states, steps = [_State(0, 0, 0)], _Steps(shape, parameters)
        for state in states:
            if state not in moves:
                moves[state] = list(steps.moves(state))
                graph.spend(1 + len(moves[state]))
                states += [target for _, target in moves[state]]
        rests: dict[_State, int] = {}
        for state in reversed(moves):
            options = [graph.series([step, rests[target]]) for step, target in moves[state]]
            rest = graph.one_of([*options, EMPTY if steps.is_final(state) else NOTHING])
            takes_extras = not shape.ordered or state.position == len(parameters)
            rests[state] = graph.series([extras, rest]) if takes_extras else rest
        return rests[states[0]]

    def _parameter(self, name: str, value: int) -> int:
        closed = self._closed_value(value)
        if closed != NOTHING and ">" in name:
            raise self._schema.unsupported(f"the qwen_xml style cannot write the key {name!r}")
        return self._graph.series([self._graph.literal(f"{_OPEN}{name}>"), closed, self.gap])

    def _extras(self, shape: Object) -> int:
        """Any number of undeclared keys. A grammar cannot tell whether they all differ."""
        if not shape.extras:
            return EMPTY
        if shape.least > len(shape.required) or shape.most != UNBOUNDED or shape.goal:
            raise self._schema.unsupported(
                "in the qwen_xml style, undeclared keys cannot be counted or required: "
                'forbid them with "additionalProperties": false'
            )
        warning = f"{self._schema.location}: in the qwen_xml style, an undeclared key may repeat"
        self._context.warnings.append(warning)
        return self._graph.repeat(self._graph.one_of([self._extra(shape, e) for e in shape.extras]))

    def _extra(self, shape: Object, extra: Extra) -> int:
        graph, key = self._graph, self._context.builder.nodes[extra.key]
        assert isinstance(key, String)
        conditions = [_KEY] if key.language == ANYTHING else [_KEY, key.language]
        if shape.names:
            conditions.append(complement(union(*map(text, shape.names))))
        name = graph.add(Text(intersection(*conditions), key.least, key.most))
        value = self._closed_value(extra.value)
        return graph.series([graph.literal(_OPEN), name, graph.literal(">"), value, self.gap])

    def _closed_value(self, value: int) -> int:
        """A value and the closing marker.

        A string stands between two line ends. If it has no whitespace at its edges, any will do.
        """
        graph, parts = self._graph, split_strings(self._context.builder, value)
        literals = [literal for literal in parts.literals if _CLOSE not in literal]
        spaced = [graph.literals(item for item in literals if item == item.strip(_SPACE))]
        lined = [graph.literals(item for item in literals if item != item.strip(_SPACE))]
        options = []
        if parts.other is not None:
            spaced.append(graph.add(Embedded(parts.other)))
        for string in parts.strings:
            if string == String():
                options.append(graph.text(concat(self._raw, text(_CLOSE))))
                continue
            conditions = (
                [self._raw] if string.language == ANYTHING else [self._raw, string.language]
            )
            trimmed, whole = intersection(*conditions, _TRIMMED), intersection(*conditions)
            spaced.append(graph.add(Text(trimmed, string.least, string.most)))
            lined.append(graph.add(Text(whole, string.least, string.most)))
        close, line_end = graph.literal(_CLOSE), graph.literal("\n")
        options.append(graph.series([self.gap, graph.one_of(spaced), self.gap, close]))
        options.append(graph.series([line_end, graph.one_of(lined), line_end, close]))
        return graph.one_of(options)


class _Steps:
    """The ways through an object's declared keys. Each move leads one level deeper."""

    def __init__(self, shape: Object, parameters: list[int]) -> None:
        self._shape = shape
        self._parameters = parameters
        self._required = set(shape.required)
        self._counted = shape.least > len(shape.required) or shape.most < len(parameters)
        self._watched = {name for pair in shape.needs for name in pair}
        self._watched |= {name for name, _ in shape.marks}

    def moves(self, state: _State) -> Iterator[tuple[int, _State]]:
        """Each node that can come next, with the state after it."""
        shape, (position, seen, keys) = self._shape, state
        if not shape.ordered:
            for name, parameter in enumerate(self._parameters):
                if parameter != NOTHING and not seen >> name & 1 and keys < shape.most:
                    yield parameter, _State(0, seen | 1 << name, keys + 1)
        elif position < len(self._parameters):
            if position not in self._required:
                yield EMPTY, _State(position + 1, seen, keys)
            seen |= (position in self._watched) << position
            yield self._parameters[position], _State(position + 1, seen, keys + self._counted)

    def is_final(self, state: _State) -> bool:
        """Whether the object may end here."""
        shape, (position, seen, keys) = self._shape, state
        if shape.ordered and position < len(self._parameters):
            return False
        if not shape.ordered and not all(seen >> name & 1 for name in shape.required):
            return False
        if self._counted and not shape.least <= keys <= shape.most:
            return False
        marks = 0
        for name, bits in shape.marks:
            marks |= bits * (seen >> name & 1)
        is_complete = all(seen >> other & 1 for name, other in shape.needs if seen >> name & 1)
        return is_complete and marks & shape.goal == shape.goal
