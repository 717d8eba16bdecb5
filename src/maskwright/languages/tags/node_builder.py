"""Adds nodes straight to a program, for the parts of a tag that need no simplifying."""

from collections.abc import Callable, Hashable, Iterable

from maskwright.languages.context import Context
from maskwright.languages.tags.patterns import GAP, Pattern, language
from maskwright.languages.texts import add_literals
from maskwright.program.nodes import Node, OneOf, Series, Text, Tokens
from maskwright.program.regular import Regular


class NodeBuilder:
    """Each method returns the index of a node in the context's program."""

    def __init__(self, context: Context, gap: Regular) -> None:
        """`gap` is the whitespace that a pattern's `{gap}` stands for."""
        self.context = context
        self.nodes = context.builder.nodes
        self.gap_language = gap
        self.gap = self.add(Text(gap))
        self.empty = self.add(Series(()))
        self.nothing = self.add(OneOf(()))
        self._made: dict[Hashable, int] = {}

    def add(self, node: Node) -> int:
        """Any node."""
        self.context.budget.spend(1)
        return self.context.builder.add(node)

    def series(self, *parts: int) -> int:
        """The parts one after the other."""
        if self.nothing in parts:
            return self.nothing
        steps = tuple(part for part in parts if part != self.empty)
        return steps[0] if len(steps) == 1 else self.add(Series(steps))

    def one_of(self, options: Iterable[int]) -> int:
        """Any of the options."""
        distinct = tuple(option for option in dict.fromkeys(options) if option != self.nothing)
        return distinct[0] if len(distinct) == 1 else self.add(OneOf(distinct))

    def optional(self, part: int) -> int:
        """The part, or the empty text."""
        return self.one_of([part, self.empty])

    def literals(self, texts: Iterable[str]) -> int:
        """One of the texts, each as ordinary text only."""
        listed = list(texts)
        self.context.budget.spend(1 + len(listed) // 8)
        return add_literals(self.context.builder, listed)

    def markup(self, pieces: Pattern) -> int:
        """A pattern. A special token that it spells matches as that token too."""
        parts = []
        for piece in pieces:
            if isinstance(piece, str):
                parts += self._spelled(piece)
            else:
                parts.append(self.gap if piece == GAP else self.add(Text(language((piece,)))))
        return self.series(*parts)

    def has_special_token(self, text: str) -> bool:
        """Whether the text spells a special token."""
        tokens = self.context.tokens
        return tokens is not None and any(tokens.special_in(text))

    def once(self, key: Hashable, make: Callable[[], int]) -> int:
        """The node that `make` returns, made once per key. `make` may ask for the same key."""
        if key not in self._made:
            index = self._made[key] = self.context.builder.reserve()
            self.context.builder.define(index, OneOf((make(),)))
        return self._made[key]

    def _spelled(self, text: str) -> list[int]:
        tokens, parts, position = self.context.tokens, [], 0
        for start, end, ids in () if tokens is None else tokens.special_in(text):
            either = self.one_of([self.literals([text[start:end]]), self.add(Tokens(ids))])
            parts += [self.literals([text[position:start]]), either]
            position = end
        return [*parts, self.literals([text[position:]])]
