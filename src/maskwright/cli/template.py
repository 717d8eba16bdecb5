"""`--template`: a prompt with `{name}` in place of each of a row's fields."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from maskwright.cli.values import as_text

# Unlike in `str.format`, a name can hold any text, and braces around JSON need no escape.
_PIECE = re.compile(r"""\{\{|\}\}|\{([^{}"'\n]*[^{}"'\s][^{}"'\n]*)\}""")


class Template:
    """`{{` and `}}` are plain braces. A field's value is inserted as it is, and never read."""

    def __init__(self, text: str) -> None:
        self.names: list[str] = []
        self._between = [""]
        at = 0
        for piece in _PIECE.finditer(text):
            self._between[-1] += text[at : piece.start()] + ("" if piece[1] else piece[0][0])
            at = piece.end()
            if piece[1]:
                self.names.append(piece[1].strip())
                self._between.append("")
        self._between[-1] += text[at:]
        if not self.names:
            raise ValueError("--template names no field: write one as {name}, in single braces")

    @property
    def own_words(self) -> str:
        """The template without its fields."""
        return " ".join(filter(None, map(str.strip, self._between)))

    def filled(self, values: Mapping[str, str]) -> str:
        """The prompt, given a text for each of `names`."""
        return self._between[0] + self.middle(values) + self._between[-1]

    def middle(self, values: Mapping[str, str]) -> str:
        """The part of the prompt from its first field to its last."""
        joints = [*self._between[1:-1], ""]
        return "".join(values[name] + joint for name, joint in zip(self.names, joints, strict=True))


def field_texts(fields: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    """The named fields of a row, as text. Raises `ValueError` if one is missing or ambiguous."""
    values = {name: fields[field_named(name, fields)] for name in names}
    return {name: as_text(value) for name, value in values.items()}


def field_named(name: str, fields: Iterable[str]) -> str:
    """The field with exactly this name, or else the only one that is spelled like it."""
    known = list(fields)
    alike = [name] if name in known else [field for field in known if fold(field) == fold(name)]
    if not alike:
        raise ValueError(f"there is no field {listed([name])}, only {listed(known)}")
    if len(alike) > 1:
        raise ValueError(f"{listed([name])} could be any of the fields {listed(alike)}")
    return alike[0]


def fold(name: str) -> str:
    """A name without the differences that people overlook: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Iterable[str]) -> str:
    """Some names, for a message."""
    shown = [json.dumps(name[:40], ensure_ascii=False) for name in names]
    return ", ".join(shown[:12]) + (", ..." if len(shown) > 12 else "") if shown else "nothing"
