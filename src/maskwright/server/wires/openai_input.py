"""Tools, `tool_choice` and content parts, which OpenAI's chat and Responses APIs spell alike.

Chat nests a thing's fields under its type, as in `{"type": "function", "function": {"name": "f"}}`,
where Responses has `{"type": "function", "name": "f"}`. Either spelling is read on both.
"""

from typing import Any, Literal

from pydantic import Field

from maskwright.constraints import Grammar, Regex
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.request import OfferedTool, ToolChoice
from maskwright.server.wires.decoding import Fields, checked, refusal
from maskwright.tools import Tool

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
"""By a content part's type, the key of its text."""


class _Typed(Fields):
    type: str = "function"


class Named(Fields):
    """A tool, or a namespace of them."""

    name: str
    description: str = ""

    def within(self, namespace: "Named | None") -> tuple[str, str]:
        """The name and the description that the model sees."""
        if namespace is None:
            return self.name, self.description
        description = f"{namespace.description}\n{self.description}".strip()
        return qualified_name(namespace.name, self.name), description


class _Function(Named):
    parameters: dict[str, Any] | None = None
    strict: bool = False


class _InputFormat(Fields):
    type: Literal["text", "grammar"]


class _Grammar(Fields):
    syntax: Literal["lark", "regex"]
    definition: str


class _Custom(Named):
    format: dict[str, Any] = Field(default={"type": "text"})


def read_tool(data: Any, place: str, namespace: Named | None = None) -> OfferedTool:
    """The tool at `place`, such as `tools.0`. Raises `ApiError` for one that a server would run."""
    kind = checked(_Typed, data, place).type
    if kind not in ("function", "custom"):
        raise refusal(
            f"{place}.type",
            f'"{kind}" is a hosted or built-in tool, which this server does not have; it takes '
            "function and custom tools",
        )
    data, place = _unwrapped(data, kind, place)
    if kind == "custom":
        return _custom_tool(checked(_Custom, data, place), place, namespace)
    function = checked(_Function, data, place)
    name, description = function.within(namespace)
    tool = Tool(name, function.parameters, description, strict=function.strict)
    return OfferedTool(tool, _pointer(place))


def read_tool_choice(choice: Any, *, parallel: bool, max_calls: int) -> ToolChoice:
    """Raises `ApiError` for a value that is none of the known ones."""
    if choice in ("none", "auto", "required"):
        return ToolChoice(mode=choice, parallel=parallel, max_calls=max_calls)
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        match _unwrapped(choice, "allowed_tools", "tool_choice")[0]:
            case {"mode": "auto" | "required" as mode, "tools": list(tools)}:
                names = list(map(_chosen_name, tools))
                return ToolChoice(mode=mode, names=names, parallel=parallel, max_calls=max_calls)
        raise refusal("tool_choice", 'allowed_tools needs tools, and the mode "auto" or "required"')
    return ToolChoice(mode="named", names=[_chosen_name(choice)])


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
        case {"type": str(kind)} if kind not in _TEXT_KEYS:
            raise ValueError(f'this server takes text only, and a part has the type "{kind}"')
        case {"type": str(kind)} if isinstance(text := part.get(_TEXT_KEYS[kind]), str):
            return text
    raise ValueError('each part must be {"type": "text", "text": ...}')


def _chosen_name(choice: Any) -> str:
    kind = choice.get("type", "function") if isinstance(choice, dict) else None
    if kind in ("function", "custom"):
        match fields := _unwrapped(choice, kind, "tool_choice")[0]:
            case {"name": str(name)}:
                return qualified_name(fields.get("namespace"), name)
    elif isinstance(kind, str):
        raise refusal("tool_choice", f'this server has no tool of the type "{kind}"')
    raise refusal(
        "tool_choice", 'must be "none", "auto", "required", or an object that names a tool'
    )


def _custom_tool(custom: _Custom, place: str, namespace: Named | None) -> OfferedTool:
    name, description = custom.within(namespace)
    if checked(_InputFormat, custom.format, f"{place}.format").type == "text":
        return OfferedTool(Tool.custom(name, description), _pointer(place))
    data, inner = _unwrapped(custom.format, "grammar", "format")
    grammar = checked(_Grammar, data, f"{place}.{inner}")
    input_key = f"{inner.replace('.', '/')}/definition"
    try:
        constraint = (Grammar if grammar.syntax == "lark" else Regex)(grammar.definition)
    except ConstraintError as error:
        located = ConstraintError(error.reason, f"{_pointer(place)}/{input_key}")
        raise ApiError.of_constraint(located, "tools") from None
    tool = Tool.custom(name, description, input=constraint)
    return OfferedTool(tool, _pointer(place), input_key)


def _unwrapped(data: dict[str, Any], kind: str, place: str) -> tuple[Any, str]:
    """The fields and their place, whether or not they are nested under their type."""
    return (data, place) if data.get(kind) is None else (data[kind], f"{place}.{kind}")


def _pointer(place: str) -> str:
    return "/" + place.replace(".", "/")
