"""Rewrites a conversation as clients send it into one that a chat template takes."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from maskwright.tools.definitions import printable_definitions
from maskwright.tools.detection.probes import (
    ARGUMENTS,
    CONTENT,
    KEYS,
    QUESTION,
    SEQUEL,
    THOUGHT,
    USER,
    VALUES,
    CallShape,
    Message,
    Prober,
)
from maskwright.tools.detection.reasoning import probed_block, with_reasoning
from maskwright.tools.detection.rendering import TemplateSource
from maskwright.tools.formats import ToolFormat
from maskwright.tools.prompt import with_tools_as_text
from maskwright.tools.tool import Tool

_INSTRUCTION = "Zqinstruction"
_SYSTEM = {"role": "system", "content": _INSTRUCTION}
_REASONING = ("reasoning", "reasoning_content")


class HistoryAdapter:
    """Knows what one chat template can print. Any number of threads may share it.

    `chat_template` is as for `detect_format`, and `format` is the one that the replies will have.
    """

    def __init__(self, chat_template: TemplateSource, format: ToolFormat) -> None:
        self._format = format
        prober = self._prober = Prober(chat_template)
        # Mistral's own tokenizers have no Jinja text, and refuse a probe that ends in a call.
        self._is_opaque = not prober.text and prober.shows_tools
        self._shape = prober.call_shape or CallShape()
        self._shows_tools = prober.shows_tools
        self._shows_calls = prober.call_shape is not None or self._is_opaque
        block = probed_block(prober)
        self._reasoning_field = block.field if block else None

        answer = prober.turn(CONTENT)
        self._takes_system = self._prints([_SYSTEM, USER], _INSTRUCTION)
        late = [_SYSTEM | {"content": SEQUEL}] * self._takes_system + [USER, answer, _SYSTEM, USER]
        words = [_INSTRUCTION] + [SEQUEL] * self._takes_system
        self._takes_late_system = all(self._prints(late, word) for word in words)
        self._takes_repeated_user = self._prints([USER, USER], QUESTION)
        self._takes_empty_answer = self._prints([USER, prober.turn(None), USER], QUESTION)

        one = _with_results(prober.turn(None, [ARGUMENTS]))
        can_tell = self._prints(one, VALUES[0])
        self._takes_user_after_result = not can_tell or self._prints([*one, USER], VALUES[0])
        two = _with_results(prober.turn(None, [ARGUMENTS, {KEYS[0]: VALUES[1]}]))
        self._takes_several_calls = not can_tell or self._prints(two, VALUES[1])
        beside = prober.turn(CONTENT, [ARGUMENTS])
        self._takes_text_with_calls = not can_tell or self._prints(_with_results(beside), VALUES[0])
        both = with_reasoning(beside, self._reasoning_field or _REASONING[0], THOUGHT)
        self._takes_both_with_calls = not can_tell or self._prints(_with_results(both), VALUES[0])

    def adapt(
        self, messages: Iterable[Mapping[str, Any]], tools: Sequence[Tool] = ()
    ) -> tuple[list[Message], list[dict[str, Any]] | None]:
        """The messages and the tools for `apply_chat_template`. The arguments are not changed.

        The messages have OpenAI's shape. Earlier arguments may be a dict, JSON text, or neither.
        """
        history = self._with_ids([_normalized(message) for message in messages])
        if not self._takes_empty_answer:
            history = [message for message in history[:-1] if not _is_empty(message)] + history[-1:]
        history = list(self._with_one_system_message(history))
        definitions = printable_definitions(tools, self._prober) if self._shows_tools else []
        if not (self._shows_tools and self._shows_calls):
            history = with_tools_as_text(
                history,
                () if self._shows_tools else tools,
                self._format,
                keeps_results=self._shows_tools and self._takes_results,
            )
        if not self._takes_several_calls:
            history = list(_one_call_a_turn(history))
        if not self._takes_system and history and history[0]["role"] == "system":
            history = _joined_to_user(history)
        if not self._takes_repeated_user:
            history = _with_user_turns_joined(history)
        if not self._takes_user_after_result:
            history = list(_with_results_acknowledged(history))
        return list(map(self._shaped, history)), definitions or None

    def _prints(self, messages: list[Message], word: str) -> bool:
        """Whether the prompt has the word. Some templates render nothing without tools."""
        render = partial(self._prober.render, messages, add_generation_prompt=True)
        return word in (render(tools=None) or render() or "")

    @cached_property
    def _takes_results(self) -> bool:
        result = {"role": "tool", "content": _INSTRUCTION}
        return self._prints([USER, self._prober.turn(CONTENT), result], _INSTRUCTION)

    def _with_ids(self, history: list[Message]) -> list[Message]:
        """Gives each call an id that the template takes, and each result its call's id and name."""
        calls: dict[str, Message] = {}
        unanswered: list[Message] = []
        count = 0
        for message in history:
            if "tool_calls" in message:
                unanswered = list(message["tool_calls"])
            for call in message.get("tool_calls", ()):
                calls[call["id"]] = call
                call["id"] = self._id(call["id"], call["function"]["name"], count)
                count += 1
            if message["role"] != "tool":
                continue
            given = str(message.get("tool_call_id") or "")
            answered = calls.get(given) if given else next(iter(unanswered), None)
            if answered is None:
                message["tool_call_id"] = self._id(given, message.get("name") or "unknown", count)
                continue
            unanswered = [call for call in unanswered if call is not answered]
            message["tool_call_id"] = answered["id"]
            message.setdefault("name", answered["function"]["name"])
        return history

    def _id(self, given: str, name: str, count: int) -> str:
        """An id that the template takes. It is not random, so that the prefix cache still hits."""
        prefix, length = self._format.id_prefix, self._format.id_length
        if not length:
            return prefix.replace("{name}", name) + str(count)
        is_fit = len(given) == length and given.isascii() and given.isalnum()
        if given and (prefix or is_fit):
            return given
        digest = hashlib.sha256((given or str(count)).encode(errors="surrogatepass"))
        return prefix + digest.hexdigest()[:length]

    def _with_one_system_message(self, history: list[Message]) -> Iterator[Message]:
        """Joins the leading system messages, and later ones too if the template would drop them."""
        leading = next((at for at, m in enumerate(history) if m["role"] != "system"), len(history))
        moved = [
            at
            for at, message in enumerate(history)
            if message["role"] == "system" and (at < leading or not self._takes_late_system)
        ]
        skipped = set(moved)
        if len(moved) == 1:
            yield history[moved[0]]
        elif moved:
            yield {"role": "system", "content": "\n\n".join(history[at]["content"] for at in moved)}
        yield from (message for at, message in enumerate(history) if at not in skipped)

    def _shaped(self, message: Message) -> Message:
        """A turn of the assistant, with its calls and reasoning where the template reads them."""
        if message["role"] != "assistant":
            return message
        reasoning = next(filter(None, [message.pop(field, None) for field in _REASONING]), "")
        if calls := message.get("tool_calls"):
            has_both = reasoning and message["content"] and self._reasoning_field
            if has_both and not self._takes_both_with_calls:
                reasoning, message["content"] = f"{reasoning}\n\n{message['content']}", ""
            if not (message["content"] and self._takes_text_with_calls):
                message["content"] = self._shape.no_content
            for function in (call["function"] for call in calls if self._shape.arguments_as_text):
                function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)
        if reasoning and self._reasoning_field:
            message = with_reasoning(message, self._reasoning_field, reasoning)
        if (reasoning or self._shape.needs_reasoning) and not self._is_opaque:
            message |= dict.fromkeys(_REASONING, reasoning)
        return message


