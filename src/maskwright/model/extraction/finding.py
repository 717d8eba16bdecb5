"""What a slot may take from one part of a text, and where an answer stands in it."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from maskwright.constraints import JsonSchema
from maskwright.constraints.options import QUOTE_KEYWORD
from maskwright.errors import ConstraintError, UnsupportedError
from maskwright.model.checking import Check
from maskwright.model.extraction.result import Span
from maskwright.model.extraction.slots import READ_KINDS, Kind, Slot
from maskwright.model.extraction.source import Part, in_one_line, overlaps

if TYPE_CHECKING:
    from maskwright.model.extraction.readings import Mentions


_BEFORE_A_COMMA = re.compile(r"\D*(\d+(?:\.\d+)?),\d")
_NULL = {"type": "null"}


@dataclass(frozen=True)
class Found:
    """A value for a slot."""

    readings: tuple[Any, ...]
    """The value as JSON data, or each that its excerpt can stand for. Empty if it did not end."""
    span: Span | None
    probability: float


Places = dict[Span, tuple[Any, ...]]
"""Each place of an excerpt, with the values that it can stand for there."""

Tree = Found | dict[str, "Tree"] | list["Tree"] | None
"""What was found for a slot, shaped as its value is."""


class Finder:
    """Serves one part. `quotes` says whether the model can be held to excerpts."""

    def __init__(self, part: Part, mentions: "Mentions | None", quotes: bool) -> None:
        self.part = part
        self._mentions, self._quotes = mentions, quotes
        self._readable: dict[Slot, dict[str | float, Places]] = {}

    def schema(self, slot: Slot) -> dict[str, Any] | None:
        """What the model may write for the slot. None if nothing in the part could fill it."""
        if slot.kind in READ_KINDS:
            # A model would often rather write a number bare, or a date in ISO's form.
            excerpts = [own for own in self._spellings(slot) if isinstance(own, str)]
            quoted: dict[str, Any] = {"type": "string", "enum": excerpts}
            either = {"anyOf": [quoted, {"type": "number"}]} if slot.kind is Kind.NUMBER else quoted
            return either if excerpts else None
        if slot.kind is Kind.TEXT:
            quoted = slot.keywords | {QUOTE_KEYWORD: self.part.quoted}
            if not self.part.quoted or (len(slot.keywords) > 1 and not _has_a_value(quoted)):
                return None
            return quoted if self._quotes else {"type": "string"}
        if slot.kind is Kind.LIST:
            item = self.schema(slot.members[0])
            least = {"minItems": 1} if slot.keywords.get("minItems") else {}
            return item and {"type": "array", "items": item} | least
        if slot.kind is Kind.OBJECT:
            members = {member.path[-1]: self._member(member) for member in slot.members}
            closed = {"required": list(members), "additionalProperties": False}
            return {"type": "object", "properties": members} | closed
        return slot.keywords

    def places(self, slot: Slot, excerpt: Any) -> Places:
        """The places of what the model wrote."""
        if slot.kind in READ_KINDS and isinstance(excerpt, str | int | float):
            return self._spellings(slot).get(excerpt, {})
        if not isinstance(excerpt, str):
            return {}
        texts = {span: self.text_at(span) for span in self.part.places(excerpt)}
        return {span: (text,) for span, text in texts.items() if fits(slot, text)}

    def begun_with(self, slot: Slot, written: Any) -> Places:
        """The places of `2,175` for a bare 2: in JSON, its comma has ended the number."""
        if slot.kind is not Kind.NUMBER or not isinstance(written, int | float):
            return {}
        return {
            span: readings
            for excerpt, places in self._spellings(slot).items()
            if (start := _BEFORE_A_COMMA.match(str(excerpt))) and float(start[1]) == abs(written)
            for span, readings in places.items()
        }

    def nearest(self, slot: Slot, written: Any) -> Places:
        """The places of what is most like an answer that the text does not have."""
        if slot.kind is Kind.TEXT:
            span = self.part.nearest(str(written))
            return {} if span is None else self.places(slot, self.text_at(span))
        spellings = self._spellings(slot)
        best = max(spellings, key=lambda own: SequenceMatcher(None, str(own), str(written)).ratio())
        return spellings[best]

    def text_at(self, span: Span) -> str:
        """The excerpt at a span."""
        return in_one_line(self.part.whole[slice(*span)])

    def _member(self, slot: Slot) -> dict[str, Any]:
        schema = self.schema(slot)
        if schema is None:
            return (slot.needs_value and slot.kind is not Kind.LIST and slot.keywords) or _NULL
        return schema if slot.needs_value else {"anyOf": [schema, _NULL]}

    def _spellings(self, slot: Slot) -> dict[str | float, Places]:
        """The numbers or dates that fit the slot, by their excerpts and by their values."""
        if slot not in self._readable:
            assert self._mentions is not None
            mentions, found = self._mentions.of_kind(slot.kind), self._readable.setdefault(slot, {})
            first, last = (
                bisect_left(mentions, at, key=lambda mention: mention.span[0])
                for at in (self.part.start, self.part.end)
            )
            for mention in mentions[first:last]:
                values = tuple(dict.fromkeys(_fitting(slot, mention.readings)))
                if values and mention.span[1] <= self.part.end:
                    plain = map(float, values) if slot.kind is Kind.NUMBER else values
                    for spelling in (mention.excerpt, *plain):
                        places = found.setdefault(spelling, {})
                        if not (places and overlaps(mention.span, next(reversed(places)))):
                            places[mention.span] = values
        return self._readable[slot]


def fits(slot: Slot, value: Any) -> bool:
    """Whether a scalar meets its slot's keywords."""
    if slot.keywords in ({"type": "string"}, {"type": "number"}):
        return True
    return _check(json.dumps(slot.keywords)).valid_form(json.dumps(value)) is not None


def _fitting(slot: Slot, readings: tuple[Any, ...]) -> Iterator[Any]:
    for reading in readings:
        if slot.kind is not Kind.NUMBER:
            part = {Kind.DATE: reading.date(), Kind.TIME: reading.timetz()}.get(slot.kind, reading)
            yield part.isoformat()
            continue
        is_whole = reading == reading.to_integral_value()
        has_fraction = slot.keywords["type"] == "number" and reading.as_tuple().exponent < 0
        number = int(reading) if is_whole and not has_fraction else float(reading)
        if fits(slot, number):
            yield f"{reading:f}" if slot.is_decimal else number


@lru_cache(maxsize=256)
def _check(schema: str) -> Check:
    return Check(JsonSchema(schema))


def _has_a_value(schema: dict[str, Any]) -> bool:
    try:
        Check(JsonSchema(schema))
    except UnsupportedError:
        raise
    except ConstraintError:
        return False
    return True
