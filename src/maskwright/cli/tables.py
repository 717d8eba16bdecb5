"""Reads a table as people save it: CSV, a workbook, or Parquet.

Nothing is guessed from the data. A file can be read in several ways: with each separator, or at
each sheet. The right one has a row with the columns that the caller needs: the header.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from maskwright.cli.table_files import read_parquet, read_workbook
from maskwright.cli.template import fold, listed
from maskwright.cli.values import as_text

SEPARATORS = ",;\t|"

_NO_SEPARATOR = "\udfff"  # No text that was decoded holds it.
_ROWS_SEARCHED = 50
_LONGEST_CELL = (1 << 31) - 1


class Row(NamedTuple):
    """A row's cells, and the number of its first line. An empty cell is "" or None."""

    number: int
    cells: list[Any]


@dataclass(frozen=True)
class Table:
    """The rows under the header that are not empty."""

    reading: str
    """Its separator, or the name of its sheet."""
    header: Row
    columns: list[str]
    """Distinct names. One is empty only if its column is."""
    rows: list[Row]
    skipped: int
    """How many rows above the header had text in them."""
    types: Mapping[str, Any] = field(default_factory=dict)
    """For Parquet, each column's Arrow type."""
    is_csv: bool = False
    """If so, every cell is text."""


class MissingColumnsError(ValueError):
    """No row has all the columns that are needed."""


def read_csv(text: str, needed: Sequence[str], *, verbatim: bool = False) -> Table:
    """The table in a text. Raises `ValueError` where it is unclear.

    A file that a program wrote is read `verbatim`: spaces count, and its last row may be torn.
    """
    lines = io.StringIO(text, newline="").readlines()  # `splitlines` knows more ends than CSV.
    rows = partial(_csv_rows, lines, skipinitialspace=not verbatim)
    separator, skipped, width = _find_header({each: rows(each) for each in SEPARATORS}, needed)
    separator = separator if width > 1 else _NO_SEPARATOR
    table = _table(separator, rows(separator, strict=not verbatim), skipped, needed)
    return replace(table, is_csv=True)


def read_binary(path: Path, needed: Sequence[str], sheet: str | None = None) -> Table:
    """The table in a Parquet file or a workbook. `sheet` says which, if several would do."""
    if path.suffix.lower() == ".parquet":
        types, records = read_parquet(path)
        rows = [Row(0, list(types)), *(Row(*pair) for pair in enumerate(records, 1))]
        _find_header({"": rows[:1]}, needed)
        return replace(_table("", rows, 0, needed), types=types)
    sheets = {
        name: [Row(*pair) for pair in enumerate(records, 1)]
        for name, records in read_workbook(path).items()
    }
    if sheet is not None:
        if sheet not in sheets:
            raise ValueError(f"there is no sheet {listed([sheet])}, only {listed(sheets)}")
        sheets = {sheet: sheets[sheet]}
    name, skipped, _ = _find_header(sheets, needed)
    if len(fitting := dict.fromkeys(found for found, *_ in _headers(sheets, needed))) > 1:
        raise ValueError(f"the sheets {listed(fitting)} all have the columns: name one by --sheet")
    width = max(len(row.cells) for row in sheets[name])
    rows = [Row(number, cells + [None] * (width - len(cells))) for number, cells in sheets[name]]
    return _table(name, rows, skipped, needed)


def is_blank(cell: Any) -> bool:
    """Whether a person would see nothing in the cell."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _csv_rows(lines: Sequence[str], separator: str, **dialect: Any) -> Iterator[Row]:
    csv.field_size_limit(_LONGEST_CELL)
    rows, number = csv.reader(lines, delimiter=separator, **dialect), 1
    try:
        for cells in rows:
            yield Row(number, cells)
            number = rows.line_num + 1
    except csv.Error as error:
        advice = 'a cell that starts with " must end with ", and any " inside it must be doubled'
        raise ValueError(f"line {number}: {error if 'NUL' in str(error) else advice}") from None


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if not all(map(is_blank, row.cells)))


def _as_names(row: Row) -> list[str]:
    return [as_text(cell).lstrip("\ufeff").strip() for cell in row.cells]


def _table(reading: str, rows: Iterable[Row], skipped: int, needed: Sequence[str]) -> Table:
    header, *body = islice(_filled(rows), skipped, None)
    names = _as_names(header)
    for name in needed:
        if names.count(name) > 1 or (
            name not in names and list(map(fold, names)).count(fold(name)) > 1
        ):
            raise ValueError(f"line {header.number}: two columns are named {listed([name])}")
    if len(names) > 1:  # Files that were joined repeat their header.
        body = [row for row in body if names[0] not in str(row.cells[0]) or _as_names(row) != names]
    return Table(reading, header, distinct_names(names, body), body, skipped)


def _headers(
    readings: Mapping[str, Iterable[Row]], needed: Sequence[str]
) -> Iterator[tuple[str, int, list[str]]]:
    """Each row near the top that has the columns: its reading, the rows above it, its names."""
    wanted = set(map(fold, needed))
    for reading, rows in readings.items():
        for at, names in enumerate(map(_as_names, islice(_filled(rows), _ROWS_SEARCHED))):
            if wanted <= set(map(fold, names)):
                yield reading, at, names


def _find_header(
    readings: Mapping[str, Iterable[Row]], needed: Sequence[str]
) -> tuple[str, int, int]:
    """The reading, how many rows stand above the header, and how many cells it has."""
    tops = {name: list(islice(_filled(rows), _ROWS_SEARCHED)) for name, rows in readings.items()}
    if not (headers := list(_headers(tops, needed))):
        firsts = (_as_names(row) for rows in tops.values() for row in rows[:5])
        widest = max(firsts, key=_likeness, default=[])
        missing = [name for name in dict.fromkeys(needed) if fold(name) not in map(fold, widest)]
        found = listed(filter(None, widest))
        raise MissingColumnsError(
            f"there is no column {listed(missing)}: the header seems to be {found}"
        )
    # A row with a single name in it may be a title, so any row with more comes first.
    reading, at, names = min(headers, key=lambda h: (sum(map(bool, h[2])) == 1, h[1], -len(h[2])))
    return reading, at, len(names)


def _likeness(cells: list[str]) -> int:
    """How much a row looks like a header: the number of its cells that are short."""
    return sum(0 < len(cell) <= 30 for cell in cells)


def distinct_names(header: list[str], rows: list[Row]) -> list[str]:
    """A name of its own for each column that has a name or a value."""
    names: list[str] = []
    uses: Counter[str] = Counter()
    for at, name in enumerate(header):
        if not name and any(not is_blank(cell) for row in rows for cell in row.cells[at : at + 1]):
            name = f"column {at + 1}"
        uses[name] += 1
        while name and name in names:
            name = f"{name} ({uses[name]})"
        names.append(name)
    return names
