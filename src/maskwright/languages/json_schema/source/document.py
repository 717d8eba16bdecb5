"""Turns the data of a schema into subschemas, following references and noting what is ignored."""

from typing import Any, NamedTuple
from urllib.parse import unquote

from maskwright.constraints.json_text import Path, describe, locate
from maskwright.constraints.options import OPTIONS_KEYWORD, QUOTE_KEYWORD, options_holder
from maskwright.constraints.schema import keywords
from maskwright.constraints.schema.keywords import GROUPS, ID, REF, TYPE, Draft
from maskwright.constraints.schema.resources import Resource, Resources, Target
from maskwright.errors import ConstraintError, LimitError, UnsupportedError
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.source.misspellings import warning_for
from maskwright.languages.json_schema.terms import ANY, NEVER, TYPED, Subschema

_MOST_WARNINGS = 100
_TYPE_AND_ANNOTATIONS = keywords.NOTES | {"type"}


class Scope(NamedTuple):
    """A subschema's resource, and its dynamic scope: those entered before it with new anchors."""

    resource: Resource
    outer: tuple[Resource, ...] = ()


class Document:
    """One schema. It hands out the same `Subschema` whenever it is asked for the same one."""

    def __init__(self, data: Any, location: str, context: SchemaContext) -> None:
        self._context = context
        self._warnings = context.warnings
        self._noted: set[str] = set()
        self._resources = Resources(data, (location,))
        self._made: dict[tuple[int, Scope], Subschema] = {}
        self._followed: dict[tuple[str, Scope], Subschema] = {}

    def root(self) -> Subschema:
        """The whole schema."""
        resource = self._resources.root
        self._check_draft(resource)
        return self.inside(None, resource.data, resource.path, 0)

    def child(self, parent: Subschema, data: Any, path: Path) -> Subschema:
        """The subschema for some data inside another. A bare `$ref` gives way to its target."""
        is_short = type(data) is dict and data.keys() <= _TYPE_AND_ANNOTATIONS
        if is_short and type(name := data.get("type")) is str and name in TYPED:
            return TYPED[name]  # Most subschemas are like this.
        return self.inside(parent.scope, data, path, parent.depth + 1)

    def inside(self, scope: Scope | None, data: Any, path: Path, depth: int) -> Subschema:
        """The same, given the scope around the data. None is the scope of the root."""
        try:
            made = self._make(data, scope or Scope(self._resources.root), path, depth)
            return self._resolved(made) if made.groups == REF else made
        except ConstraintError as error:
            self._context.fault(error)
            return ANY

    def referent(self, subschema: Subschema, keyword: str) -> Subschema:
        """What a subschema's `$ref`, `$dynamicRef` or `$recursiveRef` leads to."""
        return self._resolved(self._follow(subschema, keyword))

    def warn(self, message: str, path: Path) -> None:
        """Note something that is ignored, where it is first met."""
        if message not in self._noted and len(self._warnings) < _MOST_WARNINGS:
            self._noted.add(message)
            self._warnings.append(f"{locate(path)}: {message}")

    def _check_draft(self, resource: Resource) -> None:
        uri = resource.data.get("$schema") if isinstance(resource.data, dict) else None
        if not isinstance(uri, str):
            return
        number, path = keywords.draft_number(uri), (resource.path, "$schema")
        if number is None:
            self.warn(f"unknown meta-schema {describe(uri)} is read as 2020-12", path)
        elif number != resource.draft:
            reason = f'"{uri}" is not a supported draft: use 4, 6, 7, 2019-09 or 2020-12'
            self._context.fault(UnsupportedError(reason, locate(path)))

    def _make(self, data: Any, scope: Scope, path: Path, depth: int) -> Subschema:
        if not isinstance(data, dict):
            return _without_keywords(data, path)
        if "$id" in data or "id" in data:
            scope = self._enter(scope, self._resources.at(data, scope.resource))
        draft = scope.resource.draft
        known, groups, kept = GROUPS[draft], 0, data
        for word in data:
            group = known.get(word)
            if group is not None:
                groups |= group
            else:
                self._note_unknown(word, data, path)
                if word in keywords.ASSERTIONS:
                    kept = {key: value for key, value in data.items() if key in known}
        groups &= ~ID
        if groups == TYPE and isinstance(name := data["type"], str) and name in TYPED:
            return TYPED[name]
        if not groups:
            return ANY
        if groups & REF and groups != REF and draft <= Draft.SEVEN:
            if data.get(QUOTE_KEYWORD, False) is not False:
                reason = (
                    f'draft {draft.value} ignores what is beside "$ref": put both in an "allOf"'
                )
                raise ConstraintError(reason, locate((path, QUOTE_KEYWORD)))
            self.warn(
                f'the keywords beside "$ref" are ignored in draft {draft.value}', (path, "$ref")
            )
            groups = REF
        if depth > (limit := self._context.limits.nesting):
            raise LimitError.past("nesting", limit, "the schema nests too deeply", locate(path))
        if scope.outer:
            self._context.spend(4)
        # The key is the identity of `data`, which the document keeps alive. `kept` may be a copy.
        key = (id(data), scope)
        made = self._made.get(key)
        if made is None:
            made = self._made[key] = Subschema(kept, groups, scope, path, depth)
        return made

    def _note_unknown(self, word: str, data: dict[str, Any], path: Path) -> None:
        if word == OPTIONS_KEYWORD:
            if data is not options_holder(self._resources.root.data)[0]:
                self.warn(f'"{word}" is ignored, except at the top of a schema', (path, word))
        elif word not in self._noted:
            self._noted.add(word)
            if message := warning_for(word):
                self.warn(message, (path, word))

    def _resolved(self, subschema: Subschema) -> Subschema:
        """The subschema at the end of a chain of subschemas that have only a `$ref`."""
        chain: dict[tuple[str, Scope], None] = {}
        while subschema.groups == REF:
            key = (_reference(subschema, "$ref"), subschema.scope)
            if key in self._followed:
                subschema = self._followed[key]
            elif key in chain:
                raise reference_cycle((subschema.path, "$ref"))
            else:
                chain[key] = None
                subschema = self._follow(subschema, "$ref")
        for key in chain:
            self._followed[key] = subschema
        return subschema

    def _follow(self, subschema: Subschema, keyword: str) -> Subschema:
        reference, scope = _reference(subschema, keyword), subschema.scope
        target = self._resources.resolve(reference, scope.resource, (subschema.path, keyword))
        if keyword != "$ref":
            target = self._rebound(target, unquote(reference.partition("#")[2]), scope)
        return self._make(target.data, self._enter(scope, target.resource), target.path, 0)

    def _rebound(self, target: Target, name: str, scope: Scope) -> Target:
        """The target of a dynamic reference: the outermost anchor of this name in the scope."""
        resources = self._resources
        if name in resources.dynamic_anchors(target.resource):
            for resource in (resources.root, *scope.outer):
                if name in resources.dynamic_anchors(resource):
                    return resources.anchor(resource, name) or target
        return target

    def _enter(self, scope: Scope, resource: Resource) -> Scope:
        if resource is scope.resource:
            return scope
        self._check_draft(resource)
        anchors_of = self._resources.dynamic_anchors
        unbound = anchors_of(resource).difference(
            *map(anchors_of, (self._resources.root, *scope.outer))
        )
        return Scope(resource, (*scope.outer, resource) if unbound else scope.outer)


def reference_cycle(path: Path) -> ConstraintError:
    """The error for a subschema that applies to a value by way of itself."""
    return ConstraintError(
        "the references here go round in a circle without entering a property or an item",
        locate(path),
    )


def _without_keywords(data: Any, path: Path) -> Subschema:
    if isinstance(data, bool):
        return ANY if data else NEVER
    if isinstance(data, Subschema):  # Already made, inside a schema that `Reader.any_of` wrote.
        return data
    reason = f"a schema must be an object, true or false, not {describe(data)}"
    raise ConstraintError(reason, locate(path))


def _reference(subschema: Subschema, keyword: str) -> str:
    reference = subschema.data[keyword]
    if not isinstance(reference, str):
        reason = f"must be a string, not {describe(reference)}"
        raise ConstraintError(reason, locate((subschema.path, keyword)))
    return reference
