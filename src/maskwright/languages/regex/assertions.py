"""Anchors, word boundaries and lookaround, as regular languages.

Under an assertion the kernel has to search for the shortest way to finish a text, which it can
otherwise read off the tree. So each one is rewritten away where that keeps the same texts.
"""

from maskwright.languages.regex.classes import LINE_ENDS, WORD, Ranges, negate, ranges_of
from maskwright.languages.regex.measures import has_assertion, widths
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    EMPTY,
    Before,
    Kind,
    Regular,
    ahead,
    behind,
    chars,
    complement,
    concat,
    intersection,
    repeat,
    text,
    union,
)

START = behind(Before.START)
END = ahead(EMPTY)
LINE_START = behind(Before.START | Before.LINE_END)
LINE_END = ahead(union(EMPTY, concat(chars(LINE_ENDS), ANYTHING)))
# In Python and Rust only "\n" ends a line, and Python's `$` also matches before a last "\n".
NEWLINE_END = ahead(union(EMPTY, concat(text("\n"), ANYTHING)))
_LAST_NEWLINE = repeat(text("\n"), 0, 1)
PYTHON_END = ahead(_LAST_NEWLINE)
NOT_IN_EMPTY_TEXT = union(behind(~Before.START), ahead(concat(ANY_CHARACTER, ANYTHING)))

_BEFORE = {
    START: Before.START,
    chars(WORD): Before.WORD,
    chars(negate(WORD)): Before.LINE_END | Before.OTHER,
    chars(LINE_ENDS): Before.LINE_END,
}
_ANY_BEFORE = Before.START | Before.WORD | Before.LINE_END | Before.OTHER


def sequence(items: list[Regular]) -> Regular:
    """The items one after the other, of which there may be none."""
    return concat(*items) if items else EMPTY


def next_to(word: Ranges, wanted: bool) -> Regular:
    """The position before one of these characters if `wanted`, and else every other position."""
    if wanted:
        return ahead(concat(chars(word), ANYTHING))
    return ahead(union(EMPTY, concat(chars(negate(word)), ANYTHING)))


_AFTER_WORD, _AFTER_OTHER = behind(Before.WORD), behind(_ANY_BEFORE ^ Before.WORD)
_BEFORE_WORD, _BEFORE_OTHER = next_to(WORD, True), next_to(WORD, False)
BOUNDARY = union(concat(_AFTER_WORD, _BEFORE_OTHER), concat(_AFTER_OTHER, _BEFORE_WORD))
NO_BOUNDARY = union(concat(_AFTER_WORD, _BEFORE_WORD), concat(_AFTER_OTHER, _BEFORE_OTHER))


def lookahead(body: Regular, wanted: bool) -> Regular:
    """`(?=body)` if `wanted`, and else `(?!body)`."""
    rest = _open(body, -1, ANYTHING)
    return ahead(rest if wanted else complement(rest))


def lookbehind(items: list[Regular], body: Regular, wanted: bool) -> list[Regular] | None:
    """The items, then `(?<=body)` if `wanted` or else `(?<!body)`. None if that cannot be exact.

    The kernel remembers only what kind of character came last. Any other lookbehind becomes a
    condition on the items before it, which must cover all that it can see.
    """
    options = body.parts if body.kind is Kind.UNION else (body,)
    if all(option in _BEFORE for option in options):
        before = Before(0)
        for option in options:
            before |= _BEFORE[option]
        return [*items, behind(before if wanted else _ANY_BEFORE ^ before)]
    if has_assertion(body):
        return None
    reach, covered, start = widths(body)[1], 0, len(items)
    while covered < reach and start and not has_assertion(items[start - 1]):
        start -= 1
        covered += widths(items[start])[0]
    outside = [item for item in items[:start] if item.kind is not Kind.AHEAD]
    if covered < reach and outside[-1:] != [START]:
        # If the items match nothing, the lookbehind sees the character before them.
        seen, sought = one_character(outside[-1]) if outside else None, one_character(body)
        if (
            wanted
            or seen is None
            or sought is None
            or chars([*negate(sought), *seen]) != chars(negate(sought))
        ):
            return None
    ending = concat(ANYTHING, body)
    if body.kind is Kind.CHARS and not wanted:
        ending = repeat(concat(ANYTHING, chars(negate(ranges_of(body)))), 0, 1)
    elif not wanted:
        ending = complement(ending)
    return [*items[:start], intersection(sequence(items[start:]), ending)]


