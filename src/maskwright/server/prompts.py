"""Turns a conversation into the engine's `Chat`, making up for what the template leaves out."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from maskwright.engine import Chat, Engine, Request, RequestError
from maskwright.server.errors import ApiError
from maskwright.server.request import Conversation, Json, call_in_history
from maskwright.tools import HistoryAdapter, ToolFormat

_HELLO = {"role": "user", "content": "Hello"}

_THINKING_SWITCHES = ("enable_thinking", "thinking")
"""The template variables that turn reasoning on and off: Qwen's, and DeepSeek's."""

_EFFORT_BUDGETS = {"minimal": 256, "low": 1024, "medium": 4096}
"""Tokens of reasoning, for a model whose template has no `reasoning_effort` of its own."""


@dataclass(frozen=True)
class Prompt:
    """A conversation as the engine takes it."""

    chat: Chat
    thinking: bool | None
    thinking_token_budget: int | None
    """What the effort and the switch come to, for a request that gives no budget itself."""
    warnings: Sequence[str]


class ChatTemplate:
    """The engine's chat template, and which variables it was found to read."""

    def __init__(self, engine: Engine, format: ToolFormat) -> None:
        self._engine = engine
        self._history = HistoryAdapter(engine.tokenizer, format)
        self._reads_documents = self._reads("documents", None, [{"title": "A", "text": "B"}])
        self._reads_effort = self._reads("reasoning_effort", "low", "high")
        self.prints_calls = self._differ(_after_call("one"), _after_call("other"))
        # These steer the tokenizer, and one replaces the template: none is a template's variable.
        parameters = inspect.signature(engine.tokenizer.apply_chat_template).parameters
        self._reserved = {*parameters, "self", "messages", "conversations"} - {"documents"}

    def prompt(self, conversation: Conversation) -> Prompt:
        """Raises `ApiError` for a template variable that is not one."""
        variables = dict(conversation.template_variables)
        if reserved := sorted(self._reserved & variables.keys()):
            raise ApiError(
                f"{reserved[0]} is not a variable of the chat template", "chat_template_kwargs"
            )
        options = self._reasoning_variables(conversation) | variables
        # Where replies come in channels, even an answer without reasoning needs the markers.
        has_channels = bool(self._engine.reasoning and self._engine.reasoning.answer_start)
        has_no_markers = _is_switched_off(variables) and not has_channels
        budget = self._budget(conversation.reasoning_effort, _is_switched_off(options))
        if budget == 0 and has_channels and conversation.tools:
            budget = None  # The forced end marker would pick the answer's channel, and bar calls.
        if conversation.add_generation_prompt is not None:
            options["add_generation_prompt"] = conversation.add_generation_prompt
        if conversation.continue_final_message:
            options["continue_final_message"] = True

        messages = list(conversation.messages)
        if conversation.documents and self._reads_documents:
            options["documents"] = list(conversation.documents)
        elif conversation.documents:
            first_turn = next((i for i, m in enumerate(messages) if m["role"] != "system"), 0)
            messages.insert(first_turn, _documents_message(conversation.documents))

        adapted, tools = self._history.adapt(messages, [each.tool for each in conversation.tools])
        if conversation.tools and not tools and conversation.tool_choice.mode == "none":
            adapted, tools = self._history.adapt(messages)  # Our own text would invite a call.
        return Prompt(
            Chat(adapted, tools, options),
            False if has_no_markers else None,
            budget,
            self._warnings(conversation),
        )

    def _reasoning_variables(self, conversation: Conversation) -> Json:
        variables: Json = {}
        effort, thinking = conversation.reasoning_effort, conversation.thinking
        if effort is not None:
            variables["reasoning_effort"] = effort
            thinking = effort != "none" if thinking is None else thinking
        is_set_by_client = conversation.template_variables.keys() & set(_THINKING_SWITCHES)
        if thinking is not None and not is_set_by_client:
            variables |= dict.fromkeys(_THINKING_SWITCHES, thinking)
        return variables

    def _budget(self, effort: str | None, is_switched_off: bool) -> int | None:
        if self._engine.reasoning is None:
            return None
        if effort == "none" or is_switched_off:  # Some templates have no switch, or ignore it.
            return 0
        return None if effort is None or self._reads_effort else _EFFORT_BUDGETS.get(effort)

    def _warnings(self, conversation: Conversation) -> list[str]:
        wants_reasoning = conversation.thinking or conversation.reasoning_effort not in (
            None,
            "none",
        )
        if wants_reasoning and self._engine.reasoning is None and not self._reads_effort:
            return ["the request asks for reasoning, but this model has no reasoning markers"]
        return []

    def _reads(self, variable: str, one: Any, other: Any) -> bool:
        """Whether two values of a template variable give two prompts."""
        return self._differ(*(Chat([_HELLO], None, {variable: value}) for value in (one, other)))

    def _differ(self, one: Chat, other: Chat) -> bool:
        try:
            first, second = (self._engine.tokenize(Request(chat)) for chat in (one, other))
        except RequestError:
            return False
        return first != second


def _is_switched_off(variables: Json) -> bool:
    return any(variables.get(name) is False for name in _THINKING_SWITCHES)


def _after_call(name: str) -> Chat:
    id = "a1b2c3d4e"  # Mistral's templates take only nine letters and digits.
    turn = {"role": "assistant", "content": "", "tool_calls": [call_in_history(id, name, {})]}
    return Chat([_HELLO, turn, {"role": "tool", "tool_call_id": id, "content": "Done"}])


def _documents_message(documents: Sequence[Json]) -> Json:
    listing = "\n".join(json.dumps(document, ensure_ascii=False) for document in documents)
    return {"role": "system", "content": f"You can draw on these documents:\n{listing}"}
