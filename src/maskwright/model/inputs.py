"""Reads what a caller passes for one prompt or text, or for many."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskwright.decoding import RequestError
from maskwright.model.request import Chat

Prompt = str | Chat | Sequence[Mapping[str, Any]] | Sequence[int]


def prompts_in(given: Any) -> tuple[list[Any], bool]:
    """The prompts, and whether the caller gave a single one."""
    if isinstance(given, Mapping):
        raise RequestError("chat messages must be in a list, even a single one", "prompt")
    if isinstance(given, str | Chat):
        return [given], True
    items = _items(given, "prompt")
    return ([items], True) if items and _is_part_of_a_prompt(items[0]) else (items, False)


def texts_in(given: Any) -> tuple[list[str], bool]:
    """The texts, and whether the caller gave a single one."""
    texts = [given] if isinstance(given, str) else _items(given, "texts")
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            raise RequestError(f"text {at} is {type(text).__name__}, not a string", "texts")
    return texts, isinstance(given, str)


def as_prompt(prompt: Any, has_chat_template: bool) -> str | Sequence[int] | Chat:
    """One prompt as a `Request` takes it. Text is a user's message, if the model can chat."""
    if isinstance(prompt, str) and has_chat_template:
        return Chat([{"role": "user", "content": prompt}])
    if isinstance(prompt, str | Chat):
        return prompt
    if not isinstance(prompt, Iterable):
        raise RequestError(f"a prompt is text, messages or token ids, not {prompt!r}", "prompt")
    items = _items(prompt, "prompt")
    return Chat(items) if items and _is_message(items[0]) else items


def _items(given: Any, param: str) -> list[Any]:
    """Iterating over a table gives its columns, over a dict its keys, and over bytes numbers."""
    kind = type(given).__name__
    if hasattr(given, "columns") or hasattr(given, "column_names"):
        raise RequestError(f'a {kind} is a table: pass one column, as in table["text"]', param)
    if isinstance(given, bytes | bytearray | Mapping) or not isinstance(given, Iterable):
        raise RequestError(f"{param} must be text or a list, not {kind}", param)
    return list(given)


def _is_message(item: object) -> bool:
    return isinstance(item, Mapping) or hasattr(item, "role")


def _is_part_of_a_prompt(item: object) -> bool:
    """Whether a list that starts with this is one prompt: it is a message, or a token id."""
    return _is_message(item) or (hasattr(item, "__index__") and not getattr(item, "ndim", 0))
