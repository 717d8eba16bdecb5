"""The excerpts of a text: quotes for JSON strings, and the substring forms of grammars.

These functions only decide where an excerpt may start and end. `regular.excerpts` does the rest.
"""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from weakref import WeakValueDictionary

from maskwright.languages.budget import Budget
from maskwright.program.regular import EMPTY, NOTHING, Regular, excerpts, union

_CHARACTERS_PER_STEP = 8

# Scripts that are written without spaces between words. The class SA is Thai, Lao, Khmer, Myanmar
# and their relatives. The last four are the marks that both kinds of kana share.
_UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{Javanese}\p{Balinese}"
    r"\p{Line_Break=SA}\u30fc\uff70\uff9e\uff9f"
)
# A word, or else one character with its accents and modifiers (a grapheme cluster).
_QUOTE_UNIT = rf"(?V1)[\w--[{_UNSPACED}]]+|(?!\s)\X"
_ASCII_QUOTE_UNIT = re.compile(r"\w+|\S", re.ASCII)
_WORD, _SPACE = r"\p{Alphabetic}\p{N}_", r"\p{White_Space}"
_SAME_KIND = f"[{_WORD}]+|{_SPACE}+|[^{_WORD}{_SPACE}]+"

_Key = str | tuple[str, ...]
# Fields that quote one text get one node, and so one automaton. An entry goes with its last user.
_in_use: WeakValueDictionary[_Key, Regular] = WeakValueDictionary()


def quotes(text: str, budget: Budget) -> Regular:
    """The excerpts that are not empty, cut no word, and have no whitespace at either end.

    In a script without spaces, every character is a word. A blank text gives `NOTHING`.
    """
    budget.spend_once(text, len(text) // _CHARACTERS_PER_STEP)
    return _shared(text, lambda: excerpts(text, quote_units(text)))


def substrings(chunks: Sequence[str], budget: Budget) -> Regular:
    """Any number of consecutive chunks, even none. A string's chunks are its characters."""
    kept = tuple(filter(None, chunks))
    text = "".join(kept)
    budget.spend_once(text, len(text) // _CHARACTERS_PER_STEP)
    if not text:
        return EMPTY
    cuts = accumulate(map(len, kept), initial=0)
    return union(EMPTY, _shared(kept, lambda: excerpts(text, list(pairwise(cuts)))))


def word_chunks(text: str) -> list[str]:
    """The chunks of llguidance's `substring_words`: runs of word characters, spaces or others."""
    import regex

    return regex.findall(_SAME_KIND, text)


def _shared(key: _Key, build: Callable[[], Regular]) -> Regular:
    if (known := _in_use.get(key)) is not None:
        return known
    if (language := build()) is not NOTHING:
        _in_use[key] = language
    return language


def quote_units(text: str) -> list[tuple[int, int]]:
    """The start and end of each word or mark. An excerpt starts and ends with one."""
    if text.isascii():
        return [unit.span() for unit in _ASCII_QUOTE_UNIT.finditer(text)]
    import regex  # The standard library knows no scripts.

    return [unit.span() for unit in regex.finditer(_QUOTE_UNIT, text)]
