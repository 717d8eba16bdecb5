"""The request bodies, as OpenAI and vLLM define them.

A null is the same as leaving the field out. An unknown field is ignored, unless it looks like a
constraint or asks for behaviour that the reply would then lack.
"""

import json
import re
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from maskwright.constraints import KeyOrder
from maskwright.server.errors import ApiError

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_OFFERED = frozenset(
    {
        "allowed_token_ids",
        "audio",
        "bad_words",
        "chat_template",
        "ebnf",
        "echo",
        "function_call",
        "functions",
        "grammar",
        "include_stop_str_in_output",
        "json_schema",
        "logits_processors",
        "prompt_embeds",
        "prompt_logprobs",
        "regex",
        "suffix",
        "truncate_prompt_tokens",
        "use_beam_search",
    }
)


class _Fields(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("must be a JSON object")
        return {key: value for key, value in data.items() if value is not None}


class NamedSchema(_Fields):
    schema_: Any = Field(alias="schema")


class ResponseFormat(_Fields):
    model_config = ConfigDict(extra="allow")  # A structural tag's fields.

    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: NamedSchema | None = None


class StructuredOutputs(_Fields):
    model_config = ConfigDict(extra="forbid")

    json_: Any = Field(default=None, alias="json")
    regex: str | None = None
    choice: list[str] | None = None
    grammar: str | None = None
    json_object: bool = False
    structural_tag: Any = None

    disable_any_whitespace: bool = False
    whitespace_pattern: str | None = None
    disable_additional_properties: bool = True
    backend: str | None = None
    key_order: KeyOrder = "schema"
    finish_within_budget: bool = False


class StreamOptions(_Fields):
    include_usage: bool = False


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class GenerationBody(_Fields):
    """What chat completions and completions share."""

    model_config = ConfigDict(extra="allow")

    model: str | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    return_token_details: bool = False

    n: int = 1
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    seed: int | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    logit_bias: dict[int, float] = {}
    min_tokens: int = 0
    ignore_eos: bool = False
    stop: Annotated[list[str], BeforeValidator(_listed)] = []
    stop_token_ids: list[int] = []
    thinking_token_budget: int | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None

    response_format: ResponseFormat | None = None
    structured_outputs: StructuredOutputs | None = None
    guided_json: Any = None
    guided_regex: str | None = None
    guided_choice: list[str] | None = None
    guided_grammar: str | None = None
    structural_tag: Any = None
    guided_decoding_backend: str | None = None
    guided_whitespace_pattern: str | None = None


def _text_of_parts(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    texts = []
    for part in content:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind not in ("text", "refusal") or not isinstance(part.get(kind), str):
            raise ValueError('each part must be {"type": "text", "text": ...}')
        texts.append(part[kind])
    return "\n".join(texts)


def _decoded_arguments(arguments: Any) -> Any:
    return _decode(arguments or "{}") if isinstance(arguments, str) else arguments


class CalledFunction(_Fields):
    name: str
    arguments: Annotated[dict[str, Any], BeforeValidator(_decoded_arguments)] = {}


class EarlierCall(_Fields):
    id: str | None = None
    type: Literal["function"] = "function"
    function: CalledFunction


class Message(_Fields):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[str, BeforeValidator(_text_of_parts)] = ""
    name: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[EarlierCall] | None = None
    tool_call_id: str | None = None


class Function(_Fields):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class FunctionTool(_Fields):
    type: Literal["function"] = "function"
    function: Function


def _known_choice(choice: Any) -> Any:
    match choice:
        case "none" | "auto" | "required":
            return choice
        case {"function": {"name": str(name)}} if choice.get("type", "function") == "function":
            return {"function": {"name": name}}
    raise ValueError(
        'must be "none", "auto", "required" or {"type": "function", "function": {"name": ...}}'
    )


class ChatBody(GenerationBody):
    messages: list[Message] = Field(min_length=1)
    tools: list[FunctionTool] = []
    tool_choice: Annotated[
        Literal["none", "auto", "required"] | FunctionTool, BeforeValidator(_known_choice)
    ] = "auto"
    parallel_tool_calls: bool = True
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=20)
    chat_template_kwargs: dict[str, Any] = {}
    add_generation_prompt: bool | None = None
    continue_final_message: bool = False


def _prompts(prompt: Any) -> Any:
    def is_one(value: Any) -> bool:
        is_ids = isinstance(value, list) and value and all(type(item) is int for item in value)
        return isinstance(value, str) or bool(is_ids)

    if is_one(prompt):
        return [prompt]
    if isinstance(prompt, list) and prompt and all(map(is_one, prompt)):
        return prompt
    raise ValueError("must be text, a list of token ids, or a list of either")


class CompletionBody(GenerationBody):
    prompt: Annotated[list[str | list[int]], BeforeValidator(_prompts)]
    max_tokens: int | None = 16
    logprobs: int | None = None
    echo: bool = False


Body = TypeVar("Body", bound=GenerationBody)


def read_body(raw: bytes, kind: type[Body]) -> Body:
    """The body, checked. Raises `ApiError` with the field at fault."""
    try:
        data = _decode(raw.decode("utf-8-sig"))
    except ValueError as error:
        raise ApiError(f"the request body is not valid JSON: {error}") from None
    try:
        body = kind.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        param = ".".join(map(str, first["loc"]))
        reason = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        message = f"{param or 'the request body'}: {reason.removeprefix('Value error, ')}"
        raise ApiError(message, param or None) from None
    for name, value in (body.model_extra or {}).items():
        if value and (name in _NOT_OFFERED or name.startswith(("guided_", "structured_output"))):
            raise ApiError(f"{name} is not supported here", name)
    return body


def _decode(text: str) -> Any:
    try:
        data = json.loads(text, parse_constant=_refuse_constant)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(data, ensure_ascii=False).encode()
    except RecursionError:
        raise ValueError("it nests too deeply") from None
    except UnicodeEncodeError:
        raise ValueError("a string holds half of a surrogate pair") from None
    return data


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
