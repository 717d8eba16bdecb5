"""The requests of an extraction, and the probabilities in their answers.

Every question shows the same examples, the form and the text, so a prefix cache reads those once.
The constraint then opens the answer with the one key that is wanted. Nothing here takes more of a
server than a JSON schema and log probabilities.
"""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean
from typing import Any

from maskwright.constraints import JsonSchema
from maskwright.constraints.description import Message
from maskwright.decoding import RequestError
from maskwright.model.extraction.slots import READ_KINDS, Kind, Slot
from maskwright.model.outputs import Candidate, Output, Token
from maskwright.model.partial_json import PartialJson, Path
from maskwright.model.plans import WatchedRequest
from maskwright.model.request import MAX_LOGPROBS, Chat, Request, SamplingParams
from maskwright.model.wording import NO_THINKING

_FILL_IN = (
    "Fill in the form from the text. Copy each value word for word, as briefly as you can. "
    "A field that the text does not state is null."
)
_NAME_FIELDS = "Say which field of the form each phrase of the text belongs to."

_EXAMPLES: list[tuple[str, dict[str, str], str, dict[str, Any]]] = [
    (
        "WorkOrder",
        {
            "workshop": "",
            "site": ": where the work was done",
            "fax": "",
            "finished_on": " (date)",
            "paid": " (true or false)",
            "priority": ' (one of "routine", "urgent")',
            "tasks": " (list of {task, hours (number)})",
            "deposit": " (number)",
            "cost": " (number)",
        },
        "Harlow & Finch Ltd\nJob sheet 5521, urgent\nUnit 4, Mill Lane\nKettering NN16 8QP\n"
        "Opened 2 May 2019, finished 14 May 2019\nReplace boiler valve 1.5 h\nFlush radiators 3 h\n"
        "Subtotal £1,005.00\nVAT £201.00\nCost £1,206.00",
        {
            "workshop": "Harlow & Finch Ltd",
            "site": "Unit 4, Mill Lane Kettering NN16 8QP",
            "fax": None,
            "finished_on": "14 May 2019",
            "paid": None,
            "priority": "urgent",
            "tasks": [
                {"task": "Replace boiler valve", "hours": "1.5"},
                {"task": "Flush radiators", "hours": "3"},
            ],
            "deposit": None,
            "cost": "£1,206.00",
        },
    ),
    (
        "Shipment",
        dict.fromkeys(
            ("deadline", "item_type", "method", "quantity", "recipient", "sender", "weight"), ""
        ),
        "Send the two signed contracts to Maria Lopez by courier before Friday noon.",
        {
            "weight": None,
            "recipient": "Maria Lopez",
            "quantity": "two",
            "sender": None,
            "item_type": "contracts",
            "deadline": "before Friday noon",
            "method": "courier",
        },
    ),
    (
        "VehicleReport",
        dict.fromkeys(
            ("color", "make", "model", "owner_name", "plate", "street", "when", "year"), ""
        ),
        "My blue Honda Civic was towed from Elm Street last night, can I get it back?",
        {
            "street": "Elm Street",
            "owner_name": None,
            "make": "Honda",
            "plate": None,
            "model": "Civic",
            "color": "blue",
            "when": "last night",
            "year": None,
        },
    ),
]
"""Each has a form's title, its fields with their hints, a text, and the answer."""

_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_MORE_KEYS = {"_": {"type": "null"}, "~": {"type": "null"}}
"""A model expects more keys, and would rather go on with its value than close the object."""
_LONGER = 3
"""How many times as long as an excerpt a value in the model's own words may be."""
_STATED_WEIGHT = 0.15


