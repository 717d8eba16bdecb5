"""Finds the branches of a `oneOf` that a shape may overlap, without trying each pair.

Long `oneOf`s are told apart by a constant, by a tag, or by a key that only one branch takes.
"""

from collections.abc import Iterable, Sequence

from maskwright.languages.json_schema.shapes.model import (
    CLOSED,
    Constants,
    Objects,
    Oracle,
    Shape,
    Shapes,
)
from maskwright.languages.json_schema.terms import Term

_FEW = 4


class _Index:
    """The branches that allow each constant, and those that allow more than constants."""

    def __init__(self) -> None:
        self.by_value: dict[tuple[str, object], list[int]] = {}
        self.unlisted: set[int] = set()

    def add(self, branch: int, shapes: Shapes) -> None:
        for shape in shapes:
            if isinstance(shape, Constants):
                for value in shape.values:
                    self.by_value.setdefault((shape.kind, value), []).append(branch)
            else:
                self.unlisted.add(branch)

    def find(self, shapes: Shapes) -> set[int] | None:
        """The branches that may share a value with the shapes, if those are all constants."""
        found = self.unlisted.copy()
        for shape in shapes:
            if not isinstance(shape, Constants):
                return None
            for value in shape.values:
                found.update(self.by_value.get((shape.kind, value), ()))
        return found


class BranchIndex:
    """An index of branches. Each is given as shapes that hold at least all of its values."""

    def __init__(self, branches: Sequence[Shapes]) -> None:
        self._by_kind: dict[str, list[tuple[int, Shape]]] = {}
        for branch, shapes in enumerate(branches):
            for shape in shapes:
                self._by_kind.setdefault(shape.kind, []).append((branch, shape))
        self._scalars: dict[str, _Index] = {}
        self._members: dict[str, _Index] = {}
        self._holders: dict[str, dict[int, Term]] = {}
        self._open: set[int] = set()
        if len(candidates := self._by_kind.get("object", ())) > _FEW:
            for branch, shape in candidates:
                assert isinstance(shape, Objects)
                for name, value in shape.members.items():
                    self._holders.setdefault(name, {})[branch] = value
                if CLOSED not in shape.rules:
                    self._open.add(branch)

    def of(self, oracle: Oracle, shape: Shape) -> Iterable[int]:
        """In order, every branch that may share a value with the shape."""
        candidates = self._by_kind.get(shape.kind, [])
        found = None
        if len(candidates) > _FEW and isinstance(shape, Constants):
            found = self._scalar_index(shape.kind).find([shape])
        elif len(candidates) > _FEW and isinstance(shape, Objects):
            for name in sorted(shape.required):
                fewer = self._taking(oracle, name, shape.members[name])
                found = fewer if found is None else found & fewer
                oracle.context.spend(1 + len(fewer) / 256)
                if len(found) <= 1:
                    break
        return [branch for branch, _ in candidates] if found is None else sorted(found)

    def _scalar_index(self, kind: str) -> _Index:
        if kind not in self._scalars:
            self._scalars[kind] = _Index()
            for branch, shape in self._by_kind[kind]:
                self._scalars[kind].add(branch, [shape])
        return self._scalars[kind]

    def _taking(self, oracle: Oracle, name: str, value: Term) -> set[int]:
        """The branches that may take this key with this value."""
        holders = self._holders.get(name, {})
        if name not in self._members:
            index = _Index()
            index.unlisted = self._open - holders.keys()
            for branch, term in holders.items():
                index.add(branch, oracle.shapes(term))
            self._members[name] = index
        index = self._members[name]
        found = index.find(oracle.shapes(value))
        return index.unlisted | holders.keys() if found is None else found
