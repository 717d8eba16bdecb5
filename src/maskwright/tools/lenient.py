"""Repairs the schema of a tool that is not `strict`.

Agents send dozens of third-party tools, and one sloppy schema should not fail the request. What has
only one sensible meaning is read that way. A keyword that still cannot be read is left out, so that
it admits any value. Every repair is reported.
"""

import copy
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

from maskwright.constraints import ExtraKeys, StructuralTag, json_text
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages import lower
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema import SchemaLowering
from maskwright.languages.tags.styles import JSON, Style
from maskwright.limits import Limits
from maskwright.program import Builder
from maskwright.tools.validator import without_quote_source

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

_TO_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_OF_SCHEMAS = ("allOf", "anyOf", "oneOf", "prefixItems", "items")
_SCHEMA = (
    *("items", "additionalItems", "additionalProperties", "contains", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties", "not", "if", "then", "else"),
)
_CONTAINING = {*_TO_SCHEMAS, *_OF_SCHEMAS, *_SCHEMA}
_HARD_IN_STYLES = ("uniqueItems", "contains", "minProperties")
_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}
_MOST_REMOVALS = 64
_LONGEST_REMEMBERED = 1 << 15
_DEEPEST_SHOWN = 64

Report = Callable[[str, str], object]


def repair(
    schema: Any,
    limits: Limits | None = None,
    location: str = "",
    extra_keys: ExtraKeys = "allow",
    style: Style = JSON,
) -> tuple[Any, list[str]]:
    """A schema for a tool's arguments that can be read, and a warning for each change.

    `location` is the schema's pointer. A schema that is past the limits is left to be refused.
    """
    try:
        text = json_text.dumps(schema)
    except ConstraintError:
        return schema, []
    # An agent sends the same tools every turn, and trying a schema costs as much as lowering it.
    run = _repaired if len(text) <= _LONGEST_REMEMBERED else _repaired.__wrapped__
    repaired, notes = run(text, limits or Limits(), extra_keys, style)
    warnings = [f"{location}{pointer}: {note}" for pointer, note in notes]
    return json_text.loads(repaired) if notes else schema, warnings


def tidied(schema: Any) -> Any:
    """The schema with only the mistakes corrected that have one meaning, to show to a model."""
    return _tidied(schema, "", lambda pointer, note: None, _DEEPEST_SHOWN)


@lru_cache(maxsize=1024)
def _repaired(
    text: str, limits: Limits, extra_keys: ExtraKeys, style: Style
) -> tuple[str, tuple[tuple[str, str], ...]]:
    if len(text) > limits.source_bytes:
        return text, ()
    notes: list[tuple[str, str]] = []
    schema = _tidied(json_text.loads(text), "", lambda *note: notes.append(note), limits.nesting)
    if not isinstance(schema, dict):
        return text, ()
    kinds = schema.get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        notes.append(("/type", "a tool's arguments are an object, so it was read as one"))
        schema["type"] = "object"

    budget = Budget(limits)
    for attempt in range(_MOST_REMOVALS + 1):
        try:
            trial = without_quote_source(json_text.dumps(schema | {"type": "object"}))
            SchemaLowering(Builder(), budget, []).lower(trial, extra_keys=extra_keys)
            break
        except LimitError:
            break
        except ConstraintError as error:
            pointer = error.location.partition(", ")[0]
            removed = _remove(schema, pointer) if attempt < _MOST_REMOVALS else None
            if removed is None:
                notes.append((pointer, f"{error.reason}; any arguments are allowed instead"))
                schema = dict(_ANY_ARGUMENTS)
                break
            notes.append((removed, f"{error.reason}; this part was left out, and admits any value"))
    if style != JSON:
        fault = partial(_fault_in_style, style=style, limits=limits, extra_keys=extra_keys)
        schema = _fitted_to_style(schema, fault, lambda *note: notes.append(note))
    return json_text.dumps(schema), tuple(notes)


def _fitted_to_style(
    schema: dict[str, Any], fault: Callable[[Any], str | None], report: Report
) -> dict[str, Any]:
    """The schema without the keywords that a style cannot enforce. `fault` tries a schema."""
    reason = fault(schema)
    for word in _HARD_IN_STYLES:
        if reason is None:
            return schema
        simpler = copy.deepcopy(schema)
        places = [at for at, part in subschemas(simpler) if part.pop(word, None) is not None]
        if places and (remaining := fault(simpler)) != reason:
            for at in places:
                report(f"{at}/{word}", f"{reason}; this keyword was left out")
            schema, reason = simpler, remaining
    if reason is None:
        return schema
    report("", f"{reason}; any arguments are allowed instead")
    return dict(_ANY_ARGUMENTS)


def _fault_in_style(schema: Any, style: Style, limits: Limits, extra_keys: ExtraKeys) -> str | None:
    data = without_quote_source(json_text.dumps(schema | {"type": "object"}))
    node = {"type": "json_schema", "json_schema": data, "style": style.as_data()}
    try:
        lower(StructuralTag({"format": node}, extra_keys=extra_keys), limits)
    except LimitError:
        return None  # Compiling refuses it, and names the limit.
    except ConstraintError as error:
        return error.reason
    return None


