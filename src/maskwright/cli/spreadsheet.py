"""Results as a table, with a column for each field: CSV, a workbook, or Parquet."""

import csv
import io
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from maskwright.cli import table_files
from maskwright.cli.files import read_text
from maskwright.cli.job import Job
from maskwright.cli.results import RESERVED, Format, Record, Result, renamed
from maskwright.cli.tables import (
    MissingColumnsError,
    Table,
    distinct_names,
    read_binary,
    read_csv,
)
from maskwright.cli.values import as_text, parse_json
from maskwright.constraints.json_text import pointer

_NEEDED = ("index", "finish_reason", "key")
_BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not read UTF-8.
# Some spreadsheets skip leading space, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\0]*[-+=@\uff0d\uff0b\uff1d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class Spreadsheet(Format):
    """What all tables share. An existing file keeps its own columns, in their order."""

    def __init__(self, job: Job, inputs: Iterable[str]) -> None:
        self._labels = {label: f"p({label})" for label in job.scored_labels}
        self._extracted = job.property_names if job.extraction else []
        beside = [f"{what}({name})" for name in self._extracted for what in ("p", "span")]
        taken = [*RESERVED, *self._labels.values(), *beside]
        self._parsed = renamed(job.property_names, taken, "parsed_")
        self._inputs = renamed(inputs, [*taken, *self._parsed.values()], "input_")
        self._always = ["text", *["uncalibrated"] * (job.scoring == "batch")]
        self.columns: list[str] = []

    @abstractmethod
    def _table(self, path: Path) -> Table | None:
        """The file's table, without a torn last row. None if not even its header is whole."""

    def _cell(self, value: Any) -> Any:
        return value

    def read(self, path: Path) -> Iterator[tuple[int, Record]]:
        try:
            table = self._table(path)
        except MissingColumnsError:
            yield 1, {}
            return
        if table is not None:
            width = max(len(row.cells) for row in (table.header, *table.rows))
            unnamed = [""] * (width - len(table.columns))
            self.columns = distinct_names(table.columns + unnamed, table.rows)
            for number, cells in table.rows:
                yield number, dict(zip(self.columns, cells, strict=False))

    def result(self, record: Record) -> Result:
        result = {name: record[name] for name in RESERVED if record.get(name) not in (None, "")}
        for name in ("index", "uncalibrated"):
            if isinstance(text := result.get(name), str):
                result[name] = parse_json(text)
        # A spreadsheet program saves "true" in its user's language.
        is_true = as_text(result.get("is_complete")).lower() == "true"
        return result | {"is_complete": is_true or result.get("finish_reason") == "stop"}

    def record(self, result: Result, old: Record) -> Record:
        parsed = result.get("parsed")
        row = {"index": result["index"]}
        row |= {column: result["input"].get(name) for name, column in self._inputs.items()}
        for name, column in self._parsed.items():
            row[column] = parsed.get(name) if isinstance(parsed, dict) else None
            if name in self._extracted:
                for column, detail in (("p", "probability"), ("span", "span")):
                    row[f"{column}({name})"] = _detail(result.get("fields", {}), name, detail)
        row |= {name: result.get(name) for name in self._always}
        if "reasoning" in result or "reasoning" in self.columns:
            row["reasoning"] = result.get("reasoning")
        chances = result.get("probabilities", {})
        row |= {column: chances.get(label) for label, column in self._labels.items()}
        row |= {name: result.get(name) for name in ("is_complete", "finish_reason", "error", "key")}
        row = row | result.get("added", {}) | row
        return old | {self._cell(name.strip()): self._cell(value) for name, value in row.items()}

    def _with_columns_of(self, records: Iterable[Record]) -> list[str]:
        """A new column goes before the next of its record's, or else last."""
        for names in dict.fromkeys(map(tuple, records)):
            at = len(self.columns)
            for name in reversed(names):
                if name not in self.columns:
                    self.columns.insert(at, name)
                at = self.columns.index(name)
        return self.columns


