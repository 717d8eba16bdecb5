"""Where a string without escapes ends, and what it therefore cannot hold.

The constraint and the parser both take the end of such a string from `boundaries`.
"""

import re
from collections.abc import Sequence

from maskwright.languages.regex.classes import negate
from maskwright.languages.tags.patterns import (
    GAP,
    Pattern,
    Wildcard,
    language,
    literal_start,
    pattern,
)
from maskwright.languages.tags.styles import Style
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    UNBOUNDED,
    Regular,
    chars,
    complement,
    concat,
    repeat,
    text,
    union,
)

_STEM = 6
"""So many characters of an opening tag, such as `<param`, are taken to start the next member."""

NEXT_KEY = Wildcard(r"""[^"'=:,()\x00-\x1f]""", 1, UNBOUNDED)
"""Where no bracket closes the arguments, a quote ends a string only before such a key."""

_PLAIN_TAG = re.compile(r"</(\w+)>")
_NAMESPACE = re.compile(r"</?[^\x00-\x7f]|</?\W*\w+\W")


def boundaries(style: Style, closer: str, followed_by: Sequence[str] | None) -> list[Pattern]:
    """The patterns at which a string ends. Each begins with `closer`, its quote or the style's end.

    `followed_by` lists the texts that can come after all the arguments. Where that is known, the
    closer ends a string only before what can follow a member. Anywhere else, the string holds it.
    """
    if "{key}" in style.end:  # Any key can name a tag, so a string holds the start of none.
        closing, opening = literal_start(style.end), literal_start(style.key)
        return [(opening,)] if closing.startswith(opening) else [(closing,), (opening,)]
    if followed_by is None:
        return [(closer,)]
    follows: list[Pattern]
    if not style.quotes:
        follows = [(text,) for text in (*_openers(style), *followed_by)]
        follows += [(style.end,), (style.item[1],)] if style.nested == "same" else []
    elif style.brackets[1]:
        follows = [(style.separator.strip(),), (style.brackets[1],), ("]",)]
        follows += [pattern("{gap}" + style.key, key="")[1:2]] if style.quoted_keys else []
    else:
        next_key = pattern(f"{style.separator.strip()}{{gap}}{style.key}", key=NEXT_KEY)
        follows = [next_key[:-1] if next_key[-1] == GAP else next_key]
        follows += [(text,) for text in followed_by]
    return [(closer, GAP, *follow) for follow in dict.fromkeys(follows)]


def string_language(
    style: Style, closer: str, followed_by: Sequence[str] | None, excludes: Sequence[str]
) -> Regular:
    """The strings that can stand before the closer."""
    ends = boundaries(style, closer, followed_by)
    barred = [*map(language, ends), *map(text, excludes)]
    if not style.quotes and "{key}" not in style.end:
        barred += _misspelt_closers(style, followed_by or ())
    unfit = [concat(ANYTHING, union(*barred), ANYTHING)]
    if opener := style.wrapper[0]:  # A reader would take it off.
        unfit.append(concat(text(opener), ANYTHING))
    if any(isinstance(end[-1], str) and end[1:] and closer.startswith(end[-1]) for end in ends):
        # A string cannot end in the closer: with the real one after it, that would be a boundary.
        unfit.append(concat(ANYTHING, language((closer, GAP))))
    return complement(union(*unfit))


def rest_of_a_key(style: Style) -> Regular:
    """What an unpadded value is if the key was meant to go on, as in `<parameter=a>b>`."""
    stop = literal_start(style.key.partition("{key}")[2])
    return concat(repeat(_other_than("<" + style.padding)), text(stop + style.padding), ANYTHING)


def _openers(style: Style) -> list[str]:
    return [literal_start(opener)[:_STEM] for opener in (style.key, style.item[0]) if opener]


def _misspelt_closers(style: Style, followed_by: Sequence[str]) -> list[Regular]:
    """What a model writes when it means to end a string, and gets the marker wrong.

    If a string could hold that, it would swallow the members after it. Tags that real text has,
    such as `</param>` or `</parameters>`, are barred only before what can follow a member.
    """
    closer, gap = style.end, language((GAP,))
    name = repeat(_other_than("<> \t\r\n"))
    any_tag = concat(text("</"), name, repeat(text(">"), 0, 1))
    barred = [concat(any_tag, gap, text(literal_start(style.key)))]
    if plain := _PLAIN_TAG.fullmatch(closer):
        barred.append(concat(text("</"), _one_slip_from(plain[1])))
        similar = concat(text(closer[:5]), name, text(">"), gap)
        barred += [concat(similar, text(follow)) for follow in followed_by]
    elif namespace := _NAMESPACE.match(closer):
        # No text has a tag in the family's own namespace, so it is the closer or nothing.
        lengths = range(namespace.end(), len(closer))
        barred += [concat(text(closer[:at]), _other_than(closer[at])) for at in lengths]
    return barred


def _one_slip_from(name: str) -> Regular:
    """`name>` with a character left out, added or changed, or with two that change places."""
    slips = [concat(text(name), _other_than(">s"))]
    for at, letter in enumerate(name):
        before, after = name[:at], name[at + 1 :] + ">"
        slips.append(text(before + after))
        slips.append(concat(text(before), _other_than(letter), text(after)))
        slips.append(concat(text(before), ANY_CHARACTER, text(letter + after)))
        if after[0] != letter:
            slips.append(text(before + after[0] + letter + after[1:]))
    return union(*slips)


def _other_than(characters: str) -> Regular:
    return chars(negate((ord(character), ord(character)) for character in characters))
