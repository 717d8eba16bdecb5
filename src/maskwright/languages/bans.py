"""Gives each part of a regex its own copy of a lookahead that bans words.

In `(?!.*banned)Title: .{10,80}; Body: .{100,1000}`, the two counts would multiply the lookahead's
states. But no banned word has a `;`, so none can straddle one, and the ban holds for the whole text
if it holds on each side. Each side then has one count, which `split_length` takes out.

A *separator* is a character that no banned word has. If the ban uses `\\b`, a separator must also
be outside `\\w`, so that it looks the same to a word as the edge of a text does.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise, takewhile

from maskwright.languages.regex.assertions import BOUNDARY
from maskwright.languages.regex.classes import WORD, Ranges, negate, ranges_of
from maskwright.languages.regex.lengths import split_length
from maskwright.languages.regex.measures import has_assertion, widths
from maskwright.languages.texts import add_language
from maskwright.program import Builder
from maskwright.program.nodes import Repeat, Series
from maskwright.program.regular import ANYTHING, UNBOUNDED, Kind, Regular, chars, concat

_FEWEST_ROUNDS = 4
"""A smaller count adds too few states to be worth taking out."""

_MOST_COPIED_BYTES = 1 << 20
"""Each part gets a copy of the bans' code, and loading those counts towards `automaton_work`."""

_OPERATORS = (Kind.CONCAT, Kind.UNION, Kind.REPEAT)
_START, _END = 0, -1


def add_banning_regex(builder: Builder, language: Regular) -> int | None:
    """A node for the language, or None unless it is bans followed by parts with counts."""
    if language.kind is not Kind.CONCAT or language.parts[0].kind is not Kind.AHEAD:
        return None
    bans = list(takewhile(lambda part: part.kind is Kind.AHEAD, language.parts))
    body = concat(*language.parts[len(bans) :])
    if has_assertion(body) or not _has_count(split_length(language)[0]):
        return None
    if sum(1 for _ in _leaves(body)) * len(language.code) > _MOST_COPIED_BYTES:
        return None
    if (used := _alphabet(body)) is None:
        return None
    in_words: list[tuple[int, int]] = []
    for ban in bans:
        if (found := _characters_in_words(ban, used)) is None:
            return None
        in_words += found
    return _Splitter(builder, bans, chars(in_words)).add(body, is_whole=True)


class _Splitter:
    """`in_words` is the class of the characters that are not separators."""

    def __init__(self, builder: Builder, bans: list[Regular], in_words: Regular) -> None:
        self._builder = builder
        self._bans = bans
        self._in_words = in_words

    def add(self, language: Regular, is_whole: bool = False) -> int:
        """The node for the language under the bans. No banned word may straddle its ends."""
        items = list(self._items(language))
        # For each position between items: whether a separator or the edge of the output surely
        # comes before it, and whether one surely comes after it.
        before = list(accumulate(items, self._ends_with_separator, initial=is_whole))
        after = list(accumulate(items[::-1], self._starts_with_separator, initial=is_whole))[::-1]
        cuts = [at for at in range(1, len(items)) if before[at] or after[at]]
        pieces = [items[start:end] for start, end in pairwise([0, *cuts, len(items)])]
        nodes: list[int] = []
        for is_text, group in groupby(pieces, lambda piece: {i.kind for i in piece} == {Kind.TEXT}):
            run = list(group)
            nodes += map(self._add_piece, [list(chain(*run))] if is_text else run)
        return nodes[0] if len(nodes) == 1 else self._builder.add(Series(tuple(nodes)))

    def _add_piece(self, items: Sequence[Regular]) -> int:
        piece = concat(*items)
        if not _meets(self._in_words, _alphabet(piece) or ()):
            return add_language(self._builder, piece)
        if piece.kind is Kind.REPEAT:
            (body,) = piece.parts
            if self._starts_with_separator(False, body) or self._ends_with_separator(False, body):
                return self._builder.add(Repeat(self.add(body), *piece.numbers))
        return add_language(self._builder, concat(*self._bans, *items))

    def _items(self, language: Regular) -> Iterator[Regular]:
        """The parts of a sequence, with each text cut wherever separators begin or end."""
        if language.kind is Kind.CONCAT:
            for part in language.parts:
                yield from self._items(part)
        elif language.kind is Kind.TEXT and language.numbers:
            for _, run in groupby(language.numbers, self._is_separator):
                yield Regular(Kind.TEXT, (), tuple(run))
        else:
            yield language

    def _is_separator(self, point: int) -> bool:
        return not _meets(self._in_words, [(point, point)])

    def _starts_with_separator(self, if_empty: bool, language: Regular) -> bool:
        return self._has_separator_at(_START, language, if_empty)

    def _ends_with_separator(self, if_empty: bool, language: Regular) -> bool:
        return self._has_separator_at(_END, language, if_empty)

    def _has_separator_at(self, side: int, language: Regular, if_empty: bool) -> bool:
        """Whether all its texts have one there. For the empty text, the answer is `if_empty`."""
        match language.kind:
            case Kind.CHARS:
                return not _meets(self._in_words, ranges_of(language))
            case Kind.TEXT:
                return self._is_separator(language.numbers[side]) if language.numbers else if_empty
            case Kind.UNION:
                return all(self._has_separator_at(side, part, if_empty) for part in language.parts)
            case Kind.REPEAT:
                in_each_round = self._has_separator_at(side, language.parts[0], if_empty)
                return in_each_round and (if_empty or language.numbers[0] > 0)
        for part in language.parts if side == _END else language.parts[::-1]:
            if_empty = self._has_separator_at(side, part, if_empty)
        return if_empty


