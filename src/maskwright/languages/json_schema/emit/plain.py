"""A shortcut for the commonest subschemas, which go straight from their data to a node.

Many schemas consist of these alone, and then no `Subschema` or shape is ever made. Anything unusual
or malformed is handed to the general path, which also words the errors. The tests hold both paths
to the same outputs.
"""

import re
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any

from maskwright.constraints.json_text import Path
from maskwright.constraints.options import ENGINE_KEYWORD, OPTIONS_KEYWORD
from maskwright.constraints.schema.keywords import ANNOTATIONS, ASSERTIONS, NOTES
from maskwright.languages.json_schema import formats
from maskwright.languages.json_schema.emit.common import SCALARS, one_of, range_nodes
from maskwright.languages.json_schema.emit.objects import key_order_fields
from maskwright.languages.json_schema.emit.target import EmitTarget
from maskwright.languages.json_schema.shapes.model import HIGHEST, LOWEST, Numbers
from maskwright.languages.json_schema.source.document import Scope
from maskwright.languages.json_schema.source.misspellings import warning_for
from maskwright.languages.regex.lengths import split_length
from maskwright.program.nodes import PLENTY, Array, Extra, Literals, Node, Object, OneOf, String
from maskwright.program.regular import ANYTHING, UNBOUNDED

MANY_CONSTANTS = 64
"""A list of this many constants gets a node of its own, which unions share."""

_DEEPEST = 24
"""Deeper containers go to the emitter, which queues them so that Python's stack stays short."""

_MOST_BRANCHES = 8
_LARGEST_BOUND = 1 << 53

_BARE_SCALAR = NOTES | {"type", "id", "$id"}
_KEYWORDS = {
    # The id of a container is not plain, as it changes what a `$ref` inside it means.
    "object": NOTES | {"type", "properties", "required", "additionalProperties"},
    "array": NOTES | {"type", "items", "minItems", "maxItems"},
    "string": _BARE_SCALAR | {"minLength", "maxLength", "pattern", "format", "enum"},
    "integer": _BARE_SCALAR | {"minimum", "maximum", "format"},
    "number": _BARE_SCALAR | {"minimum", "maximum"},
    "boolean": _BARE_SCALAR,
    "null": _BARE_SCALAR,
}
"""The keywords that this module writes, for each type."""

_BARE_REFERENCE = NOTES | {"$ref"}
_ANY_OF = NOTES | {"anyOf"}
_AT_THE_TOP = frozenset(("id", "$id", "$schema", OPTIONS_KEYWORD))

_MEANINGFUL = ASSERTIONS | _AT_THE_TOP | {ENGINE_KEYWORD}
_SIMPLE_REFERENCE = re.compile(r"#/(definitions|\$defs)/([^/~%]+)")

_Data = dict[str, Any]


