"""The tools of `/v1/responses`, which come from its `tools` and from items of its input."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from maskwright.server.request import Json, OfferedTool
from maskwright.server.wires.decoding import Fields, checked, type_of
from maskwright.server.wires.openai_input import Named, qualified_name, read_tool
from maskwright.server.wires.warnings import warn

SEARCH_TOOL = "tool_search"
"""The type of the tool with which a model asks for more tools, and the name that it calls it by."""


class _Namespace(Named):
    tools: list[Any]


class _Search(Fields):
    execution: Literal["server", "client"] = "server"
    description: str = "Finds more tools, which you can call afterwards."
    parameters: Json | None = None


class ToolList:
    """Collects the tools that the model may call."""

    def __init__(self, entries: Sequence[Any]) -> None:
        self.namespaced: dict[str, tuple[str, str]] = {}
        """A tool's namespace and its name there, by the name that the model knows."""
        self.has_search = False
        """Whether the client runs searches for tools."""
        self._declared = list(self._read(entries, "tools"))
        self._loaded: dict[str, OfferedTool] = {}

    def load(self, entries: Sequence[Any], place: str) -> list[str]:
        """Add the tools that an item brings, in place of any of the same names. Returns those."""
        tools = {offered.tool.name: offered for offered in self._read(entries, place)}
        self._loaded |= tools
        return list(tools)

    def offered(self, chosen: Sequence[str]) -> list[OfferedTool]:
        """A deferred tool waits for a search, unless there is none or `tool_choice` names it."""
        declared = (
            offered
            for offered in self._declared
            if offered.tool.name not in self._loaded
            and (offered.tool.name in chosen or not (offered.is_deferred and self.has_search))
        )
        return [*declared, *self._loaded.values()]

    def _read(self, entries: Sequence[Any], place: str) -> Iterator[OfferedTool]:
        for index, entry in enumerate(entries):
            yield from filter(None, self._tools_in(entry, f"{place}.{index}"))

    def _tools_in(self, entry: Any, place: str) -> Iterator[OfferedTool | None]:
        kind = type_of(entry, place, "function")
        if kind == SEARCH_TOOL:
            yield self._search_tool(checked(_Search, entry, place), place)
        elif kind == "namespace":
            namespace = checked(_Namespace, entry, place)
            for index, member in enumerate(namespace.tools):
                if offered := read_tool(member, f"{place}.tools.{index}", namespace):
                    name, prefix = offered.tool.name, qualified_name(namespace.name, "")
                    self.namespaced[name] = namespace.name, name.removeprefix(prefix)
                    yield offered
        else:
            yield read_tool(entry, place)

    def _search_tool(self, search: _Search, place: str) -> OfferedTool | None:
        if search.execution == "server":
            warn(place, f'the hosted "{SEARCH_TOOL}" is left out, so the model sees every tool')
            return None
        self.has_search = True
        fields = {"description": search.description, "parameters": search.parameters}
        return read_tool({"name": SEARCH_TOOL, **fields}, place)
