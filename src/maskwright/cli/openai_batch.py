"""OpenAI's batch files, as vLLM's `run-batch` takes and writes them."""

import time
from dataclasses import fields
from decimal import Decimal
from typing import Any, get_args

from maskwright.cli.results import JsonLines, Record, Result
from maskwright.cli.template import listed
from maskwright.constraints import Constraint
from maskwright.constraints.options import GENERATING
from maskwright.constraints.request_fields import Kind, constraint_of
from maskwright.model.request import SamplingParams

_URL = "/v1/chat/completions"
_UNREPORTED = ("n", "logprobs", "prompt_logprobs", "report_overruled")
_SAMPLING = {field.name for field in fields(SamplingParams)}.difference(_UNREPORTED)
_NO_EFFECT = ("model", "user", "metadata", "store", "service_tier", "safety_identifier")
_DEFAULTS = {"n": 1, "stream": False, "logprobs": False, "tool_choice": "none", "tools": []}


def is_request(line: dict[str, Any]) -> bool:
    """Whether a line is one of such a file."""
    return "custom_id" in line and isinstance(line.get("body"), dict)


def read_request(line: dict[str, Any]) -> tuple[Any, dict[str, Any], Constraint | None]:
    """A line's messages, sampling settings and constraint. Raises `ValueError`."""
    if (line.get("method", "POST"), line.get("url", _URL)) != ("POST", _URL):
        raise ValueError(f"only POST {_URL} can be run")
    body = {
        name: float(value) if isinstance(value, Decimal) else value
        for name, value in line["body"].items()
        if value not in (None, _DEFAULTS.get(name)) and name not in _NO_EFFECT
    }
    messages = body.pop("messages", None)
    if not (isinstance(messages, list) and messages and all(map(_is_message, messages))):
        raise ValueError('"messages" must be a list of objects, each with a "role"')
    if "max_completion_tokens" in body:
        body["max_tokens"] = body.pop("max_completion_tokens")
    if isinstance(bias := body.get("logit_bias"), dict):
        body["logit_bias"] = {int(token): float(value) for token, value in bias.items()}
    sampling = {name: body.pop(name) for name in _SAMPLING & body.keys()}
    constraints = _take_constraints(body)
    if body:
        raise ValueError(f"generate does not take {listed(body)}: send this request to a server")
    if len(constraints) > 1:
        raise ValueError("it has more than one constraint")
    return messages, sampling, constraints[0] if constraints else None


def _is_message(message: Any) -> bool:
    return isinstance(message, dict) and isinstance(message.get("role"), str)


def _take_constraints(body: dict[str, Any]) -> list[Constraint]:
    """Those in the body. Their fields are taken out of it."""
    given: list[tuple[Kind, Any]] = []
    match body.pop("response_format", {"type": "text"}):
        case {"type": "json_schema", "json_schema": {"schema": schema}} | {"schema": schema}:
            given.append(("json", schema))
        case {"type": "json_object"}:
            given.append(("json_object", True))
        case {"type": "structural_tag"} as tag:
            given.append(("structural_tag", tag))
        case other if other != {"type": "text"}:
            raise ValueError('"response_format" needs a "type", and for json_schema a "schema"')
    if isinstance(options := body.get("structured_outputs"), dict):
        del body["structured_outputs"]
        body |= {f"structured_outputs.{name}": own for name, own in options.items() if own}
    for kind in get_args(Kind):
        names = body.keys() & {f"structured_outputs.{kind}", f"guided_{kind}"}
        given += [(kind, body.pop(name)) for name in names]
    return [constraint_of(kind, value, GENERATING.whitespace) for kind, value in given]


class BatchOutput(JsonLines):
    """A line has OpenAI's `id`, `custom_id`, `response` and `error`, beside our own fields."""

    def __init__(self, model: str) -> None:
        self._model = model

    def result(self, record: Record) -> Result:
        result, error = super().result(record), record.get("error")
        return result | {"error": error.get("message") if isinstance(error, dict) else error}

    def record(self, result: Result, old: Record) -> Record:
        id = f"{result['key']}_{result['index']}"
        inputs = {name: own for name, own in result["input"].items() if name != "body"}
        record = super().record(result | {"input": inputs}, old) | {"id": f"batch_req_{id}"}
        if "error" in result:
            error = {"code": "invalid_request", "message": result["error"]}
            return record | {"response": None, "error": error}
        message = {"role": "assistant", "content": result.get("text")}
        message |= {"reasoning": result["reasoning"]} if "reasoning" in result else {}
        read, written = result.get("usage", (0, 0))
        body = {
            "id": f"chatcmpl-{id}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self._model,
            "choices": [{"index": 0, "message": message, "finish_reason": result["finish_reason"]}],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }
        response = {"status_code": 200, "request_id": id, "body": body}
        return record | {"response": response, "error": None}
