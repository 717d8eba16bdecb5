"""The constraints: frozen, hashable values that say what an output may be.

Two constraints are equal exactly when they compile to the same thing, so they serve as cache keys.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from maskwright.errors import ConstraintError


@dataclass(frozen=True, init=False)
class JsonSchema:
    """JSON that fits a schema: a dict, a bool, JSON text, or a Python type."""

    text: str
    key_order: Literal["schema", "any"]
    whitespace: str
    extra_keys: Literal["allow", "forbid"]

    def __init__(
        self,
        schema: Any,
        *,
        key_order: Literal["schema", "any"] = "schema",
        whitespace: str = "bounded",
        extra_keys: Literal["allow", "forbid"] | None = None,
    ) -> None:
        object.__setattr__(self, "text", schema if isinstance(schema, str) else json.dumps(schema))
        object.__setattr__(self, "key_order", key_order)
        object.__setattr__(self, "whitespace", whitespace)
        object.__setattr__(self, "extra_keys", extra_keys or "allow")

    @property
    def schema(self) -> Any:
        """A fresh copy of the schema as data."""
        return json.loads(self.text)


@dataclass(frozen=True, kw_only=True)
class JsonObject:
    """Any JSON object."""

    whitespace: str = "bounded"


@dataclass(frozen=True)
class Regex:
    """Text that matches a regular expression as a whole."""

    pattern: str


@dataclass(frozen=True, init=False)
class Choice:
    """Exactly one of the given texts."""

    options: tuple[str, ...]

    def __init__(self, options: Iterable[str]) -> None:
        if isinstance(options, str):
            raise ConstraintError("the choices must be a list of strings, not one string")
        object.__setattr__(self, "options", tuple(options))


@dataclass(frozen=True)
class Grammar:
    """Text in the language of a GBNF or Lark grammar."""

    text: str


@dataclass(frozen=True, init=False)
class StructuralTag:
    """Text that fits a structural tag, given as a dict or as JSON text.

    The options apply to every JSON schema inside it, as they do for `JsonSchema`.
    """

    text: str
    whitespace: str
    extra_keys: Literal["allow", "forbid"]

    def __init__(
        self,
        spec: Mapping[str, Any] | str,
        *,
        whitespace: str = "bounded",
        extra_keys: Literal["allow", "forbid"] = "allow",
    ) -> None:
        object.__setattr__(self, "text", spec if isinstance(spec, str) else json.dumps(spec))
        object.__setattr__(self, "whitespace", whitespace)
        object.__setattr__(self, "extra_keys", extra_keys)

    @property
    def spec(self) -> Any:
        """A fresh copy of the tag as data."""
        return json.loads(self.text)


Constraint = JsonSchema | JsonObject | Regex | Choice | Grammar | StructuralTag
