"""`--expect`: how well a batch's results agree with the user's own labels."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from maskwright.cli.job import Job, parsed_field
from maskwright.cli.prompts import Line
from maskwright.cli.results import Result
from maskwright.cli.tables import is_blank
from maskwright.cli.template import field_named, fold, listed
from maskwright.cli.values import as_text, parse_json
from maskwright.constraints import Choice, JsonObject, JsonSchema

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?(e[-+]?[0-9]{1,3})?")
_PUNCTUATION = re.compile(r"[\s!\"'(),./:;?_`\-\u00ab\u00bb\u2010-\u2027\u3001\u3002]")

Values = Counter[tuple[str, str]]
"""Each value in a document, under its field, as it is compared."""


class Labels:
    """The right answers, by index. A column holds whole answers, or the property that it names."""

    def __init__(self, job: Job, lines: Sequence[Line], columns: Sequence[str]) -> None:
        self._job, self._lines = job, lines
        known = dict.fromkeys(name for line in lines for name in line.fields)
        properties = {fold(name): name for name in job.property_names}
        try:
            self._columns = {field_named(c, known): properties.get(fold(c)) for c in columns}
        except ValueError as error:
            raise ValueError(f"--expect: {error}") from None
        self._is_by_property = None not in self._columns.values()
        if len(self._columns) > 1 and not self._is_by_property:
            names = listed(job.property_names)
            raise ValueError(f"--expect: to be one of several, a column is named as one of {names}")
        labels = {at: self._label(line) for at, line in enumerate(lines)}
        self._labels = {at: label for at, label in labels.items() if not is_blank(label)}
        if not self._labels:
            raise ValueError(f"--expect: there is no label in {listed(self._columns)}")

    def report(self, results: Mapping[int, Result]) -> str:
        """The figures, as lines of text. An output that is not complete has no values."""
        wanted, found, right = Counter[str](), Counter[str](), Counter[str]()
        rows_right = 0
        for index, label in self._labels.items():
            line, result = self._lines[index], results[index]
            expected, answer = self._values(label, line), self._answer(result, line)
            rows_right += result.get("is_complete", False) and expected == answer
            for total, values in ((wanted, expected), (found, answer), (right, expected & answer)):
                total.update(field for field, _ in values.elements())
        count = len(self._labels)
        lines = [f"accuracy {rows_right / count:.1%} ({rows_right} of {count} rows)"]
        if names := list(filter(None, wanted + found)):
            rows = [(name, right[name], found[name], wanted[name]) for name in names]
            rows.append(("(all)", right.total(), found.total(), wanted.total()))
            width = max(len(row[0]) for row in rows)
            lines.append(f"{'field':{width}}  precision  recall      F1  labels")
            lines += [f"{name:{width}}{_figures(*counts)}" for name, *counts in rows]
        return "\n".join(lines)

    def _label(self, line: Line) -> Any:
        cells = {name: line.fields.get(column) for column, name in self._columns.items()}
        if self._is_by_property:
            return {name: _as_data(cell) for name, cell in cells.items()}
        (label,), constraint = cells.values(), line.constraint or self._job.constraint
        if is_blank(label):
            return None
        if isinstance(constraint, Choice) and fold(as_text(label)) not in map(
            fold, constraint.options
        ):
            raise ValueError(
                f"--expect: line {line.number}: {listed([as_text(label)])} is no --choice"
            )
        if not isinstance(constraint, JsonSchema | JsonObject):
            return as_text(label)
        if self._job.property_names and not isinstance(_as_data(label), dict):
            raise ValueError(
                f"--expect: line {line.number}: the label is no JSON object, and its column is not "
                f"named as one of {listed(self._job.property_names)}"
            )
        return _as_data(label)

    def _answer(self, result: Result, line: Line) -> Values:
        if not result.get("is_complete"):
            return Values()
        text = as_text(result.get("text"))
        answer = parsed_field(text, line.constraint or self._job.constraint).get("parsed", text)
        if self._is_by_property and isinstance(answer, dict):
            answer = {name: answer.get(name) for name in self._columns.values()}
        return self._values(answer, line)

    def _values(self, document: Any, line: Line) -> Values:
        # Choices such as C and C# differ only in their punctuation.
        compared = (
            fold if isinstance(line.constraint or self._job.constraint, Choice) else _compared
        )
        return Counter((field, compared(as_text(leaf))) for field, leaf in _leaves(document, ""))


def _as_data(cell: Any) -> Any:
    """A table has a list or an object as JSON text."""
    with suppress(ValueError):
        if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
            return parse_json(cell)
    return cell


def _leaves(value: Any, field: str) -> Iterator[tuple[str, Any]]:
    """The items of a list count under the list's own field, in any order."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(member, f"{field}.{name}" if field else name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, field)
    elif not is_blank(value):
        yield field, value


def _compared(text: str) -> str:
    """The same for numbers that are equal, and for texts but for case, spaces and punctuation."""
    text = fold(text)
    return (
        f"={Decimal(text).as_integer_ratio()}"
        if _NUMBER.fullmatch(text)
        else _PUNCTUATION.sub("", text)
    )


def _figures(right: int, found: int, wanted: int) -> str:
    shares = [(right, found, 11), (right, wanted, 8), (2 * right, found + wanted, 8)]
    cells = (f"{f'{part / whole:.1%}' if whole else '-':>{width}}" for part, whole, width in shares)
    return f"{''.join(cells)}{wanted:>8}"
