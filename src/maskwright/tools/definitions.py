"""Gives a chat template the tools in a form that it can print.

Many templates walk a tool's schema themselves, and fail on a valid one that their authors did not
think of: a tool without a description, a list of types, or `true` as a schema. Such a tool is shown
in a plainer form. The constraint on its calls still has the whole schema.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from maskwright.constraints.schema import SchemaNode
from maskwright.tools.detection.probes import USER, Prober
from maskwright.tools.lenient import tidied
from maskwright.tools.tool import Tool

Definition = dict[str, Any]


def printable_definitions(tools: Sequence[Tool], prober: Prober) -> list[Definition]:
    """Each tool in the first of its forms that the template prints, or else as it was given."""

    def prints(*definitions: Definition) -> bool:
        return prober.render([USER], list(definitions), add_generation_prompt=True) is not None

    given = [_wrapped(_function(tool)) for tool in tools]
    if not given or prints(*given):
        return given
    return [next(filter(prints, _forms(definition)), definition) for definition in given]


def _function(tool: Tool) -> dict[str, Any]:
    function: dict[str, Any] = tool.definition["function"]
    if not tool.strict and "parameters" in function:
        function["parameters"] = tidied(function["parameters"])
    return function


def _forms(definition: Definition) -> Iterator[Definition]:
    """The definition, and then ever plainer ones."""
    yield definition
    function = {"name": "", "description": "", **definition["function"]}
    parameters = {"type": "object", "properties": {}, **function.get("parameters", {})}
    yield _wrapped(function | {"parameters": parameters})

    parameters = copy.deepcopy(parameters)
    for node in SchemaNode(parameters).walk():
        _spell_out(node.data)
    yield _wrapped(function | {"parameters": parameters})


def _spell_out(schema: dict[str, Any]) -> None:
    """Give the schema one type and a description, and dicts for its items and properties."""
    kinds = schema.get("type")
    if isinstance(kinds, list) or kinds == "null":
        others = [kind for kind in kinds if kind != "null"] if isinstance(kinds, list) else []
        del schema["type"]
        schema |= {"type": others[0]} if others else {}
    schema.setdefault("description", "")
    if schema.get("type") == "array" and not isinstance(schema.get("items"), dict):
        schema["items"] = {}
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {
            name: part if isinstance(part, dict) else {} for name, part in properties.items()
        }


def _wrapped(function: dict[str, Any]) -> Definition:
    return {"type": "function", "function": function}
