"""The text that shows a model the form of its answer: a schema, a pattern or the labels.

A mask only removes tokens, so a model that has not seen the form picks keys and labels blindly.
The wording is measured in docs/answers.md. Nothing here needs torch or a tokenizer.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from maskwright.constraints import json_text
from maskwright.constraints.kinds import Choice, Constraint, JsonObject, JsonSchema, Regex
from maskwright.constraints.options import ENGINE_KEYWORD, OPTIONS_KEYWORD, QUOTE_KEYWORD
from maskwright.constraints.schema import SchemaNode

Message = Mapping[str, Any]

_HIDDEN_KEYWORDS = frozenset({QUOTE_KEYWORD, OPTIONS_KEYWORD, ENGINE_KEYWORD})
"""These are addressed to the compiler, and the first one can hold a whole document."""
_PLAIN_LABEL = re.compile(r'[^\s,"]([^\n\r,]*[^\s,])?')
_PICK_ONE = "Answer with exactly one of these labels and nothing else:"


def describe(constraint: Constraint | None) -> str | None:
    """What to tell a model about this constraint. None for a grammar or a structural tag."""
    match constraint:
        case JsonSchema():
            try:
                schema = json.dumps(shown_schema(constraint.schema), ensure_ascii=False)
            except RecursionError:  # It is nested too deeply to mean anything to a model.
                return None
            return f"Answer in JSON that fits this schema:\n{json_text.escape_surrogates(schema)}"
        case JsonObject():
            return "Answer with a JSON object."
        case Choice():
            return f"{_PICK_ONE} {', '.join(_spelled(constraint.options))}"
        case Regex():
            return f"Answer with text that matches this regular expression: {constraint.pattern}"
    return None


def describe_labels(labels: Mapping[str, str | None]) -> str:
    """What to tell a model whose labels are scored. Each may come with what it means.

    A model favours some places in a list, so the labels are sorted: the caller's order then cannot
    change an answer. Numbers sort by their value, which keeps a scale in its order.
    """
    names = sorted(labels, key=_natural_order)
    if not any(labels.values()):
        return f"{_PICK_ONE} {', '.join(_spelled(names))}"
    meanings = (f": {labels[name]}" if labels[name] else "" for name in names)
    return "\n".join([_PICK_ONE, *map("- {}{}".format, _spelled(names), meanings)])


def with_description(
    messages: Sequence[Message], constraint: Constraint | None, description: str | None = None
) -> list[Message]:
    """A copy of the chat messages that shows the constraint, in its own words or the given ones.

    It goes into the user's last message. Labels and patterns do better after the user's text, and
    a schema does better before it, where a batch also shares it as a prefix.
    """
    shown = list(messages)
    description = description or describe(constraint)
    if description is None:
        return shown
    at = last_user_turn(shown)
    if at is None:
        # Before a final assistant message, which the model may be asked to continue.
        at = len(shown) - (bool(shown) and shown[-1].get("role") == "assistant")
        shown.insert(at, {"role": "user", "content": description})
        return shown
    content = shown[at].get("content") or ""
    goes_after = isinstance(constraint, Choice | Regex | JsonObject)
    text = f"\n\n{description}" if goes_after else f"{description}\n\n"
    if isinstance(content, str):
        content = (content + text if goes_after else text + content) if content else description
    elif isinstance(content, Sequence):
        part = {"type": "text", "text": text}
        content = [*content, part] if goes_after else [part, *content]
    shown[at] = {**shown[at], "content": content}
    return shown


def last_user_turn(messages: Sequence[Message]) -> int | None:
    """The index of the user's last message, if there is one."""
    turns = (at for at, message in enumerate(messages) if message.get("role") == "user")
    return max(turns, default=None)


def last_user_text(messages: Sequence[Message]) -> str:
    """The text of the user's last message, which is empty if there is none."""
    at = last_user_turn(messages)
    return "" if at is None else text_of(messages[at])


def text_of(message: Message) -> str:
    """A message's text, with a line end between its parts."""
    content = message.get("content")
    if isinstance(content, list | tuple):
        texts = (part.get("text") for part in content if isinstance(part, Mapping))
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def _spelled(labels: Sequence[str]) -> Sequence[str]:
    """The labels as a list shows them. They get quotes if commas alone would be ambiguous."""
    if all(map(_PLAIN_LABEL.fullmatch, labels)):
        return labels
    return [json.dumps(label, ensure_ascii=False) for label in labels]


def _natural_order(label: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()), label


def shown_schema(schema: Any) -> Any:
    """The schema without the hidden keywords. A property or a constant may still have that name."""
    shown = json_text.copy(schema)
    for node in SchemaNode(shown).walk():
        for keyword in _HIDDEN_KEYWORDS.intersection(node.data):
            del node.data[keyword]
    return shown
