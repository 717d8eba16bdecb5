"""Regular expressions, in the dialect of ECMA-262 with Python's extras."""

from typing import NamedTuple

from maskwright.cache import Cache
from maskwright.languages.budget import Budget
from maskwright.languages.regex.parser import Dialect, parse
from maskwright.languages.source import Source
from maskwright.limits import Limits
from maskwright.program.regular import Regular

__all__ = ["Dialect", "parse_dialect", "parse_pattern", "parse_regex"]

_CACHE_BYTES = 16 << 20
_TREE_BYTES_PER_CODE_BYTE = 16
_TREE_BYTES_PER_CHARACTER = 128

_Key = tuple[str, Dialect, str, int]


class _Parsed(NamedTuple):
    language: Regular
    steps: float
    nbytes: int


_cache: Cache[_Key, _Parsed] = Cache(_CACHE_BYTES)


def parse_pattern(pattern: str, limits: Limits, location: str = "") -> Regular:
    """The texts in which JSON Schema's `pattern` finds a match. `location` is its pointer."""
    return parse_dialect(Source(pattern, Budget(limits), location), Dialect.SCHEMA)


def parse_regex(pattern: str, limits: Limits, location: str = "") -> Regular:
    """The texts that the pattern matches as a whole. `location` is its pointer, if it has one."""
    return parse_dialect(Source(pattern, Budget(limits), location), Dialect.REGEX)


def parse_dialect(source: Source, dialect: Dialect, flags: str = "") -> Regular:
    """The texts that the source admits, read with these inline flags set."""
    key = (source.text, dialect, flags, source.limits.nesting)
    parsed = _cache.get(key)
    if parsed is None:
        # Built outside the cache, which would hand one caller's location to another.
        fresh = _parse(source, dialect, flags)
        parsed = _cache.get_or_build(key, len(source.text), lambda _: fresh)
    else:
        source.spend(parsed.steps, 0)
    return parsed.language


def _parse(source: Source, dialect: Dialect, flags: str) -> _Parsed:
    before = source.budget.spent
    try:
        language = parse(source, dialect, flags)
        if language.depth > 2 * source.limits.nesting + 8:
            raise source.too_deep("the pattern", 0)
        code = language.code
    except RecursionError:
        raise source.unsupported("the pattern nests too deeply for Python's stack", 0) from None
    nbytes = len(code) * _TREE_BYTES_PER_CODE_BYTE + len(source.text) * _TREE_BYTES_PER_CHARACTER
    return _Parsed(language, source.budget.spent - before, nbytes)
