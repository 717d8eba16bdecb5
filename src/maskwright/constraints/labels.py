"""The labels of a `Choice` that is made from a Python type, such as an `Enum` or a `Literal`."""

from collections.abc import Iterator
from enum import Enum, EnumMeta
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from maskwright.constraints import json_text
from maskwright.errors import ConstraintError


def members_by_label(python_type: Any) -> dict[str, Any]:
    """The values of the type, by the text that names each. That is JSON, except for a string."""
    members: dict[str, Any] = {}
    for index, member in enumerate(_members(python_type)):
        value = member.value if isinstance(member, Enum) else member
        if not isinstance(value, str | int | float | None):
            reason = f"a choice must be a string, a number, a bool or None, not {value!r}"
            raise ConstraintError(reason, f"/{index}")
        label = value if isinstance(value, str) else json_text.dumps(value)
        known = members.setdefault(label, member)
        if type(known) is not type(member) or known != member:
            reason = f"the choices {known!r} and {member!r} are both written {label}"
            raise ConstraintError(reason, f"/{index}")
    return members


def _members(python_type: Any) -> Iterator[Any]:
    origin, arguments = get_origin(python_type), get_args(python_type)
    if isinstance(python_type, EnumMeta):
        yield from python_type
    elif origin is Literal:
        yield from arguments
    elif python_type is bool:
        yield from (True, False)
    elif python_type is NoneType:
        yield None
    elif origin is Annotated:
        yield from _members(arguments[0])
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from _members(argument)
    elif type(python_type).__name__ == "TypeAliasType":
        yield from _members(python_type.__value__)
    else:
        raise ConstraintError(
            "the choices must be a list of strings, an Enum, a Literal or a union of those, "
            f"not {python_type!r:.80}"
        )
