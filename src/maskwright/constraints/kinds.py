"""The constraints: frozen, hashable values that say what an output may be.

Two constraints are equal only if they compile to the same thing, so they serve as cache keys.
Making one checks the form of its arguments. What they mean is checked when it is compiled.
"""

import copy
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, get_origin

from maskwright.constraints import json_text, python_types
from maskwright.constraints.labels import members_by_label
from maskwright.constraints.options import (
    EXTRA_KEYS,
    KEY_ORDERS,
    QUOTE_KEYWORD,
    ExtraKeys,
    KeyOrder,
    check_option,
    options_in,
)
from maskwright.constraints.schema import SchemaNode, schemas_in_tag
from maskwright.constraints.schema.envelopes import unwrap
from maskwright.constraints.schema.quotes import drop_request_quotes, request_quotes
from maskwright.errors import ConstraintError, line_and_column

_SURROGATE = re.compile("[\ud800-\udfff]")
_FLAG_LETTERS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.X: "x"}


@dataclass(frozen=True, init=False)
class JsonSchema:
    """JSON that fits a schema: a dict, a bool, JSON text, or a Python type.

    A schema in an API's envelope, such as `{"name": ..., "schema": {...}}`, is taken out of it.
    `extra_keys` defaults to "forbid" for a Python type, and to "allow" otherwise. Options under
    the schema's own `"x-maskwright"` win over the arguments. `quote_from` is the text that
    `"x-quote-from": true` stands for. It is dropped if the schema has no use for it.
    `python_type` is the type that outputs are parsed to, if the schema was given as one.
    """

    text: str
    key_order: KeyOrder
    whitespace: str
    extra_keys: ExtraKeys
    quote_from: str | None = None
    python_type: Any = field(default=None, compare=False, repr=False)

    def __init__(
        self,
        schema: Any,
        *,
        key_order: KeyOrder = "schema",
        whitespace: str = "bounded",
        extra_keys: ExtraKeys | None = None,
        quote_from: str | None = None,
    ) -> None:
        is_type = type(schema) is not dict and _is_type(schema)
        if extra_keys is None:
            extra_keys = "forbid" if is_type else "allow"
        if not (key_order in KEY_ORDERS and whitespace == "bounded" and extra_keys in EXTRA_KEYS):
            _check_options(key_order, whitespace, extra_keys)
        if is_type:
            object.__setattr__(self, "python_type", schema)
            schema = python_types.schema_of(schema)
        elif not isinstance(schema, (dict, bool, str, Mapping)):
            raise ConstraintError(
                "a schema must be a dict, a bool, JSON text, or a type such as a Pydantic model, "
                f"not {type(schema).__name__}"
            )
        text, data = _as_json(schema)
        if (inner := unwrap(data)) is not data:
            text, data = _as_json(inner)
        own = options_in(data)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "key_order", own.key_order or key_order)
        object.__setattr__(self, "whitespace", own.whitespace or whitespace)
        object.__setattr__(self, "extra_keys", own.extra_keys or extra_keys)
        if quote_from is not None:
            _set_quote_from(self, quote_from)

    def __copy__(self) -> "JsonSchema":
        twin = object.__new__(JsonSchema)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> "JsonSchema":
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves the type out, since the process that loads it may not have it."""
        return {name: value for name, value in vars(self).items() if name != "python_type"}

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


@dataclass(frozen=True, init=False)
class Regex:
    """Text that matches a regular expression as a whole.

    A compiled pattern is read as Python's `re` reads it. `python_flags` then has its flags as
    inline letters, such as "is" or "", and is None for a pattern that was given as text.
    """

    pattern: str
    python_flags: str | None = field(default=None, init=False)

    def __init__(self, pattern: str | re.Pattern[str]) -> None:
        if isinstance(pattern, re.Pattern):
            letters = [letter for flag, letter in _FLAG_LETTERS.items() if pattern.flags & flag]
            object.__setattr__(self, "python_flags", "".join(letters))
            pattern = pattern.pattern
        _check_text("a regex", pattern)
        object.__setattr__(self, "pattern", pattern)


@dataclass(frozen=True, init=False)
class Choice:
    """Exactly one of the given texts, or of the values of an `Enum` or a `Literal`.

    It also takes a union of such types, `bool`, and a list of an `Enum`'s members. A value that is
    no string is written as JSON. `python_type` is the type that the options come from, if any.
    """

    options: tuple[str, ...]
    python_type: Any = field(default=None, init=False)

    def __init__(self, options: Iterable[str] | type[Enum] | Any) -> None:
        if isinstance(options, str):
            raise ConstraintError("the choices must be a list of strings, not one string")
        python_type: Any = options if _is_type(options) else None
        if python_type is None:
            if not isinstance(options, Iterable):
                found = type(options).__name__
                raise ConstraintError(f"the choices must be a list of strings, not {found}")
            options = tuple(options)
            if any(issubclass(kind, Enum) for kind in set(map(type, options))):
                python_type = Literal[options]
        if python_type is not None:
            object.__setattr__(self, "python_type", python_type)
            options = tuple(members_by_label(python_type))
        for index, option in enumerate(options):
            if not (isinstance(option, str) and option.isascii()):
                _check_text("a choice", option, f"/{index}")
        object.__setattr__(self, "options", options)

    def __hash__(self) -> int:
        return hash(self.options)  # `Annotated` can make a type unhashable.

    def parse(self, text: str) -> Any:
        """The member of the `Enum` or `Literal` that an output names, or else the text itself."""
        if text not in self.options:
            raise ValueError(f"{text!r} is not one of the choices")
        return text if self.python_type is None else members_by_label(self.python_type)[text]


LexerChoice = bool | Literal["contextual", "basic"]


@dataclass(frozen=True)
class Grammar:
    """Text in the language of a GBNF or Lark grammar.

    A Lark grammar is read as Lark's LALR parser reads it, with the lexer that `lexer` names. True
    is "contextual", made safe for grammars that were not written for it. With False, a terminal
    may end wherever the rest of the grammar can go on. GBNF has no lexer.
    """

    text: str
    lexer: LexerChoice = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.lexer, bool) and self.lexer not in ("contextual", "basic"):
            choices = 'True, False, "contextual" or "basic"'
            raise ConstraintError(f"lexer must be {choices}, not {self.lexer!r}")
        _check_text("a grammar", self.text)


@dataclass(frozen=True, init=False)
class StructuralTag:
    """Text that fits a structural tag, given as a dict or as JSON text.

    The options apply to every JSON schema inside it, as they do for `JsonSchema`.
    """

    text: str
    whitespace: str
    extra_keys: ExtraKeys
    key_order: KeyOrder = "schema"
    quote_from: str | None = None

    def __init__(
        self,
        spec: Mapping[str, Any] | str,
        *,
        whitespace: str = "bounded",
        extra_keys: ExtraKeys = "allow",
        key_order: KeyOrder = "schema",
        quote_from: str | None = None,
    ) -> None:
        _check_options(key_order, whitespace, extra_keys)
        if not isinstance(spec, str | Mapping):
            found = type(spec).__name__
            raise ConstraintError(f"a structural tag must be a dict or JSON text, not {found}")
        object.__setattr__(self, "text", _as_json(spec)[0])
        object.__setattr__(self, "whitespace", whitespace)
        object.__setattr__(self, "extra_keys", extra_keys)
        object.__setattr__(self, "key_order", key_order)
        if quote_from is not None:
            _set_quote_from(self, quote_from)

    @property
    def spec(self) -> Any:
        """A fresh copy of the tag as data."""
        return json.loads(self.text)


Constraint = JsonSchema | JsonObject | Regex | Choice | Grammar | StructuralTag


def schemas_in(constraint: JsonSchema | StructuralTag) -> tuple[Any, list[SchemaNode]]:
    """A fresh copy of the constraint's data, and the top of each JSON schema in that."""
    data = json_text.loads(constraint.text)
    if isinstance(constraint, JsonSchema):
        return data, [SchemaNode(data)]
    return data, list(schemas_in_tag(data))


