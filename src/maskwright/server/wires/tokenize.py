"""`/tokenize`, `/detokenize` and `/tokenizer_info`, as vLLM defines them."""

from typing import Any

from maskwright.server.request import Json, NeutralRequest, RawPrompts
from maskwright.server.service import Service
from maskwright.server.wires.bodies import Body, check_body
from maskwright.server.wires.chat_reader import ChatBody, read_chat
from maskwright.server.wires.decoding import Fields, checked, decode, refusal


class _Options(Fields):
    model: str | None = None
    return_token_strs: bool = False


class _TextBody(Body):
    prompt: str
    add_special_tokens: bool = True


class _DetokenizeBody(Fields):
    model: str | None = None
    tokens: list[int]


def tokenize(raw: bytes, service: Service) -> Json:
    """The tokens of a `prompt`, or of `messages` just as a chat completion would read them."""
    data = decode(raw)
    options = checked(_Options, data)
    service.check_model(options.model)
    tokens = service.tokenize(_request(data))
    reply = {"count": len(tokens), "max_model_len": service.engine.max_model_len, "tokens": tokens}
    names = service.engine.tokenizer.convert_ids_to_tokens
    return reply | {"token_strs": names(tokens) if options.return_token_strs else None}


def detokenize(raw: bytes, service: Service) -> Json:
    """The text of `tokens`, with the special ones spelled out."""
    body = checked(_DetokenizeBody, decode(raw))
    service.check_model(body.model)
    count = len(service.engine.vocabulary.tokens)
    for token in body.tokens:
        if not 0 <= token < count:
            raise refusal("tokens", f"there is no token {token}: they go from 0 to {count - 1}")
    tokenizer = service.engine.tokenizer
    return {"prompt": tokenizer.decode(body.tokens, skip_special_tokens=False)}


def tokenizer_info(service: Service) -> Json:
    """What a client needs to use the two routes above in place of a tokenizer of its own."""
    tokenizer = service.engine.tokenizer
    names = ("bos_token", "eos_token", "pad_token", "chat_template")
    known = {name: getattr(tokenizer, name, None) for name in names}
    return {"tokenizer_class": type(tokenizer).__name__, **known}


def _request(data: dict[str, Any]) -> NeutralRequest:
    if data.get("messages") is not None:
        return read_chat(*check_body(data, ChatBody))
    body, structure = check_body(data, _TextBody)
    return body.neutral(RawPrompts([body.prompt], body.add_special_tokens), structure)
