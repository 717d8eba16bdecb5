"""Regular expressions, in the dialects of ECMA-262, Python and Rust."""

from typing import NamedTuple

from maskwright.cache import Cache
from maskwright.languages.budget import Budget
from maskwright.languages.regex.dialects import ENGINE_DIALECTS, Dialect
from maskwright.languages.regex.engines import ENGINES
from maskwright.languages.regex.escapes import Note
from maskwright.languages.regex.exact import ExactParser
from maskwright.languages.regex.parser import Parser
from maskwright.languages.source import Source
from maskwright.limits import Limits
from maskwright.program.regular import Regular

__all__ = ["ENGINE_DIALECTS", "Dialect", "parse_dialect", "parse_pattern", "parse_regex"]

_MOST_NOTES = 8
_CACHE_BYTES = 16 << 20
_TREE_BYTES_PER_CODE_BYTE = 16
_TREE_BYTES_PER_CHARACTER = 128

_Key = tuple[str, Dialect, str, int]


class _Parsed(NamedTuple):
    language: Regular
    notes: tuple[Note, ...]
    steps: float
    nbytes: int


_cache: Cache[_Key, _Parsed] = Cache(_CACHE_BYTES)


def parse_pattern(pattern: str, limits: Limits, location: str = "") -> Regular:
    """The texts in which JSON Schema's `pattern` finds a match. `location` is its pointer."""
    return parse_dialect(Source(pattern, Budget(limits), location), Dialect.SCHEMA)


def parse_regex(pattern: str, limits: Limits, location: str = "") -> Regular:
    """The texts that the pattern matches as a whole. `location` is its pointer, if it has one."""
    return parse_dialect(Source(pattern, Budget(limits), location), Dialect.REGEX)


def parse_dialect(
    source: Source, dialect: Dialect, flags: str = "", warnings: list[str] | None = None
) -> Regular:
    """The texts that the source admits, read with these inline flags set.

    Spellings that other dialects would read differently are reported in `warnings`.
    """
    key = (source.text, dialect, flags, source.limits.nesting)
    parsed = _cache.get(key)
    if parsed is None:
        # Built outside the cache, which would hand one caller's location to another.
        fresh = _parse(source, dialect, flags)
        parsed = _cache.get_or_build(key, len(source.text), lambda _: fresh)
    else:
        source.spend(parsed.steps, 0)
    if warnings is not None:
        warnings += [f"{source.note(offset)}: {warning}" for offset, warning in parsed.notes]
    return parsed.language


def _parse(source: Source, dialect: Dialect, flags: str) -> _Parsed:
    before = source.budget.spent
    parser = (ExactParser if dialect in ENGINES else Parser)(source, dialect, flags)
    try:
        language = parser.parse()
        if language.depth > 2 * source.limits.nesting + 8:
            raise source.too_deep("the pattern", 0)
        code = language.code
    except RecursionError:
        raise source.unsupported("the pattern nests too deeply for Python's stack", 0) from None
    nbytes = len(code) * _TREE_BYTES_PER_CODE_BYTE + len(source.text) * _TREE_BYTES_PER_CHARACTER
    return _Parsed(
        language, tuple(parser.notes[:_MOST_NOTES]), source.budget.spent - before, nbytes
    )
