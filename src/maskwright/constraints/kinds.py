"""The constraints: frozen, hashable values that say what an output may be.

Two constraints are equal only if they compile to the same thing, so they serve as cache keys.
Making one checks the form of its arguments. What they mean is checked when it is compiled.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_origin

from maskwright.constraints import json_text
from maskwright.errors import ConstraintError, line_and_column

KeyOrder = Literal["schema", "any"]
ExtraKeys = Literal["allow", "forbid"]

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, init=False)
class JsonSchema:
    """JSON that fits a schema: a dict, a bool, JSON text, or a Python type.

    `extra_keys` defaults to "forbid" for a Python type, and to "allow" otherwise.
    """

    text: str
    key_order: KeyOrder
    whitespace: str
    extra_keys: ExtraKeys

    def __init__(
        self,
        schema: Any,
        *,
        key_order: KeyOrder = "schema",
        whitespace: str = "bounded",
        extra_keys: ExtraKeys | None = None,
    ) -> None:
        is_type = _is_type(schema)
        if extra_keys is None:
            extra_keys = "forbid" if is_type else "allow"
        _check_option("key_order", key_order, "schema", "any")
        _check_option("extra_keys", extra_keys, "allow", "forbid")
        _check_text("whitespace", whitespace)
        if is_type:
            schema = _schema_of(schema)
        elif not isinstance(schema, dict | bool | str | Mapping):
            raise ConstraintError(
                "a schema must be a dict, a bool, JSON text, or a type such as a Pydantic model, "
                f"not {type(schema).__name__}"
            )
        object.__setattr__(self, "text", _as_json(schema))
        object.__setattr__(self, "key_order", key_order)
        object.__setattr__(self, "whitespace", whitespace)
        object.__setattr__(self, "extra_keys", extra_keys)

    @property
    def schema(self) -> Any:
        """A fresh copy of the schema as data."""
        return json.loads(self.text)


@dataclass(frozen=True, kw_only=True)
class JsonObject:
    """Any JSON object."""

    whitespace: str = "bounded"

    def __post_init__(self) -> None:
        _check_text("whitespace", self.whitespace)


@dataclass(frozen=True)
class Regex:
    """Text that matches a regular expression as a whole."""

    pattern: str

    def __post_init__(self) -> None:
        _check_text("a regex", self.pattern)


@dataclass(frozen=True, init=False)
class Choice:
    """Exactly one of the given texts."""

    options: tuple[str, ...]

    def __init__(self, options: Iterable[str]) -> None:
        if isinstance(options, str):
            raise ConstraintError("the choices must be a list of strings, not one string")
        if not isinstance(options, Iterable):
            found = type(options).__name__
            raise ConstraintError(f"the choices must be a list of strings, not {found}")
        options = tuple(options)
        for index, option in enumerate(options):
            if not (isinstance(option, str) and option.isascii()):
                _check_text("a choice", option, f"/{index}")
        object.__setattr__(self, "options", options)


@dataclass(frozen=True)
class Grammar:
    """Text in the language of a GBNF or Lark grammar."""

    text: str

    def __post_init__(self) -> None:
        _check_text("a grammar", self.text)


@dataclass(frozen=True, init=False)
class StructuralTag:
    """Text that fits a structural tag, given as a dict or as JSON text.

    The options apply to every JSON schema inside it, as they do for `JsonSchema`.
    """

    text: str
    whitespace: str
    extra_keys: ExtraKeys

    def __init__(
        self,
        spec: Mapping[str, Any] | str,
        *,
        whitespace: str = "bounded",
        extra_keys: ExtraKeys = "allow",
    ) -> None:
        _check_option("extra_keys", extra_keys, "allow", "forbid")
        _check_text("whitespace", whitespace)
        if not isinstance(spec, str | Mapping):
            found = type(spec).__name__
            raise ConstraintError(f"a structural tag must be a dict or JSON text, not {found}")
        object.__setattr__(self, "text", _as_json(spec))
        object.__setattr__(self, "whitespace", whitespace)
        object.__setattr__(self, "extra_keys", extra_keys)

    @property
    def spec(self) -> Any:
        """A fresh copy of the tag as data."""
        return json.loads(self.text)


Constraint = JsonSchema | JsonObject | Regex | Choice | Grammar | StructuralTag


def _is_type(schema: object) -> bool:
    # By name, since `typing_extensions` has classes of its own for these.
    is_alias = type(schema).__name__ in ("TypeAliasType", "NewType")
    return is_alias or isinstance(schema, type) or get_origin(schema) is not None


def _check_option(name: str, value: object, first: str, second: str) -> None:
    if value not in (first, second):
        raise ConstraintError(f'{name} must be "{first}" or "{second}", not {value!r}')


def _check_text(what: str, text: object, location: str = "") -> None:
    if not isinstance(text, str):
        raise ConstraintError(f"{what} must be a string, not {type(text).__name__}", location)
    if not text.isascii() and (found := _SURROGATE.search(text)):
        raise ConstraintError(
            f"{what} holds the lone surrogate U+{ord(found[0]):04X}, which is not a character",
            location or line_and_column(text, found.start()),
        )


def _as_json(source: object) -> str:
    """Well-formed JSON text that UTF-8 can encode."""
    if isinstance(source, str):
        json_text.loads(source)
        text = source
    else:
        text = json_text.dumps(source)
    # A surrogate is harmless in a description and means something in a pattern, so it is kept,
    # as an escape. Lowering refuses one that an output would have to hold.
    return json_text.escape_surrogates(text)


def _schema_of(python_type: Any) -> Any:
    try:
        from maskwright.constraints.python_types import schema_of
    except ImportError as error:
        raise ConstraintError(
            f"a Python type needs Pydantic to become a schema ({error}): pip install pydantic"
        ) from error
    return schema_of(python_type)
