"""What can be told about a regular language from its tree alone."""

from maskwright.program.regular import UNBOUNDED, Before, Kind, Regular

ASSERTIONS = 1 << Kind.AHEAD | 1 << Kind.BEHIND
"""Their bits in `Regular.kinds`."""


def has_assertion(language: Regular) -> bool:
    """Whether it looks at the text around a position."""
    return bool(language.kinds & ASSERTIONS)


def matches_empty(language: Regular) -> bool:
    """Whether the empty text, with nothing around it, is in the language."""
    match language.kind:
        case Kind.CHARS | Kind.EXCERPTS:
            return False
        case Kind.TEXT:
            return not language.numbers
        case Kind.UNION:
            return any(map(matches_empty, language.parts))
        case Kind.COMPLEMENT:
            return not matches_empty(language.parts[0])
        case Kind.REPEAT if language.numbers[0] == 0:
            return True
        case Kind.BEHIND:
            return bool(language.numbers[0] & Before.START)
        case _:
            return all(map(matches_empty, language.parts))


def widths(language: Regular) -> tuple[int, int]:
    """Bounds on the length of its texts. They may be loose."""
    match language.kind:
        case Kind.CHARS:
            return 1, 1
        case Kind.TEXT:
            return len(language.numbers), len(language.numbers)
        case Kind.AHEAD | Kind.BEHIND:
            return 0, 0
        case Kind.COMPLEMENT:
            return 0, UNBOUNDED
        case Kind.EXCERPTS:
            return 1, UNBOUNDED
    lows, highs = zip(*map(widths, language.parts), strict=True)
    match language.kind:
        case Kind.CONCAT:
            low, high = sum(lows), sum(highs)
        case Kind.UNION:
            low, high = min(lows), max(highs)
        case Kind.INTERSECTION:
            low, high = max(lows), min(highs)
        case _:
            low, high = lows[0] * language.numbers[0], highs[0] * language.numbers[1]
    return min(low, UNBOUNDED - 1), min(high, UNBOUNDED)


def surely_has_text(language: Regular) -> bool:
    """True only if the language is not empty. False leaves the question to the solver."""
    numbers = language.numbers
    match language.kind:
        case Kind.CHARS:
            return bool(numbers) and (numbers[0] < 0xD800 or numbers[-1] >= 0xE000)
        case Kind.TEXT:
            return not any(0xD800 <= point < 0xE000 for point in numbers)
        case Kind.UNION:
            return any(map(surely_has_text, language.parts))
        case Kind.CONCAT:
            return all(map(surely_has_text, language.parts))
        case Kind.REPEAT:
            return numbers[0] == 0 or surely_has_text(language.parts[0])
        case Kind.COMPLEMENT:
            return matches_empty(language) and not has_assertion(language)
    return False
