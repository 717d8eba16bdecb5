"""Python types as schemas, and outputs as values of those types.

A library's own schema for a type admits texts that the library then fails to parse, such as any
string for a `Decimal`. The schemas made here are narrower, so that a finished output parses, and
a type for which that cannot be had is refused. Only a validator that the user wrote in Python can
still reject an output.

Pydantic and msgspec are imported only when a type needs them.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol, get_args, get_type_hints

from maskwright.constraints.options import GENERATE_KEYWORD, QUOTE_KEYWORD
from maskwright.constraints.python_types.fragments import REFUSED, Schema
from maskwright.constraints.quote import Generated, Quote
from maskwright.constraints.schema import SchemaNode
from maskwright.errors import ConstraintError, UnsupportedError

_KEYWORDS_OF_MARKS = {Quote: QUOTE_KEYWORD, Generated: GENERATE_KEYWORD}


class _Library(Protocol):
    def schema_of(self, python_type: Any, /) -> Schema: ...
    def parse(self, text: str, python_type: Any, /) -> Any: ...


def schema_of(python_type: Any) -> Schema:
    """Raises `ConstraintError`, at the pointer that the part at fault would have in the schema."""
    schema = _library(python_type).schema_of(python_type)
    for node in SchemaNode(schema).walk():
        if REFUSED in node.data:
            raise UnsupportedError(node.data[REFUSED], node.pointer)
    return schema


def parse(text: str, python_type: Any) -> Any:
    """The value of the type that the JSON text stands for. Raises `ValueError` if there is none."""
    return _library(python_type).parse(text, python_type)


def _library(python_type: Any) -> _Library:
    """msgspec for a type whose outermost model or annotation is its own, and else Pydantic."""
    if "msgspec" in sys.modules or "pydantic.v1" in sys.modules:
        parts = list(_parts(python_type))
        homes = [_home(part) for part in parts]
        if "pydantic.v1" in homes:
            name = getattr(parts[homes.index("pydantic.v1")], "__name__", "the type")
            raise ConstraintError(
                f"{name} is from pydantic.v1: derive it from pydantic's own classes"
            )
        if next(filter(None, homes), None) == "msgspec":
            for part in parts:
                if keyword := _KEYWORDS_OF_MARKS.get(type(part)):
                    raise ConstraintError(
                        f"msgspec drops {type(part).__name__}: use "
                        f'msgspec.Meta(extra_json_schema={{"{keyword}": True}}) in its place'
                    )
            from maskwright.constraints.python_types import msgspec_schemas

            return msgspec_schemas
    try:
        from maskwright.constraints.python_types import pydantic_schemas
    except ImportError as error:
        raise ConstraintError(
            f"a Python type needs Pydantic to become a schema ({error}): pip install pydantic"
        ) from error
    return pydantic_schemas


def _home(part: Any) -> str | None:
    """The library whose model or annotation this is, if any."""
    for kind in (part if isinstance(part, type) else type(part)).__mro__:
        if kind.__module__.startswith("pydantic.v1"):
            return "pydantic.v1"
        if kind.__module__ == "pydantic.main":
            return "pydantic"
        if kind.__module__.partition(".")[0] == "msgspec":
            return "msgspec"
    return None


def _parts(python_type: Any) -> Iterator[Any]:
    """The type, and every type and annotation in it, the outermost first."""
    pending, seen = [python_type], {id(python_type)}
    for part in pending:
        yield part
        inside = list(get_args(part))
        if _home(part) == "pydantic":
            inside += [field.annotation for field in getattr(part, "model_fields", {}).values()]
        elif isinstance(part, type) and _home(part) != "pydantic.v1":
            with suppress(NameError, TypeError):  # The library has its own words for this.
                inside += get_type_hints(part, include_extras=True).values()
        pending += [each for each in inside if id(each) not in seen]
        seen.update(map(id, inside))