class PlainWriter:
    """Writes plain subschemas for one emitter, which each method takes as `target`.

    `scope` is None inside the root's own resource, for as long as the document is not read.
    """

    def __init__(self, root: Any, location: str) -> None:
        self._root, self._root_path = root, (location,)
        self._open_containers = 0
        self._scalars: dict[str, int] = {}
        self._references: dict[tuple[str, Scope | None], int] = {}
        self._followed: set[str] = set()

    def node(
        self,
        target: EmitTarget,
        data: _Data,
        scope: Scope | None,
        path: Path,
        depth: int,
        is_entered: bool,
    ) -> Node | None:
        """The node for a subschema, or None if it is not plain.

        `is_entered`: the caller has seen to the subschema's own `$id`, `$schema` and options.
        """
        kind = given = data.get("type", "string" if "enum" in data else None)
        if type(given) is list:  # A type, or null.
            if len(given) != 2 or given.count("null") != 1 or "enum" in data:
                return None
            kind = given[given[0] == "null"]
        known = _KEYWORDS.get(kind) if type(kind) is str else None if "type" in data else _ANY_OF
        if known is None:
            return None
        if not known.issuperset(data):
            others = data.keys() - known
            if not _can_ignore(target, others - _AT_THE_TOP if is_entered else others, path):
                return None
        node: Node | None
        if kind == "object":
            node = self._object(target, data, scope, path, depth)
        elif kind == "array":
            node = self._array(target, data, scope, path, depth)
        elif kind == "string":
            node = _enum(data) if "enum" in data else _string(target, data, path)
        elif kind is None:
            node = self._any_of(target, data, scope, path, depth)
        elif "minimum" in data or "maximum" in data or "format" in data:
            node = _range(kind, data)
        else:
            node = SCALARS[kind]
        if node is None or kind is given:
            return node
        return one_of(target.builder, (node, SCALARS["null"]))

    def _object(
        self, target: EmitTarget, data: _Data, scope: Scope | None, path: Path, depth: int
    ) -> Node | None:
        properties, listed = data.get("properties", {}), data.get("required", [])
        others = data.get("additionalProperties", not (properties and target.forbids_extras))
        if not (
            type(properties) is dict
            and type(listed) is list
            # For `"properties": {}`, see closing.py.
            and (properties or "properties" not in data or not target.forbids_extras)
            and _are_ascii([*properties, *listed])
            and properties.keys() >= (required_names := set(listed))
        ):
            return None
        extras: tuple[Extra, ...] = ()
        if others is True:
            extras = target.common.any_entries()
        elif others is not False:
            inside = [(others, (path, "additionalProperties"))]
            (value,) = self._children(target, inside, scope, depth)
            extras = (Extra(target.builder.add(SCALARS["string"]), value),)
        names = tuple(properties)
        members = [(value, (path, "properties", name)) for name, value in properties.items()]
        values = self._children(target, members, scope, depth)
        required = tuple([at for at, name in enumerate(names) if name in required_names])
        ordered, sequence = key_order_fields(target.key_order, names, required, extras)
        punctuation = target.common.punctuation("}")
        node = Object(punctuation, names, values, required, extras, ordered, sequence=sequence)
        target.context.origins.append((node, path))
        return node

    def _array(
        self, target: EmitTarget, data: _Data, scope: Scope | None, path: Path, depth: int
    ) -> Node | None:
        counts, items = _counts(data, "minItems", "maxItems"), data.get("items", {})
        if counts is None or type(items) is not dict:
            return None
        (item,) = self._children(target, [(items, (path, "items"))], scope, depth)
        return Array(target.common.punctuation("]"), (((item, 0),),), *counts)

    def _any_of(
        self, target: EmitTarget, data: _Data, scope: Scope | None, path: Path, depth: int
    ) -> Node | None:
        """A few branches with a type each. The general path would find little to merge."""
        branches = data.get("anyOf")
        if type(branches) is not list or not 0 < len(branches) <= _MOST_BRANCHES:
            return None
        for branch in branches:
            if type(branch) is not dict or type(kind := branch.get("type")) is not str:
                return None
            if (
                not _KEYWORDS.get(kind, _ANY_OF).issuperset(branch)
                or branch.get("properties") == {}
            ):
                return None
        inside = [(branch, (path, "anyOf", at)) for at, branch in enumerate(branches)]
        return OneOf(tuple(dict.fromkeys(self._children(target, inside, scope, depth))))

    def _children(
        self, target: EmitTarget, children: list[tuple[Any, Path]], scope: Scope | None, depth: int
    ) -> tuple[int, ...]:
        """The indices of the nodes for the subschemas inside another, plain or not."""
        indices = []
        self._open_containers += 1
        can_descend = self._open_containers < _DEEPEST and depth < target.context.limits.nesting
        for data, path in children:
            node = None
            if type(data) is dict:
                kind = data.get("type")
                if type(kind) is str and kind in SCALARS and _BARE_SCALAR.issuperset(data):
                    if kind not in self._scalars:
                        self._scalars[kind] = target.builder.add(SCALARS[kind])
                    indices.append(self._scalars[kind])
                    continue
                if kind is None and NOTES.issuperset(data):
                    indices.append(target.common.any_value())
                    continue
                if type(data.get("$ref")) is str and _BARE_REFERENCE.issuperset(data):
                    reference = (data["$ref"], scope)
                    # A reference to nothing is a fault in each place where it stands.
                    if reference not in self._references or target.context.has_faults:
                        index = self._definition(target, data["$ref"]) if scope is None else None
                        if index is None:
                            index = target.node(
                                target.document.inside(scope, data, path, depth + 1)
                            )
                        self._references[reference] = index
                    indices.append(self._references[reference])
                    continue
                if can_descend:
                    node = self.node(target, data, scope, path, depth + 1, False)
            if node is None:
                indices.append(target.node(target.document.inside(scope, data, path, depth + 1)))
            else:
                indices.append(target.builder.add(node))
        self._open_containers -= 1
        return tuple(indices)

    def _definition(self, target: EmitTarget, reference: str) -> int | None:
        """The index of the node for a reference such as "#/$defs/a", if that is plain.

        None also for a reference that is being followed already: the emitter handles recursion.
        """
        found = _SIMPLE_REFERENCE.fullmatch(reference)
        if not found or reference in self._followed or self._open_containers >= _DEEPEST:
            return None
        section = self._root.get(found[1])
        if type(section) is not dict or type(data := section.get(found[2])) is not dict:
            return None
        self._followed.add(reference)
        node = self.node(target, data, None, (self._root_path, *found.groups()), 0, False)
        return None if node is None else target.builder.add(node)