def subschemas(schema: Any, pointer: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """The schema and each one in it, with their pointers. The caller may change each in turn."""
    if not isinstance(schema, dict):
        return
    yield pointer, schema
    for word, value in schema.items():
        parts: Iterable[tuple[tuple[str, ...], Any]] = [((), value)] * (word in _SCHEMA)
        if word in _TO_SCHEMAS and isinstance(value, dict):
            parts = (((name,), part) for name, part in value.items())
        elif word in _OF_SCHEMAS and isinstance(value, list):
            parts = (((str(at),), part) for at, part in enumerate(value))
        for path, part in parts:
            yield from subschemas(part, pointer + json_text.pointer(word, *path))


def _tidied(schema: Any, pointer: str, report: Report, depth: int) -> Any:
    """A copy in which each mistake that has one meaning is corrected."""
    if isinstance(schema, str) and schema.lower() in _TYPES:
        report(pointer, f"{json.dumps(schema)} was read as a schema of that type")
        return {"type": _TYPES[schema.lower()]}
    if not isinstance(schema, Mapping) or depth < 0:
        return schema
    result: dict[str, Any] = {}
    for word, value in schema.items():
        here = pointer + json_text.pointer(word)
        if value is None and word in (*_CONTAINING, "required", "enum", "type"):
            report(here, "null was read as if the keyword were absent")
        elif word == "properties" and value == []:
            report(here, "[] was read as no properties")
            result[word] = {}
        elif word == "required" and isinstance(value, bool):
            meaning = "required" if value else "optional"
            report(here, f"{json.dumps(value)} was read as saying that the property is {meaning}")
        elif word == "required" and isinstance(value, str):
            report(here, "one name was read as a list of it")
            result[word] = [value]
        elif word == "type":
            result[word] = _tidied_type(value, here, report)
        elif word in _TO_SCHEMAS and isinstance(value, Mapping):
            result[word] = {
                name: _tidied(part, here + json_text.pointer(name), report, depth - 1)
                for name, part in value.items()
            }
        elif word in _OF_SCHEMAS and isinstance(value, list):
            parts = enumerate(value)
            result[word] = [_tidied(part, f"{here}/{at}", report, depth - 1) for at, part in parts]
        else:
            result[word] = _tidied(value, here, report, depth - 1) if word in _SCHEMA else value
    _gather_required(schema, result)
    return _with_null(result, pointer, report) if result.get("nullable") is True else result


def _tidied_type(value: Any, pointer: str, report: Report) -> Any:
    if isinstance(value, list):
        kinds = [_tidied_type(kind, f"{pointer}/{at}", report) for at, kind in enumerate(value)]
        return [kind for at, kind in enumerate(kinds) if kind not in kinds[:at]]
    kind = _TYPES.get(str(value).lower(), value)
    if kind != value:
        report(pointer, f'{json.dumps(value, default=str)} was read as "{kind}"')
    return kind


def _gather_required(schema: Mapping[str, Any], result: dict[str, Any]) -> None:
    """List the properties that say `"required": true` of themselves, as in draft 3."""
    properties, listed = schema.get("properties"), result.get("required", [])
    if isinstance(properties, Mapping) and isinstance(listed, list):
        flagged = [
            name
            for name, part in properties.items()
            if isinstance(part, Mapping) and part.get("required") is True and name not in listed
        ]
        if flagged:
            result["required"] = [*listed, *flagged]


def _with_null(schema: dict[str, Any], pointer: str, report: Report) -> dict[str, Any]:
    """OpenAPI's `nullable`. The keywords stay in place where they can, so that `$ref`s hold."""
    report(f"{pointer}/nullable", "this was read as allowing null")
    del schema["nullable"]
    if schema.keys() & {"$ref", "const", "allOf", "anyOf", "oneOf", "not"} and pointer:
        return {"anyOf": [schema, {"type": "null"}]}
    if isinstance(kinds := schema.get("type"), str | list) and "null" not in kinds:
        schema["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
    if isinstance(values := schema.get("enum"), list) and None not in values:
        schema["enum"] = [*values, None]
    return schema


def _remove(schema: dict[str, Any], pointer: str) -> str | None:
    """Take out the keyword or the subschema at fault, and return its pointer. None for the root."""
    path = [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]
    node, at = schema, 0
    while at < len(path) and path[at] in node:
        word, holder = path[at], node
        value, is_last = node[word], at + 1 == len(path)
        # Loosening a part of `not`, `if` or `oneOf` could bar values that were valid. So `oneOf`
        # becomes `anyOf`, and the other two are removed whole.
        if word == "oneOf" and "anyOf" not in node and not is_last:
            node["anyOf"] = node.pop(word)
        elif word not in _CONTAINING or word in ("not", "if", "oneOf") or is_last:
            del node[word]
            return json_text.pointer(*path[: at + 1])
        key: Any = word
        if isinstance(value, list) or word in _TO_SCHEMAS:
            at += 1
            holder, key = value, int(path[at]) if isinstance(value, list) else path[at]
        at += 1
        try:
            node = holder[key]
        except LookupError:
            return None
        if at == len(path) or not isinstance(node, dict) or path[at] not in node:
            holder[key] = {}
            return json_text.pointer(*path[:at])
    return None
