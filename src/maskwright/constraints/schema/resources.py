"""The resources of a document (its root, and the subschemas with an `$id`) and their anchors.

Most schemas have one resource and refer by pointer only, so the document is scanned on demand.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from maskwright.constraints.json_text import Path, describe, locate, steps_of
from maskwright.constraints.schema.keywords import Draft, draft_number, id_keywords, parts
from maskwright.errors import ConstraintError, UnsupportedError

_DRAFTS: dict[int | None, Draft] = {draft.value: draft for draft in Draft}

RECURSIVE_ANCHOR = ""
"""The name under which 2019-09's `$recursiveAnchor` is a dynamic anchor."""


@dataclass(slots=True, eq=False)
class Resource:
    """A schema with a base URI of its own. `address` is relative to that of `parent`."""

    data: Any
    path: Path
    draft: Draft
    address: str
    parent: "Resource | None"
    anchors: dict[str, tuple[Any, Path]] = field(default_factory=dict)
    dynamic_anchors: set[str] = field(default_factory=set)


class Target(NamedTuple):
    """What a reference leads to."""

    data: Any
    path: Path
    resource: Resource


class Resources:
    """Resolves references within one document. Nothing is ever fetched."""

    def __init__(self, data: Any, path: Path) -> None:
        draft, address = Draft.UNSTATED, ""
        if isinstance(data, dict):
            draft = _draft(data, draft)
            address = _identifier(data, draft).partition("#")[0]
        self.root = Resource(data, path, draft, address, None)

    def at(self, data: dict[str, Any], around: Resource) -> Resource:
        """The resource that a subschema begins, or else the one around it."""
        if data is around.data or not _identifier(data, around.draft).partition("#")[0]:
            return around
        return self._scanned.get(id(data), around)

    def dynamic_anchors(self, resource: Resource) -> set[str]:
        """The names that the resource binds for `$dynamicRef`."""
        return self._scanned[id(resource.data)].dynamic_anchors

    def anchor(self, resource: Resource, name: str) -> Target | None:
        """The subschema of the resource with this anchor."""
        found = self._scanned[id(resource.data)].anchors.get(name)
        return Target(*found, resource) if found else None

    def resolve(self, reference: str, base: Resource, path: Path) -> Target:
        """The target of a reference that stands at `path`, in the resource `base`."""
        address, _, fragment = reference.partition("#")
        resource = self._named(address, base, path) if address else base
        target = self._inside(resource, unquote(fragment))
        if target is None and not address:
            # Generators put an "id" on every property and still refer from the root.
            target = self._inside(self.root, unquote(fragment))
        if target is None:
            raise ConstraintError(
                f"{describe(reference)} refers to nothing in the schema", locate(path)
            )
        return target

    def at_pointer(self, pointer: str) -> Target | None:
        """What stands at a pointer from the root, if anything does."""
        return self._inside(self.root, pointer)

    def _named(self, address: str, base: Resource, path: Path) -> Resource:
        uris, by_uri = self._uris
        resource = by_uri.get(_join(uris[base], address))
        if resource is None:
            raise UnsupportedError(
                f"{describe(address)} is another document, and references are never fetched: "
                'copy it into "$defs"',
                locate(path),
            )
        return resource

    def _inside(self, resource: Resource, fragment: str) -> Target | None:
        if fragment and not fragment.startswith("/"):
            return self.anchor(resource, fragment)
        data, path = resource.data, resource.path
        for step in steps_of(fragment):
            if isinstance(data, dict) and step in data:
                data = data[step]
            elif isinstance(data, list) and _is_index(step) and int(step) < len(data):
                data = data[int(step)]
            else:
                return None
            path = (path, step)
            if isinstance(data, dict) and ("$id" in data or "id" in data):
                resource = self.at(data, resource)
        return Target(data, path, resource)

    @cached_property
    def _uris(self) -> tuple[dict[Resource, str], dict[str, Resource]]:
        uris: dict[Resource, str] = {}
        for resource in self._scanned.values():
            uris[resource] = _join(
                uris[resource.parent] if resource.parent else "", resource.address
            )
        return uris, {uri: resource for resource, uri in reversed(uris.items())}

    @cached_property
    def _scanned(self) -> dict[int, Resource]:
        """The resources by the identity of their data, parents first, with their anchors noted."""
        found = {id(self.root.data): self.root}
        pending = [(self.root.data, self.root.path, self.root)]
        for data, path, resource in pending:
            if not isinstance(data, dict):
                continue
            address, _, anchor = _identifier(data, resource.draft).partition("#")
            is_hidden = resource.draft <= Draft.SEVEN and "$ref" in data
            if address and address != resource.address and not is_hidden:
                draft = _draft(data, resource.draft)
                resource = found[id(data)] = Resource(data, path, draft, address, resource)
            _note_anchors(resource, data, path, anchor)
            pending += [(part, (path, *steps), resource) for steps, part in parts(data)]
        return found


def _note_anchors(resource: Resource, data: dict[str, Any], path: Path, from_id: str) -> None:
    dynamic = data.get("$dynamicAnchor")
    if data is resource.data and data.get("$recursiveAnchor") is True:
        resource.anchors[RECURSIVE_ANCHOR] = (data, path)
        resource.dynamic_anchors.add(RECURSIVE_ANCHOR)
    for name in (from_id, data.get("$anchor"), dynamic):
        if name and isinstance(name, str):
            resource.anchors.setdefault(name, (data, path))
            if name == dynamic:
                resource.dynamic_anchors.add(name)


def _identifier(data: dict[str, Any], draft: Draft) -> str:
    for keyword in id_keywords(draft):
        if isinstance(found := data.get(keyword), str):
            return found
    return ""


def _draft(data: dict[str, Any], inherited: Draft) -> Draft:
    uri = data.get("$schema")
    return _DRAFTS.get(draft_number(uri) if isinstance(uri, str) else None, inherited)


def _is_index(step: str) -> bool:
    return step.isascii() and step.isdigit() and len(step) < 10


def _join(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        return address
