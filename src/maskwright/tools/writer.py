"""Writes a call's arguments in a `Style`, as the family's chat template would."""

import json
from typing import Any

from maskwright.languages.tags.patterns import pattern, written
from maskwright.languages.tags.styled_strings import quoted
from maskwright.languages.tags.styles import JSON, Style

_KINDS = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}


def write_arguments(arguments: str, style: Style) -> str:
    """The object whose JSON text is `arguments`."""
    return arguments if style == JSON else _object(json.loads(arguments), style)


def _object(members: dict[str, Any], style: Style) -> str:
    parts = []
    for key, value in members.items():
        spelled = _string(key, style) if style.quoted_keys else style.spell_key(key)
        parts.append(_element(style.key, value, style.end, spelled, style))
    return style.brackets[0] + style.separator.join(parts) + style.brackets[1]


def _array(items: list[Any], style: Style) -> str:
    head, end = style.item
    text = style.separator.join(_element(head, item, end, "", style) for item in items)
    return f"[{text}]" if style.quotes else text


def _element(head: str, value: Any, end: str, key: str, style: Style) -> str:
    kind = _KINDS.get(type(value), "number")
    label = next((label for other, label in style.types if other == kind), "")
    before = written(pattern(head, key=key, type=label), style.spacing)
    after = written(pattern(end, key=key)) + style.spacing
    return before + style.padding + _value(value, style) + style.padding + after


def _value(value: Any, style: Style) -> str:
    match value:
        case str():
            return _string(value, style)
        case dict():
            return _object(value, style.inner)
        case list():
            return _array(value, style.inner)
        case True | False | None:
            return style.words[(True, False, None).index(value)]
    return json.dumps(value)


def _string(value: str, style: Style) -> str:
    if any(style.wrapper) and not set(value).isdisjoint("<&\n"):
        return value.join(style.wrapper)
    quote = style.quotes[0] if style.quotes else ""
    return quoted(value, quote) if style.escapes else quote + value + quote