@dataclass(frozen=True)
class Questions:
    """Words the requests about one form."""

    form: str
    params: SamplingParams

    @classmethod
    def about(
        cls, top: Slot, title: str, instruction: str | None, params: SamplingParams
    ) -> "Questions":
        """`params` has the greedy sampling, and the most tokens that one value may take."""
        hints = {slot.name: _hint(slot) + _meaning(slot) for slot in top.fields()}
        about = top.description if top.kind is Kind.OBJECT else None
        form = _form("\n".join(filter(None, (title, about, instruction))), hints)
        return cls(form, replace(params, logprobs=MAX_LOGPROBS))

    def value_of(
        self,
        slot: Slot,
        text: str,
        schema: Any,
        is_enough: Callable[[PartialJson], bool] | None = None,
    ) -> Request:
        """Asks for a slot's value. `is_enough` sees the answer grow, and may end it early."""
        limits = {Kind.LIST: None, Kind.GENERATED: _LONGER * (self.params.max_tokens or 0)}
        params = replace(self.params, max_tokens=limits.get(slot.kind, self.params.max_tokens))
        return _request(
            _chat(_FILL_IN, dict, self.form, text), slot.name, schema, params, is_enough
        )

    def field_of(self, text: str, excerpt: str, names: Sequence[str]) -> Request:
        """Asks the other way round: which field an excerpt belongs to."""
        chat = _chat(_NAME_FIELDS, _inverted, self.form, text)
        return _request(chat, excerpt, {"type": "string", "enum": names}, self.params, None)


class Answer:
    """The answer to one question, with the model's probabilities along it."""

    def __init__(self, output: Output) -> None:
        if output.error is not None:
            raise RequestError(f"a question about the text failed: {output.error}")
        if output.text and not any(token.logprob is not None for token in output.tokens):
            raise RequestError("this server cannot extract: it gives no logprobs", "logprobs")
        self.json = PartialJson(output.text)
        self.is_cut_off = output.finish_reason == "length" and not self.json.members
        self._tokens = output.tokens
        self._ends = list(accumulate(len(token.bytes) for token in output.tokens))
        spelled = b"".join(token.bytes for token in output.tokens)
        self._offset = max(spelled.find(output.text[:8].encode()), 0)

    @property
    def value(self) -> Any:
        """The value, or None if it did not end."""
        return next(iter(self.json.so_far().values())) if self.json.members else None

    def confidence(self, path: Path) -> float:
        """How sure the model is of an excerpt. Small models often start null where there is one."""
        stated, is_this = self.probability(path)
        return float(stated**_STATED_WEIGHT * is_this)

    def fluency(self, path: Path) -> float:
        """The geometric mean of the probabilities of the tokens that the value at a path has."""
        places = [span for own, span in self.json.places.items() if own[: len(path)] == path]
        start, end = (self._byte(at) for at in (places[0][0], places[-1][1])) if places else (0, 0)
        pairs = zip(self._tokens, self._ends, strict=True)
        own = [t.logprob or 0.0 for t, after in pairs if start < after < end + len(t.bytes)]
        return math.exp(fmean(own or [0.0]))

    def probability(self, path: Path, other: str | None = None) -> tuple[float, float]:
        """For a scalar at a path: that the model gives a value there, and that it is this one.

        An `other` string is judged up to the first token in which it differs from the answer.
        """
        if path not in self.json.places:
            return 1.0, 0.0
        at, end = self.json.places[path]
        before = bisect_right(self._ends, self._byte(len(self.json.text[:at].rstrip())))
        stated = 1.0
        for token in self._tokens[before : before + 1]:
            nulls = (one for one in token.top_logprobs if one.bytes.lstrip().startswith(b"null"))
            stated = max(1 - sum(map(_chance, nulls)), _chance(token))
        # The opening quote says nothing more: a model may have wanted a number without one.
        is_string = self.json.text[at] == '"'
        start = self._byte(at + is_string)
        text = self.json.text[at:end] if other is None else json.dumps(other, ensure_ascii=False)
        spelling = text.encode()[is_string:]
        first = bisect_right(self._ends, start)
        is_this = self._chance_of(spelling, first, start)
        return stated, min(is_this / stated if first == before and stated else is_this, 1.0)

    def _chance_of(self, spelling: bytes, first: int, start: int) -> float:
        """The probability of these bytes from the offset `start` on, which is in token `first`."""
        along, ended = 1.0, 0.0
        for at, token in enumerate(self._tokens[first:], first):
            if at == first:  # It may start with what comes before.
                spelling = token.bytes[: len(token.bytes) - (self._ends[at] - start)] + spelling
            options: list[Candidate | Token] = [*token.top_logprobs, token]
            fitting = {
                one.bytes: _chance(one)
                for one in options
                if one.bytes.strip() and spelling[: len(one.bytes)] == one.bytes[: len(spelling)]
            }
            if len(token.bytes) >= len(spelling) or not spelling.startswith(token.bytes):
                return ended + along * sum(fitting.values())
            # The model may also have split the same text into longer tokens.
            ended += along * sum(p for own, p in fitting.items() if len(own) > len(token.bytes))
            along *= _chance(token)
            spelling = spelling[len(token.bytes) :]
        return ended + along

    def _byte(self, at: int) -> int:
        return self._offset + len(self.json.text[:at].encode())


