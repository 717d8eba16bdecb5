"""Results as CSV for a spreadsheet: a column for each field, in which no text is a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from maskwright.cli.job import Job
from maskwright.cli.results import RESERVED, Record, Result, renamed
from maskwright.cli.tables import SEPARATORS, reader, split_lines
from maskwright.cli.template import as_text
from maskwright.constraints import Choice, JsonSchema
from maskwright.constraints.schema import SchemaNode

_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read UTF-8.
# Some spreadsheets skip leading space, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\0]*[-+=@\uff0d\uff0b\uff1d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class Spreadsheet:
    """The `results.Format` for CSV. An existing file keeps its own separator and column order."""

    def __init__(self, job: Job, inputs: Iterable[str], separator: str) -> None:
        labels = (
            job.constraint.options if job.scoring and isinstance(job.constraint, Choice) else ()
        )
        self._labels = {label: f"p({label})" for label in labels}
        taken = [*RESERVED, *self._labels.values()]
        self._parsed = renamed(_property_names(job), taken, "parsed_")
        self._inputs = renamed(inputs, [*taken, *self._parsed.values()], "input_")
        columns = [
            *("index", *self._inputs.values(), *self._parsed.values(), "text"),
            *self._labels.values(),
            *(["uncalibrated"] if job.scoring == "batch" else []),
            *("finish_reason", "error", "key"),
        ]
        self._columns = [_cell(column.strip()) for column in columns]
        self._separator = separator
        self._has_records = False

    @property
    def header(self) -> str:
        """The row of the columns' names."""
        return _BYTE_ORDER_MARK + self._row(self._columns)

    def add_reasoning(self) -> None:
        """Make a column for the model's reasoning, unless the header is already written."""
        if not self._has_records and "reasoning" not in self._columns:
            self._columns.insert(self._columns.index("text") + 1, "reasoning")

    def records(self, text: str) -> Iterator[Record]:
        """Those of a file, without blank ones and without a torn last one."""
        if self.header.startswith(_BYTE_ORDER_MARK + text):  # At most a torn header.
            return
        lines = split_lines(text)
        for separator in SEPARATORS:
            header = next(reader(lines, separator, strict=False)).cells
            if set(self._columns) <= set(header):
                self._columns, self._separator = header, separator
                break
        else:
            yield Record(1, lines[0], None)
            return
        rows = [*reader(lines, self._separator, strict=False), (len(lines) + 1, [])]
        for (number, cells), (end, _) in pairwise(rows[1:]):
            record = "".join(lines[number - 1 : end - 1])
            is_last, has_end = end > len(lines), record.endswith(("\n", "\r"))
            result = self._result(cells)
            if result is None and (not any(cells) or (is_last and self._is_torn(cells, has_end))):
                continue
            self._has_records = True
            yield Record(number, record.rstrip("\r\n") + "\r\n", result)

    def record(self, result: Result) -> str:
        """The row for a result."""
        values = {name: result.get(name) for name in RESERVED}
        parsed = result.get("parsed")
        for names, fields in (
            (self._inputs, result["input"]),
            (self._parsed, parsed if isinstance(parsed, dict) else {}),
            (self._labels, result.get("probabilities", {})),
        ):
            values |= {column: fields.get(name) for name, column in names.items()}
        cells = {_cell(column.strip()): _cell(value) for column, value in values.items()}
        return self._row(cells.get(column, "") for column in self._columns)

    def _row(self, cells: Iterable[str]) -> str:
        row = io.StringIO()
        csv.writer(row, delimiter=self._separator).writerow(cells)
        return row.getvalue()

    def _result(self, cells: list[str]) -> Result | None:
        """As much of a row's result as resuming needs."""
        row = dict(zip(self._columns, cells, strict=False))
        if not (
            re.fullmatch("k[0-9a-f]{12}", row.get("key", ""))
            and row.keys() >= {"index", "finish_reason"}
        ):
            return None
        result: Result = {name: row.get(name) for name in ("finish_reason", "error", "key")}
        try:
            result["index"] = int(row["index"])
            if row.get("uncalibrated"):
                result["uncalibrated"] = json.loads(row["uncalibrated"])
        except ValueError:
            return None
        return result if result["index"] >= 0 else None

    def _is_torn(self, cells: list[str], has_end: bool) -> bool:
        is_short = not has_end or len(cells) < len(self._columns)
        return is_short and (cells[0].isdigit() or self._columns[0] != "index")


def _cell(value: Any) -> str:
    """An apostrophe makes a spreadsheet show as text what it would otherwise compute."""
    text = "" if value is None else as_text(value)
    text = text.replace("\0", "\ufffd")  # Python 3.10 can neither write nor read a NUL in CSV.
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _property_names(job: Job) -> list[str]:
    """The keys that a schema declares for the object at its top, in their order."""
    if not isinstance(job.constraint, JsonSchema):
        return []
    return list(SchemaNode(job.constraint.schema).properties())
