"""A prompt and a form in, a value out: the part of `generate` that is the same in every host."""

from collections.abc import Mapping, Sequence
from typing import Any

from maskwright.compiler import Compiler
from maskwright.constraints.description import Message, last_user_text, with_description
from maskwright.constraints.forms import as_constraint, parse
from maskwright.constraints.kinds import Grammar, Regex, StructuralTag, with_quote_source
from maskwright.decoding import SequenceState


class IncompleteOutputError(RuntimeError):
    """The output ended before it was complete. `text` is what there is of it."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(reason, text)
        self.text = text

    def __str__(self) -> str:
        return str(self.args[0])


class Question:
    """One call of `generate`: the chat messages to send, and the constraint on their answer."""

    def __init__(
        self, compiler: Compiler, prompt: str | Sequence[Message], form: Any, describe: bool
    ) -> None:
        if isinstance(prompt, Mapping):
            raise TypeError("chat messages must be in a list, even a single one")
        constraint = as_constraint(form)
        if constraint is None:
            raise TypeError("the form must be a constraint, a schema or a Python type, not None")
        given = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        constraint = with_quote_source(constraint, last_user_text(given))
        self.compiled = compiler.compile(constraint)
        self.messages = with_description(given, constraint) if describe else given
        self._form = form

    def answer(self, output: SequenceState) -> Any:
        """The value of an output, or its text under a regex, a grammar or a structural tag."""
        if not output.is_complete:
            reason = "the output reached the token limit: raise max_tokens, or the context's size"
            raise IncompleteOutputError(reason, output.text)
        is_text = isinstance(self._form, Regex | Grammar | StructuralTag)
        return output.text if is_text else parse(output.text, self._form)
