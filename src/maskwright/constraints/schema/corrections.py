"""Corrects the mistakes in a schema that have only one sensible meaning, such as "type": "str"."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from maskwright.constraints.json_text import describe, pointer
from maskwright.constraints.schema.envelopes import stray_properties, unwrap
from maskwright.constraints.schema.keywords import ASSERTIONS, KEYWORDS, Holds, parts
from maskwright.constraints.schema.nodes import SchemaNode
from maskwright.errors import ConstraintError

Report = Callable[[str, str], object]
"""Takes the pointer of a mistake, and how it was read."""

_TYPE_NAMES = {
    "object": "dict map mapping hashmap",
    "array": "list tuple set arraylist",
    "number": "float double decimal",
    "integer": "int long short int32 int64",
    "string": "str text char",
    "boolean": "bool",
    "null": "none nonetype",
}
_TYPES = {name: kind for kind, names in _TYPE_NAMES.items() for name in (kind, *names.split())}
_FLAGS = {"true": True, "false": False}
_NUMERAL = re.compile(r"\s*[-+]?([0-9]{1,30})?(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?\s*")
_NOT_NULLED_BY_TYPE = {"$ref", "const", "allOf", "anyOf", "oneOf", "not"}


def correct(schema: Any, report: Report) -> None:
    """Changes the schema in place."""
    if isinstance(schema, dict):
        _correct_top(schema, report)
    nullable = []
    for node in SchemaNode(schema).walk():
        for word in [word for word in node.data if word in ASSERTIONS]:
            _correct_keyword(node, word, report)
        _correct_parts(node, report)
        if "enum" in node.data:
            _correct_enum(node, report)
        if node.data.get("nullable") is True:
            nullable.append(node)
    for node in nullable:  # This comes last, as it can move a subschema from its pointer.
        report(node.pointer + "/nullable", "this was read as allowing null")
        _allow_null(node.data, may_move=node.data is not schema)


def _correct_top(schema: dict[str, Any], report: Report) -> None:
    with suppress(ConstraintError):  # What is unclear is left for the compiler to name.
        if isinstance(inner := unwrap(schema), dict) and inner is not schema:
            report("", "this envelope was read as the schema in it")
            schema.clear()
            schema.update(inner)
    for key in stray_properties(schema):
        report(pointer(key), "this was read as a property")
        schema.setdefault("properties", {})[key] = schema.pop(key)


def _correct_keyword(node: SchemaNode, word: str, report: Report) -> None:
    keyword, value = KEYWORDS[word], node.data[word]
    if keyword.holds is Holds.DATA or (word == "type" and str(value) in _TYPE_NAMES):
        return
    if value is None:
        report(node.pointer + pointer(word), "null was read as if the keyword were absent")
        del node.data[word]
    elif word == "required" and isinstance(flag := _flag(value), bool):
        meaning = f"the property is {'required' if flag else 'optional'}"
        report(node.pointer + "/required", f"{describe(value)} was read as saying that {meaning}")
        del node.data[word]
    elif (meant := _meant(word, keyword.holds, value)) != value:
        shown = "a list of it" if meant == [value] else json.dumps(meant, default=str)
        report(node.pointer + pointer(word), f"{describe(value)} was read as {shown}")
        node.data[word] = meant


def _meant(word: str, holds: Holds, value: Any) -> Any:
    if word == "type":
        if not isinstance(value, list):
            return _TYPES.get(str(value).lower(), value)
        kinds = [_meant(word, holds, kind) for kind in value]
        return [kind for at, kind in enumerate(kinds) if kind not in kinds[:at]]
    if holds is Holds.NUMBER and isinstance(value, str):
        if (found := _NUMERAL.fullmatch(value)) and (found[1] or found[2]):
            return float(value) if found[2] or found[3] else int(value)
        return _flag(value) if word.startswith("exclusive") else value
    if holds is Holds.FLAG:
        return _flag(value)
    if holds is Holds.NAMED_SCHEMAS and value == []:
        return {}
    is_one_of_many = (
        (holds is Holds.SCHEMAS and isinstance(value, dict))
        or (word == "required" and isinstance(value, str))
        or (word == "enum" and not isinstance(value, list | dict) and "," not in str(value))
    )
    return [value] if is_one_of_many else value


def _flag(value: Any) -> Any:
    return _FLAGS.get(value.lower(), value) if isinstance(value, str) else value


def _correct_parts(node: SchemaNode, report: Report) -> None:
    """Reads a word that stands for a subschema, and lists properties that require themselves."""
    for steps, part in parts(node.data):
        if isinstance(part, str) and part.lower() in (*_TYPES, *_FLAGS):
            meant = {"type": _TYPES[part.lower()]} if part.lower() in _TYPES else _flag(part)
            holder = node.data if len(steps) == 1 else node.data[steps[0]]
            holder[steps[-1]] = meant
            report(node.pointer + pointer(*steps), f'"{part}" was read as {json.dumps(meant)}')
        elif steps[0] == "properties" and isinstance(part, dict):
            listed = node.data.get("required", [])
            is_flagged = _flag(part.get("required")) is True  # As in draft 3.
            if is_flagged and isinstance(listed, list) and steps[1] not in listed:
                node.data["required"] = [*listed, steps[1]]


def _correct_enum(node: SchemaNode, report: Report) -> None:
    """An `enum` of strings under another type would leave no value, and so lose its key."""
    data = node.data
    values, kind = data.get("enum"), data.get("type")
    if not isinstance(values, list) or not values or not isinstance(kind, str):
        return
    are_texts = [isinstance(value, str) for value in values]
    items = data.get("items", {})
    if kind == "array" and all(are_texts) and isinstance(items, dict):
        report(node.pointer + "/enum", "this was read as the values of the items")
        data["items"] = {"enum": data.pop("enum")} | items
    elif not any(are_texts) if kind == "string" else all(are_texts) and kind in _TYPE_NAMES:
        report(node.pointer + "/type", 'no value of "enum" has this type, so it was left out')
        del data["type"]


def _allow_null(data: dict[str, Any], *, may_move: bool) -> None:
    """OpenAPI's `nullable`. The keywords stay in place where they can, so that `$ref`s hold."""
    del data["nullable"]
    if may_move and data.keys() & _NOT_NULLED_BY_TYPE:
        inner = dict(data)
        data.clear()
        data["anyOf"] = [inner, {"type": "null"}]
        return
    if isinstance(kinds := data.get("type"), str | list) and "null" not in kinds:
        data["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
    if isinstance(values := data.get("enum"), list) and None not in values:
        data["enum"] = [*values, None]