def one_character(language: Regular) -> Ranges | None:
    """Its characters, if it is a class, a single character, or a union of those."""
    if language.kind is Kind.CHARS:
        return ranges_of(language)
    if language.kind is Kind.TEXT and len(language.numbers) == 1:
        return [(language.numbers[0], language.numbers[0])]
    if language.kind is not Kind.UNION or None in (
        options := list(map(one_character, language.parts))
    ):
        return None
    return [span for ranges in options for span in ranges or ()]


def unicode_boundary(items: list[Regular], word: Ranges, wanted: bool) -> list[Regular] | None:
    """The items, then `\\b` if `wanted` or else `\\B`, for these word characters.

    The kernel remembers only whether the last character was an ASCII word character, so the items
    have to tell. None if they cannot.
    """
    last = items[-1] if items else ANYTHING
    while last.kind is Kind.REPEAT and last.numbers[0] > 0:
        last = last.parts[0]
    if last.kind is Kind.TEXT and last.numbers:
        last = chars([(last.numbers[-1], last.numbers[-1])])
    if last.kind is Kind.CHARS:
        for is_word, kind in ((True, word), (False, negate(word))):
            if chars([*kind, *ranges_of(last)]) == chars(kind):
                return [*items, next_to(word, is_word != wanted)]
    after_word, after_other = (lookbehind(items, chars(word), is_word) for is_word in (True, False))
    if after_word is None or after_other is None:
        return None
    either = union(
        concat(after_word[-1], next_to(word, not wanted)),
        concat(after_other[-1], next_to(word, wanted)),
    )
    return [*after_word[:-1], either]


def matched_whole(language: Regular) -> Regular:
    """The same language without the anchors at its ends."""
    return _open(_open(language, 0, EMPTY), -1, EMPTY) if has_assertion(language) else language


def searched(language: Regular) -> Regular:
    """The texts in which a search finds a match."""
    return _open(_open(language, 0, ANYTHING), -1, ANYTHING)


def _open(language: Regular, side: int, padding: Regular) -> Regular:
    """The language with `padding` between it and the text's start (`side` 0) or end (-1)."""
    anchor = END if side else START
    inward = 1 if side else -1
    items = _items(language)[::inward]
    while items:
        edge = items[-1]
        if edge == anchor:
            padding = EMPTY
            items.pop()
        elif side and edge == PYTHON_END:
            items[-1:] = [_LAST_NEWLINE] if padding is ANYTHING else []
            padding = EMPTY
            break
        elif edge.kind is Kind.CONCAT:
            items += items.pop().parts[::inward]
        elif edge.kind is Kind.UNION and _holds(edge, side, anchor):
            items[-1] = union(*[_open(option, side, padding) for option in edge.parts])
            return sequence(items[::inward])
        elif edge.kind is Kind.REPEAT and padding is ANYTHING:
            # The padding takes in every repetition but the required ones.
            least = items.pop().numbers[0]
            if least:
                items.append(edge.parts[0] if least == 1 else repeat(edge.parts[0], least, least))
                break
        else:
            break
    if padding is ANYTHING:
        items.append(ANYTHING)
    return sequence(items[::inward])


def _items(language: Regular) -> list[Regular]:
    if language.kind is Kind.CONCAT:
        return list(language.parts)
    return [] if language == EMPTY else [language]


def _holds(language: Regular, side: int, anchor: Regular) -> bool:
    """Whether an alternative has the anchor on that side."""
    if language.kind is Kind.CONCAT:
        return _holds(language.parts[side], side, anchor)
    if language.kind is Kind.UNION:
        return any(_holds(option, side, anchor) for option in language.parts)
    return language == anchor or (anchor is END and language == PYTHON_END)
