"""`Quote`, the annotation that gives a Python type the keyword `"x-quote-from"`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from maskwright.constraints.options import QUOTE_KEYWORD
from maskwright.errors import ConstraintError

_Schema = dict[str, Any]


@dataclass(frozen=True)
class Quote:
    """Makes a string an exact excerpt of a text, as in `Annotated[str, Quote(text)]`.

    `Quote()` quotes from each request's own text. On an optional value, a list or a set, it applies
    to the strings inside.
    """

    text: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str | None):
            raise ConstraintError(f"Quote takes a string, not {type(self.text).__name__}")

    def __get_pydantic_json_schema__(self, core: Any, handler: Callable[[Any], _Schema]) -> _Schema:
        return self._applied(handler(core))

    def _applied(self, schema: _Schema) -> _Schema:
        if schema.get("type") == "null":
            return schema
        if schema.get("type") == "string":
            return schema | {QUOTE_KEYWORD: True if self.text is None else self.text}
        if schema.get("type") == "array" and "items" in schema and "prefixItems" not in schema:
            return schema | {"items": self._applied(schema["items"])}
        if "anyOf" in schema:
            return schema | {"anyOf": [self._applied(option) for option in schema["anyOf"]]}
        raise ConstraintError(
            "Quote applies to a string, an optional string, or a list or set of strings: "
            "annotate the string itself, as in Annotated[str, Quote()]"
        )
