"""Finds the first place where a text leaves a constraint, and what was allowed there.

The text is fed byte by byte, so that the place does not depend on how a tokenizer would split it.
"""

import json
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len

from maskwright.backends.interface import CompiledConstraint, Matcher
from maskwright.cli.files import place, unix_lines
from maskwright.vocabulary import Vocabulary

_CONTEXT = 60
_LONGEST_WORD = 40
_MOST_WORDS = 12
_ASCII = range(0x80)


@dataclass(frozen=True)
class Mismatch:
    """The text up to the first character that cannot be, and the rest of it."""

    before: str
    after: str
    problem: str
    allowed: list[str]

    def __str__(self) -> str:
        left = _printable(self.before.rpartition("\n")[2][-_CONTEXT:])
        right = _printable(self.after.partition("\n")[0][:_CONTEXT])
        lines = [f"{place(self.before)}: {self.problem}", f"  {left}{right}"]
        lines.append(f"  {' ' * cell_len(left)}^")
        if self.allowed:
            lines.append(f"allowed here: {', '.join(self.allowed)}")
        return "\n".join(lines)


class Checker:
    """Holds texts to one compiled constraint."""

    def __init__(self, compiled: CompiledConstraint, vocabulary: Vocabulary) -> None:
        self._compiled = compiled
        self._byte_ids = {
            token[0]: at
            for at, token in enumerate(vocabulary.tokens)
            if len(token) == 1 and at not in vocabulary.special_token_ids
        }
        self._special = {
            vocabulary.tokens[at].decode(errors="replace"): at
            for at in sorted(vocabulary.special_token_ids.difference(vocabulary.eos_token_ids))
            if vocabulary.tokens[at]
        }

    def mismatch(self, text: str) -> Mismatch | None:
        """Where the text fails, or None if it is a complete output.

        Editors change line ends and add empty lines, so the text may also pass without those.
        """
        tidy = unix_lines(text)
        body, margin = tidy.rstrip("\n"), len(tidy) - len(tidy.lstrip("\n"))
        found = []
        for reading in dict.fromkeys(
            [(body, 0), (body, min(margin, len(body))), (tidy, 0), (text, 0)]
        ):
            if (mismatch := self._read(*reading)) is None:
                return None
            found.append(mismatch)
        return max(found, key=lambda mismatch: len(unix_lines(mismatch.before)))

    def _read(self, text: str, at: int) -> Mismatch | None:
        matcher, spellings = self._compiled.matcher(), tuple(self._special)
        while at < len(text):
            if text.startswith(spellings, at) and (length := self._take_special(matcher, text, at)):
                at += length
            elif self._take(matcher, text[at].encode()):
                at += 1
            else:
                break
        if at == len(text) and matcher.is_accepting:
            return None
        if matcher.error is not None:
            return Mismatch(text[:at], text[at:], f"cannot check further: {matcher.error}", [])
        problem = f"{_quoted(text[at])} is not allowed" if text[at:] else "the text ends too early"
        return Mismatch(text[:at], text[at:], problem, self._allowed(matcher))

    def _take(self, matcher: Matcher, character: bytes) -> bool:
        """Accept all of the character's bytes, or none of them."""
        for done, byte in enumerate(character):
            if byte not in self._byte_ids or not matcher.accept(self._byte_ids[byte]):
                if matcher.error is None:
                    matcher.rollback(done)
                return False
        return True

    def _take_special(self, matcher: Matcher, text: str, at: int) -> int:
        for spelling, token in self._special.items():
            if text.startswith(spelling, at) and matcher.accept(token):
                return len(spelling)
        return 0

    def _next_bytes(self, matcher: Matcher) -> list[int]:
        return sorted(byte for byte, token in self._byte_ids.items() if matcher.validate([token]))

    def _allowed(self, matcher: Matcher) -> list[str]:
        following = self._next_bytes(matcher)
        if len(following) <= _MOST_WORDS:
            allowed = [self._word(matcher.fork(), byte) for byte in following]
        else:
            allowed = _ranges([byte for byte in following if byte in _ASCII])
            allowed += [] if following[-1] in _ASCII else ["characters beyond ASCII"]
        allowed += [name for name, token in self._special.items() if matcher.validate([token])]
        allowed += ["the end of the text"] if matcher.is_accepting else []
        return list(dict.fromkeys(allowed))

    def _word(self, matcher: Matcher, first: int) -> str:
        """The byte, and all that must follow it."""
        word, following = bytearray(), [first]
        while len(following) == 1 and len(word) < _LONGEST_WORD:
            word += bytes(following)
            matcher.accept(self._byte_ids[following[0]])
            following = [] if matcher.is_accepting else self._next_bytes(matcher)
        text = word.decode(errors="ignore")
        return _quoted(text) if text else "some characters beyond ASCII"


def _ranges(characters: list[int]) -> list[str]:
    ranges = []
    for _, pairs in groupby(enumerate(characters), lambda pair: pair[1] - pair[0]):
        run = [_quoted(chr(character)) for _, character in pairs]
        ranges += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return ranges


def _quoted(text: str) -> str:
    shown = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return f'"{shown}"' if "'" in text and '"' not in text else f"'{shown}'"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
