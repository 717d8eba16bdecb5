"""A schema as a tree of slots, each of which says how its value is found in a text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from maskwright.constraints.options import GENERATE_KEYWORD
from maskwright.constraints.schema import About, SchemaNode
from maskwright.errors import UnsupportedError

_MAX_SLOTS = 1000
_SCALAR_KEYWORDS = (
    *("pattern", "format", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_LIST_KEYWORDS = ("minItems", "maxItems", "uniqueItems")


class Kind(Enum):
    """How a value is found. The name of a kind that is read from an excerpt is shown as a hint."""

    TEXT = "text"
    NUMBER = "number"
    DATE = "date"
    DATE_TIME = "date and time"
    TIME = "time"
    LABEL = "label"
    GENERATED = "generated"
    OBJECT = "object"
    LIST = "list"


READ_KINDS = (Kind.NUMBER, Kind.DATE, Kind.DATE_TIME, Kind.TIME)
_FORMATS = {
    "date": Kind.DATE,
    "date-time": Kind.DATE_TIME,
    "time": Kind.TIME,
    "duration": Kind.GENERATED,
}


@dataclass(frozen=True, eq=False)
class Slot:
    """One place for a value."""

    kind: Kind
    keywords: dict[str, Any]
    """A scalar's or a generated value's whole schema, or a list's bounds. They bar null."""
    path: tuple[str, ...] = ()
    """The keys that lead to it, from the top or from the list that it is in."""
    description: str = ""
    is_required: bool = True
    is_nullable: bool = False
    is_decimal: bool = False
    """Whether a number is given as a string, which keeps its digits."""
    members: tuple["Slot", ...] = ()
    """An object's members, or a list's one item."""

    @property
    def name(self) -> str:
        """What the model is told it is called."""
        return ".".join(self.path) or "value"

    @property
    def needs_value(self) -> bool:
        """Whether it can be neither left out nor null."""
        return self.is_required and not self.is_nullable

    @property
    def has_span(self) -> bool:
        """Whether its value is an excerpt, or is read from one."""
        return self.kind is Kind.TEXT or self.kind in READ_KINDS

    def fields(self) -> Iterator["Slot"]:
        """The slots that are asked for one by one: all that is no object, and in no list."""
        if self.kind is not Kind.OBJECT:
            yield self
        else:
            for member in self.members:
                yield from member.fields()


def slots_of(schema: Any) -> Slot:
    """The top slot. Raises `UnsupportedError` where a schema does not say what to look for."""
    return _Reader(schema).slot(SchemaNode(schema), (), ())


