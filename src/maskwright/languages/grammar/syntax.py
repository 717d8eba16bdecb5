"""The tree into which both GBNF and Lark are read. Each `offset` is a place in the source."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from json.encoder import encode_basestring
from typing import Any

from maskwright.constraints.kinds import LexerChoice
from maskwright.languages.source import Source
from maskwright.program.regular import Regular

_MOST_WARNINGS = 20


@dataclass(frozen=True, slots=True)
class Word:
    """Exactly this text."""

    text: str
    offset: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Words:
    """Any of many texts, none of them empty. A long list of alternatives is read into this."""

    texts: tuple[str, ...]
    offset: int


@dataclass(frozen=True, slots=True)
class Pattern:
    """A class, a range, a regex, or a literal in any case."""

    language: Regular
    offset: int
    spelling: str = ""
    word: str = ""
    """The text of a literal in any case."""
    length: int = 0
    """For a range or a built-in terminal, the length of the regex that Lark has for it."""


@dataclass(frozen=True, slots=True)
class Name:
    """A use of a rule or a terminal. With `arguments`, it is a use of a template.

    For a parametric rule, `parameter` computes its value from that of the rule that uses it.
    """

    name: str
    offset: int
    arguments: tuple["Expression", ...] = ()
    parameter: Callable[[int], int] | None = None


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


@dataclass(frozen=True, slots=True)
class Nested:
    """A whole grammar, with names and ignored text of its own."""

    rules: "Rules"
    offset: int


@dataclass(frozen=True, slots=True)
class Conditional:
    """An alternative of a parametric rule, which exists only for some values of the parameter."""

    body: "Expression"
    holds: Callable[[int], bool]


@dataclass(frozen=True, slots=True)
class Declared:
    """`_INDENT` or `_DEDENT`, which have no text of their own."""

    name: str
    offset: int


Expression = (
    Word
    | Words
    | Pattern
    | Name
    | Chain
    | Alternatives
    | Loop
    | Both
    | Not
    | TokenSet
    | Json
    | Nested
    | Conditional
    | Declared
)


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    """The expressions directly inside it."""
    match expression:
        case Chain(parts) | Alternatives(parts) | Both(parts):
            return parts
        case Loop(part) | Not(part) | Conditional(part):
            return (part,)
    return expression.arguments if isinstance(expression, Name) else ()


def walk(expression: Expression) -> list[Expression]:
    """The expression and all that are inside it."""
    found = [expression]
    for each in found:
        found += parts_of(each)
    return found


def label_of(expression: Expression) -> str:
    """How a message names a terminal that has no name."""
    match expression:
        case Word(text):
            label = encode_basestring(text)
        case Words(texts):
            label = f"{encode_basestring(texts[0])} | ..."
        case Pattern(spelling=spelling) if spelling:
            label = spelling
        case Json():
            label = "%json"
        case _:
            label = "a terminal"
    return label if len(label) <= 60 else f"{label[:57]}..."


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
    """Those of a template."""
    parametric: bool = False
    priority: int = 0
    marker: Expression | None = None
    """What a lazy rule ends with, after its body."""
    marks_cut: bool = False
    """Whether the marker follows even where `most_characters` or `most_tokens` ended the body."""
    most_characters: int | None = None
    most_tokens: int | None = None
    may_use_rules: bool = False
    """Whether it is a rule that its options made a terminal."""


@dataclass(eq=False)
class Rules:
    """A whole grammar. What is `ignored` may stand after each terminal, and before the first."""

    source: Source
    start: str
    definitions: dict[str, Definition] = field(default_factory=dict)
    uses: list[Name] = field(default_factory=list)
    ignored: list[Expression] = field(default_factory=list)
    ignores_at_start: bool = True
    ignores_once: bool = False
    """Whether one match of what is ignored has to cover all of a gap."""
    imports: bool = False
    """Whether its syntax can import terminals."""
    lexer: LexerChoice = False
    is_as_in_lark: bool = True
    """Whether it has only syntax that the `lark` package reads."""
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def root(self) -> Name:
        """The one use of the start rule."""
        return Name(self.start, 0)

    def warn(self, warning: str, offset: int) -> None:
        """Add a warning about this place, unless it is there already or there are many."""
        if len(self.warnings) < _MOST_WARNINGS:
            located = f"{self.source.note(offset)}: {warning}"
            if located not in self.warnings:
                self.warnings.append(located)
