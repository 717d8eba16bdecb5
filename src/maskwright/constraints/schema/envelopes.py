"""Takes a schema out of the API request that it was copied from.

To JSON Schema an envelope's keys are annotations, so an envelope that is read as a schema allows
anything. It is therefore unwrapped or refused, and never compiled.
"""

from typing import Any

from maskwright.constraints.json_text import describe, pointer
from maskwright.constraints.schema.keywords import ANNOTATIONS, ASSERTIONS, KEYWORDS
from maskwright.errors import ConstraintError

_WRAPPERS = (
    *("body", "extra_body", "response_format", "structured_outputs", "output_config"),
    *("output_format", "guided_json", "json_schema", "response_schema", "responseSchema"),
    *("schema", "json", "function", "parameters", "input_schema", "inputSchema", "text", "format"),
)
"""The keys under which the APIs of OpenAI, Anthropic, Gemini, vLLM and MCP hold a schema."""

_USUAL_PROPERTIES = ("text", "format", "body", "function", "parameters")
"""With a scalar's schema under it, such a key is a property that has lost its "properties"."""
_SCALARS = ("string", "number", "integer", "boolean")
_ENVELOPE_TYPES = ("json_schema", "json_object", "function")
_ENVELOPE_KEYS = {"strict", "model", "messages", "tools", *_WRAPPERS} - {"format"}
_STRAYS = {"type", "required", "additionalProperties"}
"""Keywords that people also put in an envelope, beside its schema."""
_STRUCTURE = ASSERTIONS - _STRAYS - {"format"}
"""A document with one of these at its top is a schema, whatever else it has."""
_HARMLESS = ANNOTATIONS - {"$defs", "definitions"} | {"id", "$id"}


def unwrap(document: Any) -> Any:
    """The schema in the envelopes, or the document itself if it is a schema."""
    location = ""
    while (key := _wrapper(document, location)) is not None:
        if not key:
            return {"type": "object"}
        document, location = document[key], location + pointer(key)
    return document


def mistaken_document(document: Any, location: str) -> ConstraintError | None:
    """The error for a document that allows anything only because it is no schema, if it is one.

    That may be a sample of the output, or definitions that nothing refers to. For an envelope that
    `unwrap` knows, the error is raised. `location` is the document's pointer.
    """
    if not isinstance(document, dict) or not _STRUCTURE.isdisjoint(document):
        return None
    if _wrapper(document, location) is not None:
        raise ConstraintError("this is an envelope: give only the schema in it", location)
    if strays := stray_properties(document):
        reason = f'{describe(strays[0])} would be ignored here: put it under "properties"'
        return ConstraintError(reason, location + pointer(strays[0]))
    strange = [key for key in document if key not in _HARMLESS and not key.startswith("x-")]
    if not strange or not ASSERTIONS.isdisjoint(document):
        return None
    return ConstraintError(
        f"as a schema this would allow anything, since it has {describe(strange[0])} but no "
        'keyword such as "type", "properties" or "$ref" at its top: give the schema itself',
        location,
    )


def stray_properties(document: dict[str, Any]) -> list[str]:
    """The keys of an object's schema without `properties` that look like properties themselves."""
    if document.get("type", "object") != "object" or not _STRUCTURE.isdisjoint(document):
        return []
    return [
        key
        for key, value in document.items()
        if key not in KEYWORDS
        and not key.startswith("x-")
        and _type_of(value) in (*_SCALARS, "array", "object")
    ]


def _type_of(schema: Any) -> Any:
    return schema.get("type") if isinstance(schema, dict) else None


def _wrapper(document: Any, location: str) -> str | None:
    """The key under which an envelope holds its schema. "" for JSON mode, and None for a schema."""
    if not isinstance(document, dict) or not _STRUCTURE.isdisjoint(document):
        return None
    kind = document.get("type")
    has_several = len(stray_properties(document)) > 1
    inner = [
        key
        for key in _WRAPPERS
        if isinstance(value := document.get(key), dict | bool)
        and not ((has_several or key in _USUAL_PROPERTIES) and _type_of(value) in _SCALARS)
    ]
    if kind not in _ENVELOPE_TYPES and not _STRAYS.isdisjoint(document):
        if wrapped := [key for key in inner if "schema" in key.lower()]:
            reason = f'it has keywords and also a schema under "{wrapped[0]}": keep one of the two'
            raise ConstraintError(reason, location + pointer(wrapped[0]))
        return None
    if inner:
        return inner[0]
    if kind == "json_object":
        return ""
    others = (value for key, value in document.items() if key not in ANNOTATIONS)
    names_an_object = "name" in document and any(isinstance(value, dict) for value in others)
    if kind or names_an_object or not _ENVELOPE_KEYS.isdisjoint(document):
        raise ConstraintError(
            'this looks like an envelope such as {"name": ..., "schema": {...}}, '
            "but there is no schema object in it",
            location,
        )
    return None
