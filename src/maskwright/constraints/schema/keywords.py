"""The drafts of JSON Schema, and the one table of their keywords."""

import re
from enum import Enum, Flag, IntEnum, auto
from functools import cache
from typing import Any, NamedTuple

from maskwright.constraints.options import ENGINE_KEYWORD, QUOTE_KEYWORD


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
ANNOTATION = 0


class Holds(Enum):
    """What a keyword's value is."""

    SCHEMA = auto()
    SCHEMAS = auto()
    SCHEMA_OR_SCHEMAS = auto()
    NAMED_SCHEMAS = auto()
    NUMBER = auto()
    FLAG = auto()
    DATA = auto()
    """Any JSON value, null included, which is no schema even if it looks like one."""
    OTHER = auto()


class About(Flag):
    """What the subschemas under a keyword describe."""

    VALUE = auto()
    """The same value, as under `allOf` or `then`."""
    CONDITION = auto()
    """The same value, which need not fit them: `not` and `if`."""
    ITEMS = auto()
    MEMBERS = auto()
    KEYS = auto()
    OTHER = auto()
    """Nothing by standing there, as under `$defs`."""
    ANY = VALUE | CONDITION | ITEMS | MEMBERS | KEYS | OTHER


class Keyword(NamedTuple):
    """`since` is the first draft that has it. `about` is None unless it holds subschemas."""

    since: Draft
    group: int
    holds: Holds
    about: About | None


_FLAGS = "deprecated readOnly writeOnly"
_CONTENT = "contentEncoding contentMediaType"
_ROWS = (
    (4, TYPE, Holds.OTHER, None, "type"),
    (4, ENUM, Holds.OTHER, None, "enum"),
    (6, ENUM, Holds.DATA, None, "const"),
    (4, NUMBER, Holds.NUMBER, None, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
    (4, STRING, Holds.NUMBER, None, "minLength maxLength"),
    (4, STRING, Holds.OTHER, None, f"pattern {QUOTE_KEYWORD}"),
    (4, FORMAT, Holds.OTHER, None, "format"),
    (4, ARRAY, Holds.SCHEMA_OR_SCHEMAS, About.ITEMS, "items"),
    (2020, ARRAY, Holds.SCHEMAS, About.ITEMS, "prefixItems"),
    (4, ARRAY, Holds.SCHEMA, About.ITEMS, "additionalItems"),
    (6, ARRAY, Holds.SCHEMA, About.ITEMS, "contains"),
    (2019, LOGIC, Holds.SCHEMA, About.ITEMS, "unevaluatedItems"),
    (4, ARRAY, Holds.NUMBER, None, "minItems maxItems"),
    (2019, ARRAY, Holds.NUMBER, None, "minContains maxContains"),
    (4, ARRAY, Holds.FLAG, None, "uniqueItems"),
    (4, OBJECT, Holds.NAMED_SCHEMAS, About.MEMBERS, "properties patternProperties"),
    (4, OBJECT, Holds.SCHEMA, About.MEMBERS, "additionalProperties"),
    (2019, LOGIC, Holds.SCHEMA, About.MEMBERS, "unevaluatedProperties"),
    (6, LOGIC, Holds.SCHEMA, About.KEYS, "propertyNames"),
    (4, OBJECT, Holds.OTHER, None, "required"),
    (4, OBJECT, Holds.NUMBER, None, "minProperties maxProperties"),
    (2019, OBJECT, Holds.OTHER, None, "dependentRequired"),
    (4, OBJECT | LOGIC, Holds.NAMED_SCHEMAS, About.VALUE, "dependencies"),
    (2019, OBJECT | LOGIC, Holds.NAMED_SCHEMAS, About.VALUE, "dependentSchemas"),
    (4, LOGIC, Holds.SCHEMAS, About.VALUE, "allOf anyOf oneOf"),
    (4, LOGIC, Holds.SCHEMA, About.CONDITION, "not"),
    (7, LOGIC, Holds.SCHEMA, About.CONDITION, "if"),
    (7, LOGIC, Holds.SCHEMA, About.VALUE, "then else"),
    (4, REF, Holds.OTHER, None, "$ref"),
    (2019, LOGIC, Holds.OTHER, None, "$recursiveRef"),
    (2020, LOGIC, Holds.OTHER, None, "$dynamicRef"),
    (4, ANNOTATION, Holds.NAMED_SCHEMAS, About.OTHER, "$defs definitions"),
    (4, ANNOTATION, Holds.SCHEMA, About.OTHER, "contentSchema"),
    (4, ANNOTATION, Holds.DATA, None, "default examples"),
    (4, ANNOTATION, Holds.OTHER, None, f"title description $comment {_FLAGS} {_CONTENT}"),
    (4, ANNOTATION, Holds.OTHER, None, "$schema $vocabulary $anchor $dynamicAnchor"),
    (4, ANNOTATION, Holds.OTHER, None, f"$recursiveAnchor {ENGINE_KEYWORD}"),
)

KEYWORDS = {
    word: Keyword(Draft(since), group, holds, about)
    for since, group, holds, about, words in _ROWS
    for word in words.split()
}

ASSERTIONS = frozenset(word for word, keyword in KEYWORDS.items() if keyword.group)
"""The keywords that constrain a value in some draft."""

ANNOTATIONS = frozenset(KEYWORDS.keys() - ASSERTIONS)

NOTES = ANNOTATIONS - {"$schema", ENGINE_KEYWORD}
"""The annotations that do not change how the keywords beside them are read."""


def id_keywords(draft: Draft) -> tuple[str, ...]:
    """The keywords that give a subschema a URI."""
    return (
        ("id",) if draft is Draft.FOUR else ("$id", "id") if draft is Draft.UNSTATED else ("$id",)
    )


GROUPS = {
    draft: dict.fromkeys(["id", "$id"], ANNOTATION)
    | dict.fromkeys(id_keywords(draft), ID)
    | {word: keyword.group for word, keyword in KEYWORDS.items() if keyword.since <= draft}
    for draft in Draft
}
"""For each draft, the group of each of its keywords."""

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


def parts(
    data: dict[str, Any], about: About = About.ANY
) -> list[tuple[tuple[str | int, ...], Any]]:
    """What stands where a schema's keywords hold subschemas, each with the steps that lead to it.

    Nothing is checked, so a part may be something other than a schema.
    """
    holders = _HOLDERS if about is About.ANY else _holders(about)
    found: list[tuple[tuple[str | int, ...], Any]] = []
    if holders.keys().isdisjoint(data):
        return found
    for word, value in data.items():
        if (holds := holders.get(word)) is None:
            continue
        if holds is Holds.NAMED_SCHEMAS:
            if isinstance(value, dict):
                found += [((word, name), part) for name, part in value.items()]
        elif isinstance(value, list) and holds is not Holds.SCHEMA:
            found += [((word, at), part) for at, part in enumerate(value)]
        elif holds is not Holds.SCHEMAS:
            found.append(((word,), value))
    return found


@cache
def _holders(about: About) -> dict[str, Holds]:
    return {word: row.holds for word, row in KEYWORDS.items() if row.about and row.about in about}


_HOLDERS = _holders(About.ANY)