class Csv(Spreadsheet):
    """An apostrophe makes a spreadsheet show as text what it would otherwise compute."""

    can_append = True

    def __init__(self, job: Job, inputs: Iterable[str], separator: str) -> None:
        super().__init__(job, inputs)
        self._separator = separator

    def _table(self, path: Path) -> Table | None:
        text = read_text(str(path))
        if len(text.splitlines()) < 2 and f"index{self._separator}".startswith(text[:6]):
            return None
        table = read_csv(text, _NEEDED, verbatim=True)
        if table.skipped:
            raise MissingColumnsError
        self._separator = table.reading
        if table.rows:
            cells = table.rows[-1].cells
            key = dict(zip(table.columns, cells, strict=False)).get("key", "")
            is_short = len(cells) < len(table.columns) or not text.endswith(("\n", "\r"))
            if is_short and len(key) < Job.KEY_LENGTH and cells[0].isdigit():
                table.rows.pop()
        return table

    def result(self, record: Record) -> Result:
        result = super().result(record)
        text = result.get("text", "")
        return result | {"text": text[1:] if self._cell(text[1:]) == text else text}

    def _cell(self, value: Any) -> str:
        text = as_text(value).replace("\0", "\ufffd")  # Python 3.10 has no NUL in CSV.
        return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    def appended(self, record: Record) -> bytes | None:
        return self._lines([record]) if record.keys() <= set(self.columns) else None

    def whole(self, records: Sequence[Record]) -> bytes:
        header = {name: name for name in self._with_columns_of(records)}
        return _BYTE_ORDER_MARK.encode() + self._lines([header, *records])

    def _lines(self, records: Iterable[Record]) -> bytes:
        rows = ([record.get(name, "") for name in self.columns] for record in records)
        csv.writer(text := io.StringIO(), delimiter=self._separator).writerows(rows)
        return text.getvalue().encode(errors="backslashreplace")


class Parquet(Spreadsheet):
    """A column that came from Parquet keeps its type."""

    def __init__(self, job: Job, inputs: Iterable[str], types: Mapping[str, Any]) -> None:
        super().__init__(job, inputs)
        self._types = {self._inputs[name]: types[name] for name in types.keys() & self._inputs}

    def _table(self, path: Path) -> Table:
        table = read_binary(path, _NEEDED)
        own = self.record({"index": 0, "input": {}}, {})
        self._types |= {name: kind for name, kind in table.types.items() if name not in own}
        return table

    def whole(self, records: Sequence[Record]) -> bytes:
        names = self._with_columns_of(records)
        columns = {name: [record.get(name) for record in records] for name in names}
        return table_files.parquet_with(columns, self._types)


class Workbook(Spreadsheet):
    """Only the cells that change are written, so formulas, styles and other sheets stay."""

    _opened: tuple[Path, Table] | None = None

    def _table(self, path: Path) -> Table:
        self._opened = path, read_binary(path, _NEEDED)
        return self._opened[1]

    def whole(self, records: Sequence[Record]) -> bytes:
        path, table = self._opened or (None, None)
        rows = [] if table is None else table.rows
        header = 1 if table is None else table.header.number
        old = {int(row.cells[self.columns.index("index")]): row for row in reversed(rows)}
        width = len(self.columns)
        records = list(map(_spilled, records))
        if table is None:
            self._with_columns_of(records)
        self.columns += dict.fromkeys(n for own in records for n in own if n not in self.columns)
        cells: dict[tuple[int, int], Any] = {
            (header, at): name for at, name in enumerate(self.columns[width:], width + 1)
        }
        taken = {row.number for row in rows}
        for record in records:
            # A new row takes the place that was left for it, unless the user has moved rows.
            number, before = old.get(index := int(record["index"])) or (header + 1 + index, [])
            if not before and number in taken:
                number = max(taken) + 1
            taken.add(number)
            for at, name in enumerate(self.columns):
                if (value := record.get(name)) != (before[at] if at < len(before) else None):
                    cells[number, at + 1] = value
        return table_files.workbook_with(cells, path, table.reading if table else "")


def _spilled(record: Record) -> Record:
    """A text that is too long for a cell goes on in the column `name (2)`, and so forth."""
    spilled = dict(record)
    for name, value in record.items():
        if len(table_files.workbook_text(value)) > table_files.LONGEST_CELL:
            text, size = (
                as_text(value),
                table_files.LONGEST_CELL // 7,
            )  # An escape has 7 characters.
            size = table_files.LONGEST_CELL if table_files.workbook_text(text) == text else size
            for part, at in enumerate(range(0, len(text), size), 1):
                spilled[f"{name} ({part})" if at else name] = text[at : at + size]
    return spilled


def _detail(fields: Mapping[str, Any], name: str, detail: str) -> Any:
    """A property's probability or span. For a list or an object, those of its values by pointer."""
    own = pointer(name)
    if own in fields:
        return fields[own][detail]
    return {at: field[detail] for at, field in fields.items() if at.startswith(own + "/")} or None
