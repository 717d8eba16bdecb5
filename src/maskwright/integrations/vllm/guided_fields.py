"""The `guided_*` fields of older versions of vLLM, which it now drops."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from pydantic import ValidationError

from maskwright.integrations.vllm.seams import Seams

_KINDS = ("json", "regex", "choice", "grammar")


def reading_guided_fields(original: Callable[[Any], Any], seams: Seams) -> Callable[[Any], Any]:
    """A request's `extract_structured_outputs`, which first moves them to `structured_outputs`.

    As on our server, a newer field of the same kind wins, and one of another kind is an error.
    """

    @wraps(original)
    def extract_structured_outputs(request: Any) -> Any:
        params = original(request)
        unknown_fields = request.model_extra or {}
        given = {
            name: value
            for name in (*_KINDS, "whitespace_pattern")
            if (value := unknown_fields.get(f"guided_{name}")) is not None
        }
        if not given:
            return params
        params = _merged(params, given, seams)
        for name in given:
            del unknown_fields[f"guided_{name}"]
        if params is not None:
            set_constraint(request, params)
        return params

    return extract_structured_outputs


def set_constraint(request: Any, params: Any) -> None:
    """Sets `structured_outputs`. The Responses API allows no `text.format` beside it."""
    request.structured_outputs = params
    if "text" in type(request).model_fields and request.text is not None:
        request.text = request.text.model_copy(update={"format": None})


def _merged(params: Any, given: dict[str, Any], seams: Seams) -> Any:
    kinds = [kind for kind in _KINDS if kind in given]
    if len(kinds) > 1 or (kinds and params is not None and getattr(params, kinds[0]) is None):
        field = f"guided_{kinds[-1]}"
        message = f"a request takes one constraint, but has {field} and one of another kind"
        raise seams.client_error(message, parameter=field)
    if isinstance(given.get("json"), bool):
        given = given | {"json": json.dumps(given["json"])}
    try:
        if params is None:
            return seams.constraint_params(**given) if kinds else None
        unset = {name: value for name, value in given.items() if getattr(params, name) is None}
        return replace(params, **unset)
    except ValidationError as error:
        fault = error.errors()[0]
        field = f"guided_{fault['loc'][0]}"
        raise seams.client_error(f"{field}: {fault['msg']}", parameter=field) from None
