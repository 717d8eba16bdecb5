"""The nodes of a program. Each stands for a set of outputs, and names others by their index.

A node may stand for nothing, as `OneOf(())` does: the kernel finds those and never offers a way
into one. Nodes may form cycles, but no node may reach itself without consuming something, and the
body of a `Repeat` may not match the empty text. The kernel reads the fields by position.
"""

from typing import Literal, NamedTuple

from maskwright.program.regular import ANYTHING, UNBOUNDED, Regular

PLENTY = 1 << 31
"""A number of distinct values that no output can use up."""


class Literals(NamedTuple):
    """One of these texts, none of them empty. Far cheaper than the same union as a `Text`."""

    texts: tuple[str, ...]


class Text(NamedTuple):
    """A text in a regular language, of a bounded number of characters."""

    language: Regular
    least: int = 0
    most: int = UNBOUNDED


class Distinct(Text):
    """The key in an extra of `Members`: a text, never empty, that no earlier extra there has.

    Each extra has one, and what follows it, after any spaces, is a character that it cannot hold.
    """


class TokenLimited(NamedTuple):
    """A text in a regular language, never empty, that takes up to `most` tokens.

    From the last of those on, it ends as soon as it is a match. If `cut`, it ends as soon as a
    character is whole.
    """

    language: Regular
    most: int
    cut: bool


class String(NamedTuple):
    """A JSON string, quotes included, whose value is in a language and of a bounded length.

    With `ANYTHING` it takes every escape. Otherwise each character has one spelling, the one
    from `json.dumps(..., ensure_ascii=False)`.
    """

    language: Regular = ANYTHING
    least: int = 0
    most: int = UNBOUNDED


class Number(NamedTuple):
    """A JSON number, in exact decimals, each of them written as `(digits, power of ten)`.

    It lies from `low` to `high` inclusive, is a multiple of `step`, and is no multiple of any of
    `excluded`; the digits of those two are positive and below 10**18. A `decimal` has a fraction
    or an exponent, and an `integer` has neither. At most `width` digits come before the exponent,
    which has up to three, and only zeros follow the first `precision` significant ones. With
    `excluded`, no magnitude is below 1e-300, so that none rounds to zero.
    """

    form: Literal["integer", "decimal", "either"]
    low: tuple[int, int]
    high: tuple[int, int]
    step: tuple[int, int] | None = None
    excluded: tuple[tuple[int, int], ...] = ()
    precision: int = 80
    width: int = 80


class Tokens(NamedTuple):
    """One token from `ids`, special or not. If `negated`, any other that is whole UTF-8 text."""

    ids: tuple[int, ...]
    negated: bool = False


class Series(NamedTuple):
    """The parts, one after the other."""

    parts: tuple[int, ...]


class OneOf(NamedTuple):
    """Any of the parts. They may overlap."""

    parts: tuple[int, ...]


class Repeat(NamedTuple):
    """The body, from `least` to `most` times."""

    body: int
    least: int = 0
    most: int = UNBOUNDED


class Lr(NamedTuple):
    """A text, never empty, that an LR parser and its lexer read: see kernel/parser/lr_table.hpp.

    The `table` comes from `analyse_lark`. The `parts` are the pieces of the grammar's terminals.
    """

    parts: tuple[int, ...]
    table: bytes

    def __repr__(self) -> str:
        return f"Lr(parts={self.parts}, table=<{len(self.table)} bytes>)"


class Punctuation(NamedTuple):
    """The `Text` nodes between a container's values, each with its whitespace.

    `gap` comes between the opening bracket and a first entry. `close` follows the last entry, or
    the opening bracket if there is none.
    """

    gap: int
    colon: int
    comma: int
    close: int


class Extra(NamedTuple):
    """Undeclared keys: those from the `String` node `key` that are not among the object's names.

    `capacity` counts them, up to `PLENTY`. Two extras have the same `key` or disjoint ones. If
    they share it and differ in their `marks`, the capacity must be `PLENTY`.
    """

    key: int
    value: int
    capacity: int = PLENTY
    marks: int = 0


class Object(NamedTuple):
    """A JSON object in which no key repeats, with from `least` to `most` keys.

    `names` and `values` run in parallel, and `required`, `needs` and `marks` index them. If
    `ordered`, the names come in that order and the extras last. Otherwise keys come in any order,
    except that the required names in `sequence`, which ascends, keep their order.

    `needs` is `dependentRequired`, as pairs `(a, b)`: with key a, key b must be present too.
    It is transitively closed, and cannot be combined with both a `least` and a `most`.

    `goal` has one bit (32 at most) for each demand of the form "one of these keys must be present".
    `marks` has pairs `(a, bits)`: the demands that key a meets. With a `most`, a goal cannot have
    `needs` beside it, and the work per key doubles with each of its bits.
    """

    punctuation: Punctuation
    names: tuple[str, ...] = ()
    values: tuple[int, ...] = ()
    required: tuple[int, ...] = ()
    extras: tuple[Extra, ...] = ()
    ordered: bool = True
    least: int = 0
    most: int = UNBOUNDED
    needs: tuple[tuple[int, int], ...] = ()
    marks: tuple[tuple[int, int], ...] = ()
    goal: int = 0
    sequence: tuple[int, ...] = ()


class Members(NamedTuple):
    """One or more members of an object that is not written as JSON, such as `<a>1</a><b>2</b>`.

    The rules of `object` say which members may come and in what order. Each of its values, and
    each value of its extras, is the node for a whole member, key included. Its own punctuation is
    never written: the `Text` node `separator` stands between two members.
    """

    object: Object
    separator: int


class Array(NamedTuple):
    """A JSON array of from `least` to `most` items.

    `slots` lists the options `(value, bits)` for each position, and its last entry serves for
    all later positions too. An item adds one to each of the `counters` whose bit its option has,
    and each counter must end within its `(least, most)`. With counters (32 at most), the slots
    and all the lower bounds add up to 1,000 at most.

    With a `capacity`, the items all differ. It is at most the least number of distinct values that
    any position offers, up to `PLENTY`. The kernel looks one item ahead: it offers a comma only if
    an unused value can follow, and no start of a value that can only end as a used one. So the
    lowering must see to it that no choice of earlier items makes `least` or a counter unreachable.

    `tight` says that an item can be a container that cannot always take one more entry, such as a
    closed object. It can then run out of ways to differ before it ends, so the kernel looks ahead
    from inside it too.
    """

    punctuation: Punctuation
    slots: tuple[tuple[tuple[int, int], ...], ...]
    least: int = 0
    most: int = UNBOUNDED
    counters: tuple[tuple[int, int], ...] = ()
    capacity: int | None = None
    tight: bool = False


Node = (
    Literals
    | Text
    | TokenLimited
    | String
    | Number
    | Tokens
    | Series
    | OneOf
    | Repeat
    | Lr
    | Object
    | Members
    | Array
)
