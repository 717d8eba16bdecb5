"""The steps of an extraction.

1. Each field is asked for alone, in each part of the text. The answers are held to excerpts.
2. For each likely excerpt, the model is asked the other way round: which field is this?
3. Likeliest first, each field takes its place in the text. It loses weight if other fields want
   that place too, and most of it if one has taken it.

Asked for a field that is not there, a small model copies the nearest thing, and is sure of it.
The last two steps are what lets it decline.
"""

import json
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from maskwright.constraints import JsonSchema
from maskwright.constraints.description import shown_schema
from maskwright.constraints.forms import as_constraint, parse
from maskwright.decoding import RequestError
from maskwright.errors import ConstraintError
from maskwright.model.checking import Check
from maskwright.model.extraction.assembly import Assembly
from maskwright.model.extraction.finding import Finder, Found, Places, Tree
from maskwright.model.extraction.lists import ListReader
from maskwright.model.extraction.questions import Answer, Questions
from maskwright.model.extraction.result import Extraction, Span
from maskwright.model.extraction.slots import READ_KINDS, Kind, Slot, slots_of
from maskwright.model.extraction.source import around, by_cue, overlaps, parts_of
from maskwright.model.plans import Plan
from maskwright.model.request import Request, SamplingParams

if TYPE_CHECKING:
    from maskwright.model.extraction.readings import Mentions

DEFAULT_MIN_PROBABILITY = 0.3

_LONGEST_PART, _SHORTEST_PART = 6000, 200
"""In characters. Small models lose track in a longer text, whatever their context holds."""
_EXAMPLE_TOKENS = 600
_MAX_VALUE_TOKENS = 400
_CANDIDATES_PER_FIELD = 2
_CONTEXT_CHARACTERS = 300
"""How much of a long text is shown around an excerpt, to ask which field it is."""

_REVERSE_WEIGHT, _LEAST_REVERSE = 0.07, 1e-4
"""The reverse question's answers are far surer than they are right, so they count for little."""
_DISPLACED = 0.25
_SHARE_WEIGHT = 0.35
"""How much it counts that other fields want the same stretch of the text."""


@dataclass(frozen=True)
class _Candidate:
    """An excerpt that the model gave for a field."""

    slot: Slot
    excerpt: str
    places: Places
    """From the likeliest place down, each with its readings."""
    probability: float
    reverse: float = 0.0
    """The probability that the model gives the field, when it is shown the excerpt."""

    def may_stand_in(self, span: Span, other: Span) -> bool:
        """A city may stand inside an address, if the model knows it for a city."""
        is_small = 3 * (span[1] - span[0]) <= other[1] - other[0]
        return self.reverse > 0.5 and is_small and other[0] <= span[0] and span[1] <= other[1]

    def clashes(self, span: Span, other: Span) -> bool:
        """Whether it cannot have that span while another field has the other."""
        return overlaps(span, other) and not self.may_stand_in(span, other)

    @property
    def weight(self) -> float:
        return self.probability * math.pow(max(self.reverse, _LEAST_REVERSE), _REVERSE_WEIGHT)


