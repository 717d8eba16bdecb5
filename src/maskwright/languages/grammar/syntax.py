"""The tree into which both GBNF and Lark are read. Each `offset` is a place in the source."""

from dataclasses import dataclass, field
from typing import Any

from maskwright.languages.source import Source
from maskwright.program.regular import Regular


@dataclass(frozen=True, slots=True)
class Word:
    """Exactly this text."""

    text: str


@dataclass(frozen=True, slots=True)
class Pattern:
    """A class, a range, a regex, or a literal in any case."""

    language: Regular
    offset: int


@dataclass(frozen=True, slots=True)
class Name:
    """A use of a rule or a terminal. With `arguments`, it is a use of a template."""

    name: str
    offset: int
    arguments: tuple["Expression", ...] = ()


@dataclass(frozen=True, slots=True)
class Chain:
    """The items, one after the other."""

    items: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Alternatives:
    """Any of the options."""

    options: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Loop:
    """The body, from `least` to `most` times."""

    body: "Expression"
    least: int
    most: int


@dataclass(frozen=True, slots=True)
class Both:
    """All of the operands at once."""

    operands: tuple["Expression", ...]
    offset: int


@dataclass(frozen=True, slots=True)
class Not:
    """Every other text."""

    operand: "Expression"
    offset: int


@dataclass(frozen=True, slots=True)
class TokenSet:
    """One token, given by its spelling or by closed ranges of ids. If `negated`, any other."""

    members: str | tuple[tuple[int, int], ...]
    negated: bool
    offset: int


@dataclass(frozen=True, slots=True)
class Json:
    """A JSON value that fits the schema."""

    schema: Any
    offset: int


Expression = Word | Pattern | Name | Chain | Alternatives | Loop | Both | Not | TokenSet | Json


@dataclass(frozen=True, slots=True)
class Definition:
    """A rule, or a terminal, which is regular and has nothing ignored inside it.

    A `lazy` terminal ends at the first place where it can.
    """

    name: str
    offset: int
    body: Expression
    terminal: bool = False
    lazy: bool = False
    parameters: tuple[str, ...] = ()


@dataclass
class Rules:
    """A whole grammar. What is `ignored` may stand after each terminal, and before the first."""

    source: Source
    start: str
    definitions: dict[str, Definition] = field(default_factory=dict)
    uses: list[Name] = field(default_factory=list)
    ignored: list[Expression] = field(default_factory=list)
    ignores_at_start: bool = True
    imports: bool = False
    """Whether its syntax can import terminals."""
    warnings: list[str] = field(default_factory=list)
