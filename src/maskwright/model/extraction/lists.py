"""Reads a list's items as the model writes them, and ends the list where it starts to repeat."""

from collections.abc import Iterator
from typing import Any

from maskwright.model.extraction.finding import Finder, Found, Places, Tree, fits
from maskwright.model.extraction.questions import Answer
from maskwright.model.extraction.result import Span
from maskwright.model.extraction.slots import Kind, Slot
from maskwright.model.extraction.source import overlaps
from maskwright.model.partial_json import PartialJson, Path

_MOST_GROWTH = 20
"""No list is this many times as long as the text that it is from."""


class ListReader:
    """One list in one part of a text. An item must use some stretch that no earlier one has."""

    def __init__(self, slot: Slot, finder: Finder) -> None:
        self.slot, self.finder = slot, finder
        self._scalars = 0
        self._values: list[Any] = []
        self._places: dict[Path, tuple[Span, tuple[Any, ...]]] = {}
        self._starts: list[int | None] = []
        """Where each item begins in the text, if it has a place."""
        self._used: list[Span] = []
        self._repeats = False

    def is_enough(self, answer: PartialJson) -> bool:
        """Take the answer so far. True if no more is of use."""
        if len(answer.places) > self._scalars:
            self._scalars = len(answer.places)
            self._take(answer)
        return self._repeats or len(answer.text) > _MOST_GROWTH * (
            len(self.finder.part.shown) + 100
        )

    def items(self, answer: Answer) -> Iterator[Tree]:
        """The items of the whole answer, without those that belong to another part."""
        self._take(answer.json)
        first, last = self.finder.part.own
        for at, (value, start) in enumerate(zip(self._values, self._starts, strict=True)):
            if start is None or first <= start < last:
                yield self._tree(self.slot.members[0], value, (self.slot.name, at), answer)

    def _take(self, text: PartialJson) -> None:
        values = (text.finished() or {}).get(self.slot.name) or []
        for at in range(len(self._values), len(values)):
            self._repeats = self._repeats or not self._locate(values[at], at)
            if self._repeats:
                return
            self._values.append(values[at])

    def _locate(self, value: Any, at: int) -> bool:
        """Give an item's excerpts their places. False if it is a repeat."""
        leaves = list(_leaves(self.slot.members[0], value, (self.slot.name, at)))
        places = {path: self._places_of(slot, own) for slot, own, path in leaves if slot.has_span}
        fresh = {path: self._unused(spans) for path, spans in places.items()}
        # A short number stands in many places, so the texts decide if the item has any.
        texts = [path for slot, _, path in leaves if slot.kind is Kind.TEXT and places[path]]
        deciding = texts or [path for path in places if places[path]]
        anchors = sorted((path for path in deciding if fresh[path]), key=lambda p: len(places[p]))
        if not anchors:
            is_new = not deciding and value not in self._values
            self._starts += [None] * is_new
            return is_new
        previous = next((start for start in reversed(self._starts) if start is not None), 0)
        anchor = min(fresh[anchors[0]], key=lambda span: (span[0] < previous, span[0]))
        self._starts.append(anchor[0])
        for path in dict.fromkeys([anchors[0], *(path for path in places if places[path])]):
            spans = self._unused(places[path]) or list(places[path])
            span = min(spans, key=lambda span: self._distance(anchor, span))
            if path not in texts and span in self._used and self._distance(anchor, span)[0]:
                continue  # This number belongs to another item's line.
            self._places[path] = span, places[path][span]
            self._used.append(span)
        return True

    def _places_of(self, slot: Slot, value: Any) -> Places:
        places = self.finder.places(slot, value)
        # A count of 1 is often only implied, and is then no start of 1,250.
        is_count = slot.keywords.get("type") == "integer"
        return places if is_count else places | self.finder.begun_with(slot, value)

    def _unused(self, spans: Any) -> list[Span]:
        return [span for span in spans if not any(overlaps(span, old) for old in self._used)]

    def _distance(self, anchor: Span, span: Span) -> tuple[bool, bool, int]:
        """A value is on its item's line, or else after it."""
        between = self.finder.part.whole[min(anchor[1], span[1]) : max(anchor[0], span[0])]
        is_apart = "\n" in between
        return is_apart, is_apart and span < anchor, len(between) + (span != anchor)

    def _tree(self, slot: Slot, value: Any, path: Path, answer: Answer) -> Tree:
        if value is None:
            return None
        if slot.kind is Kind.OBJECT:
            members = {member.path[-1]: member for member in slot.members}
            return {k: self._tree(m, value.get(k), (*path, k), answer) for k, m in members.items()}
        if slot.kind is Kind.LIST:
            item = slot.members[0]
            return [self._tree(item, own, (*path, at), answer) for at, own in enumerate(value)]
        if slot.kind is Kind.GENERATED:
            return Found((value,), None, answer.fluency(path))
        if slot.has_span and path not in self._places:
            return Found((value,), None, 0.0) if slot.needs_value and fits(slot, value) else None
        span, readings = self._places.get(path, (None, (value,)))
        return Found(readings, span, answer.confidence(path))


def _leaves(slot: Slot, value: Any, path: Path) -> Iterator[tuple[Slot, Any, Path]]:
    if slot.kind is Kind.OBJECT and isinstance(value, dict):
        for member in slot.members:
            key = member.path[-1]
            yield from _leaves(member, value.get(key), (*path, key))
    elif slot.kind is Kind.LIST and isinstance(value, list):
        for at, item in enumerate(value):
            yield from _leaves(slot.members[0], item, (*path, at))
    else:
        yield slot, value, path
