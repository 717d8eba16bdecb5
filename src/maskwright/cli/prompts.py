"""Reads a file of prompts, as JSON Lines or as CSV. A bad line spoils only itself."""

import json
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from maskwright.cli.documents import json_problem
from maskwright.cli.files import bad_byte, read_leniently, unix_lines
from maskwright.cli.job import Prompt
from maskwright.cli.tables import MissingColumnsError, Row, read_table
from maskwright.cli.template import Template, field_named, field_texts
from maskwright.cli.terminal import note

TEMPLATE_ADVICE = ", or a --template over the fields"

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
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Line:
    """A line of JSON or a row of a table. It has either a prompt or an error."""

    number: int
    fields: dict[str, Any] = field(default_factory=dict)
    """All that the input gives for it, which its result repeats."""
    prompt: Prompt = ""
    sampling: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    inserted: tuple[str, ...] = ()
    """The texts that a template put into the prompt."""
    quoted: str | None = None
    """What quotes are taken from. None leaves it to the engine: the user's last message."""
    blanked: str | None = None
    """What calibration blanks, with the same default."""


@dataclass(frozen=True)
class Input:
    """A file of prompts, and how to read it."""

    path: str
    template: Template | None = None
    text_field: str | None = None
    """The field that holds a row's own text, if that is not all of the template's fields."""
    encoding: str | None = None

    def read(self) -> tuple[list[Line], str | None]:
        """The lines that are not blank, and the separator if it is a table that has one."""
        suffix = PurePath(self.path).suffix.lower()
        if suffix in _WORKBOOK_SUFFIXES:
            raise ValueError(f"{self.path}: this is a workbook: save the sheet as CSV (UTF-8)")
        text = unix_lines(read_leniently(self.path, self.encoding))
        first = text.lstrip("\ufeff \t\n")[:1]
        may_be_table = self.template is not None and suffix not in (".json", ".jsonl")
        is_table = (suffix in _TABLE_SUFFIXES or may_be_table) and first not in ("", "{")
        try:
            lines, separator = self._table(text) if is_table else (self._json(text), None)
            if not lines:
                raise ValueError("there are no prompts in it")
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        return lines, separator

    def _json(self, text: str) -> list[Line]:
        texts = [line.lstrip("\ufeff") for line in text.split("\n")]
        lines = [_parse(line, number) for number, line in enumerate(texts, 1) if line.strip()]
        if lines and texts[lines[0].number - 1].strip() == "[":
            raise ValueError("this is one JSON array: put each prompt on a line of its own")
        if self.template is None:
            return [self._with_text_field(_as_request(line)) for line in lines]
        return [self._filled(line, self.template) for line in lines]

    def _table(self, text: str) -> tuple[list[Line], str | None]:
        if problem := bad_byte(text):
            raise ValueError(f"{problem}, or name its --encoding, such as cp1252")
        template = self.template or Template("{prompt}")
        try:
            table = read_table(text, [*template.names, *filter(None, [self.text_field])])
        except MissingColumnsError as error:
            if self.template is not None:
                raise
            advice = "say which columns make the prompt, as in --template 'Review: {column}'"
            raise ValueError(f"{error}; {advice}") from None
        if table.skipped:
            note(f"{self.path}: skipping {table.skipped} row(s) of text above the header")
        lines = [self._filled(_row(row, table.columns), template) for row in table.rows]
        return lines, table.separator

    def _filled(self, line: Line, template: Template) -> Line:
        if line.error is not None:
            return line
        try:
            values = field_texts(line.fields, template.names)
        except ValueError as error:
            return replace(line, error=str(error))
        if not any(map(str.strip, values.values())):
            names = " and ".join(f'"{field_named(name, line.fields)}"' for name in values)
            return replace(line, error=f"there is no text in {names}")
        line = replace(
            line,
            prompt=template.filled(values),
            inserted=tuple(values.values()) if self.template else (),
            quoted="\n".join(values.values()),
            blanked=template.middle(values),
        )
        return self._with_text_field(line)

    def _with_text_field(self, line: Line) -> Line:
        if self.text_field is None or line.error is not None:
            return line
        try:
            (text,) = field_texts(line.fields, [self.text_field]).values()
        except ValueError as error:
            return replace(line, error=f"--text-field: {error}")
        if not text.strip():
            return replace(line, error=f'there is no text in "{self.text_field}"')
        return replace(line, quoted=text, blanked=text)


def _row(row: Row, columns: list[str]) -> Line:
    cells = row.cells + [""] * (len(columns) - len(row.cells))
    fields = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
    if any(cells[len(columns) :]):
        error = (
            f"it has {len(cells)} cells but the header has {len(columns)}: "
            "put quotes around a cell that holds the separator"
        )
        return Line(row.number, fields, error=error)
    return Line(row.number, fields)


def _parse(text: str, number: int) -> Line:
    if problem := bad_byte(text):
        return Line(number, error=problem)
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        return Line(number, error=f"{json_problem(error)} (column {error.colno})")
    except (RecursionError, ValueError) as error:
        return Line(number, error=f"cannot be read: {error}")
    return Line(number, value if isinstance(value, dict) else {"prompt": value})


def _as_request(line: Line) -> Line:
    """Without a template, a line's fields are those of a request."""
    fields = line.fields
    if problem := line.error or _problem(fields):
        return replace(line, error=problem)
    prompt = fields["prompt" if "prompt" in fields else "messages"]
    sampling = {name: fields[name] for name in _SAMPLING_FIELDS if fields.get(name) is not None}
    return replace(line, prompt=prompt, sampling=sampling)


def _problem(fields: dict[str, Any]) -> str | None:
    if "prompt" in fields and "messages" in fields:
        return 'give either "prompt" or "messages"'
    if "prompt" not in fields and "messages" not in fields:
        return f'give either "prompt" or "messages"{TEMPLATE_ADVICE}'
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
