"""Takes a schema out of the API request that it was copied from.

To JSON Schema an envelope's keys are annotations, so an envelope that is read as a schema allows
anything. It is therefore unwrapped or refused, and never passed on.
"""

import json
from typing import Any

from maskwright.languages.json_schema.source.keywords import ASSERTIONS

_WRAPPERS = (
    "body",
    "extra_body",
    "response_format",
    "structured_outputs",
    "guided_json",
    "json_schema",
    "schema",
    "json",
    "function",
    "parameters",
    "input_schema",
    "inputSchema",
    "text",
    "format",
)
_ENVELOPE_TYPES = ("json_schema", "function")
_ENVELOPE_KEYS = {"name", "strict", "model", "messages", "tools", *_WRAPPERS} - {"format"}
# A document with one of these at its top is a schema, whatever else it has.
_STRUCTURE = {"properties", "items", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"}
_HARMLESS = {"$schema", "$id", "$comment", "title", "description", "examples", "default"}


def unwrap(document: Any) -> Any:
    """The schema in the envelopes, or the document itself if it is a schema."""
    while isinstance(document, dict) and _STRUCTURE.isdisjoint(document):
        kind = document.get("type")
        if kind == "json_object":
            return {"type": "object"}
        inner = [key for key in _WRAPPERS if isinstance(document.get(key), dict | bool)]
        if kind is not None and kind not in _ENVELOPE_TYPES:
            if any("schema" in key.lower() for key in inner):
                raise ValueError(
                    'it has both a "type" and a wrapped schema: keep one of the two schemas'
                )
            break
        if inner:
            document = document[inner[0]]
        elif kind or not _ENVELOPE_KEYS.isdisjoint(document):
            raise ValueError(
                'this looks like an envelope such as {"name": ..., "schema": {...}}, '
                "but there is no schema object in it"
            )
        else:
            break
    if isinstance(document, dict) and ASSERTIONS.isdisjoint(document):
        _refuse_strange_keys([key for key in document if key not in _HARMLESS])
    return document


def _refuse_strange_keys(keys: list[str]) -> None:
    """Some other envelope, a sample of the output, or definitions that nothing refers to."""
    if keys:
        raise ValueError(
            f"as a schema this would allow anything, since it has {json.dumps(keys[0])} but no "
            'keyword such as "type", "properties" or "$ref" at its top: give the schema itself'
        )