def _can_ignore(target: EmitTarget, words: set[str], path: Path) -> bool:
    """Whether none of the words changes what a subschema means. It warns of misspelt keywords."""
    if not _MEANINGFUL.isdisjoint(words):
        return False
    for word in sorted(words - ANNOTATIONS):
        if message := warning_for(word):
            target.document.warn(message, (path, word))
    return True


def _string(target: EmitTarget, data: _Data, path: Path) -> Node | None:
    counts = _counts(data, "minLength", "maxLength")
    if counts is None or ("format" in data and "pattern" in data):
        return None
    if "format" in data:
        name = data["format"]
        if type(name) is not str or name not in formats.STRING_FORMATS or counts != (0, UNBOUNDED):
            return None
        return String(formats.written(name), 0, formats.MOST_CHARACTERS.get(name, UNBOUNDED))
    if "pattern" not in data:
        return String(ANYTHING, *counts)
    if type(data["pattern"]) is not str:
        return None
    language = target.context.pattern(data["pattern"], (path, "pattern"))
    return String(*split_length(language, *counts))


def _enum(data: _Data) -> Node | None:
    listed = data["enum"]
    if type(listed) is not list or data.keys() & ("minLength", "maxLength", "pattern", "format"):
        return None
    if not 0 < len(listed) < MANY_CONSTANTS or not _are_ascii(listed):
        return None
    return Literals(tuple(sorted(set(map(encode_basestring, listed)))))


def _range(kind: str, data: _Data) -> Node | None:
    for bound in (data.get("minimum", 0), data.get("maximum", 0)):
        if type(bound) is not int or abs(bound) > _LARGEST_BOUND:
            return None
    if "format" not in data:
        return _between(kind, data.get("minimum"), data.get("maximum"))
    if type(data["format"]) is not str or data["format"] not in formats.INTEGER_BITS:
        return None
    size = 1 << formats.INTEGER_BITS[data["format"]] - 1
    low, high = data.get("minimum", -size), data.get("maximum", size)
    return _between(kind, max(low, -size), min(high, size - 1))


@lru_cache(maxsize=256)
def _between(kind: str, low: int | None, high: int | None) -> Node | None:
    """The numbers between two integers, if one node has them."""
    bounds = LOWEST if low is None else (low, 0), HIGHEST if high is None else (high, 0)
    shape = Numbers(*bounds, 1, integer=True) if kind == "integer" else Numbers(*bounds)
    nodes = range_nodes(shape)
    return nodes[0] if len(nodes) == 1 else None


def _are_ascii(texts: list[str]) -> bool:
    """False also if one is no string."""
    try:
        return "".join(texts).isascii()
    except TypeError:
        return False


def _counts(data: _Data, lower: str, upper: str) -> tuple[int, int] | None:
    least, most = data.get(lower, 0), data.get(upper, PLENTY)
    if type(least) is not int or type(most) is not int or not 0 <= least < min(most + 1, PLENTY):
        return None
    return least, most if most < PLENTY else UNBOUNDED
