"""Tools, `tool_choice` and content parts, which OpenAI's chat and Responses APIs spell alike.

Chat nests a thing's fields under its type, as in `{"type": "function", "function": {"name": "f"}}`,
where Responses has `{"type": "function", "name": "f"}`. Either spelling is read on both.
"""

import json
from typing import Any, Literal

from pydantic import Field

from maskwright.constraints import Grammar, Regex
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.request import OfferedTool, ToolChoice
from maskwright.server.wires.decoding import Fields, checked, refusal, type_of
from maskwright.server.wires.warnings import report_unknown, slip_for, warn
from maskwright.tools import Tool

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""By a content part's type, the key of its text."""


_OWN_TYPES = frozenset(("function", "custom", "namespace"))


class Named(Fields):
    """A tool, or a namespace of them."""

    name: str
    description: str = ""
    defer_loading: bool = False

    def within(self, namespace: "Named | None") -> tuple[str, str]:
        """The name and the description that the model sees."""
        if namespace is None:
            return self.name, self.description
        description = f"{namespace.description}\n{self.description}".strip()
        return qualified_name(namespace.name, self.name), description


class _Function(Named):
    parameters: dict[str, Any] | None = None
    strict: bool = False
    output_schema: Any = None
    """The form of what the client's function returns, which is no concern of ours."""


class _FreeText(Fields):
    type: Literal["text"]


class _Grammar(Fields):
    syntax: Literal["lark", "regex"]
    definition: str


class _Custom(Named):
    format: dict[str, Any] = Field(default={"type": "text"})


def read_tool(data: Any, place: str, namespace: Named | None = None) -> OfferedTool | None:
    """The tool at `place`, such as `tools.0`. None for one that the API's maker would run."""
    kind = type_of(data, place, "function")
    if kind not in ("function", "custom"):
        leave_out_hosted(kind, place)
        return None
    data, place = _unwrapped(data, kind, place)
    if kind == "custom":
        return _custom_tool(checked(_Custom, data, place), place, namespace)
    function = checked(_Function, data, place)
    name, description = function.within(namespace)
    tool = Tool(name, function.parameters, description, strict=function.strict)
    return OfferedTool(tool, _pointer(place), is_deferred=function.defer_loading)


def leave_out_hosted(kind: str, place: str) -> None:
    """Warn of a tool of a type that we do not have. Raises `ApiError` if it is a typo for ours."""
    if meant := slip_for(kind[:80], _OWN_TYPES):
        hint = "" if meant == kind else f' (did you mean "{meant}"?)'
        raise refusal(f"{place}.type", f'there is no tool of the type "{kind}" here{hint}')
    warn(place, f'the tool "{kind[:80]}" is left out: this server has no hosted or built-in tools')


def read_tool_choice(choice: Any, *, parallel: bool, max_calls: int) -> ToolChoice:
    """Raises `ApiError` for a value that is none of the known ones."""
    if choice in ("none", "auto", "required"):
        return ToolChoice(mode=choice, parallel=parallel, max_calls=max_calls)
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        match _unwrapped(choice, "allowed_tools", "tool_choice")[0]:
            case {"mode": "auto" | "required" as mode, "tools": list(tools)}:
                names = [name for name in map(_chosen_name, tools) if name is not None]
                return ToolChoice(mode=mode, names=names, parallel=parallel, max_calls=max_calls)
        raise refusal("tool_choice", 'allowed_tools needs tools, and the mode "auto" or "required"')
    if (name := _chosen_name(choice)) is None:
        raise refusal("tool_choice", f'this server has no tool of the type "{choice["type"]}"')
    return ToolChoice(mode="named", names=[name])


def qualified_name(namespace: str | None, name: str) -> str:
    """The name by which the model knows a tool of a namespace."""
    return f"{namespace}__{name}" if namespace else name


def text_of_parts(content: Any) -> Any:
    """A validator that joins a list of content parts. Raises `ValueError` for one not of text."""
    return "\n".join(map(_text_of_part, content)) if isinstance(content, list) else content


def _text_of_part(part: Any) -> str:
    match part:
        case str():
            return part
        case {"type": "input_json", "data": data}:
            return json.dumps(data, ensure_ascii=False)
        case {"type": str(kind)} if kind not in _TEXT_KEYS:
            raise ValueError(f'this server takes text only, and a part has the type "{kind}"')
        case {"type": str(kind)} if isinstance(text := part.get(_TEXT_KEYS[kind]), str):
            return text
    raise ValueError('each part must be {"type": "text", "text": ...}')


def _chosen_name(choice: Any) -> str | None:
    """None for a hosted tool."""
    kind = choice.get("type", "function") if isinstance(choice, dict) else None
    if kind in ("function", "custom"):
        match fields := _unwrapped(choice, kind, "tool_choice")[0]:
            case {"name": str(name)}:
                return qualified_name(fields.get("namespace"), name)
    elif isinstance(kind, str):
        return None
    raise refusal(
        "tool_choice", 'must be "none", "auto", "required", or an object that names a tool'
    )


def _custom_tool(custom: _Custom, place: str, namespace: Named | None) -> OfferedTool:
    name, description = custom.within(namespace)
    if type_of(custom.format, f"{place}.format", "text") != "grammar":
        checked(_FreeText, custom.format, f"{place}.format")
        tool = Tool.custom(name, description)
        return OfferedTool(tool, _pointer(place), is_deferred=custom.defer_loading)
    data, inner = _unwrapped(custom.format, "grammar", "format")
    grammar = checked(_Grammar, data, f"{place}.{inner}")
    input_key = f"{inner.replace('.', '/')}/definition"
    try:
        constraint = (Grammar if grammar.syntax == "lark" else Regex)(grammar.definition)
    except ConstraintError as error:
        located = ConstraintError(error.reason, f"{_pointer(place)}/{input_key}")
        raise ApiError.of_constraint(located, "tools") from None
    tool = Tool.custom(name, description, input=constraint)
    return OfferedTool(tool, _pointer(place), input_key, custom.defer_loading)


def _unwrapped(data: dict[str, Any], kind: str, place: str) -> tuple[Any, str]:
    """The fields and their place, whether or not they are nested under their type."""
    if data.get(kind) is None:
        return data, place
    beside = {key: value for key, value in data.items() if key != kind and value is not None}
    if "parameters" in beside:
        raise refusal(f"{place}.parameters", f'this goes inside "{kind}"')
    report_unknown(beside, (), place)
    return data[kind], f"{place}.{kind}"


def _pointer(place: str) -> str:
    return "/" + place.replace(".", "/")
