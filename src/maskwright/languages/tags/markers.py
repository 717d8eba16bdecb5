"""The fixed parts of a structural tag: literals, tokens, and the free text that leads to them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from maskwright.errors import ConstraintError
from maskwright.languages.context import Context
from maskwright.languages.simplify import NOTHING
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.free_text import FreeText
from maskwright.languages.tags.special_text import SpecialText
from maskwright.languages.texts import shared_length
from maskwright.program.nodes import Tokens
from maskwright.program.regular import Regular, concat, text


class Ends(NamedTuple):
    """What ends the innermost tag. Free text and free tokens inside it stay clear of that."""

    texts: tuple[str, ...] = ()
    tokens: frozenset[int] = frozenset()


class Markers:
    """A special token that a literal spells matches both as that token and as ordinary text."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._graph = context.graph
        self._free_texts: dict[frozenset[str], FreeText] = {}
        self._special_texts: dict[frozenset[str], SpecialText] = {}

    def literal(self, literal: str) -> int:
        """The node for a literal."""
        graph, parts, position = self._graph, [], 0
        for start, end, ids in self._special_in(literal):
            either = graph.one_of([graph.literal(literal[start:end]), graph.add(Tokens(ids))])
            parts += [graph.literal(literal[position:start]), either]
            position = end
        rest = graph.literal(literal[position:])
        return graph.series([*parts, rest]) if parts else rest

    def marker(self, marker: str | frozenset[int]) -> int:
        """The node for a literal, or for one of these tokens."""
        return self.literal(marker) if isinstance(marker, str) else self.token(marker)

    def splits_token(self, literal: str, position: int) -> bool:
        """Whether the position lies inside the spelling of a special token."""
        return any(start < position < end for start, end, _ in self._special_in(literal))

    def ids(self, tokens: Iterable[Field]) -> frozenset[int]:
        """The ids of tokens, each given by its id or its spelling."""
        ids: set[int] = set()
        for field in tokens:
            token = field.marker() if isinstance(field.value, str) else field.count()
            try:
                ids.update(self._context.token_ids(token))
            except ConstraintError as error:
                raise field.error(error.reason) from None
        return frozenset(ids)

    def token(self, ids: Collection[int]) -> int:
        """The node for one of these tokens."""
        self._graph.spend(len(ids) // 16)
        return self._graph.add(Tokens(tuple(sorted(ids)))) if ids else NOTHING

    def other_token(self, ids: frozenset[int]) -> int:
        """The node for any token but these and the stop tokens."""
        graph, tokens = self._graph, self._context.tokens
        graph.spend(len(ids) // 16)
        ordinary = graph.add(Tokens(tuple(sorted(ids)), negated=True))
        if tokens is None:
            return ordinary
        special = {token for some in tokens.free_special.values() for token in some}
        return graph.one_of([ordinary, self.token(special - ids - tokens.stop_ids)])

    def spellings(self, ids: frozenset[int]) -> list[str]:
        """The spellings of those of the tokens that are special."""
        tokens = self._context.tokens
        special = tokens.free_special if tokens is not None and ids else {}
        return [spelling for spelling, some in special.items() if not ids.isdisjoint(some)]

    def free_text(self, markers: Iterable[str]) -> FreeText:
        """Text without any of these markers."""
        key = frozenset(markers)
        self._graph.spend(len(key) // 16)
        if key not in self._free_texts:
            self._free_texts[key] = FreeText(key, self._graph)
        return self._free_texts[key]

    def special_text(self, markers: Iterable[str]) -> SpecialText:
        """Text and special tokens without any of these markers."""
        key = frozenset(markers)
        if key not in self._special_texts:
            self._special_texts[key] = SpecialText(key, self.free_text(key).language, self._context)
        return self._special_texts[key]

    def text_then(self, before: Regular, continuations: Mapping[str, int]) -> int:
        """A text from `before`, one of the markers, and the node that goes with that marker.

        The start of a marker is made part of the text's terminal. The terminal can then end only
        there, and not after any character, which keeps masks cheap.
        """
        graph = self._graph
        groups: dict[str, list[str]] = defaultdict(list)
        options, spelled = [], []
        for marker, continuation in continuations.items():
            if not marker or any(self._special_in(marker)):
                spelled.append(graph.series([self.literal(marker), continuation]))
            else:
                groups[marker[0]].append(marker)
        for markers in groups.values():
            start = markers[0][: shared_length(markers)]
            remainders = [
                graph.series([graph.literal(m[len(start) :]), continuations[m]]) for m in markers
            ]
            leading = graph.text(concat(before, text(start)))
            options.append(graph.series([leading, graph.one_of(remainders)]))
        if spelled:
            options.append(graph.series([graph.text(before), graph.one_of(spelled)]))
        return graph.one_of(options)

    def _special_in(self, literal: str) -> Iterable[tuple[int, int, tuple[int, ...]]]:
        self._graph.spend(1 + len(literal) // 16)
        tokens = self._context.tokens
        return () if tokens is None else tokens.special_in(literal)
