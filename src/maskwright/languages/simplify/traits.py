"""A summary of a regular node, from which `lexemes` decides where an automaton should end."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import or_
from string import ascii_letters, digits
from typing import NamedTuple

from maskwright.languages.regex.measures import has_assertion, widths
from maskwright.languages.simplify.graph import Node
from maskwright.program.nodes import Literals, Text
from maskwright.program.regular import UNBOUNDED, Kind, Regular

_LARGEST = 1000
_LARGEST_MIXED_LOOP = 200
_DEEPEST = 64
_LONG = 8
_WORD = re.compile("[A-Za-z]{2}")


def _alphabet_of(characters: str) -> int:
    return sum({1 << min(ord(character), 128) for character in characters})


_LETTERS = _alphabet_of(ascii_letters)
_ALPHANUMERIC = _alphabet_of(ascii_letters + digits)
_SPACE = _alphabet_of(" ")
_SPACE_OR_BEYOND_ASCII = _alphabet_of(" \t\n\x80")


class Traits(NamedTuple):
    """`alphabet` has a bit for each ASCII character that can occur, and bit 128 for all others."""

    size: int
    depth: int
    shortest: int
    alphabet: int
    varied: bool
    """It has a character class or a loop."""
    wide: bool = False
    """It has a loop such as `[a-z]+`, inside which thousands of tokens fit."""
    wordy: bool = False
    """It has a literal word."""
    shared: bool = False
    """It has a wide part that is used elsewhere too."""

    @property
    def is_plain(self) -> bool:
        """Whether nothing speaks against merging it with its neighbours."""
        return not self.wordy and not self.shared

    @property
    def is_lexeme(self) -> bool:
        """Whether it is best run as one automaton."""
        return self.varied and self.is_plain

    @property
    def is_word_like(self) -> bool:
        """Whether it can stand for any of several letters or digits, and never for a space."""
        return self.varied and bool(self.alphabet & _ALPHANUMERIC) and not self.alphabet & _SPACE

    @property
    def begins_word(self) -> bool:
        """Whether it looks like the first character of an identifier."""
        return self.is_word_like and not self.wide


def of_leaf(node: Node) -> Traits | None:
    """None for a leaf that cannot be part of a larger regular language."""
    match node:
        case Literals((text,)) if len(text) == 1:
            return Traits(1, 2, 1, 1 << min(ord(text), 128), False)
        case Literals(texts) if len(texts) <= _LARGEST:
            size, shortest = len(texts), min(map(len, texts))
            if any(map(_WORD.search, texts)):
                return Traits(size, 2, shortest, _LETTERS, varied=False, wordy=True)
            alphabet = _alphabet_of("".join(set("".join(texts))))
            return Traits(size, 2, shortest, alphabet, varied=size > 1 and shortest == 1)
        case Text(language, 0, most) if most == UNBOUNDED and not has_assertion(language):
            if (survey := _survey(language)) is None:
                return None
            size, alphabet = survey
            shortest, longest = widths(language)
            wide = longest >= _LONG and longest > 2 * shortest and _is_wide(alphabet)
            return _bounded(Traits(size, language.depth, shortest, alphabet, True, wide))
    return None


def of_series(parts: Sequence[Traits], nested: bool = True) -> Traits | None:
    """For the parts in a row. Unless `nested`, the first of them is that row so far."""
    depth = None if nested else max(parts[0].depth, parts[1].depth + 1)
    return _combined(parts, sum([part.shortest for part in parts]), depth)


def of_options(options: Sequence[Traits]) -> Traits | None:
    """For any one of the options."""
    return _combined(options, min([option.shortest for option in options], default=0))


def of_repeat(body: Traits, least: int, most: int) -> Traits | None:
    """For a repetition. One that can go character by character is a lexeme whatever it holds."""
    size, depth, shortest, alphabet, _, wide, wordy, shared = body
    wide = wide or (most >= _LONG and _is_wide(alphabet))
    if shortest <= 1 and size <= _LARGEST_MIXED_LOOP:
        wordy = shared = False
    shortest = min(shortest * least, _LONG)
    return _bounded(Traits(size + 1, depth + 1, shortest, alphabet, True, wide, wordy, shared))


def _combined(parts: Sequence[Traits], shortest: int, depth: int | None = None) -> Traits | None:
    if not parts:
        return Traits(1, 1, shortest, 0, varied=False)
    sizes, depths, _, alphabets, varied, wide, wordy, shared = zip(*parts, strict=True)
    size, depth = sum(sizes) + 1, depth or max(depths) + 1
    alphabet, flags = reduce(or_, alphabets), map(any, (varied, wide, wordy, shared))
    return _bounded(Traits(size, depth, min(shortest, _LONG), alphabet, *flags))


def _bounded(traits: Traits) -> Traits | None:
    return traits if traits.size <= _LARGEST and traits.depth <= _DEEPEST else None


def _is_wide(alphabet: int) -> bool:
    """Digits, even hexadecimal ones, make up few tokens."""
    return bool(alphabet & _SPACE_OR_BEYOND_ASCII) or (alphabet & _LETTERS).bit_count() > 12


def _survey(language: Regular) -> tuple[int, int] | None:
    """The number of its nodes, and its alphabet. None if it quotes a text, which is best alone."""
    nodes, alphabet = [language], 0
    for node in nodes:
        if len(nodes) > _LARGEST:
            break
        nodes += node.parts
        if node.kind is Kind.EXCERPTS:
            return None
        if node.kind is Kind.TEXT:
            alphabet |= sum({1 << min(point, 128) for point in node.numbers})
        elif node.kind is Kind.CHARS:
            for low, high in zip(node.numbers[:258:2], node.numbers[1:258:2], strict=True):
                alphabet |= (2 << min(high, 128)) - (1 << min(low, 128))
    return len(nodes), alphabet
