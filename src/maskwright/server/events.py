"""The neutral event stream: what a request produces, before any wire format words it.

A `Reply` is known once the request is admitted. Then each step of each output gives a `Delta`.
"""

import json
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from maskwright.engine import SamplingParams, Token
from maskwright.server.request import Json


@dataclass(frozen=True)
class Reasoning:
    """More of the model's reasoning."""

    text: str


@dataclass(frozen=True)
class HiddenReasoning:
    """More of reasoning that the reply leaves out. A wire may send it only in encrypted form."""

    text: str


@dataclass(frozen=True)
class Text:
    """More of the answer."""

    text: str


@dataclass(frozen=True)
class Call:
    """A tool call begins. `index` counts the calls of one output."""

    index: int
    id: str
    name: str
    is_custom: bool
    """Whether its arguments are plain text, and not JSON."""


@dataclass(frozen=True)
class Arguments:
    """More of a call's arguments."""

    call: Call
    text: str


@dataclass(frozen=True)
class CallEnd:
    """The call is whole, so its arguments fit. A call that the token limit cuts has no end."""

    call: Call


Part = Reasoning | HiddenReasoning | Text | Call | Arguments | CallEnd


@dataclass(frozen=True)
class Finish:
    """How an output ended."""

    reason: Literal["stop", "length", "tool_calls"]
    stop_reason: int | str | None = None
    """The request's own stop token or stop string, if one ended it."""
    probabilities: Mapping[str, float] | None = None
    """Of each label, if they were scored."""
    is_complete: bool | None = None
    """Whether the text fits its constraint, as it can at the token limit too. None without one."""
    fields: Mapping[str, Json] | None = None
    """Of an extraction: each value with its span and its probability, by its JSON pointer."""

    def additions(self) -> Json:
        """What every wire adds to its own words for the end of an output."""
        added = {name: getattr(self, name) for name in ("is_complete", "probabilities", "fields")}
        return {name: value for name, value in added.items() if value is not None}


@dataclass(frozen=True)
class Delta:
    """What one step adds to the output with this index."""

    index: int
    parts: Sequence[Part] = ()
    tokens: Sequence[Token] = ()
    prompt_logprobs: Sequence[Token] = ()
    """In an output's first delta, if they were asked for."""
    finish: Finish | None = None


def folded(deltas: Iterable[Delta]) -> list[Delta]:
    """One delta for each output, in order, that holds all that its deltas do."""
    outputs: dict[int, list[Delta]] = {}
    for delta in deltas:
        outputs.setdefault(delta.index, []).append(delta)
    return [
        Delta(
            index,
            [part for delta in own for part in delta.parts],
            [token for delta in own for token in delta.tokens],
            [token for delta in own for token in delta.prompt_logprobs],
            own[-1].finish,
        )
        for index, own in sorted(outputs.items())
    ]


def text_of(delta: Delta, kind: type[Text | Reasoning]) -> str:
    """All of the delta's answer, or all of its reasoning."""
    return "".join(part.text for part in delta.parts if isinstance(part, kind))


def calls_of(delta: Delta) -> dict[Call, str]:
    """Each call that the delta begins or adds to, with what it has of the arguments."""
    pieces: dict[Call, list[str]] = {}
    for part in delta.parts:
        if isinstance(part, Call):
            pieces[part] = []
        elif isinstance(part, Arguments):
            pieces.setdefault(part.call, []).append(part.text)
    return {call: "".join(texts) for call, texts in pieces.items()}


def arguments_object(text: str) -> Any:
    """A whole call's arguments as data.

    A number too large for a double becomes the largest one, since JSON has no infinity.
    """
    most = sys.float_info.max
    return json.loads(text, parse_float=lambda number: max(-most, min(float(number), most)))


@dataclass
class Usage:
    """Counts of tokens, which grow as the deltas come. A prompt counts once, whatever `n` is."""

    prompt_tokens: int
    cached_tokens: int = 0
    """Of the prompts' tokens, those that came from the prefix cache."""
    output_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Reply:
    """What holds for a reply as a whole."""

    id: str
    model: str
    prompts: Sequence[Sequence[int]]
    params: SamplingParams
    """With the model's defaults filled in."""
    backend: str | None
    """None without a constraint."""
    warnings: Sequence[str]
    usage: Usage
    created: int = field(default_factory=lambda: int(time.time()))

    def enforcement(self) -> Json:
        return enforcement(self.backend, self.warnings)


def enforcement(backend: str | None, warnings: Sequence[str]) -> Json:
    """The field that every wire adds: what enforced the constraint, and what had no effect."""
    if backend is None and not warnings:
        return {}
    return {"structured_outputs": {"backend": backend, "warnings": warnings}}
