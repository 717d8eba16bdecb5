"""What to say about a word in a schema that is no keyword of its draft."""

from functools import cache, lru_cache

from maskwright.constraints.options import ENGINE_KEYWORD, OPTIONS_KEYWORD
from maskwright.constraints.schema.keywords import ASSERTIONS


def warning_for(word: str) -> str | None:
    """A warning about a word that is no keyword of the draft, if it looks meant as one."""
    if word in ASSERTIONS:
        return f'"{word}" is ignored, as the draft that "$schema" names does not have it'
    if word == "nullable":
        return '"nullable" is ignored, as it is not JSON Schema: add "null" to "type" instead'
    meant = _near_miss(word) if len(word) < 32 and word.isascii() else None
    return f'unknown keyword "{word}" is ignored (did you mean "{meant}"?)' if meant else None


@lru_cache(maxsize=1024)
def _near_miss(word: str) -> str | None:
    """The keyword that differs in case, in punctuation, or by one slip of the hand."""
    plain = _plain(word)
    exact, shortened = _spellings()
    if plain in exact:
        return exact[plain]
    if plain in shortened:
        return shortened[plain]
    for shorter in _deletions(plain):
        if len(shorter) > 3 and shorter in exact:
            return exact[shorter]
        if len(shorter) > 5 and shorter in shortened:
            return shortened[shorter]
    return None


@cache
def _spellings() -> tuple[dict[str, str], dict[str, str]]:
    exact = {_plain(word): word for word in sorted([*ASSERTIONS, OPTIONS_KEYWORD, ENGINE_KEYWORD])}
    shortened = {
        short: word
        for plain, word in exact.items()
        if len(plain) > 5
        for short in _deletions(plain)
    }
    return exact, shortened | {"item": "items", "typ": "type", "tpye": "type"}


def _plain(word: str) -> str:
    return word.lower().strip(" :$").replace("_", "").replace("-", "")


def _deletions(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(len(word))]
