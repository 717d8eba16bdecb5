"""From a body's bytes to checked fields, with errors that name the field at fault."""

import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from maskwright.server.errors import ApiError
from maskwright.server.wires.warnings import report_unknown

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class Fields(BaseModel):
    """A JSON object in a body. A null is the same as leaving the field out."""

    model_config = ConfigDict(extra="allow")

    def unknown(self) -> Mapping[str, Any]:
        """The entries that nothing reads."""
        return self.model_extra or {}

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("must be a JSON object")
        return {key: value for key, value in data.items() if value is not None}


F = TypeVar("F", bound=Fields)


def decode(raw: bytes) -> Any:
    """The data in a body. Raises `ApiError` unless it is JSON that UTF-8 can hold."""
    try:
        text = raw.decode("utf-8-sig")
        data = json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_object)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(data, ensure_ascii=False).encode()
        return data
    except RecursionError:
        reason = "it nests too deeply"
    except UnicodeEncodeError:
        reason = "a string holds half of a surrogate pair"
    except ValueError as error:
        reason = str(error)
    raise ApiError(f"the request body is not valid JSON: {reason}")


def checked(kind: type[F], data: Any, place: str = "") -> F:
    """The data as `kind`. `place` is where the body has it, such as `input.2`."""
    try:
        fields = kind.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        param = ".".join(filter(None, (place, *map(str, first["loc"]))))
        reason = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        raise refusal(param, reason.removeprefix("Value error, ")) from None
    _report_unknown(fields, place)
    return fields


def type_of(data: Any, place: str, default: str) -> str:
    """The `type` of the object at this place, which says what its other keys are."""
    if not isinstance(data, dict):
        raise refusal(place, "must be a JSON object")
    if not isinstance(kind := data.get("type") or default, str):
        raise refusal(f"{place}.type", "must be a string")
    return kind


def refusal(param: str, reason: str) -> ApiError:
    """The 400 for the field at this place."""
    return ApiError(f"{param or 'the request body'}: {reason}", param or None)


def _report_unknown(fields: Fields, place: str) -> None:
    declared, given = type(fields).model_fields, fields.model_fields_set
    if unknown := fields.unknown():
        unset = [field.alias or name for name, field in declared.items() if name not in given]
        report_unknown(unknown, unset, place)
    for name in sorted(given & declared.keys()):
        match getattr(fields, name):
            case Fields() as inner:
                _report_unknown(inner, f"{place}.{name}".lstrip("."))
            case [Fields(), *_] as entries:
                for index, entry in enumerate(entries):
                    _report_unknown(entry, f"{place}.{name}.{index}".lstrip("."))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    for key, value in pairs if len(data) < len(pairs) else ():
        if data[key] != value:
            raise ValueError(f"an object has two values for the key {json.dumps(key[:80])}")
    return data


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
