"""`Quote` and `Generated`, which say of a Python type's field where its value comes from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from maskwright.constraints import json_text
from maskwright.constraints.options import GENERATE_KEYWORD, QUOTE_KEYWORD
from maskwright.constraints.schema import About, SchemaNode
from maskwright.errors import ConstraintError

_Schema = dict[str, Any]


@dataclass(frozen=True)
class Generated:
    """Has `extract` let the model write a field, as in `Annotated[str, Generated()]`."""

    def __get_pydantic_json_schema__(self, core: Any, handler: Any = None) -> _Schema:
        if handler is None:
            raise ConstraintError("Generated needs its parentheses: Annotated[str, Generated()]")
        return {**handler(core), GENERATE_KEYWORD: True}


@dataclass(frozen=True)
class Quote:
    """Makes a string an exact excerpt of a text, as in `Annotated[str, Quote(text)]`.

    `Quote()` quotes from each request's own text. On a union, a list, a set or a tuple, it applies
    to the strings inside, and leaves constants such as `Literal["none"]` alone.
    """

    text: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str | None):
            raise ConstraintError(f"Quote takes a string, not {type(self.text).__name__}")

    def __get_pydantic_json_schema__(self, core: Any, handler: Any = None) -> _Schema:
        if handler is None:  # Pydantic calls this on the class itself in `Annotated[str, Quote]`.
            raise ConstraintError("Quote needs its parentheses, as in Annotated[str, Quote()]")
        schema = handler(core)
        quoted = self._applied(schema, handler.resolve_ref_schema, ())
        if quoted == schema:
            raise ConstraintError(
                "Quote applies to a string, or to a union, list, set or tuple with strings in it: "
                "annotate the string itself, as in Annotated[str, Quote()]"
            )
        return quoted

    def _applied(
        self, schema: _Schema, resolve: Callable[[_Schema], _Schema], entered: tuple[str, ...]
    ) -> _Schema:
        """The schema with the keyword on its strings. `entered` has the references above it."""
        if "$ref" in schema:
            return self._applied_to_alias(schema, resolve, entered)
        if schema.get("type") == "string" and not schema.keys() & {"enum", "const"}:
            keyword = {QUOTE_KEYWORD: True if self.text is None else self.text}
            return (
                {"allOf": [dict(schema), keyword]} if QUOTE_KEYWORD in schema else schema | keyword
            )
        changed: _Schema = json_text.copy(schema)
        for child in SchemaNode(changed).children(About.VALUE | About.ITEMS):
            quoted = dict(self._applied(child.keywords, resolve, entered))
            child.keywords.clear()
            child.keywords.update(quoted)
        return changed

    def _applied_to_alias(
        self, schema: _Schema, resolve: Callable[[_Schema], _Schema], entered: tuple[str, ...]
    ) -> _Schema:
        """Other fields may share the definition, so this field gets a copy of it."""
        if schema["$ref"] in entered:
            raise ConstraintError("Quote cannot follow a recursive alias: annotate its strings")
        try:
            target = resolve({"$ref": schema["$ref"]})
        except LookupError:  # It leads back to the model that is being described.
            return schema
        quoted = self._applied(target, resolve, (*entered, schema["$ref"]))
        beside = {word: value for word, value in schema.items() if word != "$ref"}
        return schema if quoted == target else quoted | beside
