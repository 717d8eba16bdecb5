"""A schema as a tree of nodes, each of which knows its pointer.

Nothing here refuses a schema. What is malformed is passed over, and left for the compiler to name.
"""

from collections.abc import Iterator
from typing import Any

from maskwright.constraints.json_text import Path, locate, pointer
from maskwright.constraints.schema.keywords import About, parts
from maskwright.constraints.schema.resources import Resource, Resources
from maskwright.errors import ConstraintError

_SCHEMA_FIELDS = frozenset(("json_schema", "schema"))


class SchemaNode:
    """A place where a schema stands. `data` is the caller's own, so changing it changes theirs.

    `SchemaNode(data)` is the top of a schema. `location` is its pointer in a larger document.
    """

    __slots__ = ("_resource", "_resources", "data", "path")

    def __init__(self, data: Any, location: str = "") -> None:
        self.data = data
        self.path: Path = (location,)
        self._resources = Resources(data, self.path)
        self._resource = self._resources.root

    @property
    def pointer(self) -> str:
        """Its JSON pointer."""
        return locate(self.path)

    @property
    def keywords(self) -> dict[str, Any]:
        """The data if that is an object, and else no keywords, as for `true`."""
        return self.data if isinstance(self.data, dict) else {}

    def children(self, about: About = About.ANY) -> list["SchemaNode"]:
        """The subschemas directly inside it, in the order of the document."""
        return [
            self._node(data, (self.path, *steps), self._resource)
            for steps, data in parts(self.keywords, about)
        ]

    def referent(self) -> "SchemaNode | None":
        """What its `$ref` leads to. None if it has none, or one that leads nowhere."""
        if not isinstance(reference := self.keywords.get("$ref"), str):
            return None
        try:
            return self._node(*self._resources.resolve(reference, self._resource, self.path))
        except ConstraintError:
            return None

    def walk(self, about: About = About.ANY) -> Iterator["SchemaNode"]:
        """Itself and every subschema that it holds or refers to, once each, parents first.

        Only objects are given, not `true` or `false`. The caller may change each node's keywords as
        it comes, and the walk goes on through the changed ones.
        """
        pending, seen = [self], set()
        while pending:
            node = pending.pop()
            if isinstance(node.data, dict) and id(node.data) not in seen:
                seen.add(id(node.data))
                yield node
                for steps, data in reversed(parts(node.data, about)):
                    pending.append(node._node(data, (node.path, *steps), node._resource))
                if "$ref" in node.data and (referent := node.referent()) is not None:
                    pending.append(referent)

    def applying(self) -> list["SchemaNode"]:
        """The subschemas that may describe its own value, as through `$ref` or `anyOf`."""
        return list(self.walk(About.VALUE))

    def properties(self) -> dict[str, list["SchemaNode"]]:
        """The keys that it declares or requires, in order, each with its subschemas."""
        found: dict[str, list[SchemaNode]] = {}
        for node in self.applying():
            for child in node.children(About.MEMBERS):
                if child.path[1] == "properties":
                    found.setdefault(child.path[2], []).append(child)
            if isinstance(required := node.keywords.get("required"), list):
                for name in required:
                    found.setdefault(str(name), [])
        return found

    def find(self, location: str) -> "SchemaNode":
        """The subschema at a pointer in its document, or else itself."""
        target = self._resources.at_pointer(
            location.removeprefix(locate(self._resources.root.path))
        )
        return self if target is None else self._node(*target)

    def _node(self, data: Any, path: Path, around: Resource) -> "SchemaNode":
        node = object.__new__(SchemaNode)
        node.data, node.path, node._resources, node._resource = data, path, self._resources, around
        if isinstance(data, dict) and ("$id" in data or "id" in data):
            node._resource = self._resources.at(data, around)
        return node


def formats_in_tag(tag: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Each object of a structural tag that is no part of a JSON schema, with its pointer."""
    pending: list[tuple[Any, str]] = [(tag, "")]
    while pending:
        data, location = pending.pop()
        if isinstance(data, dict):
            yield data, location
            inside = [(key, data[key]) for key in data if key not in _SCHEMA_FIELDS]
        else:
            inside = list(enumerate(data)) if isinstance(data, list) else []
        pending += [
            (value, location + pointer(key))
            for key, value in reversed(inside)
            if isinstance(value, dict | list)
        ]


def schemas_in_tag(tag: Any) -> Iterator[SchemaNode]:
    """The top of each JSON schema in a structural tag, which is given as data."""
    for data, location in formats_in_tag(tag):
        for field in data.keys() & _SCHEMA_FIELDS:
            yield SchemaNode(data[field], location + pointer(field))
