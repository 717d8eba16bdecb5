"""Before Python 3.12, Pydantic takes the `TypedDict` of `typing_extensions` only."""

import dataclasses
import typing
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any

import typing_extensions
from pydantic import AfterValidator


def backported(hint: Any, copies: dict[type, Any]) -> Any:
    """The type with a copy in place of each `typing.TypedDict`, and of each dataclass."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is not None:
        changed = tuple(backported(argument, copies) for argument in arguments)
        if changed == arguments:
            return hint
        if origin is UnionType:
            return reduce(or_, changed)
        return origin[changed if len(changed) > 1 else changed[0]]
    if not isinstance(hint, type):
        return hint
    if hint in copies:
        return copies[hint]
    if typing.is_typeddict(hint):
        required = vars(hint)["__required_keys__"]
    elif dataclasses.is_dataclass(hint):
        required = {
            field.name
            for field in dataclasses.fields(hint)
            if field.default is field.default_factory is dataclasses.MISSING
        }
    else:
        return hint
    fields = typing_extensions.get_type_hints(hint, include_extras=True)
    make: Any = typing_extensions.TypedDict
    # The copy exists before its fields do, as they may refer back to it.
    copy = copies[hint] = make(hint.__name__, {})
    if not typing.is_typeddict(hint):
        build: Any = hint
        copies[build] = typing.Annotated[copy, AfterValidator(lambda values: build(**values))]
    copy.__required_keys__ = frozenset(required)
    copy.__optional_keys__ = frozenset(fields.keys() - required)
    copy.__annotations__ = {name: backported(field, copies) for name, field in fields.items()}
    return copies[hint]
