"""What a peer cannot enforce, and the search for the keyword that asked for it.

A program does not say where its nodes came from. So a refusal names the keywords that can cause
it, and the one at fault is found by leaving some out and translating again.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from maskwright.constraints import Constraint, JsonSchema, StructuralTag, json_text
from maskwright.constraints.kinds import schemas_in, with_data
from maskwright.constraints.schema import formats_in_tag
from maskwright.errors import ConstraintError


class Refusal(Exception):
    """`what` ends the sentence "the backend cannot enforce"; `keywords` may have asked for it."""

    def __init__(self, what: str, *keywords: str) -> None:
        super().__init__(what)
        self.what = what
        self.keywords = keywords


def too_large(limit: str, value: int) -> Refusal:
    """The refusal of a constraint whose translation goes past one of the `Limits`."""
    return Refusal(
        f"a constraint this costly (the limit {limit} is {value:,})",
        *("pattern", "format", "patternProperties", "propertyNames", "multipleOf"),
        *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
        *("dependentRequired", "dependencies", "not", "oneOf", "if", "excludes", "max_chars"),
    )


def locate(refusal: Refusal, constraint: Constraint, attempt: Callable[[Constraint], Any]) -> str:
    """The pointer to the first keyword with which `attempt` raises this refusal, or else ""."""
    if not isinstance(constraint, JsonSchema | StructuralTag):
        return ""
    candidates = [pointer for *_, pointer in _candidates(constraint, refusal.keywords)[1]]

    def is_refused_with(count: int) -> bool:
        try:
            attempt(_without(constraint, refusal.keywords, count))
        except Refusal as other:
            return other.what == refusal.what
        except ConstraintError:
            pass
        return False

    if not candidates or is_refused_with(0):
        return ""
    count = bisect_left(range(len(candidates)), True, lo=1, key=is_refused_with)
    return candidates[count - 1]


def _candidates(
    constraint: JsonSchema | StructuralTag, keywords: tuple[str, ...]
) -> tuple[Any, list[tuple[dict[str, Any], str, str]]]:
    """A copy of the data, and each use of the keywords in it: its holder, its word, its pointer."""
    data, schemas = schemas_in(constraint)
    holders = list(formats_in_tag(data)) if isinstance(constraint, StructuralTag) else []
    holders += [(node.data, node.pointer) for top in schemas for node in top.walk()]
    return data, [
        (holder, word, location + json_text.pointer(word))
        for holder, location in holders
        for word in holder
        if word in keywords
    ]


def _without(
    constraint: JsonSchema | StructuralTag, keywords: tuple[str, ...], kept: int
) -> Constraint:
    """The constraint with only the first few uses of the keywords."""
    data, uses = _candidates(constraint, keywords)
    for holder, word, _ in uses[kept:]:
        del holder[word]
    return with_data(constraint, data)
