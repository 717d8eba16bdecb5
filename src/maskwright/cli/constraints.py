"""The flags that name a constraint, which `generate`, `check` and `sample` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer
from typer import Option

from maskwright.cli import documents
from maskwright.cli.files import read_text, unix_lines
from maskwright.cli.python_types import imported, names_a_type
from maskwright.constraints import (
    Choice,
    Constraint,
    ExtraKeys,
    Grammar,
    JsonObject,
    JsonSchema,
    KeyOrder,
    Regex,
    StructuralTag,
    json_text,
)
from maskwright.constraints.kinds import with_quote_source
from maskwright.constraints.schema.envelopes import unwrap

JsonSchemaFlag = Annotated[
    str | None,
    Option(metavar="FILE", help="A JSON Schema in JSON or YAML, or a Python type as module:Class."),
]
JsonObjectFlag = Annotated[bool, Option("--json-object", help="Any JSON object.")]
RegexFlag = Annotated[str | None, Option(metavar="PATTERN", help="A regex for the whole text.")]
ChoiceFlag = Annotated[
    list[str] | None, Option(metavar="TEXT", help="One allowed text. Repeat it for each.")
]
GrammarFlag = Annotated[str | None, Option(metavar="FILE", help="A GBNF or Lark grammar.")]
StructuralTagFlag = Annotated[
    str | None, Option(metavar="FILE", help="A structural tag, in JSON or YAML.")
]
KeyOrderFlag = Annotated[KeyOrder, Option(help="The order of a schema's keys.")]
WhitespaceFlag = Annotated[
    str, Option(metavar="RULE", help="Whitespace in JSON: bounded, compact, any, or a regex.")
]
ExtraKeysFlag = Annotated[
    ExtraKeys, Option(help="Keys that a schema neither declares nor rules out.")
]
LexerFlag = Annotated[
    bool, Option(help="End a Lark grammar's terminals where Lark's lexer does, or else anywhere.")
]
LarkLexerFlag = Annotated[
    Literal["contextual", "basic"] | None,
    Option(help="Admit exactly what Lark's LALR parser reads with this lexer."),
]
QuoteFromFlag = Annotated[
    str | None, Option(metavar="FILE", help='The text that "x-quote-from": true stands for.')
]
BackendFlag = Annotated[
    Literal["auto", "native", "guidance", "xgrammar", "outlines"],
    Option(help="The engine that makes the masks."),
]


@dataclass(frozen=True)
class ConstraintFlags:
    """The flags' values, in the order in which the commands declare them."""

    json_schema: str | None
    json_object: bool
    regex: str | None
    choice: list[str] | None
    grammar: str | None
    structural_tag: str | None
    key_order: KeyOrder
    whitespace: str
    extra_keys: ExtraKeys
    lexer: bool = True
    lark_lexer: Literal["contextual", "basic"] | None = None
    quote_from: str | None = None

    def __post_init__(self) -> None:
        if len(self._given()) > 1:
            raise typer.BadParameter(f"give one constraint, not {' and '.join(self._given())}")
        if self.lark_lexer and not self.lexer:
            raise typer.BadParameter("give --lark-lexer or --no-lexer, not both")

    def read(self) -> Constraint | None:
        """The constraint, if a flag names one."""
        constraint = self._as_given()
        if constraint is None or self.quote_from is None:
            return constraint
        return with_quote_source(constraint, unix_lines(read_text(self.quote_from)))

    def _as_given(self) -> Constraint | None:
        if self.json_schema is not None:
            is_type = names_a_type(self.json_schema)
            document = None if is_type else _read_document(self.json_schema)
            with self.located():
                return JsonSchema(
                    imported(self.json_schema) if is_type else json_text.dumps(unwrap(document)),
                    key_order=self.key_order,
                    whitespace=self.whitespace,
                    extra_keys=self.extra_keys,
                )
        if self.structural_tag is not None:
            document = _read_document(self.structural_tag)
            with self.located():
                return StructuralTag(
                    json_text.dumps(document),
                    key_order=self.key_order,
                    whitespace=self.whitespace,
                    extra_keys=self.extra_keys,
                )
        if self.grammar is not None:
            return Grammar(unix_lines(read_text(self.grammar)), lexer=self.lark_lexer or self.lexer)
        if self.json_object:
            return JsonObject(whitespace=self.whitespace)
        if self.regex is not None:
            return Regex(self.regex)
        return Choice(self.choice) if self.choice else None

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the constraint's file, or else its flag, before the message of an error in it."""
        with _naming(self.json_schema or self.grammar or self.structural_tag or self._given()[0]):
            yield

    def _given(self) -> list[str]:
        values = {
            "--json-schema": self.json_schema,
            "--json-object": self.json_object or None,
            "--regex": self.regex,
            "--choice": self.choice or None,
            "--grammar": self.grammar,
            "--structural-tag": self.structural_tag,
        }
        return [flag for flag, value in values.items() if value is not None]


def _read_document(source: str) -> Any:
    text = source if _is_inline(source) else unix_lines(read_text(source))
    with _naming(source):
        return documents.parse(text, source)


def _is_inline(source: str) -> bool:
    return source.lstrip().startswith("{")


@contextmanager
def _naming(source: str) -> Iterator[None]:
    name = "the JSON on the command line" if _is_inline(source) else source
    try:
        yield
    except RecursionError:
        raise ValueError(f"{name}: it nests too deeply") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
