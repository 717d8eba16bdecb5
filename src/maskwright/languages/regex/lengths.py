"""Takes a count that only bounds the whole text's length out of a pattern with lookaheads.

In `(?!.*banned).{1,1000}` the count would multiply the lookahead's states by a thousand, and each
character of an output would make a new one. As a bound on a `Text` or a `String` it adds none.
"""

from maskwright.languages.regex.measures import has_assertion, widths
from maskwright.program.regular import UNBOUNDED, Kind, Regular, ahead, concat, intersection, repeat

_Bounded = tuple[Regular, int, int]


def split_length(language: Regular, least: int = 0, most: int = UNBOUNDED) -> _Bounded:
    """A language and bounds on the length that together admit the same texts as the arguments."""
    if language.kind is not Kind.INTERSECTION and not has_assertion(language):
        return language, least, most
    loose, low, high = _split(language)
    low, high = max(low, least), min(high, most)
    return (loose, low, high) if low <= high else (language, least, most)


def _split(language: Regular) -> _Bounded:
    """For a language that spans the whole text."""
    if language.kind is Kind.INTERSECTION:
        split, lows, highs = zip(*map(_split, language.parts), strict=True)
        return intersection(*split), max(lows), min(highs)
    parts = list(language.parts) if language.kind is Kind.CONCAT else [language]
    sizes = list(map(widths, parts))
    least, most = 0, UNBOUNDED
    for at, part in enumerate(parts):
        if sizes[at] != (0, 0):
            break
        if part.kind is Kind.AHEAD:  # Nothing is before it, so it sees the whole text too.
            body, low, high = _split(part.parts[0])
            parts[at], least, most = ahead(body), max(least, low), min(most, high)
    varying = [at for at, (low, high) in enumerate(sizes) if low != high]
    if len(varying) == 1 and _counts_characters(counted := parts[varying[0]]):
        fixed = sum(low for low, high in sizes if low == high)
        low, high = counted.numbers
        if fixed + (low if high == UNBOUNDED else high) < UNBOUNDED:
            parts[varying[0]] = repeat(counted.parts[0])
            least, most = max(least, fixed + low), min(most, fixed + high)
    return concat(*parts), least, most


def _counts_characters(language: Regular) -> bool:
    if language.kind is not Kind.REPEAT or widths(language.parts[0]) != (1, 1):
        return False
    least, most = language.numbers
    return least > 1 or most != UNBOUNDED