def _with_results(turn: Message) -> list[Message]:
    """A probe conversation: the user, a turn with calls, and a result for each call."""
    results = [
        {"role": "tool", "content": "Done.", "tool_call_id": c["id"], "name": c["function"]["name"]}
        for c in turn["tool_calls"]
    ]
    return [USER, turn, *results]


def _is_empty(message: Message) -> bool:
    return message["role"] == "assistant" and not (message["content"] or "tool_calls" in message)


def _normalized(message: Mapping[str, Any]) -> Message:
    """A copy with text as its content, and dicts as its calls' arguments."""
    result = {key: value for key, value in message.items() if value is not None}
    result["role"] = "system" if result["role"] == "developer" else result["role"]
    result.setdefault("content", "")
    if isinstance(parts := result["content"], list) and all(map(_is_text, parts)):
        thoughts = [_text_of(part) for part in parts if part["type"] == "thinking"]
        result["content"] = "\n".join(_text_of(part) for part in parts if part["type"] == "text")
        result |= {"reasoning": "\n".join(thoughts)} if thoughts else {}
    # An empty list is removed, since templates test `'tool_calls' in message`.
    if calls := result.pop("tool_calls", None):
        result["tool_calls"] = [
            {
                "id": call.get("id") or "",
                "type": "function",
                "function": {
                    "name": call["function"]["name"],
                    "arguments": _as_dict(call["function"].get("arguments")),
                },
            }
            for call in calls
        ]
    return result


