"""From a `Request` to the body that one kind of server takes. Nothing is left out in silence."""

from dataclasses import fields
from typing import Any

from maskwright.constraints import Constraint, Grammar
from maskwright.decoding import RequestError
from maskwright.model.request import Chat, Request, SamplingParams
from maskwright.model.wording import NO_THINKING, description_of
from maskwright.remote.connection import Json
from maskwright.remote.dialects import MASKWRIGHT, SGLANG, VLLM, Dialect

_NEUTRAL = SamplingParams()
_BESIDE_TEMPLATE_VARIABLES = ("continue_final_message", "add_generation_prompt", "documents")


class _Unset:
    """Marks a value that the caller did not give, so that the server's own default applies."""


class _UnsetFloat(float, _Unset):
    pass


class _UnsetInt(int, _Unset):
    pass


SERVER_DEFAULTS: Json = {
    "temperature": _UnsetFloat(1),
    "top_p": _UnsetFloat(1),
    "top_k": _UnsetInt(0),
    "min_p": _UnsetFloat(0),
    "repetition_penalty": _UnsetFloat(1),
}
"""The fields whose default a server takes from its model, where even a neutral value is sent."""


def body_of(request: Request, constraint: Constraint | None, dialect: Dialect) -> Json:
    """The body, without its `model`. Raises `RequestError` for what the server cannot do."""
    body = _sampling(request, dialect) | prompt_fields(request, constraint, dialect)
    if constraint is not None:
        enforced = dialect.constraint_fields(constraint)
        if enforced is None:
            raise lacking(dialect, f"enforce this {type(constraint).__name__}", "constraint")
        body |= enforced
    if isinstance(constraint, Grammar) and constraint.lexer is not True:
        if dialect is not MASKWRIGHT:
            raise lacking(dialect, f"take a grammar with lexer={constraint.lexer!r}", "constraint")
        body["structured_outputs"]["lexer"] = constraint.lexer
    if request.lead_in is not None:
        raise lacking(dialect, "take lead_in", "lead_in")
    if request.cache_salt is not None:
        if dialect not in (MASKWRIGHT, VLLM, SGLANG):
            raise lacking(dialect, "take cache_salt", "cache_salt")
        body["cache_salt"] = request.cache_salt
    closes = body.pop("finish_within_budget", False)
    if dialect is MASKWRIGHT and constraint is not None:
        body["structured_outputs"] |= _own_options(request, constraint, closes)
    elif request.backend is not None:
        raise lacking(dialect, "take a backend for this request", "backend")
    return body


def prompt_fields(request: Request, constraint: Constraint | None, dialect: Dialect) -> Json:
    """The prompt, or the messages with the form shown. Our own server shows that itself."""
    chat = request.prompt
    if not isinstance(chat, Chat):
        return {"prompt": chat if isinstance(chat, str) else list(map(int, chat))}
    if chat.tools:
        raise lacking(dialect, "take tools from this client: use the openai package", "tools")
    if chat.continued_text and constraint is not None and dialect is not MASKWRIGHT:
        raise lacking(dialect, "continue a message under a constraint", "continue_final_message")
    is_shown_there = dialect is MASKWRIGHT and constraint is not None
    if not is_shown_there and (description := description_of(request, constraint)):
        chat = description.shown_in(chat)

    body: Json = {"messages": list(chat.messages)}
    options = dict(chat.options)
    if not dialect.takes_template_variables:
        # Where a model reasons all the same, the constraint still holds for its answer.
        for name in options.keys() - (NO_THINKING if request.thinking is False else ()):
            raise lacking(dialect, f"take the chat template's option {name}", name)
        return body
    if options.get("continue_final_message"):
        options.setdefault("add_generation_prompt", False)
    body |= {name: options.pop(name) for name in _BESIDE_TEMPLATE_VARIABLES if name in options}
    if request.thinking is not None:
        options = dict.fromkeys(NO_THINKING, request.thinking) | options
    return body | ({"chat_template_kwargs": options} if options else {})


def lacking(dialect: Dialect, what: str, param: str) -> RequestError:
    """The refusal of something that a server cannot do."""
    return RequestError(f"{dialect.name} cannot {what}", param)


def _sampling(request: Request, dialect: Dialect) -> Json:
    body: Json = {}
    for name in (field.name for field in fields(SamplingParams)):
        value = getattr(request.params, name)
        is_neutral = value == getattr(_NEUTRAL, name)
        is_sent = name in SERVER_DEFAULTS and name in dialect.sampling
        if isinstance(value, _Unset) or (is_neutral and not is_sent):
            continue
        if name not in dialect.sampling:
            raise lacking(dialect, f"take {name}", name)
        body[dialect.sampling[name]] = value
    if dialect is SGLANG and body.get("top_k") == 0:
        body["top_k"] = -1
    if "logit_bias" in body:
        body["logit_bias"] = {str(token): bias for token, bias in body["logit_bias"].items()}
    if not isinstance(request.prompt, Chat):
        if "logprobs" in body:
            raise lacking(dialect, "give this client a raw prompt's logprobs", "logprobs")
        body.setdefault("max_tokens", None)  # Left out, it would be 16.
    elif "logprobs" in body:
        body |= {"logprobs": True, "top_logprobs": body["logprobs"]}
    return body


def _own_options(request: Request, constraint: Constraint, closes: bool) -> Json:
    shown: Any = request.describe
    if not isinstance(shown, bool | str):
        description = description_of(request, constraint)
        shown = description.text if description else False
    options = {
        "describe": shown if isinstance(request.prompt, Chat) else False,
        "source": getattr(constraint, "quote_from", None) or request.source,
        "backend": request.backend,
        "finish_within_budget": closes or None,
    }
    if request.score:
        options |= {"score": True, "calibrate": request.calibrate}
    return {name: value for name, value in options.items() if value is not None}
