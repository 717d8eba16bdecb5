"""Reads a regex exactly as Python's `re` or Rust's `regex` does, or refuses it.

The structure is read as in the other dialects. The engine itself checks the syntax, and says which
characters each class has.
"""

import re
import sys

from maskwright.languages.regex import assertions, engines
from maskwright.languages.regex.classes import Ranges, negate
from maskwright.languages.regex.dialects import Dialect
from maskwright.languages.regex.parser import Parser
from maskwright.languages.source import Source
from maskwright.program.regular import NOTHING, Regular, chars

# Letters, digits, ranges of those and plain punctuation: a class that every engine reads alike.
_PLAIN_CLASS = re.compile(r"""\[\^?-?(?:\w-\w|[\w!"$%'()*+,./:;<=>?@{}]|\\[-.\\/+*?()nrt])+-?\]""")
_PYTHON_CLASS = re.compile(r"\[\^?\]?(?:[^\\\]]|\\.)*\]", re.DOTALL)
_CLASS_ESCAPE = re.compile(r"\\(?:[dDsSwW]|[pP](?:\{[^}]*\}|\w))")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]..")
_RUST_WORD_EDGE = re.compile(r"\\(?:[<>]|b\{\s*[a-z])")
_RUST_COUNT = re.compile(r"\{[0-9]+(?:,[0-9]*)?\}")
_UNICODE_SPACE = re.compile(r"[^\S\x00-\x7f]")
_NOT_NEWLINE = chars(negate([(0x0A, 0x0A)]))
# The cost of asking the engine about all of Unicode, about the cased characters, and to compile.
_CLASS_STEPS, _CASE_STEPS, _COMPILE_STEPS = 2000, 50, 100


class ExactParser(Parser):
    """Reads the dialects that have an engine in `engines.ENGINES`."""

    def __init__(self, source: Source, dialect: Dialect, flags: str) -> None:
        super().__init__(source, dialect, flags)
        self._engine = engines.ENGINES[dialect]
        self._is_rust = dialect is Dialect.RUST_SEARCH

    def parse(self) -> Regular:
        """The whole texts that the regex admits."""
        self._spend(_COMPILE_STEPS + len(self._pattern), 0)
        if complaint := self._engine.complaint(self._pattern, self._group.flags.replace("u", "")):
            name = "Rust" if self._is_rust else "Python"
            raise self._source.error(f"this is not read as a {name} regex: {complaint}", 0)
        return super().parse()

    def _members(self, atom: str, at: int) -> Ranges:
        flags = "".join(letter for letter in "aix" if letter in self._group.flags)
        self._source.budget.spend_once(f"{self._is_rust} {flags} {atom}", _CLASS_STEPS)
        if complaint := self._engine.complaint(atom, flags):
            raise self._source.unsupported(f"{atom} is not supported: {complaint}", at)
        ranges = engines.members(self._engine, atom, flags)
        self._spend(len(ranges) // 8, at)
        return ranges

    def _word(self, at: int) -> Ranges:
        return self._members(r"\w", at)

    def _cases(self, point: int, at: int) -> Ranges:
        flags = "ai" if "a" in self._group.flags else "i"
        self._source.budget.spend_once(f"{self._is_rust} {flags} {point}", _CASE_STEPS)
        return engines.cases_of(self._engine, point, flags)

    def _add_text(self, literal: str, at: int) -> None:
        is_layout = self._is_rust and "x" in self._group.flags and self._pattern[at] != "\\"
        if is_layout and _UNICODE_SPACE.search(literal):
            raise self._source.unsupported("under the flag x, use only ASCII spaces as layout", at)
        super()._add_text(literal, at)

    def _read_class(self, start: int) -> int:
        if "i" not in self._group.flags and _PLAIN_CLASS.match(self._pattern, start):
            return super()._read_class(start)
        end = self._class_end(start)
        self._add(chars(self._members(self._pattern[start:end], start)))
        return end

    def _class_end(self, start: int) -> int:
        if not self._is_rust and (found := _PYTHON_CLASS.match(self._pattern, start)):
            return found.end()
        # Rust's classes nest. One ends at the first bracket up to which it compiles.
        end = start
        while end := self._pattern.find("]", end) + 1:
            self._spend(_COMPILE_STEPS + end - start, start)
            if not self._engine.complaint(self._pattern[start:end], self._group.flags):
                return end
        raise self._source.error("this [ is never closed", start)

    def _read_escape(self, at: int) -> int:
        if named := _CLASS_ESCAPE.match(self._pattern, at):
            self._add(chars(self._members(named[0], at)))
            return named.end()
        if surrogate := _SURROGATE_ESCAPE.match(self._pattern, at):
            self._add(NOTHING)  # Python never joins a pair of them into one character.
            return surrogate.end()
        if self._is_rust and _RUST_WORD_EDGE.match(self._pattern, at):
            raise self._source.unsupported(
                r"one-sided word boundaries are not supported: use \b", at
            )
        return super()._read_escape(at)

    def _read_count(self, at: int) -> int:
        if self._is_rust and not _RUST_COUNT.match(self._pattern, at):
            raise self._source.unsupported("write this count as {n}, {n,} or {n,m}", at)
        return super()._read_count(at)

    def _add_boundary(self, wanted: bool, at: int) -> None:
        super()._add_boundary(wanted, at)
        if not wanted and not self._is_rust and sys.version_info < (3, 14):
            self._add_assertion(assertions.NOT_IN_EMPTY_TEXT)

    def _add_start(self, at: int) -> None:
        if "m" in self._group.flags:
            self._rewrite_items(
                lambda items: assertions.lookbehind(items, _NOT_NEWLINE, False),
                "under the flag m, ^ is not supported at the start of a group",
                at,
            )
        else:
            super()._add_start(at)

    def _add_end(self) -> None:
        if "m" in self._group.flags:
            self._add_assertion(assertions.NEWLINE_END)
        else:
            self._add_assertion(assertions.END if self._is_rust else assertions.PYTHON_END)
