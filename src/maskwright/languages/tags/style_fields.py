"""Reads the `style` of a `json_schema` format: a name, or the fields of a `Style`."""

import json
from dataclasses import fields
from typing import Any

from maskwright.languages.tags.fields import Field, suggestion
from maskwright.languages.tags.patterns import SPACE, literal_start, placeholders
from maskwright.languages.tags.styles import ENTITIES, KINDS, STYLES, Style

_LONGEST_TEXT = 200
_LENGTHS = {"brackets": 2, "item": 2, "wrapper": 2, "words": 3}


def read_style(field: Field) -> Style:
    """Raises `ConstraintError` for a style that is unknown, or in which nothing could be read."""
    if not isinstance(field.value, dict):
        if field.text() not in STYLES:
            hint = suggestion(field.value, STYLES)
            raise field.unsupported(f"unknown style {json.dumps(field.value)}{hint}")
        return STYLES[field.value]
    names = [member.name for member in fields(Style)]
    field.only(names)
    given = [name for name in names if name == "key" or field.value.get(name) is not None]
    style = Style(**{name: _value(name, field.get(name)) for name in given})
    if fault := fault_in(style):
        raise field.error(fault)
    return style


def _value(name: str, field: Field) -> Any:
    match name:
        case "escapes" | "loose_quotes" | "quoted_keys":
            return field.flag()
        case "types":
            return tuple(_texts(pair, 2) for pair in field.items())
        case "brackets" | "item" | "words" | "quotes" | "wrapper":
            return _texts(field, _LENGTHS.get(name))
    return _text(field)


def _texts(field: Field, count: int | None) -> tuple[str, ...]:
    if count is not None and len(field.items()) != count:
        raise field.error(f"expected a list of {count} strings")
    return tuple(map(_text, field.items()))


def _text(field: Field) -> str:
    if len(field.text()) > _LONGEST_TEXT:
        raise field.error(f"a text of a style has up to {_LONGEST_TEXT} characters")
    return field.text()


def fault_in(style: Style) -> str | None:
    """Why no constraint and parser follow from the style, or None if they do."""
    typed = {"type"} if style.types else set()
    is_markup = not style.quotes
    plain = (style.separator, style.padding, *style.brackets, *style.quotes, *style.words)
    plain += style.wrapper
    rules = {
        '"key" has {key} once, then {type} once if there are "types", and no other placeholder '
        "but {gap}": placeholders(style.key) - {"gap"} == {"key", *typed}
        and style.key.count("{key}") == 1
        and style.key.partition("{key}")[2].count("{type}") == len(typed),
        'a style has either an "end" or "quotes"': is_markup == bool(style.end),
        '"key" and "end" of markup begin with a literal text': not is_markup
        or all(literal_start(text)[:1].strip(SPACE) for text in (style.key, style.end)),
        '"end" has no placeholder but {key}': placeholders(style.end) <= {"key"},
        'only "key", "end" and "item" have placeholders': not any(map(placeholders, plain)),
        'a style with "quotes" has a "separator", and no "types"': is_markup
        or bool(style.separator.strip(SPACE) and not style.types),
        'markup has no "separator", "brackets" or "quoted_keys"': not is_markup
        or not (style.separator or any(style.brackets) or style.quoted_keys),
        "a quote or a word is not empty": all((*style.quotes, *style.words)),
        'with "escapes", the quotes are " and \'': not style.escapes
        or set(style.quotes) <= {'"', "'"},
        '"loose_quotes" are for "escapes" without "quoted_keys"': not style.loose_quotes
        or (style.escapes and not style.quoted_keys),
        'a "wrapper" has two texts, and is for markup without "padding"': not any(style.wrapper)
        or (all(style.wrapper) and is_markup and not style.padding),
        '"spacing" and "padding" are whitespace': not (style.spacing + style.padding).strip(SPACE),
        '"types" has a label for each kind of value': not style.types
        or {kind for kind, _ in style.types} == set(KINDS),
        f'"entities" are among {" ".join(ENTITIES)}': set(style.entities) <= set(ENTITIES),
        '"nested" is "json", "python" or "same"': style.nested in ("json", "python", "same"),
        'a style that nests has "brackets", or else an "item"': style.nested != "same"
        or all(map(literal_start, style.item if is_markup else style.brackets)),
        '"item" begins with {type} where "key" has it, and has no other placeholder': not any(
            style.item
        )
        or (placeholders(style.item[0]) == typed and not placeholders(style.item[1])),
    }
    return next((f"in a style, {rule}" for rule, holds in rules.items() if not holds), None)