def with_data(constraint: JsonSchema | StructuralTag, data: Any) -> Constraint:
    """The constraint with the same options, and this schema or tag in place of its own."""
    constraint = copy.copy(constraint)
    object.__setattr__(constraint, "text", _as_json(data)[0])
    return constraint


def needs_quote_source(constraint: Constraint) -> bool:
    """Whether the constraint has `"x-quote-from": true`, and no text for it yet."""
    return (
        isinstance(constraint, JsonSchema | StructuralTag)
        and constraint.quote_from is None
        # Most texts need no parsing to tell. An escape could spell the keyword too.
        and (QUOTE_KEYWORD in constraint.text or "\\u00" in constraint.text)
        and any(request_quotes(schemas_in(constraint)[1]))
    )


def without_request_quotes(constraint: Constraint) -> Constraint:
    """The part of a constraint that is the same for all requests: any string stands for a quote."""
    if not (isinstance(constraint, JsonSchema | StructuralTag) and needs_quote_source(constraint)):
        return constraint
    data, schemas = schemas_in(constraint)
    for schema in schemas:
        drop_request_quotes(schema.data)
    return with_data(constraint, data)


def with_quote_source(constraint: Constraint, text: str) -> Constraint:
    """The constraint with `text` as its `quote_from` if it needs one, and otherwise unchanged."""
    if isinstance(constraint, JsonSchema | StructuralTag) and needs_quote_source(constraint):
        constraint = copy.copy(constraint)
        _set_quote_from(constraint, text)
    return constraint


def _set_quote_from(constraint: JsonSchema | StructuralTag, text: str) -> None:
    _check_text("quote_from", text)
    if needs_quote_source(constraint):
        object.__setattr__(constraint, "quote_from", text)


def _is_type(schema: object) -> bool:
    # By name, since `typing_extensions` has classes of its own for these.
    is_alias = type(schema).__name__ in ("TypeAliasType", "NewType")
    return is_alias or isinstance(schema, type) or get_origin(schema) is not None


def _check_options(key_order: KeyOrder, whitespace: str, extra_keys: ExtraKeys) -> None:
    check_option("key_order", key_order)
    check_option("extra_keys", extra_keys)
    _check_text("whitespace", whitespace)


def _check_text(what: str, text: object, location: str = "") -> None:
    if not isinstance(text, str):
        raise ConstraintError(f"{what} must be a string, not {type(text).__name__}", location)
    if not text.isascii() and (found := _SURROGATE.search(text)):
        raise ConstraintError(
            f"{what} holds the lone surrogate U+{ord(found[0]):04X}, which is not a character",
            location or line_and_column(text, found.start()),
        )


def _as_json(source: object) -> tuple[str, Any]:
    """Well-formed JSON text that UTF-8 can encode, and the same as data."""
    if isinstance(source, str):
        text, data = source, json_text.loads(source)
    else:
        text, data = json_text.dumps(source), source
    # A surrogate is harmless in a description and means something in a pattern, so it is kept,
    # as an escape. Lowering refuses one that an output would have to hold.
    return text if text.isascii() else json_text.escape_surrogates(text), data
