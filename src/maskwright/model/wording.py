"""What a model reads for a request, wherever it runs: the form of the answer, and blank prompts."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from maskwright.constraints import Choice, Constraint
from maskwright.constraints.description import describe, describe_labels, with_description
from maskwright.model.request import Chat, Request

FORM_LEFT_OUT = "the model is not shown the form of the answer, which does not fit the context"

NO_THINKING = {"enable_thinking": False, "thinking": False}
"""The switches that chat templates have for it."""

_BLANK_TEXTS = ("N/A", "", "...")
"""Each stands in for the user's text, to find what the model prefers whatever the text is."""

_described = lru_cache(maxsize=1)(describe)
"""A batch has one constraint."""


class Description(NamedTuple):
    """The text that shows a constraint. The kind of constraint decides where it goes."""

    constraint: Constraint | None
    text: str

    def shown_in(self, chat: Chat) -> Chat:
        """A copy of the chat that holds it."""
        return replace(chat, messages=with_description(chat.messages, *self))


def description_of(request: Request, constraint: Constraint | None) -> Description | None:
    """What the model is shown of the request's constraint, if anything."""
    shown = request.describe
    if not isinstance(request.prompt, Chat) or not shown:
        return None
    if isinstance(shown, str):
        return Description(constraint, shown)
    constraint = constraint if shown is True else shown
    if request.score and isinstance(constraint, Choice):
        return Description(constraint, describe_labels(dict.fromkeys(constraint.options)))
    text = _described(constraint)
    return None if text is None else Description(constraint, text)


def own_text(request: Request) -> str | None:
    """The text that `"x-quote-from": true` quotes. None if that is a prompt of token ids."""
    prompt = request.prompt
    if request.source is not None:
        return request.source
    if isinstance(prompt, Chat):
        return prompt.user_text
    return prompt if isinstance(prompt, str) else None


def blank_prompts(request: Request) -> list[str | Chat]:
    """For calibration: the request's prompt with each blank text in place of its source."""
    prompt, source = request.prompt, request.source
    if not request.calibrate:
        return []
    if isinstance(prompt, Chat):
        return [prompt.with_user_text(text) for text in _blanked(prompt.user_text, source)]
    return list(_blanked(prompt, source)) if isinstance(prompt, str) and source else []


def _blanked(text: str, source: str | None) -> list[str]:
    if source == "":
        return [text + blank for blank in _BLANK_TEXTS]
    if source is None or source not in text:
        return list(_BLANK_TEXTS)
    before, _, after = text.rpartition(source)
    return [before + blank + after for blank in _BLANK_TEXTS]
