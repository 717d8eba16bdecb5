"""From text and chat messages to checked token ids."""

import operator
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from maskwright.constraints.description import Message, text_of
from maskwright.decoding import RequestError
from maskwright.model.request import Chat
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.control_tokens import ControlTokens

_TEMPLATE_SETTINGS = ("chat_template", "continue_final_message")
"""The options of `apply_chat_template` that may be strings, and are no part of the conversation."""


_MEDIA_KEYS = ("images", "audio")
"""Ollama and OpenAI put these beside a message's content."""


class Control(Protocol):
    """Keeps a caller's text from becoming control tokens: see `ControlTokens`."""

    marker: str

    def mark(self, value: Any) -> Any: ...

    def encode(self, rendered: str) -> list[int]: ...


class Prompts:
    """Turns prompts into token ids. `checked` then says whether the model can read them."""

    def __init__(
        self,
        tokenizer: Any,
        vocabulary: Vocabulary,
        max_length: int,
        control: Control | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self._count = len(vocabulary.tokens)
        self.max_length = max_length
        self.max_characters = max_length * max(map(len, vocabulary.tokens))
        """A longer text cannot fit the context, and is refused without tokenizing it."""
        # mistral-common has no Jinja template. It joins tokens, not text, so text stays text.
        self.uses_jinja = type(tokenizer).__name__ != "MistralCommonBackend"
        self.has_chat_template = not self.uses_jinja or bool(tokenizer.chat_template)
        self._control = (
            (control or ControlTokens(tokenizer, vocabulary)) if self.uses_jinja else None
        )
        # The first call changes the tokenizer's settings, which is not safe beside another call.
        tokenizer.encode("")

    def from_chat(self, chat: Chat) -> list[int]:
        """The messages in the model's chat template, which alone can write control tokens."""
        if not (self.has_chat_template or chat.options.get("chat_template")):
            raise RequestError("this model has no chat template: send it plain text", "messages")
        continues = chat.options.get("continue_final_message")
        options = {"add_generation_prompt": not continues, **chat.options, "tools": chat.tools}
        messages = [self._readable(message, at) for at, message in enumerate(chat.messages)]
        try:
            rendered = self._render(messages, options)
        except Exception as error:  # A template is a program, and may raise anything.
            reason = (
                str(error)
                if self._control is None
                else str(error).replace(self._control.marker, "")
            )
            message = f"the chat template refuses these messages: {reason}"
            raise RequestError(message, "messages") from error
        if self._control is None:
            return list(rendered)
        self._check_text(rendered, "messages")
        return self._control.encode(rendered)

    def from_raw(self, prompt: str | Sequence[int]) -> list[int]:
        """Text as the tokenizer splits it, control tokens included, or the ids as they are."""
        if isinstance(prompt, str):
            self._check_text(prompt, "prompt")
            return list(self.tokenizer.encode(prompt, add_special_tokens=True, verbose=False))
        try:
            tokens = [operator.index(token) for token in prompt]
        except TypeError:
            raise RequestError("a prompt is text, or a list of token ids", "prompt") from None
        self.check_ids(tokens, "prompt")
        return tokens

    def from_template(self, text: str) -> list[int]:
        """Text of the kind that a template writes, control tokens included."""
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def checked(self, tokens: list[int], param: str) -> list[int]:
        """The prompt, if it leaves room for at least one token. Raises `RequestError` if not."""
        if not tokens:
            raise RequestError("the prompt is empty", param)
        if len(tokens) >= self.max_length:
            raise self._too_long(f"{len(tokens):,} tokens", param)
        self.check_ids(tokens, param)
        return tokens

    def check_ids(self, tokens: Sequence[int], param: str) -> None:
        """Raises `RequestError` for an id that is no token."""
        for token in tokens:
            if not 0 <= token < self._count:
                raise RequestError(
                    f"{param} has the id {token}, but the tokens go from 0 to {self._count - 1}",
                    param,
                )

    def _readable(self, message: Message, at: int) -> Message:
        """Templates skip what they do not know, so that is refused, or made text, before."""
        content = message.get("content")
        parts = content if isinstance(content, list | tuple) else []
        kinds = list(map(_kind_of, parts))
        kinds += [key for key in _MEDIA_KEYS if message.get(key)]
        for kind in kinds:
            if kind not in ("text", "thinking"):
                raise RequestError(
                    f"message {at} has a part of type {kind!r}, but a model in this process reads "
                    "only text: load a server's URL to send pictures or sound",
                    "messages",
                )
        if parts and "thinking" not in kinds and not self._reads_parts:
            return {**message, "content": text_of(message)}
        return message

    @cached_property
    def _reads_parts(self) -> bool:
        """Whether the template prints a list of text parts as it prints their text."""
        contents = ("Hello", [{"type": "text", "text": "Hello"}])
        try:
            whole, parts = (self._render([{"role": "user", "content": c}], {}) for c in contents)
        except Exception:  # A template is a program, and may raise anything.
            return False
        return bool(whole == parts)

    def _render(self, messages: list[Any], options: dict[str, Any]) -> Any:
        """Marked text from a Jinja template, and token ids from mistral-common."""
        if self._control is None:
            options |= {"tokenize": True, "return_dict": False}
            return self.tokenizer.apply_chat_template(messages, **options)
        mark = self._control.mark
        options = {k: v if k in _TEMPLATE_SETTINGS else mark(v) for k, v in options.items()}
        return self.tokenizer.apply_chat_template(mark(messages), **options | {"tokenize": False})

    def _check_text(self, text: str, param: str) -> None:
        if len(text) > self.max_characters:
            raise self._too_long(f"{len(text):,} characters", param)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise RequestError(
                f"the prompt has half of a surrogate pair at character {error.start}", param
            ) from None

    def _too_long(self, size: str, param: str) -> RequestError:
        return RequestError(
            f"the prompt has {size}, which leaves no room for an output in the maximum context "
            f"length of {self.max_length:,} tokens (max_model_len)",
            param,
        )


def _kind_of(part: object) -> object:
    if not isinstance(part, Mapping):
        return type(part).__name__
    return part.get("type", "text" if part.keys() == {"text"} else next(iter(part), None))
