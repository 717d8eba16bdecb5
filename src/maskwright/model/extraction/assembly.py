"""Puts what was found into the form's shape, and leaves out what the model is not sure of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from maskwright.constraints.json_text import pointer
from maskwright.model.extraction.finding import Found, Tree
from maskwright.model.extraction.result import Field
from maskwright.model.extraction.slots import Kind, Slot

_ABSENT: Any = object()


@dataclass
class Assembly:
    """One pass over a form. `written` has the model's own value for a slot that needs one."""

    min_probability: float
    written: dict[Slot, Any]
    fields: dict[str, Field] = field(default_factory=dict)
    unfilled: list[Slot] = field(default_factory=list)
    """Those that need a value, which neither the text nor `written` has."""
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    zoneless: set[str] = field(default_factory=set)
    """The times for which the text gives no zone."""

    def data(self, top: Slot, tree: Tree) -> Any:
        """The value of the whole form."""
        value = self._value(top, tree, "")
        return None if value is _ABSENT else value

    def _value(self, slot: Slot, tree: Tree, place: str) -> Any:
        if not (slot.needs_value or self._is_stated(slot, tree)):
            return _ABSENT
        if slot.kind is Kind.OBJECT:
            return dict(self._members(slot, tree if isinstance(tree, dict) else {}, place))
        if slot.kind is Kind.LIST:
            items = self._items(slot, tree if isinstance(tree, list) else [])
            values = (
                self._value(slot.members[0], t, f"{place}/{at}") for at, t in enumerate(items)
            )
            return [None if value is _ABSENT else value for value in values]
        if not isinstance(tree, Found):
            if slot not in self.written:
                self.unfilled.append(slot)
                return _ABSENT
            tree = Found((self.written[slot],), None, 0.0)
        if len(tree.readings) != 1:
            ways = " or as ".join(map(str, tree.readings))
            fault = f"can be read as {ways}: give a locale" if ways else "is too long: bound it"
            notes = self.errors if slot.needs_value else self.warnings
            notes.append(f"{place}: the value {fault}")
            return _ABSENT
        self.fields[place] = Field(tree.readings[0], tree.span, tree.probability)
        if slot.kind in (Kind.TIME, Kind.DATE_TIME) and tree.span:
            self.zoneless.update(time for time in tree.readings if time[-6] not in "+-")
        return tree.readings[0]

    def _members(self, slot: Slot, found: dict[str, Tree], place: str) -> Iterator[tuple[str, Any]]:
        for member in slot.members:
            key = member.path[-1]
            value = self._value(member, found.get(key), place + pointer(key))
            if value is not _ABSENT:
                yield key, value
            elif member.is_required and member.is_nullable:
                yield key, None

    def _items(self, slot: Slot, found: list[Tree]) -> list[Tree]:
        """The likeliest items within the list's bounds, in the order of the text."""
        bounds = slot.keywords
        if bounds.get("uniqueItems") or not any(leaf.span for leaf in _leaves(found)):
            values = [[leaf.readings for leaf in _leaves(item)] for item in found]
            found = [item for at, item in enumerate(found) if values[at] not in values[:at]]
        chances = list(map(_probability, found))
        is_sure = [self._is_stated_item(slot.members[0], item) for item in found]
        count = min(
            max(sum(is_sure), bounds.get("minItems", 0)), bounds.get("maxItems", len(found))
        )
        best = sorted(range(len(found)), key=lambda at: (not is_sure[at], -chances[at]))[:count]
        kept = [found[at] for at in sorted(best)]
        return kept + [None] * (bounds.get("minItems", 0) - len(kept))

    def _is_stated(self, slot: Slot, tree: Tree) -> bool:
        if isinstance(tree, dict):
            return any(self._is_stated(m, tree.get(m.path[-1])) for m in slot.members)
        if isinstance(tree, list):
            return any(self._is_stated_item(slot.members[0], item) for item in tree)
        if tree is None:
            return False
        is_written = slot.kind is Kind.GENERATED and tree.readings != (None,)
        return is_written or tree.probability >= self.min_probability

    def _is_stated_item(self, slot: Slot, item: Tree) -> bool:
        return self._is_stated(slot, item) and (
            slot.kind is Kind.GENERATED or _probability(item) >= self.min_probability
        )


def _leaves(tree: Tree) -> Iterator[Found]:
    if isinstance(tree, Found):
        yield tree
    elif tree is not None:
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(branch)


def _probability(item: Tree) -> float:
    return fmean([leaf.probability for leaf in _leaves(item)] or [0.0])
