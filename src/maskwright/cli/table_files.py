"""Workbooks and Parquet files, through openpyxl and pyarrow. A text stays that text in both."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from warnings import catch_warnings, simplefilter

from maskwright.cli.values import as_text
from maskwright.constraints.json_text import escape_surrogates

PACKAGES = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".parquet": "pyarrow"}
LONGEST_CELL = 32_767
"""The most characters that a workbook keeps in a cell."""

_DIGITS_KEPT = 15
_ZERO_PADDED = re.compile(r"00[-0 ]*")
# XML cannot hold these characters, so Excel writes `_x000D_`, and `_x005F_` for its own `_`.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def check_installed(path: Path) -> None:
    """Raises `ImportError` if the package for such a file is missing."""
    if find_spec(PACKAGES[path.suffix.lower()]) is None:
        raise ImportError(f'{path} needs the extra: pip install "maskwright[tables]"')


def read_workbook(path: Path) -> dict[str, list[list[Any]]]:
    """The rows of each sheet that is not hidden.

    A formula gives the value that was saved with it, or its own text if it was never computed.
    """
    with _reading(path, "a workbook") as file:
        sheets = _cells(file, computed=False)
        if any(cell.data_type == "f" for rows in sheets.values() for row in rows for cell in row):
            for name, computed in _cells(file, computed=True).items():
                for row, values in zip(sheets[name], computed, strict=True):
                    for at, cell in enumerate(values):
                        if cell.value is not None or cell.data_type != "n":
                            row[at] = cell
        return {name: [list(map(_shown, row)) for row in rows] for name, rows in sheets.items()}


def _cells(file: io.BytesIO, computed: bool) -> dict[str, list[list[Any]]]:
    import openpyxl

    sheets = {}
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=computed).worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs record a wrong size.
            sheets[sheet.title] = list(map(list, sheet.iter_rows()))
    return sheets


def workbook_with(
    cells: Mapping[tuple[int, int], Any], path: Path | None = None, sheet_name: str = ""
) -> bytes:
    """A new workbook, or else that file, with these values at their rows and columns."""
    import openpyxl

    book = openpyxl.Workbook() if path is None else openpyxl.load_workbook(path, rich_text=True)
    sheet = book.worksheets[0] if path is None else book[sheet_name]
    for place, value in cells.items():
        cell = sheet.cell(*place)
        if value is None or _workbook_keeps(value):
            cell.value = value
        else:
            cell.value = workbook_text(value)
            cell.data_type = "s"  # Or a text that starts with = would be a formula.
    book.save(file := io.BytesIO())
    return file.getvalue()


def workbook_text(value: Any) -> str:
    """The value as a workbook's cell has it if it is text."""
    text = escape_surrogates(as_text(value))
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def read_parquet(path: Path) -> tuple[dict[str, Any], list[list[Any]]]:
    """Each column's type, and the rows."""
    with _reading(path, "Parquet") as file:
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(file)
        types = dict(zip(table.column_names, table.schema.types, strict=True))
        columns = [table[name].to_pylist() for name in types]
        return types, list(map(list, zip(*columns, strict=True)))


def parquet_with(columns: Mapping[str, Sequence[Any]], types: Mapping[str, Any]) -> bytes:
    """A file with these columns. One that is not in `types` gets the type of its values."""
    import pyarrow
    import pyarrow.parquet

    arrays = {}
    for name, values in columns.items():
        try:
            known = types.get(name)
            array = pyarrow.array(values if known else list(map(_with_floats, values)), known)
            # Arrow fills in a key that only some objects have, and Parquet has no empty object.
            if known is None and "struct<" in str(array.type):
                raise TypeError
        except (pyarrow.ArrowException, TypeError, ValueError, OverflowError):
            texts = [None if own is None else escape_surrogates(as_text(own)) for own in values]
            array = pyarrow.array(texts, pyarrow.string())
        arrays[name] = array.cast(pyarrow.string()) if array.type == pyarrow.null() else array
    pyarrow.parquet.write_table(pyarrow.table(arrays), file := io.BytesIO())
    return file.getvalue()


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[io.BytesIO]:
    check_installed(path)
    file = io.BytesIO(path.read_bytes())
    try:
        with catch_warnings():
            simplefilter("ignore")  # About styles and charts, which are not read.
            yield file
    except Exception as error:  # A damaged file can fail in any of the libraries' layers.
        raise ValueError(f"this cannot be read as {kind}: {error}") from None


def _shown(cell: Any) -> Any:
    """The cell's value as a person sees it: a day has no time, and an id has its zeros."""
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format:
        return value.date()
    if type(value) is int and value >= 0:
        form = re.sub(r'[\\"]', "", cell.number_format)
        if _ZERO_PADDED.fullmatch(form):
            digits = list(str(value).zfill(form.count("0")))
            end = [digits.pop() if mark == "0" else mark for mark in reversed(form)]
            return "".join((*digits, *reversed(end)))
    return value


def _workbook_keeps(value: Any) -> bool:
    if isinstance(value, datetime | time):
        return value.tzinfo is None
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        number = Decimal(value)
        return len(number.as_tuple().digits) <= _DIGITS_KEPT and abs(number.adjusted()) < 300
    return isinstance(value, bool | date | timedelta) or (
        type(value) is float and value - value == 0
    )


def _with_floats(value: Any) -> Any:
    """JSON's exact decimals as floats. Raises `ValueError` if that changes one."""
    if isinstance(value, list):
        return list(map(_with_floats, value))
    if not isinstance(value, Decimal):
        return value
    if Decimal(repr(float(value))) != value:
        raise ValueError
    return float(value)
