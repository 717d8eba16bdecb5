"""Reads a file of prompts, one JSON value a line. A bad line spoils only itself."""

import json
from dataclasses import dataclass, field
from typing import Any

from maskwright.cli.documents import json_problem
from maskwright.cli.files import bad_byte, read_leniently, unix_lines
from maskwright.cli.job import Prompt

_SAMPLING_FIELDS = ("max_tokens", "temperature", "seed")
_CONSTRAINT_FIELDS = (
    "response_format",
    "structured_outputs",
    "json_schema",
    "json_object",
    "regex",
    "choice",
    "grammar",
    "structural_tag",
    "guided_json",
    "guided_regex",
    "guided_choice",
    "guided_grammar",
)


@dataclass(frozen=True)
class Line:
    """A line that is not blank. It has either a prompt or an error."""

    number: int
    echo: dict[str, Any] = field(default_factory=dict)
    """The fields that its result repeats."""
    prompt: Prompt = ""
    sampling: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


def read_prompts(path: str) -> list[Line]:
    """The lines of the file that are not blank."""
    texts = [text.lstrip("\ufeff") for text in unix_lines(read_leniently(path)).split("\n")]
    lines = [_parse(text, number) for number, text in enumerate(texts, 1) if text.strip()]
    if not lines:
        raise ValueError(f"{path}: there are no prompts in it")
    if texts[lines[0].number - 1].strip() == "[":
        raise ValueError(f"{path}: this is one JSON array: put each prompt on a line of its own")
    return lines


def _parse(text: str, number: int) -> Line:
    if problem := bad_byte(text):
        return Line(number, error=problem)
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        return Line(number, error=f"{json_problem(error)} (column {error.colno})")
    except (RecursionError, ValueError) as error:
        return Line(number, error=f"cannot be read: {error}")
    fields = value if isinstance(value, dict) else {"prompt": value}
    echo = {name: fields[name] for name in ("id", "prompt", "messages") if name in fields}
    if problem := _problem(fields):
        return Line(number, echo, error=problem)
    sampling = {name: fields[name] for name in _SAMPLING_FIELDS if fields.get(name) is not None}
    return Line(number, echo, fields["prompt" if "prompt" in fields else "messages"], sampling)


def _problem(fields: dict[str, Any]) -> str | None:
    if ("prompt" in fields) == ("messages" in fields):
        return 'give either "prompt" or "messages"'
    if not isinstance(fields.get("prompt", ""), str):
        return "the prompt must be a string"
    if "messages" in fields and not _is_conversation(fields["messages"]):
        return '"messages" must be a list of objects, each with a "role" and a "content" string'
    for name in _CONSTRAINT_FIELDS:
        if fields.get(name) is not None:
            return f'a line cannot have its own "{name}": the flags set one constraint for all'
    return None


def _is_conversation(messages: Any) -> bool:
    return (
        isinstance(messages, list)
        and bool(messages)
        and all(
            isinstance(message, dict) and isinstance(message.get(name), str)
            for message in messages
            for name in ("role", "content")
        )
    )
