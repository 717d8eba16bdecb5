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
        "Parts £41.00\nCost £1,206.50",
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
            "cost": "£1,206.50",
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
_NEXT_KEY = ', "'
"""No JSON string holds this, unless it ends in a comma and a space."""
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

    def scalar(self, text: str, key: str, schema: Any) -> Request:
        """Asks for a string, a number or a constant."""
        return self._scalar(_chat(_FILL_IN, dict, self.form, text), key, schema)

    def field_of(self, text: str, excerpt: str, names: Sequence[str]) -> Request:
        """Asks the other way round: which field an excerpt belongs to."""
        return self._scalar(
            _chat(_NAME_FIELDS, _inverted, self.form, text), excerpt, {"enum": names}
        )

    def whole(
        self, text: str, key: str, schema: Any, is_enough: Callable[[str], bool] | None = None
    ) -> Request:
        """Asks for a value of any kind and length."""
        chat = _chat(_FILL_IN, dict, self.form, text)
        constraint, params = _object(key, schema, {}), replace(self.params, max_tokens=None)
        options: dict[str, Any] = {"describe": False, "thinking": False}
        if is_enough is None:
            return Request(chat, constraint, params, **options)
        return WatchedRequest(chat, constraint, params, is_enough=is_enough, **options)

    def _scalar(self, chat: Chat, key: str, schema: Any) -> Request:
        # A model expects more keys, and would rather go on with its value than close the object.
        constraint = _object(key, schema, {f"{key}...": {"type": "null"}})
        params = replace(self.params, stop=[_NEXT_KEY])
        return Request(chat, constraint, params, describe=False, thinking=False)


class Answer:
    """The answer to one question, with the model's probabilities along it."""

    def __init__(self, output: Output) -> None:
        if output.error is not None:
            raise RequestError(f"a question about the text failed: {output.error}")
        if output.text and not any(token.logprob is not None for token in output.tokens):
            raise RequestError("this server cannot extract: it gives no logprobs", "logprobs")
        self.is_cut_off = output.finish_reason == "length"
        self.json = PartialJson(output.text if self.is_cut_off else output.text + " ")
        self._tokens = output.tokens
        self._ends = list(accumulate(len(token.bytes) for token in output.tokens))
        spelled = b"".join(token.bytes for token in output.tokens)
        self._offset = max(spelled.find(output.text[:8].encode()), 0)

    @property
    def value(self) -> Any:
        """What there is of the value."""
        return next(iter((self.json.so_far() or {}).values()), None)

    def confidence(self, path: Path, value: Any) -> float:
        """How sure the model is of an excerpt. Small models often start null where there is one."""
        begins, is_this = self.probability(path, value)
        return float(begins**_STATED_WEIGHT * is_this)

    def fluency(self, path: Path) -> float:
        """The geometric mean of the probabilities of the tokens that the value at a path has."""
        places = [span for own, span in self.json.places.items() if own[: len(path)] == path]
        start, end = (self._byte(at) for at in (places[0][0], places[-1][1])) if places else (0, 0)
        pairs = zip(self._tokens, self._ends, strict=True)
        own = [t.logprob or 0.0 for t, after in pairs if start < after < end + len(t.bytes)]
        return math.exp(fmean(own or [0.0]))

    def probability(self, path: Path, value: Any) -> tuple[float, float]:
        """For a scalar at a path: that the model begins one of its type there, and that it is this.

        A value that the model did not write is judged up to its first token that differs.
        """
        if path not in self.json.places:
            return 1.0, 0.0
        start = self._byte(self.json.places[path][0])
        spelling = json.dumps(value, ensure_ascii=False).encode()
        begins = is_this = 1.0
        first = bisect_right(self._ends, start)
        for at, token in enumerate(self._tokens[first:], first):
            if at == first:  # It may start with what comes before the value.
                spelling = token.bytes[: len(token.bytes) - (self._ends[at] - start)] + spelling
            own = math.exp(token.logprob or 0.0)
            if len(token.bytes) >= len(spelling) or not spelling.startswith(token.bytes):
                options: list[Candidate | Token] = [*token.top_logprobs, token]
                fitting = {
                    one.bytes: math.exp(one.logprob or 0.0)
                    for one in options
                    if one.bytes.strip()
                    and spelling[: len(one.bytes)] == one.bytes[: len(spelling)]
                }
                return begins, is_this * min(sum(fitting.values()), 1.0)
            if at == first and token.bytes.endswith(b'"'):
                begins = own
            else:
                is_this *= own
            spelling = spelling[len(token.bytes) :]
        return begins, is_this

    def _byte(self, at: int) -> int:
        return self._offset + len(self.json.text[:at].encode())


def _object(key: str, value: Any, optional: dict[str, Any]) -> JsonSchema:
    """An object that starts with the key."""
    own = dict(value)
    shared = {word: own.pop(word) for word in ("$defs", "definitions") if word in own}
    schema: dict[str, Any] = {"type": "object", "properties": {key: own} | optional}
    schema |= {"required": [key], "additionalProperties": False, "x-guidance": _SPACING}
    return JsonSchema(schema | shared, key_order="schema", extra_keys="forbid")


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
