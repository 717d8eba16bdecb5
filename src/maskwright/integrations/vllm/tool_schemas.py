"""The schemas of tools that are not `strict`, which vLLM never reads and so never refuses."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from maskwright.cache import Cache
from maskwright.constraints import StructuralTag, json_text
from maskwright.constraints.options import OPTIONS_KEYWORD
from maskwright.errors import ConstraintError
from maskwright.languages import lower
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.style_fields import read_style
from maskwright.limits import Limits
from maskwright.tools.lenient import repair

_log = logging.getLogger("vllm.maskwright")

_PERMISSIVE = {"key_order": "any", "extra_keys": "allow", "whitespace": "any"}
"""Without the plugin these arguments are free, so every valid way to write them stays open."""


@dataclass(frozen=True)
class _Json:
    """A cached value as text, so that each reader gets a copy of its own."""

    text: str

    @property
    def nbytes(self) -> int:
        return len(self.text)


_cache: Cache[tuple[str, str], _Json] = Cache(16 << 20)


def function_of(tool: Any) -> Any:
    """What holds a tool's name, parameters and `strict` in either API, or None if no function."""
    return getattr(tool, "function", tool) if getattr(tool, "type", None) == "function" else None


def repaired(tool: Any) -> Any:
    """The tool, or if it is sloppy and not `strict`, a copy whose schema compiles."""
    function = function_of(tool)
    if function is None or function.strict or not function.parameters:
        return tool
    schema = _cached(function.parameters, "json")
    if schema == function.parameters:
        return tool
    function = function.model_copy(
        update={"parameters": schema if isinstance(schema, dict) else {}}
    )
    return tool.model_copy(update={"function": function}) if hasattr(tool, "function") else function


def read_schemas_ahead(tools: Iterable[Any]) -> None:
    """Fills the cache for `repaired`, which then costs the event loop little."""
    for tool in tools:
        repaired(tool)


def permissive(schema: dict[str, Any] | None, style: str) -> Any:
    """The schema with the widest options, and without what the style cannot enforce."""
    return _cached(_with_widest_options(schema), style) if schema else True


def _with_widest_options(schema: dict[str, Any]) -> dict[str, Any]:
    own = schema.get(OPTIONS_KEYWORD)
    return schema | {OPTIONS_KEYWORD: _PERMISSIVE | (own if isinstance(own, dict) else {})}


def _cached(schema: dict[str, Any], style: str) -> Any:
    text = json.dumps(schema)
    return json.loads(_cache.get_or_build((text, style), len(text), _read).text)


def _read(key: tuple[str, str]) -> _Json:
    """The repaired schema, or `true` if it is past a limit."""
    text, style = key
    try:
        schema, warnings = repair(json.loads(text), style=read_style(Field(style, "/style")))
        content = {"type": "json_schema", "json_schema": schema, "style": style}
        lower(StructuralTag({"format": content}), Limits())
    except ConstraintError as error:
        schema, warnings = True, [f"any arguments are allowed, since {error}"]
    for warning in warnings:
        _log.debug("Tool warning: %s", warning)
    return _Json(json_text.dumps(schema))