def _chance(token: Candidate | Token) -> float:
    return math.exp(token.logprob or 0.0)


def _request(
    chat: Chat,
    key: str,
    value: Any,
    params: SamplingParams,
    is_enough: Callable[[PartialJson], bool] | None,
) -> Request:
    """The answer is an object that starts with the key, and is given up after that one's value."""
    own, answer = dict(value), PartialJson()
    shared = {word: own.pop(word) for word in ("$defs", "definitions") if word in own}
    properties = {key: own} | {name: _MORE_KEYS[name] for name in _MORE_KEYS if name != key}
    schema = {"type": "object", "properties": properties, "required": [key], "x-guidance": _SPACING}
    closed = JsonSchema(schema | shared | {"additionalProperties": False}, key_order="schema")

    def is_over(piece: str) -> bool:
        answer.add(piece)
        return answer.members > 0 or (is_enough is not None and is_enough(answer))

    return WatchedRequest(chat, closed, params, describe=False, thinking=False, is_enough=is_over)


def _chat(task: str, answer: Callable[[Any], Any], form: str, text: str) -> Chat:
    messages: list[Message] = []
    for title, hints, example, values in _EXAMPLES:
        opening = "" if messages else f"{task}\n\n"  # Some templates take no system message.
        messages += [
            {"role": "user", "content": f"{opening}{_form(title, hints)}\n\nText: {example}"},
            {"role": "assistant", "content": json.dumps(answer(values), ensure_ascii=False)},
        ]
    question = {"role": "user", "content": f"{form}\n\nText: {text}"}
    return Chat([*messages, question], options=NO_THINKING)


def _inverted(values: dict[str, Any]) -> dict[str, str]:
    return {value: key for key, value in values.items() if isinstance(value, str)}


def _form(title: str, hints: dict[str, str]) -> str:
    lines = [f"Form: {title}"] * bool(title)
    return "\n".join([*lines, "Fields:", *(f"- {name}{hint}" for name, hint in hints.items())])


def _meaning(slot: Slot) -> str:
    return f": {' '.join(slot.description.split())}" if slot.description else ""


def _hint(slot: Slot) -> str:
    shape = _shape(slot)
    return f" ({shape})" if shape else ""


def _shape(slot: Slot) -> str:
    if slot.kind is Kind.LABEL:
        labels = slot.keywords["enum"]
        if all(isinstance(label, bool) for label in labels):
            return "true or false"
        return f"one of {', '.join(sorted(json.dumps(own, ensure_ascii=False) for own in labels))}"
    if slot.kind is Kind.LIST:
        return f"list of {_shape(slot.members[0])}".removesuffix(" of ")
    if slot.kind is Kind.OBJECT:
        return f"{{{', '.join(m.path[-1] + _hint(m) + _meaning(m) for m in slot.members)}}}"
    if slot.kind is Kind.GENERATED:
        return "in your own words"
    return slot.kind.value if slot.kind in READ_KINDS else ""
