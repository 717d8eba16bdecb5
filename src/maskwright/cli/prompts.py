"""Reads a file of prompts: JSON Lines, OpenAI's batch file, or a table.

A bad line spoils only itself.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from maskwright.cli import openai_batch, table_files
from maskwright.cli.documents import json_problem
from maskwright.cli.files import bad_byte, read_leniently, unix_lines
from maskwright.cli.tables import MissingColumnsError, Row, Table, is_blank, read_binary, read_csv
from maskwright.cli.template import Template, field_named, field_texts
from maskwright.cli.terminal import note
from maskwright.cli.values import parse_json
from maskwright.constraints import Constraint

Prompt = str | list[dict[str, Any]]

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
_CSV_SUFFIXES = (".csv", ".tsv", ".tab")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_BINARY_SUFFIXES = (*table_files.PACKAGES, *_OTHER_WORKBOOKS)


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
    constraint: Constraint | None = None
    """Only a line of OpenAI's batch file has its own."""


@dataclass(frozen=True)
class Input:
    """A file of prompts, and how to read it."""

    path: str
    template: Template | None = None
    text_field: str | None = None
    """The field that holds a row's own text, if that is not all of the template's fields."""
    encoding: str | None = None
    sheet: str | None = None

    def read(self) -> tuple[list[Line], Table | None]:
        """The lines that are not blank, and the table if they come from one."""
        path = Path(self.path).expanduser()
        suffix, table = path.suffix.lower(), None
        text = "" if suffix in _BINARY_SUFFIXES else read_leniently(self.path, self.encoding)
        first = text.lstrip("\ufeff \t\r\n")[:1]
        may_be_csv = self.template is not None and suffix not in (".json", ".jsonl")
        try:
            if suffix in _OTHER_WORKBOOKS:
                raise ValueError("save this workbook as .xlsx, or its sheet as CSV (UTF-8)")
            if suffix in _BINARY_SUFFIXES:
                lines, table = self._table(partial(read_binary, path, sheet=self.sheet))
            elif (suffix in _CSV_SUFFIXES or may_be_csv) and first not in ("", "{"):
                if problem := bad_byte(text):
                    raise ValueError(f"{problem}, or name its --encoding, such as cp1252")
                lines, table = self._table(partial(read_csv, unix_lines(text)))
            else:
                lines = self._json(unix_lines(text))
            if not lines:
                raise ValueError("there are no prompts in it")
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        return lines, table

    def _json(self, text: str) -> list[Line]:
        texts = [line.lstrip("\ufeff") for line in text.split("\n")]
        lines = [_parse(line, number) for number, line in enumerate(texts, 1) if line.strip()]
        if lines and texts[lines[0].number - 1].strip() == "[":
            raise ValueError("this is one JSON array: put each prompt on a line of its own")
        if self.template is None:
            return [self._with_text_field(_as_request(line)) for line in lines]
        return [self.filled(line, self.template) for line in lines]

    def _table(self, read: Callable[[list[str]], Table]) -> tuple[list[Line], Table]:
        template = self.template or Template("{prompt}")
        try:
            table = read([*template.names, *filter(None, [self.text_field])])
        except MissingColumnsError as error:
            if self.template is not None:
                raise
            advice = "say which columns make the prompt, as in --template 'Review: {column}'"
            raise ValueError(f"{error}; {advice}") from None
        if table.skipped:
            note(f"{self.path}: skipping {table.skipped} row(s) of text above the header")
        return [self.filled(_row(row, table), template) for row in table.rows], table

    def filled(self, line: Line, template: Template) -> Line:
        """The line with the prompt that its fields make."""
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


def _row(row: Row, table: Table) -> Line:
    columns, cells = table.columns, row.cells
    if table.is_csv:
        cells = [cell.lstrip("\ufeff").strip() for cell in cells]
    cells = cells + ["" if table.is_csv else None] * (len(columns) - len(cells))
    fields = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
    if not all(map(is_blank, cells[len(columns) :])):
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
        value = parse_json(text)
    except json.JSONDecodeError as error:
        return Line(number, error=f"{json_problem(error)} (column {error.colno})")
    except (RecursionError, ValueError) as error:
        return Line(number, error=f"cannot be read: {error}")
    return Line(number, value if isinstance(value, dict) else {"prompt": value})


def _as_request(line: Line) -> Line:
    """Without a template, a line's fields are those of a request."""
    fields = line.fields
    if openai_batch.is_request(fields):
        try:
            messages, sampling, constraint = openai_batch.read_request(fields)
        except (ValueError, TypeError) as error:
            return replace(line, error=str(error))
        return replace(line, prompt=messages, sampling=sampling, constraint=constraint)
    if problem := line.error or _problem(fields):
        return replace(line, error=problem)
    prompt = fields["prompt" if "prompt" in fields else "messages"]
    sampling = {name: fields[name] for name in _SAMPLING_FIELDS if fields.get(name) is not None}
    if isinstance(sampling.get("temperature"), Decimal):
        sampling["temperature"] = float(sampling["temperature"])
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
