"""A prompt and a form in, a value out: the part of `generate` that is the same in every host."""

from collections.abc import Mapping, Sequence
from typing import Any

from maskwright.compiler import Compiler
from maskwright.constraints.description import Message
from maskwright.constraints.forms import as_constraint
from maskwright.constraints.kinds import with_quote_source
from maskwright.decoding import SequenceState
from maskwright.model.answers import value_of
from maskwright.model.inputs import as_prompt
from maskwright.model.outputs import Output
from maskwright.model.request import Chat, Request
from maskwright.model.wording import description_of


class Question:
    """One call of `generate`: the chat messages to send, and the constraint on their answer."""

    def __init__(
        self, compiler: Compiler, prompt: str | Sequence[Message], form: Any, describe: bool
    ) -> None:
        if isinstance(prompt, Mapping):
            raise TypeError("chat messages must be in a list, even a single one")
        constraint, chat = as_constraint(form), as_prompt(prompt, has_chat_template=True)
        if constraint is None:
            raise TypeError("the form must be a constraint, a schema or a Python type, not None")
        if not isinstance(chat, Chat):
            raise TypeError("the prompt must be text, or a list of chat messages")
        self._request = Request(chat, form, describe=describe)
        self.compiled = compiler.compile(with_quote_source(constraint, chat.user_text))
        description = description_of(self._request, constraint)
        self.messages = list((description.shown_in(chat) if description else chat).messages)

    def answer(self, state: SequenceState) -> Any:
        """The value of an output, or its text under a regex, a grammar or a structural tag."""
        output = Output(0, state.text, "", (), "length", is_complete=state.is_complete)
        return value_of(self._request, output)