class Extractor:
    """Extracts one form from any number of texts. Raises `ConstraintError` if it cannot.

    `max_model_len` bounds the parts that a long text is read in. `quotes` says whether the model
    enforces `"x-quote-from"`. If not, an answer that is no excerpt counts as declining.
    """

    def __init__(
        self,
        form: Any,
        *,
        instruction: str | None = None,
        min_probability: float | None = None,
        locale: str | None = None,
        max_model_len: int | None = None,
        quotes: bool = True,
    ) -> None:
        constraint = as_constraint(form)
        if not isinstance(constraint, JsonSchema):
            raise ConstraintError("extract takes a JSON schema, or a type such as a Pydantic model")
        least = DEFAULT_MIN_PROBABILITY if min_probability is None else min_probability
        if isinstance(least, bool) or not isinstance(least, int | float) or not 0 <= least <= 1:
            message = f"min_probability must be a number from 0 to 1, not {least!r}"
            raise RequestError(message, "min_probability")
        schema = shown_schema(constraint.schema)
        self._form, self._min_probability, self._quotes = form, least, quotes
        self._check = Check(JsonSchema(schema, extra_keys="allow"))
        self._top = slots_of(schema)
        self._fields = list(self._top.fields())
        self._locale = None
        if locale is not None or _reads(self._top):
            from maskwright.model.extraction.readings import locale_named

            self._locale = None if locale is None else locale_named(locale)

        context = max_model_len or 8192
        params = SamplingParams(temperature=0, max_tokens=min(_MAX_VALUE_TOKENS, context // 8))
        title = schema.get("title", "") if isinstance(schema, dict) else ""
        self._questions = Questions.about(self._top, title, instruction, params)
        room = context - _EXAMPLE_TOKENS - len(self._questions.form) // 3
        # At three characters a token, this leaves a list twice the room of its text.
        self._part_size = min(max(room, _SHORTEST_PART), _LONGEST_PART)

    def plan(self, text: str) -> Plan[Extraction]:
        """The steps for one text, for `Model.run`."""
        mentions = None
        if _reads(self._top):
            from maskwright.model.extraction.readings import Mentions

            mentions = Mentions(text, self._locale)
        size = self._part_size
        while True:
            try:
                return (yield from self._in_parts(text, mentions, size))
            except RequestError as refusal:
                # Only the model knows how many tokens a text has, so a part may prove too long.
                size = min(size, len(text)) // 2
                if size < _SHORTEST_PART or refusal.param == "logprobs":
                    raise

    def _in_parts(self, text: str, mentions: "Mentions | None", size: int) -> Plan[Extraction]:
        finders = [Finder(part, mentions, self._quotes) for part in parts_of(text, size)]
        found, candidates = yield from self._ask(finders)
        candidates = yield from self._ask_in_reverse(text, candidates)
        found |= _placed(candidates)
        for slot in self._fields:
            if slot.kind is Kind.GENERATED:
                found[slot] = yield from self._write(slot, [f.part.shown for f in finders], size)

        tree, written = _tree(self._top, found), dict[Slot, Any]()
        assembly = Assembly(self._min_probability, written)
        data = assembly.data(self._top, tree)
        if unfilled := list(dict.fromkeys(assembly.unfilled)):
            first = finders[0].part.shown
            outputs = yield [self._questions.value_of(s, first, s.keywords) for s in unfilled]
            written |= {s: Answer(o).value for s, o in zip(unfilled, outputs, strict=True)}
            assembly = Assembly(self._min_probability, written)
            data = assembly.data(self._top, tree)
        result = Extraction(None, assembly.fields, data, text, None, tuple(assembly.warnings))
        try:
            return replace(result, parsed=self._parsed(data, assembly))
        except ValueError as error:
            return replace(result, error=str(error))

    def _ask(self, finders: list[Finder]) -> Plan[tuple[dict[Slot, Tree], list[_Candidate]]]:
        """The lists and the labels, and the candidates for the other fields."""
        asked: list[tuple[Slot, Finder, ListReader | None]] = []
        requests: list[Request] = []
        for finder in finders:
            for slot in self._fields:
                if slot.kind is Kind.GENERATED or (schema := finder.schema(slot)) is None:
                    continue
                reader = ListReader(slot, finder) if slot.kind is Kind.LIST else None
                is_enough = None if reader is None else reader.is_enough
                asked.append((slot, finder, reader))
                requests.append(
                    self._questions.value_of(slot, finder.part.shown, schema, is_enough)
                )
        lists: dict[Slot, list[Tree]] = {}
        labels: dict[Slot, Found] = {}
        candidates: list[_Candidate] = []
        for (slot, finder, reader), output in zip(asked, (yield requests), strict=True):
            answer = Answer(output)
            if reader is not None:
                if answer.is_cut_off:
                    raise RequestError(f"the list {slot.name} does not fit the model's context")
                lists.setdefault(slot, []).extend(reader.items(answer))
            elif slot.kind is Kind.LABEL:
                label = _label(slot, answer)
                labels[slot] = max(labels.get(slot, label), label, key=lambda f: f.probability)
            elif (candidate := _candidate(slot, finder, answer)) is not None:
                candidates.append(candidate)
        return {**lists, **labels}, candidates

    def _ask_in_reverse(self, text: str, candidates: list[_Candidate]) -> Plan[list[_Candidate]]:
        """Each field's best candidates, with `reverse` for those that it could make or break."""
        best: dict[Slot, dict[str, _Candidate]] = {}
        for candidate in sorted(candidates, key=lambda own: -own.probability):
            own = best.setdefault(candidate.slot, {})
            if len(own) < _CANDIDATES_PER_FIELD:
                own.setdefault(candidate.excerpt, candidate)
        questions = {
            id(one): (around(text, next(iter(one.places)), _CONTEXT_CHARACTERS).shown, one.excerpt)
            for own in best.values()
            for one in own.values()
        }
        kept = [one for own in best.values() for one in own.values()]
        least = min(self._min_probability, DEFAULT_MIN_PROBABILITY)
        asked = list(dict.fromkeys(questions[id(c)] for c in kept if c.probability >= least))
        names = [slot.name for slot in self._fields]
        outputs = yield [self._questions.field_of(*question, names) for question in asked]
        answers = dict(zip(asked, map(Answer, outputs), strict=True))
        for at, one in enumerate(kept):
            if (answer := answers.get(questions[id(one)])) is not None:
                kept[at] = replace(
                    one, reverse=answer.probability((one.excerpt,), one.slot.name)[1]
                )
        return kept

    def _write(self, slot: Slot, texts: list[str], size: int) -> Plan[Found]:
        """A value in the model's own words. That of a long text is made from its parts' values."""
        while True:
            outputs = yield [self._questions.value_of(slot, text, slot.keywords) for text in texts]
            answers = list(map(Answer, outputs))
            if len(answers) == 1:
                readings = () if answers[0].is_cut_off else (answers[0].value,)
                return Found(readings, None, answers[0].fluency((slot.name,)))
            notes = (answer.json.text[: size // 3] for answer in answers)
            texts = [part.shown for part in parts_of("\n".join(notes), size)]

    def _parsed(self, data: Any, assembly: Assembly) -> Any:
        """Raises `ValueError` unless the data fits the whole schema, and any validators."""
        if assembly.errors:
            raise ValueError("; ".join(assembly.errors))
        checked = text = json.dumps(data, ensure_ascii=False)
        for time in assembly.zoneless:  # JSON Schema's formats want a zone, but none is made up.
            checked = checked.replace(f'"{time}"', f'"{time}Z"')
        if self._check.valid_form(checked) is None:
            raise ValueError("the values that were found do not fit the schema together")
        return parse(text, self._form)


def _reads(slot: Slot) -> bool:
    return slot.kind in READ_KINDS or any(map(_reads, slot.members))


def _label(slot: Slot, answer: Answer) -> Found:
    stated, is_this = answer.probability((slot.name,))
    # One of two labels is likelier than not even if the text says nothing, so chance counts as 0.
    chance = 1 / max(len(slot.keywords["enum"]), 2)
    return Found((answer.value,), None, max(stated * is_this - chance, 0) / (1 - chance))


def _candidate(slot: Slot, finder: Finder, answer: Answer) -> _Candidate | None:
    value = answer.value
    places, probability = (
        finder.places(slot, value) | finder.begun_with(slot, value),
        answer.confidence((slot.name,)),
    )
    if not places and slot.needs_value:
        places, probability = (
            finder.nearest(slot, answer.json.text if value is None else value),
            0.0,
        )
    if not places:
        return None
    ranked = by_cue(finder.part.whole, list(places), f"{slot.name} {slot.description}")
    return _Candidate(slot, finder.text_at(ranked[0]), {s: places[s] for s in ranked}, probability)


def _placed(candidates: list[_Candidate]) -> dict[Slot, Tree]:
    """Each field's best candidate, when a stretch of the text serves one field."""
    found: dict[Slot, Found] = {}
    taken: list[Span] = []
    for one in sorted(candidates, key=lambda own: -own.weight):
        free = [span for span in one.places if not any(one.clashes(span, old) for old in taken)]
        span = next(iter(free or one.places))
        rivals = sum(
            other.weight
            for other in candidates
            if other.slot is not one.slot
            and all(one.clashes(span, own) and other.clashes(own, span) for own in other.places)
        )
        share = one.weight / (one.weight + rivals) if rivals else 1.0
        weight = one.weight * share**_SHARE_WEIGHT * (1.0 if free else _DISPLACED)
        if one.slot not in found or weight > found[one.slot].probability:
            found[one.slot] = Found(one.places[span], span, weight)
            taken += [span] if free else []
    return dict(found)


def _tree(slot: Slot, found: dict[Slot, Tree]) -> Tree:
    if slot.kind is Kind.OBJECT:
        return {member.path[-1]: _tree(member, found) for member in slot.members}
    return found.get(slot)
