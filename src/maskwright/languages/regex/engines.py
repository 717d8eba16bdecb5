"""Asks Python's or Rust's own regex engine which characters a class or an escape matches.

Each engine has its own version of Unicode, its own case folding and its own class syntax. Reading
the sets off the engine that will validate the output keeps us exact as those change.
"""

import re
import warnings
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Protocol

from maskwright.languages.regex.classes import Ranges, all_characters, cased_characters
from maskwright.languages.regex.dialects import Dialect

Runs = list[tuple[int, int]]

_BLOCK = 4096


class Engine(Hashable, Protocol):
    """A regex engine. `flags` are inline flag letters, with "a" for ASCII classes."""

    def complaint(self, pattern: str, flags: str) -> str | None:
        """Why the engine rejects the pattern, if it does."""

    def runs(self, atom: str, flags: str, text: str) -> Runs:
        """The `(start, end)` offsets of the runs of characters that a one-character regex takes."""


class _Python:
    def complaint(self, pattern: str, flags: str) -> str | None:
        try:
            self._compile(pattern, flags)
        except (re.error, ValueError, OverflowError) as error:
            return str(error)
        return None

    def runs(self, atom: str, flags: str, text: str) -> Runs:
        return [run.span() for run in self._compile(f"{atom}+", flags).finditer(text)]

    @staticmethod
    def _compile(pattern: str, flags: str) -> re.Pattern[str]:
        bits = sum(re.RegexFlag[letter.upper()] for letter in flags if letter in "aix")
        if not re.search(r"\[\[|--|&&|~~|\|\|", pattern):
            return re.compile(pattern, bits)
        with warnings.catch_warnings():  # Python warns that it may read these differently one day.
            warnings.simplefilter("ignore", FutureWarning)
            return re.compile(pattern, bits)


class _Rust:
    def complaint(self, pattern: str, flags: str) -> str | None:
        try:
            from pydantic_core import SchemaError
        except ImportError:
            return "it needs Pydantic: pip install pydantic"
        try:
            self._finder(pattern, flags)
        except (SchemaError, UnicodeError) as error:
            return str(error).rpartition("error: ")[2]
        return None

    def runs(self, atom: str, flags: str, text: str) -> Runs:
        """Pydantic only says whether there is a match, so this bisects the text."""
        has_any, has_only = self._finder(atom, flags), self._finder(rf"\A{atom}+\z", flags)
        found: Runs = []
        pending = [(at, min(at + _BLOCK, len(text))) for at in range(0, len(text), _BLOCK)]
        while pending:
            start, end = pending.pop()
            if not has_any(part := text[start:end]):
                continue
            if not has_only(part):
                pending += [(start, (start + end) // 2), ((start + end) // 2, end)]
            elif found and found[-1][0] == end:
                found[-1] = (start, found[-1][1])
            else:
                found.append((start, end))
        return found[::-1]

    @staticmethod
    def _finder(pattern: str, flags: str) -> Callable[[str], bool]:
        from pydantic_core import SchemaValidator, core_schema

        on = "".join(letter for letter in flags if letter in "ix")
        prefix = f"(?{on}-u)" if "a" in flags else f"(?{on}u)"
        schema = core_schema.str_schema(pattern=prefix + pattern, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python


ENGINES: dict[Dialect, Engine] = {
    Dialect.PYTHON: (_PYTHON := _Python()),
    Dialect.PYTHON_SEARCH: _PYTHON,
    Dialect.RUST_SEARCH: _Rust(),
}


def members(engine: Engine, atom: str, flags: str) -> Ranges:
    """The characters that a class or a class escape matches. The engine must accept it."""
    if len(atom) > 256:
        return _members.__wrapped__(engine, atom, flags)
    return _members(engine, atom, flags)


@lru_cache(maxsize=128)
def _members(engine: Engine, atom: str, flags: str) -> Ranges:
    return tuple((start, end - 1) for start, end in engine.runs(atom, flags, all_characters()))


@lru_cache(maxsize=1024)
def cases_of(engine: Engine, point: int, flags: str) -> Ranges:
    """The characters that a literal character matches when `flags` ignore case."""
    cased = cased_characters()
    if chr(point) not in cased or (point > 0x7F and "a" in flags):
        return ((point, point),)
    found = "".join(cased[start:end] for start, end in engine.runs(chr(point), flags, cased))
    return tuple((ord(character), ord(character)) for character in found)
