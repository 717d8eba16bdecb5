"""A tool, and a call to one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from maskwright.constraints import Grammar, JsonSchema, Regex
from maskwright.constraints.description import shown_schema
from maskwright.tools.functions import description_of, name_of, parameters_of

MAX_NAME_LENGTH = 256
INPUT = "input"
"""The one argument under which a model writes a custom tool's text."""

_INPUT_SCHEMA = {
    "type": "object",
    "properties": {INPUT: {"type": "string"}},
    "required": [INPUT],
    "additionalProperties": False,
}


@dataclass(frozen=True, init=False)
class Tool:
    """A function that the model may call. In place of a name, it takes a Python function."""

    name: str

    parameters: Mapping[str, Any] | type | None = None
    """A JSON schema or a Python type for the arguments, which are an object. None takes none."""

    description: str = ""

    strict: bool = True
    """If False, a faulty schema is repaired, with a warning, instead of refused."""

    is_custom: bool = field(default=False, init=False)
    input: Regex | Grammar | None = field(default=None, init=False)
    """What the text of a custom tool must fit."""

    def __init__(
        self,
        name: str | Callable[..., Any],
        parameters: Mapping[str, Any] | type | None = None,
        description: str = "",
        strict: bool = True,
    ) -> None:
        if callable(name):
            function, name = name, name_of(name)
            parameters = parameters_of(function) if parameters is None else parameters
            description = description or description_of(function)
        vars(self).update(name=name, parameters=parameters, description=description, strict=strict)

    @classmethod
    def custom(
        cls, name: str, description: str = "", input: Regex | Grammar | None = None
    ) -> "Tool":
        """A tool that takes one text instead of arguments: any text, or one that fits `input`."""
        if not isinstance(input, Regex | Grammar | None):
            raise TypeError(f"input must be a Regex, a Grammar or None, not {type(input).__name__}")
        tool = cls(name, _INPUT_SCHEMA, description)
        vars(tool).update(is_custom=True, input=input)
        return tool

    @property
    def schema(self) -> Mapping[str, Any]:
        """The parameters as a JSON schema. It is empty if there are none."""
        if self.parameters is None or isinstance(self.parameters, Mapping):
            return self.parameters or {}
        return dict(JsonSchema(self.parameters).schema)

    @property
    def definition(self) -> dict[str, Any]:
        """The tool as chat templates take it. A custom tool is a function of one string."""
        function: dict[str, Any] = {"name": self.name}
        if description := f"{self.description}\n\n{self._input_note()}".strip("\n"):
            function["description"] = description
        if self.parameters is not None:
            function["parameters"] = shown_schema(dict(self.schema))
        return {"type": "function", "function": function}

    def _input_note(self) -> str:
        match self.input:
            case Regex():
                return f"The input must match this regular expression: {self.input.pattern}"
            case Grammar():
                return f"The input must follow this grammar:\n{self.input.text}"
        return ""


@dataclass(frozen=True)
class ToolCall:
    """A whole call."""

    name: str

    arguments: str
    """The JSON text of an object that fits the tool's schema, or a custom tool's text."""


@dataclass(frozen=True)
class CallDelta:
    """A piece of a call that is being written. One call's `arguments` join to its `ToolCall`'s."""

    index: int
    """Which of the reply's calls it belongs to, from 0."""

    name: str | None
    """The tool's name in a call's first delta, and None in the later ones."""

    arguments: str
