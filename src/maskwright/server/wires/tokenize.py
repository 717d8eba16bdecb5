"""`/tokenize`, `/detokenize` and `/tokenizer_info`, as vLLM defines them."""

from typing import Any

from maskwright.server.request import Json, NeutralRequest, RawPrompts
from maskwright.server.service import Service
from maskwright.server.wires.bodies import Body, check_body
from maskwright.server.wires.chat_reader import ChatBody, read_chat
from maskwright.server.wires.decoding import Fields, checked, decode, refusal


class _ChatBody(ChatBody):
    return_token_strs: bool = False


class _TextBody(Body):
    prompt: str
    add_special_tokens: bool = True
    return_token_strs: bool = False


class _DetokenizeBody(Fields):
    model: str | None = None
    tokens: list[int]


def tokenize(raw: bytes, service: Service) -> Json:
    """The tokens of a `prompt`, or of `messages` just as a chat completion would read them."""
    body, request = _request(decode(raw))
    service.check_model(body.model)
    tokens = service.tokenize(request)
    reply = {"count": len(tokens), "max_model_len": service.engine.max_model_len, "tokens": tokens}
    names = service.engine.tokenizer.convert_ids_to_tokens
    return reply | {"token_strs": names(tokens) if body.return_token_strs else None}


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


def _request(data: Any) -> tuple[_ChatBody | _TextBody, NeutralRequest]:
    if isinstance(data, dict) and data.get("messages") is not None:
        chat, structure = check_body(data, _ChatBody)
        return chat, read_chat(chat, structure)
    text, structure = check_body(data, _TextBody)
    return text, text.neutral(RawPrompts([text.prompt], text.add_special_tokens), structure)