class _Reader:
    def __init__(self, schema: Any) -> None:
        self._schema = schema
        self._count = 0

    def slot(self, node: SchemaNode, path: tuple[str, ...], above: tuple[int, ...]) -> Slot:
        self._count += 1
        if self._count > _MAX_SLOTS:
            raise UnsupportedError(f"extract takes at most {_MAX_SLOTS:,} fields", node.pointer)
        nodes, branches, is_nullable = _resolved(node)
        words = {word: value for own in reversed(nodes) for word, value in own.keywords.items()}
        types = words.get("type", [])
        types = [types] if isinstance(types, str) else list(types)
        is_nullable = is_nullable or "null" in types or None in words.get("enum", ())
        is_nullable &= None in words.get("enum", [None])
        slot = Slot(Kind.TEXT, {}, path, str(words.get("description", "")), True, is_nullable)
        if words.get(GENERATE_KEYWORD) is True:
            return replace(slot, kind=Kind.GENERATED, keywords=self._standing_alone(node))
        if any(id(own.data) in above for own in nodes):
            raise _refusal("a value that holds itself", node)
        above += tuple(id(own.data) for own in nodes)
        if branches:
            return _one_of([self.slot(branch, path, above) for branch in branches], slot, node)
        if "enum" in words or "const" in words or set(types) - {"null"} == {"boolean"}:
            labels = [words["const"]] if "const" in words else words.get("enum", [True, False])
            labels = [label for label in labels if label is not None] or [None]
            return replace(slot, kind=Kind.LABEL, keywords={"enum": labels})
        if "array" in types or (not types and "items" in words):
            return self._list(slot, nodes, words, above)
        if "object" in types or (not types and "properties" in words):
            return self._object(slot, nodes, above)
        keywords = {word: words[word] for word in _SCALAR_KEYWORDS if word in words}
        if "string" in types or not types:
            kind = _FORMATS.get(words.get("format", ""), Kind.TEXT)
            return replace(slot, kind=kind, keywords=keywords | {"type": "string"})
        if types == ["null"]:
            return replace(slot, kind=Kind.LABEL, keywords={"enum": [None]})
        keywords["type"] = "number" if "number" in types else "integer"
        return replace(slot, kind=Kind.NUMBER, keywords=keywords)

    def _object(self, slot: Slot, nodes: list[SchemaNode], above: tuple[int, ...]) -> Slot:
        required = {key for own in nodes for key in own.keywords.get("required", ())}
        members: dict[str, Slot] = {}
        for child in (child for own in nodes for child in own.children(About.MEMBERS)):
            if child.path[1] == "properties" and child.data is not False:
                key = str(child.path[2])
                member = members.get(key) or self.slot(child, (*slot.path, key), above)
                members[key] = replace(member, is_required=key in required)
        if not members:
            raise _refusal("an object without properties", nodes[0])
        for key in required - members.keys():
            raise _refusal(f"the required key {key!r}, which has no schema", nodes[0])
        return replace(slot, kind=Kind.OBJECT, members=tuple(members.values()))

    def _list(
        self, slot: Slot, nodes: list[SchemaNode], words: dict[str, Any], above: tuple[int, ...]
    ) -> Slot:
        if "prefixItems" in words or isinstance(words.get("items"), list):
            raise _refusal("a tuple, whose places have no names", nodes[0])
        children = (child for own in nodes for child in own.children(About.ITEMS))
        node = next((child for child in children if child.path[1] == "items"), SchemaNode({}))
        item = replace(self.slot(node, (), above), is_nullable=False)
        bounds = {word: words[word] for word in _LIST_KEYWORDS if word in words}
        return replace(slot, kind=Kind.LIST, keywords=bounds, members=(item,))

    def _standing_alone(self, node: SchemaNode) -> dict[str, Any]:
        """The subschema, with the document's definitions if it refers to any."""
        if not any("$ref" in own.keywords for own in node.walk()):
            return node.keywords
        shared = {
            word: self._schema[word] for word in self._schema.keys() & {"$defs", "definitions"}
        }
        return node.keywords | shared


def _resolved(node: SchemaNode) -> tuple[list[SchemaNode], list[SchemaNode], bool]:
    """The subschemas that all apply, the branches of a union, and whether that has a null one."""
    nodes, branches, is_nullable = [node], [], False
    for own in nodes:  # It grows as it is read.
        children = own.children(About.VALUE)
        union = [child for child in children if child.path[1] in ("anyOf", "oneOf")]
        others = [child for child in union if child.keywords.get("type") != "null"]
        is_nullable |= len(others) < len(union)
        if len(others) > 1 and not own.keywords.keys() & {"type", "properties"}:
            branches += others
        inner = [own.referent(), *(child for child in children if child.path[1] == "allOf")]
        for child in filter(None, inner + others * (len(others) == 1)):
            if all(child.data is not seen.data for seen in nodes):
                nodes.append(child)
    return nodes, branches, is_nullable


def _one_of(branches: list[Slot], slot: Slot, node: SchemaNode) -> Slot:
    kinds = [branch.kind for branch in branches]
    if set(kinds) == {Kind.LABEL}:
        labels = [label for branch in branches for label in branch.keywords["enum"]]
        return replace(slot, kind=Kind.LABEL, keywords={"enum": labels})
    if Kind.OBJECT in kinds or Kind.LIST in kinds:
        raise _refusal("a union with objects or lists in it", node)
    if kinds == [Kind.NUMBER, Kind.TEXT] and "pattern" in branches[1].keywords:
        # This is how Pydantic describes a `Decimal`, whose digits only a string keeps.
        return replace(slot, kind=Kind.NUMBER, keywords=branches[0].keywords, is_decimal=True)
    widest = max(branches, key=lambda one: (one.has_span, one.keywords.get("type") != "integer"))
    return replace(slot, kind=widest.kind, keywords=widest.keywords)


def _refusal(what: str, node: SchemaNode) -> UnsupportedError:
    advice = f'give it "{GENERATE_KEYWORD}": true, or Generated(), to have the model write it'
    return UnsupportedError(f"extract cannot look for {what}: {advice}", node.pointer)
