"""The conversations that are put to a template, and the ways to write a turn that it may want."""

import json
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from types import FrameType
from typing import Any, NamedTuple

from maskwright.tools.detection.markup import shared_start
from maskwright.tools.detection.rendering import TemplateSource, renderer, source_text
from maskwright.vocabulary import Vocabulary

QUESTION, CONTENT, THOUGHT, SEQUEL = "Zqquestion", "Zqcontent", "Zqthought", "Zqsequel"
NAMES = ("zqfirst", "zqsecond", "zqthird")
IDS = ("Zqcall00a", "Zqcall00b", "Zqcall00c")
"""Nine letters and digits each, since Mistral's templates take no other ids."""
KEYS, VALUES = ("zqkeya", "zqkeyb"), ("Zqvaluea", "Zqvalueb")
ARGUMENTS = {KEYS[0]: VALUES[0]}

Message = dict[str, Any]
USER: Message = {"role": "user", "content": QUESTION}
_PROPERTIES = {key: {"type": "string", "description": "A key."} for key in KEYS}
_PARAMETERS = {"type": "object", "properties": _PROPERTIES, "required": []}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": "A tool.", "parameters": _PARAMETERS},
    }
    for name in NAMES
]


class CallShape(NamedTuple):
    """How a template wants an assistant's turn with calls."""

    arguments_as_text: bool = False
    no_content: str | None = ""
    """The content of a turn that has only calls."""
    needs_reasoning: bool = False
    """Whether every turn of the assistant must have reasoning, if only an empty one."""
    name_in_id: bool = False
    """Whether the template prints a call's id only, which is then `functions.NAME:INDEX`."""
    needs_sequel: bool = False
    """Whether calls are printed only if a message follows, a last turn being unfinished."""


class Prober:
    """One template. A probe that it refuses gives None."""

    def __init__(self, source: TemplateSource, vocabulary: Vocabulary | None = None) -> None:
        self.text = source_text(source)
        self._render = renderer(source, vocabulary)

    def render(
        self, messages: Sequence[Message], tools: Any = TOOLS, **variables: Any
    ) -> str | None:
        """The whole text of a conversation."""
        variables.setdefault("add_generation_prompt", False)
        try:
            text = self._render(list(messages), tools=tools, **variables)
        except Exception as error:  # A template is a program, and may raise anything.
            _release_frames(error)
            return None
        return text if isinstance(text, str) else None

    def prompt_end(self, **variables: Any) -> str:
        """What a prompt has after the user's words."""
        text = self.render([USER], self._tools, add_generation_prompt=True, **variables)
        return (text or "").rpartition(QUESTION)[2]

    def reply(self, turn: Message, **variables: Any) -> str | None:
        """What the model would write after the prompt, to make this turn of the assistant."""
        return self._reply(turn, self.call_shape or CallShape(), variables)

    def followed_reply(self, turn: Message) -> str | None:
        """As `reply`, for a turn that is not the last. It runs up to the next message's words."""
        return self._reply(turn, CallShape(needs_sequel=True), {})

    def _reply(self, turn: Message, shape: CallShape, variables: dict[str, Any]) -> str | None:
        sequel = [{"role": "user", "content": SEQUEL}] * shape.needs_sequel
        text = self.render([USER, turn, *sequel], self._tools, **variables)
        if text is None or QUESTION not in text:
            return None
        rest = text.rpartition(QUESTION)[2].partition(SEQUEL)[0]
        return rest.removeprefix(shared_start(rest, self.prompt_end(**variables)))

    def turn(self, content: str | None, calls: Sequence[Mapping[str, Any]] = ()) -> Message:
        """A turn of the assistant, with a call to each of `NAMES` in turn for each of `calls`."""
        return _turn(content, calls, self.call_shape or CallShape())

    @cached_property
    def call_shape(self) -> CallShape | None:
        """The first way to write a call that the template prints. None if it prints no call."""
        fallback = None
        flags = (False, True)
        for sequel, needs, in_id, as_text, empty in product(flags, flags, flags, flags, ("", None)):
            shape = CallShape(as_text, empty, needs, in_id, sequel)
            text = self._reply(_turn(None, [ARGUMENTS], shape), shape, {}) or ""
            if NAMES[0] not in text or VALUES[0] not in text:
                continue
            if sequel and NAMES[1] in text:  # The list of tools has moved to before the sequel.
                continue
            # A template that wants JSON text prints a dict as Python does.
            if repr(ARGUMENTS) not in text and f'\\"{KEYS[0]}' not in text:
                return shape
            fallback = fallback or shape
        return fallback

    @cached_property
    def shows_tools(self) -> bool:
        """Whether the template tells the model about its tools."""
        return NAMES[0] in (self.render([USER], add_generation_prompt=True) or "")

    @cached_property
    def _tools(self) -> Any:
        return None if self.render([USER]) is None else TOOLS


def _release_frames(error: Exception) -> None:
    """Break the cycles in Jinja's rewritten traceback.

    They hold every calling frame, and so would keep a dropped `Engine` alive until a collection.
    """
    for start, _ in traceback.walk_tb(error.__traceback__):
        frame: FrameType | None = start
        with suppress(RuntimeError):  # The first frame that is still running ends the walk.
            while frame is not None:
                caller = frame.f_back
                frame.clear()
                frame = caller
    error.__traceback__ = None


def _turn(content: str | None, calls: Sequence[Mapping[str, Any]], shape: CallShape) -> Message:
    turn: Message = {"role": "assistant", "content": content or shape.no_content}
    if shape.needs_reasoning:
        turn["reasoning_content"] = ""
    if calls:
        turn["tool_calls"] = [
            {
                "id": f"functions.{NAMES[at]}:{at}" if shape.name_in_id else IDS[at],
                "type": "function",
                "function": {
                    "name": NAMES[at],
                    "arguments": json.dumps(arguments) if shape.arguments_as_text else arguments,
                },
            }
            for at, arguments in enumerate(calls)
        ]
    return turn