def _is_text(part: Any) -> bool:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind not in ("text", "thinking"):
        return False
    inside = part.get(kind)
    return isinstance(inside, str) or (isinstance(inside, list) and all(map(_is_text, inside)))


def _text_of(part: Mapping[str, Any]) -> str:
    """Mistral's clients put a list of text parts inside a thinking part."""
    inside = part[part["type"]]
    return inside if isinstance(inside, str) else "".join(map(_text_of, inside))


def _as_dict(arguments: Any) -> dict[str, Any]:
    """Arguments that are no object, as when a token limit cut them, are shown as none."""
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return {}
    return dict(value) if isinstance(value, Mapping) else {}


def _one_call_a_turn(history: list[Message]) -> Iterator[Message]:
    """Each call of a turn becomes a turn of its own, which its result follows."""
    at = 0
    while at < len(history):
        message, at = history[at], at + 1
        calls = message.get("tool_calls", ())
        if len(calls) < 2:
            yield message
            continue
        results = []
        while at < len(history) and history[at]["role"] == "tool":
            results.append(history[at])
            at += 1
        for index, call in enumerate(calls):
            yield (message if index == 0 else {"role": "assistant", "content": ""}) | {
                "tool_calls": [call]
            }
            own = next((r for r in results if r["tool_call_id"] == call["id"]), None)
            if own is not None:
                results.remove(own)
                yield own
        yield from results


def _with_user_turns_joined(history: list[Message]) -> list[Message]:
    """For a template that insists that the speakers take turns."""
    joined: list[Message] = []
    for message in history:
        pair = [*joined[-1:], message]
        if joined and all(m["role"] == "user" and isinstance(m["content"], str) for m in pair):
            joined[-1] = pair[0] | {"content": "\n\n".join(m["content"] for m in pair)}
        else:
            joined.append(message)
    return joined


def _with_results_acknowledged(history: list[Message]) -> Iterator[Message]:
    """For a template in which only the assistant may speak after a result, as in Mistral's.

    The user's words are not added to the result, where a model would not take them as the user's.
    """
    for at, message in enumerate(history):
        if at and message["role"] == "user" and history[at - 1]["role"] == "tool":
            yield {"role": "assistant", "content": "OK."}
        yield message


def _joined_to_user(history: list[Message]) -> list[Message]:
    """The history, with the system's words put before the user's first ones."""
    system, *rest = history
    if not rest or rest[0]["role"] != "user" or not isinstance(rest[0]["content"], str):
        return [system | {"role": "user"}, *rest]
    return [rest[0] | {"content": f"{system['content']}\n\n{rest[0]['content']}"}, *rest[1:]]
