"""The drafts, the keywords of each, and what to say about a word that is none of them."""

import re
from enum import IntEnum
from functools import cache, lru_cache

from maskwright.constraints.options import ENGINE_KEYWORD, OPTIONS_KEYWORD, QUOTE_KEYWORD


class Draft(IntEnum):
    """A version of JSON Schema. `UNSTATED` is 2020-12 that also takes `id` for `$id`."""

    FOUR = 4
    SIX = 6
    SEVEN = 7
    OF_2019 = 2019
    OF_2020 = 2020
    UNSTATED = 2021


# The groups of keywords, as plain bits: they are tested for every subschema.
TYPE, ENUM, NUMBER, STRING, FORMAT, ARRAY, OBJECT, LOGIC, REF, ID = (1 << bit for bit in range(10))

ANNOTATIONS = frozenset(
    "$schema $comment $defs $anchor $dynamicAnchor $recursiveAnchor $vocabulary definitions title "
    "description default examples deprecated readOnly writeOnly contentEncoding contentMediaType "
    f"contentSchema {ENGINE_KEYWORD}".split()
)

_INTRODUCED = (
    (Draft.FOUR, TYPE, "type"),
    (Draft.FOUR, ENUM, "enum"),
    (Draft.FOUR, NUMBER, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
    (Draft.FOUR, STRING, f"minLength maxLength pattern {QUOTE_KEYWORD}"),
    (Draft.FOUR, FORMAT, "format"),
    (Draft.FOUR, ARRAY, "items additionalItems minItems maxItems uniqueItems"),
    (Draft.FOUR, OBJECT, "properties patternProperties additionalProperties required"),
    (Draft.FOUR, OBJECT, "minProperties maxProperties"),
    (Draft.FOUR, OBJECT | LOGIC, "dependencies"),
    (Draft.FOUR, LOGIC, "allOf anyOf oneOf not"),
    (Draft.FOUR, REF, "$ref"),
    (Draft.SIX, ENUM, "const"),
    (Draft.SIX, ARRAY, "contains"),
    (Draft.SIX, LOGIC, "propertyNames"),
    (Draft.SEVEN, LOGIC, "if then else"),
    (Draft.OF_2019, ARRAY, "minContains maxContains"),
    (Draft.OF_2019, OBJECT, "dependentRequired"),
    (Draft.OF_2019, OBJECT | LOGIC, "dependentSchemas"),
    (Draft.OF_2019, LOGIC, "unevaluatedProperties unevaluatedItems $recursiveRef"),
    (Draft.OF_2020, ARRAY, "prefixItems"),
    (Draft.OF_2020, LOGIC, "$dynamicRef"),
)

ASSERTIONS = frozenset(word for _, _, words in _INTRODUCED for word in words.split())
"""The keywords that constrain a value in some draft."""


def id_keywords(draft: Draft) -> tuple[str, ...]:
    """The keywords that give a subschema a URI."""
    return (
        ("id",) if draft is Draft.FOUR else ("$id", "id") if draft is Draft.UNSTATED else ("$id",)
    )


GROUPS = {
    draft: dict.fromkeys([*ANNOTATIONS, "id", "$id"], 0)
    | dict.fromkeys(id_keywords(draft), ID)
    | {word: bit for since, bit, words in _INTRODUCED if since <= draft for word in words.split()}
    for draft in Draft
}
"""For each draft, the group of each of its keywords. That of an annotation is 0."""

_META_SCHEMA = re.compile(
    r"https?://json-schema\.org/(?:draft-0(\d)/|draft/(\d{4})-\d\d/)?[\w-]+#?"
)


USUAL_META_SCHEMAS = frozenset(
    f"{scheme}://json-schema.org/{draft}schema{end}"
    for scheme in ("http", "https")
    for draft in ("", "draft-04/", "draft-06/", "draft-07/", "draft/2019-09/", "draft/2020-12/")
    for end in ("", "#")
)
"""Values of `$schema` that need neither a warning nor a refusal."""


def draft_number(uri: str) -> int | None:
    """The draft that a `$schema` names, known to us or not. None if it is no official one."""
    found = _META_SCHEMA.fullmatch(uri)
    return None if found is None else int(found[1] or found[2] or Draft.UNSTATED)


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
