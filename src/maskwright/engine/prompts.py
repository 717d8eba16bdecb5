"""From text and chat messages to checked token ids."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from maskwright.decoding import RequestError
from maskwright.vocabulary import Vocabulary


class Prompts:
    """Makes prompts that the model can read, and that leave room for at least one token."""

    def __init__(self, tokenizer: Any, vocabulary: Vocabulary, max_length: int) -> None:
        self._tokenizer = tokenizer
        self._count = len(vocabulary.tokens)
        self._max_length = max_length
        self._max_characters = max_length * max(map(len, vocabulary.tokens))
        # The first call changes the tokenizer's settings, which is not safe beside another call.
        tokenizer.encode("")

    def from_messages(
        self, messages: Sequence[Mapping[str, Any]], options: dict[str, Any]
    ) -> list[int]:
        """The messages in the model's chat template."""
        if not (self._tokenizer.chat_template or options.get("chat_template")):
            raise RequestError("this model has no chat template: send it plain text", "messages")
        options = {"add_generation_prompt": not options.get("continue_final_message"), **options}
        try:
            text = self._tokenizer.apply_chat_template(
                list(messages), **{**options, "tokenize": False}
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise RequestError(
                f"the chat template refuses these messages: {error}", "messages"
            ) from error
        return self._encode(text, "messages", add_special_tokens=False)

    def from_request(self, prompt: str | Sequence[int]) -> list[int]:
        """Text as the tokenizer splits it, or the ids as they are."""
        if isinstance(prompt, str):
            return self._encode(prompt, "prompt", add_special_tokens=True)
        try:
            tokens = [operator.index(token) for token in prompt]
        except TypeError:
            raise RequestError("a prompt is text, or a list of token ids", "prompt") from None
        return self._checked(tokens, "prompt")

    def check_ids(self, tokens: Sequence[int], param: str) -> None:
        """Raises `RequestError` for an id that is no token."""
        for token in tokens:
            if not 0 <= token < self._count:
                raise RequestError(
                    f"{param} has the id {token}, but the tokens go from 0 to {self._count - 1}",
                    param,
                )

    def _encode(self, text: str, param: str, *, add_special_tokens: bool) -> list[int]:
        if len(text) > self._max_characters:
            raise self._too_long(f"{len(text):,} characters", param)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise RequestError(
                f"the prompt has half of a surrogate pair at character {error.start}", param
            ) from None
        tokens = self._tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)
        return self._checked(tokens, param)

    def _checked(self, tokens: list[int], param: str) -> list[int]:
        if not tokens:
            raise RequestError("the prompt is empty", param)
        if len(tokens) >= self._max_length:
            raise self._too_long(f"{len(tokens):,} tokens", param)
        self.check_ids(tokens, param)
        return tokens

    def _too_long(self, size: str, param: str) -> RequestError:
        return RequestError(
            f"the prompt has {size}, which leaves no room for an output in the maximum context "
            f"length of {self._max_length:,} tokens (max_model_len)",
            param,
        )
