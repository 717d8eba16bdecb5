"""What each kind of server knows beyond OpenAI's fields, and how it takes a constraint."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
)
from maskwright.constraints.description import shown_schema
from maskwright.remote.connection import Json

_GBNF_ROOT = re.compile(r"^\s*root\s*::=", re.MULTILINE)


@dataclass(frozen=True)
class Dialect:
    """One kind of server."""

    name: str
    sampling: Mapping[str, str]
    """Its name for each field of `SamplingParams` that it has."""
    constraint_fields: Callable[[Constraint], Json | None]
    """The body's fields for a constraint. None if it cannot enforce that kind."""
    takes_template_variables: bool = True


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _pattern(regex: Regex) -> str:
    return f"(?{regex.python_flags}){regex.pattern}" if regex.python_flags else regex.pattern


def _gbnf(constraint: Constraint) -> str | None:
    if isinstance(constraint, Choice):
        labels = (json.dumps(label, ensure_ascii=False) for label in constraint.options)
        return f"root ::= {' | '.join(labels)}"
    is_gbnf = isinstance(constraint, Grammar) and _GBNF_ROOT.search(constraint.text)
    return constraint.text if isinstance(constraint, Grammar) and is_gbnf else None


def _response_format(constraint: Constraint, schema: Callable[[Any], Any]) -> Json | None:
    if isinstance(constraint, JsonSchema):
        named = {"name": "answer", "schema": schema(constraint.schema)}
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    if isinstance(constraint, JsonObject):
        return {"response_format": {"type": "json_object"}}
    return None


def _openai_fields(constraint: Constraint) -> Json | None:
    return _response_format(constraint, shown_schema)


def _llama_cpp_fields(constraint: Constraint) -> Json | None:
    grammar = _gbnf(constraint)
    return _openai_fields(constraint) if grammar is None else {"grammar": grammar}


def _sglang_fields(constraint: Constraint) -> Json | None:
    if isinstance(constraint, Regex):
        return {"regex": _pattern(constraint)}
    if isinstance(constraint, StructuralTag):
        return {"response_format": constraint.spec}
    grammar = _gbnf(constraint)
    return _response_format(constraint, _unchanged) if grammar is None else {"ebnf": grammar}


def _vllm_fields(constraint: Constraint) -> Json:
    fields: Json
    match constraint:
        case JsonSchema():
            fields = {"json": constraint.text}
        case JsonObject():
            fields = {"json_object": True}
        case Regex():
            fields = {"regex": _pattern(constraint)}
        case Choice():
            fields = {"choice": list(constraint.options)}
        case Grammar():
            fields = {"grammar": constraint.text}
        case StructuralTag():
            fields = {"structural_tag": constraint.text}
    return {"structured_outputs": fields}


def _own_fields(constraint: Constraint) -> Json:
    fields = _vllm_fields(constraint)["structured_outputs"]
    if isinstance(constraint, JsonSchema | JsonObject | StructuralTag):
        fields["whitespace_pattern"] = constraint.whitespace
    if isinstance(constraint, JsonSchema | StructuralTag):
        fields["key_order"] = constraint.key_order
        fields["disable_additional_properties"] = constraint.extra_keys == "forbid"
    return {"structured_outputs": fields}


def _unchanged(schema: Any) -> Any:
    return schema


_OPENAI = _same("n", "temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")
_OPENAI |= _same("logit_bias", "max_tokens", "stop", "logprobs")
_LOCAL = _OPENAI | _same("top_k", "min_p", "ignore_eos")
_SGLANG = _LOCAL | _same("repetition_penalty", "min_tokens", "stop_token_ids")
_SGLANG |= _same("skip_special_tokens")
_VLLM = _SGLANG | _same("thinking_token_budget", "prompt_logprobs")

MASKWRIGHT = Dialect(
    "Maskwright's server",
    _VLLM | _same("finish_within_budget") | {"report_overruled": "return_token_details"},
    _own_fields,
)
VLLM = Dialect("vLLM", _VLLM, _vllm_fields)
SGLANG = Dialect("SGLang", _SGLANG, _sglang_fields)
LLAMA_CPP = Dialect(
    "llama.cpp's server", _LOCAL | {"repetition_penalty": "repeat_penalty"}, _llama_cpp_fields
)
OPENAI = Dialect("OpenAI", _OPENAI | {"max_tokens": "max_completion_tokens"}, _openai_fields, False)
OTHER = Dialect("this server", _OPENAI, _openai_fields, False)

BY_OWNER = {
    "maskwright": MASKWRIGHT,
    "vllm": VLLM,
    "sglang": SGLANG,
    "llamacpp": LLAMA_CPP,
    **dict.fromkeys(("openai", "openai-internal", "system"), OPENAI),
}
"""By the `owned_by` of a model in `/v1/models`."""