def _characters_in_words(ban: Regular, used: Ranges) -> Ranges | None:
    """For `(?!.*words)`, the characters that are not separators. None for any other lookahead.

    The `.*` must take all the characters that are `used`, or the ban could end early.
    """
    (allowed,) = ban.parts
    if allowed.kind is not Kind.COMPLEMENT or allowed.parts[0].kind is not Kind.CONCAT:
        return None
    lead, *words, tail = allowed.parts[0].parts
    is_loop = lead.kind is Kind.REPEAT and lead.numbers == (0, UNBOUNDED)
    if not (is_loop and lead.parts[0].kind is Kind.CHARS and tail == ANYTHING and words):
        return None
    if _meets(chars(negate(ranges_of(lead.parts[0]))), used) or widths(concat(*words))[0] == 0:
        return None
    return _alphabet(concat(*words))


def _leaves(language: Regular) -> Iterator[Regular]:
    if language.kind in _OPERATORS and language != BOUNDARY:
        for part in language.parts:
            yield from _leaves(part)
    else:
        yield language


def _alphabet(language: Regular) -> Ranges | None:
    """The characters in its texts, and all of `\\w` if it has a `\\b`.

    None if it has any other assertion, an intersection or a complement.
    """
    ranges: list[tuple[int, int]] = []
    for leaf in set(_leaves(language)):
        if leaf.kind is Kind.CHARS:
            ranges += ranges_of(leaf)
        elif leaf.kind is Kind.TEXT:
            ranges += [(point, point) for point in set(leaf.numbers)]
        elif leaf == BOUNDARY:
            ranges += WORD
        else:
            return None
    return ranges


def _meets(characters: Regular, ranges: Iterable[tuple[int, int]]) -> bool:
    """Whether the class has a character in any of the ranges."""
    bounds = characters.numbers
    for low, high in ranges:
        at = bisect_left(bounds, low)  # At an odd index, `low` is inside a range of the class.
        if at % 2 or (at < len(bounds) and bounds[at] <= high):
            return True
    return False


def _has_count(language: Regular) -> bool:
    """Whether it has a count outside its lookaheads."""
    counts = language.numbers if language.kind is Kind.REPEAT else ()
    if any(_FEWEST_ROUNDS <= count < UNBOUNDED for count in counts):
        return True
    return language.kind in _OPERATORS and any(map(_has_count, language.parts))
