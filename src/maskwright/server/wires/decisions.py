"""`/v1/decisions`: predicates, choices and scores about one input, answered with probabilities."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool, StrictStr

from maskwright.constraints.description import describe_labels
from maskwright.model.wording import FORM_LEFT_OUT
from maskwright.server.clients import Client
from maskwright.server.errors import ApiError
from maskwright.server.events import Delta, Reply, Text, folded, text_of
from maskwright.server.request import (
    Conversation,
    Json,
    NeutralRequest,
    Question,
    Questions,
    Structure,
)
from maskwright.server.wires.bodies import Body
from maskwright.server.wires.decoding import Fields, checked, refusal, type_of
from maskwright.server.wires.openai_input import text_of_parts
from maskwright.server.wires.responses_items import Items, messages_of
from maskwright.server.wires.responses_tools import ToolList
from maskwright.server.wires.responses_writer import usage_of


class _Asked(Fields):
    """One question. Its answer is worked out from the probabilities of its labels."""

    instructions: Annotated[str, BeforeValidator(text_of_parts)]
    name: str | None = None

    @abstractmethod
    def labels(self) -> list[str]:
        """What the model may answer, in the order of the request."""

    @abstractmethod
    def listing(self) -> str:
        """What the model reads of the labels."""

    @abstractmethod
    def answer(self, probabilities: Mapping[str, float], likeliest: str) -> Json:
        """The answer's own fields."""


class _Predicate(_Asked):
    def labels(self) -> list[str]:
        return ["Yes", "No"]

    def listing(self) -> str:
        return "Answer Yes or No."

    def answer(self, probabilities: Mapping[str, float], likeliest: str) -> Json:
        return {"type": "predicate", "probability": probabilities["Yes"]}


class _Option(Fields):
    value: StrictStr | StrictBool
    description: str = ""


class _Choice(_Asked):
    choices: list[_Option] = Field(min_length=2, max_length=255)

    def labels(self) -> list[str]:
        """Strings get quotes only if they must be told from booleans, as "true" from true."""
        values = [choice.value for choice in self.choices]
        plain = [value if isinstance(value, str) else json.dumps(value) for value in values]
        return plain if len(set(plain)) == len(plain) else [json.dumps(value) for value in values]

    def listing(self) -> str:
        meanings = (choice.description for choice in self.choices)
        return describe_labels(dict(zip(self.labels(), meanings, strict=True)))

    def answer(self, probabilities: Mapping[str, float], likeliest: str) -> Json:
        values = dict(zip(self.labels(), (choice.value for choice in self.choices), strict=True))
        return {
            "type": "choice",
            "choice": values[likeliest],
            "confidence": probabilities[likeliest],
            "probabilities": [
                {"value": value, "probability": probabilities[label]}
                for label, value in values.items()
            ],
        }


class _Level(Fields):
    label: str
    description: str = ""


class _Score(_Asked):
    levels: list[_Level] = Field(min_length=2, max_length=255)

    def labels(self) -> list[str]:
        return [level.label for level in self.levels]

    def listing(self) -> str:
        """Unlike choices, levels have an order, so they are shown in it."""
        lines = (": ".join(filter(None, (one.label, one.description))) for one in self.levels)
        return "\n- ".join(("Answer with one of these levels, from lowest to highest:", *lines))

    def answer(self, probabilities: Mapping[str, float], likeliest: str) -> Json:
        levels = list(enumerate(self.labels()))
        return {
            "type": "score",
            "score": sum(value * probabilities[label] for value, label in levels),
            "confidence": probabilities[likeliest],
            "probabilities": [
                {"value": value, "label": label, "probability": probabilities[label]}
                for value, label in levels
            ],
        }


_KINDS: Mapping[str, type[_Asked]] = {"predicate": _Predicate, "choice": _Choice, "score": _Score}


class DecisionsBody(Body):
    input: Items
    questions: list[Any] = Field(min_length=1, max_length=400)
    calibrate: bool = True

    def asked(self) -> list[_Asked]:
        """Raises `ApiError` for a question that is malformed."""
        questions = []
        for index, data in enumerate(self.questions):
            place = f"questions.{index}"
            if (kind := _KINDS.get(type_of(data, place, ""))) is None:
                raise refusal(f"{place}.type", 'must be "predicate", "choice" or "score"')
            questions.append(checked(kind, data, place))
            labels = questions[-1].labels()
            if len(set(labels)) < len(labels):
                raise refusal(place, "its choices or levels must all differ")
        return questions


def read_decisions(body: DecisionsBody, structure: Structure, client: Client) -> NeutralRequest:
    """Raises `ApiError` for a field that only a route which generates text can follow."""
    for name in sorted(body.model_fields_set & Body.model_fields.keys() - {"model", "cache_salt"}):
        if getattr(body, name) not in (None, False):
            raise refusal(name, "a decision is scored, not generated, so it does not take this")
    if structure.constraint is not None:
        raise refusal(structure.param, "a decision takes its form from its questions")
    messages = messages_of(body.input, 0, client, ToolList([]))
    system = list(takewhile(lambda message: message["role"] == "system", messages[:-1]))
    text = _transcript(messages[len(system) :])
    # Without this frame, small models take the question for more of the text, and mostly say no.
    framed = {"role": "user", "content": f'Text:\n"""\n{text}\n"""'}
    questions = [
        Question(f"Question about the text: {one.instructions}\n{one.listing()}", one.labels())
        for one in body.asked()
    ]
    scoring = replace(structure, source=text, calibrate=body.calibrate)
    request = body.neutral(Questions(Conversation(messages=[*system, framed]), questions), scoring)
    return replace(request, field_names={"messages": "input", "score": "questions"})


def write_decisions(body: DecisionsBody, reply: Reply, deltas: Sequence[Delta]) -> Json:
    """The whole reply. Raises `ApiError` if the model could not be shown a question."""
    if FORM_LEFT_OUT in reply.warnings:
        raise ApiError("the input and a question do not fit the model's context together", "input")
    answers = []
    for question, output in zip(body.asked(), folded(deltas), strict=True):
        assert output.finish is not None and output.finish.probabilities is not None
        answer = question.answer(output.finish.probabilities, text_of(output, Text))
        answers.append({"name": question.name, **answer})
    whole = {"model": reply.model, "answers": answers, "usage": usage_of(reply.usage)}
    return whole | reply.enforcement()


def _transcript(messages: Sequence[Json]) -> str:
    """The messages as one text. The model is to judge a conversation, not to take part in it."""
    if [message["role"] for message in messages] == ["user"]:
        return str(messages[0]["content"])
    lines = []
    for message in messages:
        if message["content"]:
            lines.append(f"{message['role'].title()}: {message['content']}")
        for call in (call["function"] for call in message.get("tool_calls", ())):
            lines.append(f"Assistant calls {call['name']}: {call['arguments']}")
    return "\n".join(lines)
