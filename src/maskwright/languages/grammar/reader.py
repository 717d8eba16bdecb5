"""What GBNF and Lark write alike: alternatives, groups, repetition, escapes and token ids."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from maskwright.errors import ConstraintError
from maskwright.languages.grammar.syntax import (
    Alternatives,
    Chain,
    Definition,
    Expression,
    Loop,
    Rules,
    TokenSet,
    Word,
    Words,
)
from maskwright.languages.source import Source
from maskwright.program.regular import LAST_CHARACTER, UNBOUNDED

_MOST_SEPARATE_WORDS = 64
_STEPS_AT_ONCE = 16
_BLANK_STARTS = frozenset("#/\\")
_COUNT_STARTS = frozenset("*+?{~")
_MARKS = {"*": (0, UNBOUNDED), "+": (1, UNBOUNDED), "?": (0, 1)}
_COUNTS = re.compile(r"\{ {0,9}([0-9]{0,20}) {0,9}(,?) {0,9}(?:-1|([0-9]{0,20})) {0,9}\}")
_CONTROLS = dict(zip("abefnrtv0", "\a\b\x1b\f\n\r\t\v\0", strict=True))
_SURROGATE_PAIR = re.compile(r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_HEXADECIMAL = re.compile(r"\\(?:x(H{1,2})|u(H{4})|U(H{8}))".replace("H", "[0-9a-fA-F]"))
_PLAIN_STRING = re.compile(r'"[^"\\\n]*"')
_RUNS = {quote: re.compile(rf"[^{quote}\\\n]*") for quote in "\"'"}
_TOKEN = re.compile(r"<\[([^\]\n]*)\]>|<[^<>\s]+>")
_ID_RANGE = re.compile(r" *([0-9]{1,9}) *(?:- *([0-9]{1,9}) *)?")
_FOUND = re.compile(r"[\w%-]{1,40}|::=|.", re.DOTALL)


class Reader(ABC):
    """A recursive-descent parser. Between its methods, `at` is past all blanks and comments.

    `next` is the character there, or "" at the end.
    """

    def __init__(self, source: Source, start: str, at: int = 0) -> None:
        self.source = source
        self.text = source.text
        self.rules = Rules(source, start)
        self.at = 0
        self.next = ""
        self.depth = 0
        self._steps = 0
        self.advance(at or int(self.text.startswith("\ufeff")))

    @abstractmethod
    def atom(self) -> Expression | None:
        """The next item, without its repetition. None where the sequence ends."""

    @abstractmethod
    def past_blanks(self, position: int) -> int:
        """Where the blanks and comments that start here end."""

    @abstractmethod
    def other_escape(self, start: int) -> str:
        """The text for a backslash at `start` and the character after it, which is not special."""

    def required_atom(self) -> Expression:
        """The next item, which must be there."""
        if (atom := self.atom()) is None:
            raise self.expected("a literal, a regex or a name")
        return atom

    def is_text(self, line_end: int) -> bool:
        """Whether the line end at this place, in a literal or a class, is one of its characters."""
        return False

    def advance(self, position: int) -> None:
        """Go to the first thing at or after `position`."""
        self._steps += 1
        if not self._steps % _STEPS_AT_ONCE:
            self.spend(_STEPS_AT_ONCE)
        character = self.text[position : position + 1]
        if character in _BLANK_STARTS or character.isspace():
            position = self.past_blanks(position)
            character = self.text[position : position + 1]
        self.at, self.next = position, character

    def spend(self, steps: int = 1) -> None:
        """Count work against `compile_work`."""
        self.source.spend(steps, self.at)

    def take(self, mark: str) -> bool:
        """Skip the mark, if it comes next."""
        if found := self.text.startswith(mark, self.at):
            self.advance(self.at + len(mark))
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Skip a match, if one comes next."""
        if found := pattern.match(self.text, self.at):
            self.advance(found.end())
        return found

    def expect(self, mark: str) -> None:
        """Skip the mark, which must come next."""
        if not self.take(mark):
            raise self.expected(f'"{mark}"')

    def expected(self, what: str) -> ConstraintError:
        """The error for finding something else here."""
        found = _FOUND.match(self.text, self.at)
        name = repr(found[0]) if found else "the end of the grammar"
        name = "the end of the line" if found and found[0] == "\n" else name
        return self.source.error(f"expected {what}, but found {name}", self.at)

    def define(self, definition: Definition) -> None:
        """Add a definition, whose name must be new."""
        if definition.name in self.rules.definitions:
            raise self.source.error(f"{definition.name} is defined twice", definition.offset)
        self.rules.definitions[definition.name] = definition

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count one level against `nesting`."""
        self._deepen(1)
        self.depth += 1
        yield
        self.depth -= 1

    def alternatives(self) -> Expression:
        """Options, with `|` between them."""
        options = [self.option()]
        while self.next == "|":
            self.advance(self.at + 1)
            options.append(self.option())
        if len(options) <= _MOST_SEPARATE_WORDS:
            return options[0] if len(options) == 1 else Alternatives(tuple(options))
        words = [option for option in options if isinstance(option, Word) and option.text]
        if len(words) > _MOST_SEPARATE_WORDS:
            options = [
                option for option in options if not isinstance(option, Word) or not option.text
            ]
            options.append(
                Words(tuple(dict.fromkeys(word.text for word in words)), words[0].offset)
            )
        return options[0] if len(options) == 1 else Alternatives(tuple(options))

    def option(self) -> Expression:
        """Items in a row, each perhaps repeated."""
        items = []
        while (item := self.atom()) is not None:
            loops = 0
            while self.next in _COUNT_STARTS and (counts := self.counts()):
                loops += 1
                self._deepen(loops)
                item = Loop(item, *counts)
            items.append(item)
        return items[0] if len(items) == 1 else Chain(tuple(items))

    def group(self, opening: str, closing: str) -> Expression:
        """Alternatives in brackets, of which the opening one comes next."""
        start = self.at
        self._deepen(1)
        self.depth += 1
        self.advance(start + len(opening))
        inside = self.alternatives()
        if self.next != closing:
            place = self.source.locate(start).removeprefix(f"{self.source.pointer}, ")
            raise self.expected(f'"{closing}" to close the "{opening}" at {place}')
        self.depth -= 1
        self.advance(self.at + 1)
        return inside

    def counts(self) -> tuple[int, int] | None:
        """The bounds of the repetition that comes next, if one does."""
        start, mark = self.at, self.next
        if mark in _MARKS:
            self.advance(start + 1)
            return _MARKS[mark]
        if mark != "{":
            return None
        counts = self.match(_COUNTS)
        if not counts or not (counts[1] or counts[2]) or (counts[3] != "" and not counts[2]):
            raise self.source.error("a count is written {3}, {3,} or {3,5}", start)
        return self.bounds(counts[1] or "0", (counts[3] or "") if counts[2] else counts[1], start)

    def bounds(self, low: str, high: str, offset: int) -> tuple[int, int]:
        """Two counts from their digits. An empty `high` is no bound."""
        if any(len(digits) > 10 or int(digits or 0) >= UNBOUNDED for digits in (low, high)):
            raise self.source.unsupported(f"a count must be below {UNBOUNDED:,}", offset)
        if high and int(low) > int(high):
            raise self.source.error(f"the counts {low} and {high} are out of order", offset)
        return int(low), int(high or UNBOUNDED)

    def string(self) -> tuple[str, int]:
        """The value of the literal that comes next, and where it ends. It is not skipped."""
        if plain := _PLAIN_STRING.match(self.text, self.at):
            return plain[0][1:-1], plain.end()
        quote, at = self.next, self.at + 1
        pieces = []
        while run := _RUNS[quote].match(self.text, at):
            pieces.append(run[0])
            if self.text.startswith("\n", at := run.end()) and self.is_text(at):
                pieces.append("\n")
                at += 1
                continue
            if not self.text.startswith("\\", at):
                break
            piece, at = self.escape(at)
            if "\ud800" <= piece <= "\udfff":
                raise self.source.error("a lone surrogate is not a character", run.end())
            pieces.append(piece)
        if not self.text.startswith(quote, at):
            raise self.source.error(f"this {quote} is not closed", self.at)
        return "".join(pieces), at + 1

    def escape(self, start: int) -> tuple[str, int]:
        """The text that the backslash at `start` stands for, and where the escape ends."""
        self.spend()
        letter = self.text[start + 1 : start + 2]
        if not letter:
            raise self.source.error("the grammar ends in a backslash", start)
        if pair := _SURROGATE_PAIR.match(self.text, start):
            return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"), pair.end()
        if letter not in "xuU":
            return _CONTROLS.get(letter) or self.other_escape(start), start + 2
        digits = _HEXADECIMAL.match(self.text, start)
        if not digits:
            raise self.source.error(f"\\{letter} lacks its hexadecimal digits", start)
        point = int("".join(digits.groups("")), 16)
        if point > LAST_CHARACTER:
            raise self.source.error(f"{digits[0]} is beyond the last Unicode character", start)
        return chr(point), digits.end()

    def token(self, negated: bool = False) -> TokenSet:
        """`<spelling>`, or ids as in `<[7]>`, `<[1-5,9]>`, `<[^7]>` and `<[*]>`."""
        start = self.at
        token = self.match(_TOKEN)
        if not token:
            raise self.source.error("a token is written <spelling> or <[id]>", start)
        if token[1] is None:
            return TokenSet(token[0], negated, start)
        if token[1] == "*":
            return TokenSet((), not negated, start)
        ranges = []
        for member in token[1].removeprefix("^").split(","):
            self.spend()
            ids = _ID_RANGE.fullmatch(member)
            if not ids or int(ids[1]) > int(ids[2] or ids[1]):
                raise self.source.error(f"{member!r} is neither an id nor a range of ids", start)
            ranges.append((int(ids[1]), int(ids[2] or ids[1])))
        return TokenSet(tuple(ranges), negated != token[1].startswith("^"), start)

    def _deepen(self, levels: int) -> None:
        if self.depth + levels > self.source.limits.nesting:
            raise self.source.too_deep("the grammar", self.at)
