"""What an extraction gives, and how a notebook shows it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from typing import Any

Span = tuple[int, int]


@dataclass(frozen=True)
class Field:
    """One extracted value."""

    value: Any
    """As JSON data: a date is its ISO text."""
    span: Span | None
    """Its start and end in the text's characters. None for a label, or a value that was written."""
    probability: float


@dataclass(frozen=True)
class Extraction:
    """A form, filled from one text."""

    parsed: Any = None
    """An instance of the Python type, or the data for a schema. None if there is an `error`."""
    fields: Mapping[str, Field] = field(default_factory=dict)
    """Each value in `data`, by its JSON pointer."""
    data: Any = field(default=None, repr=False)
    """The same as JSON data. With an `error`, it has what was found."""
    text: str = field(default="", repr=False)
    error: str | None = None
    warnings: tuple[str, ...] = ()
    """They name the optional values that were left out since they can be read two ways."""

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in (self.error, *self.warnings) if note)
        rows = "".join(
            f'<tr><td style="text-align:left">{escape(pointer)}</td><td style="text-align:left">'
            f"{escape(json.dumps(own.value, ensure_ascii=False))}</td>"
            f"<td>{own.probability:.2f}</td></tr>"
            for pointer, own in self.fields.items()
        )
        head = "<tr><th>Field</th><th>Value</th><th>Probability</th></tr>"
        # Without these classes, a notebook would typeset what stands between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{notes}<table>{head}{rows}</table>'
            f'<pre style="white-space:pre-wrap">{self._highlighted()}</pre></div>'
        )

    def _highlighted(self) -> str:
        spans = {pointer: own.span for pointer, own in self.fields.items() if own.span}
        cuts = sorted({0, len(self.text)}.union(*spans.values()))
        pieces = []
        for start, end in pairwise(cuts):
            piece = escape(self.text[start:end])
            if names := [name for name, span in spans.items() if span[0] <= start < span[1]]:
                title = ", ".join(f"{n} {self.fields[n].probability:.2f}" for n in names)
                piece = f'<mark title="{escape(title)}">{piece}</mark>'
            pieces.append(piece)
        return "".join(pieces)
