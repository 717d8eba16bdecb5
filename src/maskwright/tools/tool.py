"""A tool, and a call to one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from maskwright.constraints import JsonSchema

MAX_NAME_LENGTH = 256


@dataclass(frozen=True)
class Tool:
    """A function that the model may call."""

    name: str

    parameters: Mapping[str, Any] | type | None = None
    """A JSON schema or a Python type for the arguments, which are an object. None takes none."""

    description: str = ""

    @property
    def schema(self) -> Mapping[str, Any]:
        """The parameters as a JSON schema. It is empty if there are none."""
        if self.parameters is None or isinstance(self.parameters, Mapping):
            return self.parameters or {}
        return dict(JsonSchema(self.parameters).schema)


@dataclass(frozen=True)
class ToolCall:
    """A whole call."""

    name: str

    arguments: str
    """The JSON text of an object that fits the tool's schema."""
