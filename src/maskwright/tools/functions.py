"""Reads a tool's name, description and parameters from a Python function, or from a class."""

import inspect
from collections.abc import Callable
from dataclasses import field, make_dataclass
from functools import partial
from typing import Annotated, Any

from maskwright.constraints import JsonSchema
from maskwright.errors import ConstraintError


def name_of(function: Callable[..., Any]) -> str:
    """The function's name. An object that can be called has that of its class."""
    function = _without_partial(function)
    return str(getattr(function, "__name__", type(function).__name__))


def description_of(function: Callable[..., Any]) -> str:
    """The docstring. A class has only its own, not that of a base such as Pydantic's model."""
    function = _without_partial(function)
    if isinstance(function, type):
        return str(JsonSchema(function).schema.get("description", ""))
    return inspect.getdoc(function) or ""


def parameters_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The JSON schema of the arguments, by keyword. What a `partial` has bound is left out."""
    kind = function if isinstance(function, type) else _signature_type(function)
    schema = JsonSchema(kind).schema
    return {word: value for word, value in schema.items() if word not in ("title", "description")}


def _without_partial(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.func if isinstance(function, partial) else function


def _signature_type(function: Callable[..., Any]) -> type:
    """A dataclass with a field for each of the function's parameters."""
    name = name_of(function)
    try:
        parameters = _parameters(function)
    except (AttributeError, NameError, SyntaxError, TypeError, ValueError) as error:
        raise ConstraintError(f"the signature of {name} cannot be read: {error}") from None
    members = [_member(parameter) for parameter in parameters]
    # Pydantic looks a name such as the "Plot" of `list["Plot"]` up in the dataclass's module.
    module = getattr(_without_partial(function), "__module__", __name__)
    return make_dataclass(name, members, kw_only=True, namespace={"__module__": module})


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those that a call names, with their annotations evaluated.

    No other annotation is evaluated: the return type may be imported for a type checker only.
    """
    bound = function.keywords if isinstance(function, partial) else {}
    target = _without_partial(function)
    target = inspect.unwrap(target if inspect.isroutine(target) else type(target).__call__)
    names = getattr(target, "__globals__", {})
    return [
        parameter.replace(annotation=eval(parameter.annotation, names))
        if isinstance(parameter.annotation, str)
        else parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and parameter.name not in bound
    ]


def _member(parameter: inspect.Parameter) -> Any:
    name, default = parameter.name, parameter.default
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    if default is parameter.empty:
        return name, hint
    if type(default).__name__ == "FieldInfo":  # As a default, Pydantic would move it to the front.
        return name, Annotated[hint, default]
    if type(default).__hash__ is None:  # A dataclass refuses a mutable default.
        return name, hint, field(default_factory=lambda: default)
    return name, hint, field(default=default)
