"""Reads CSV as spreadsheets save it.

Nothing is guessed from the data. The header is the row that has the columns that the caller needs,
and the separator is the one under which there is such a row.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from maskwright.cli.template import fold, listed

SEPARATORS = ",;\t|"

_NO_SEPARATOR = "\udfff"  # No text that was decoded holds it.
_ROWS_SEARCHED = 50
_LONGEST_CELL = (1 << 31) - 1


class Row(NamedTuple):
    """A row's cells, and the number of its first line."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """The rows under the header that are not empty."""

    separator: str | None
    """None if there is one column."""
    columns: list[str]
    """Distinct names. One is empty only if its column is."""
    rows: list[Row]
    skipped: int
    """How many rows above the header had text in them."""


class MissingColumnsError(ValueError):
    """No row has all the columns that are needed."""


def read_table(text: str, needed: Sequence[str]) -> Table:
    """The table in a text with Unix line ends. Raises `ValueError` where it is unclear."""
    separator, skipped = _find_header(text, needed)
    header, *rows = islice(_rows(text, separator, strict=True), skipped, None)
    for name in needed:
        if header.cells.count(name) > 1 or (
            name not in header.cells and list(map(fold, header.cells)).count(fold(name)) > 1
        ):
            raise ValueError(f"line {header.number}: two columns are named {listed([name])}")
    # Files that were joined repeat their header.
    rows = [row for row in rows if row.cells != header.cells or len(row.cells) == 1]
    found = None if separator == _NO_SEPARATOR else separator
    return Table(found, _names(header.cells, rows), rows, skipped)


def reader(lines: Sequence[str], separator: str, *, strict: bool) -> Iterator[Row]:
    """Every row of the lines, which keep their ends."""
    csv.field_size_limit(_LONGEST_CELL)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in rows:
            yield Row(number, cells)
            number = rows.line_num + 1
    except csv.Error as error:
        advice = 'a cell that starts with " must end with ", and any " inside it must be doubled'
        raise ValueError(f"line {number}: {error if 'NUL' in str(error) else advice}") from None


def split_lines(text: str) -> list[str]:
    """The lines with their ends. Unlike `str.splitlines`, it knows only the ends that CSV has."""
    return io.StringIO(text, newline="").readlines()


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    for number, cells in reader(split_lines(text), separator, strict=strict):
        if any(trimmed := [cell.lstrip("\ufeff").strip() for cell in cells]):
            yield Row(number, trimmed)


def _find_header(text: str, needed: Sequence[str]) -> tuple[str, int]:
    """The separator, and how many rows stand above the header."""
    tops = {
        separator: [
            row.cells for row in islice(_rows(text, separator, strict=False), _ROWS_SEARCHED)
        ]
        for separator in SEPARATORS
    }
    wanted = set(map(fold, needed))
    headers = [
        (separator, at, cells)
        for separator, rows in tops.items()
        for at, cells in enumerate(rows)
        if wanted <= set(map(fold, cells))
    ]
    if not headers:
        widest = max(
            (cells for rows in tops.values() for cells in rows[:5]), key=_likeness, default=[]
        )
        missing = [name for name in dict.fromkeys(needed) if fold(name) not in map(fold, widest)]
        found = listed(filter(None, widest))
        raise MissingColumnsError(
            f"there is no column {listed(missing)}: the header seems to be {found}"
        )
    # A row with a single name in it may be a title, so any row with more comes first.
    separator, at, cells = min(headers, key=lambda h: (_width(h[2]) == 1, h[1], -len(h[2])))
    return separator if len(cells) > 1 else _NO_SEPARATOR, at


def _width(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _likeness(cells: list[str]) -> int:
    """How much a row looks like a header: the number of its cells that are short."""
    return sum(0 < len(cell) <= 30 for cell in cells)


def _names(header: list[str], rows: list[Row]) -> list[str]:
    names: list[str] = []
    uses: Counter[str] = Counter()
    for at, name in enumerate(header):
        if not name and any(any(row.cells[at : at + 1]) for row in rows):
            name = f"column {at + 1}"
        uses[name] += 1
        while name and name in names:
            name = f"{name} ({uses[name]})"
        names.append(name)
    return names
