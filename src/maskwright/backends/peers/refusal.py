"""What a peer cannot enforce, and the search for the keyword that asked for it.

A program does not say where its nodes came from. So a refusal names the keywords that can cause
it, and the one at fault is found by leaving some out and translating again.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

from maskwright.constraints import Constraint, JsonSchema, StructuralTag, json_text
from maskwright.errors import ConstraintError

_NAMES_TO_SCHEMAS = frozenset(
    ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
)
_DATA = frozenset(("const", "enum", "default", "examples", "dependentRequired"))

_Path = tuple[str | int, ...]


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
    candidates = list(_candidates(json_text.loads(constraint.text), (), refusal.keywords))

    def is_refused_with(count: int) -> bool:
        try:
            attempt(_without(constraint, candidates[count:]))
        except Refusal as other:
            return other.what == refusal.what
        except ConstraintError:
            pass
        return False

    if not candidates or is_refused_with(0):
        return ""
    count = bisect_left(range(len(candidates)), True, lo=1, key=is_refused_with)
    return json_text.pointer(*candidates[count - 1])


def _candidates(data: Any, path: _Path, keywords: tuple[str, ...]) -> Iterator[_Path]:
    """The places of these keywords, each before those inside it."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _candidates(item, (*path, index), keywords)
    elif isinstance(data, dict):
        for key, value in data.items():
            if key in keywords:
                yield (*path, key)
            if key in _NAMES_TO_SCHEMAS and isinstance(value, dict):
                for name, schema in value.items():
                    yield from _candidates(schema, (*path, key, name), keywords)
            elif key not in _DATA:
                yield from _candidates(value, (*path, key), keywords)


def _without(constraint: JsonSchema | StructuralTag, paths: list[_Path]) -> Constraint:
    data = json_text.loads(constraint.text)
    for *steps, last in reversed(paths):
        holder = data
        for step in steps:
            holder = holder[step]
        del holder[last]
    return type(constraint)(
        data,
        key_order=constraint.key_order,
        whitespace=constraint.whitespace,
        extra_keys=constraint.extra_keys,
        quote_from=constraint.quote_from,
    )
