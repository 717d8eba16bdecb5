"""How each model family spells its tool calls, as data.

A reply is free text and then, if it has any calls, one run of them:

    opening (begin NAME middle ARGUMENTS end) separator (...) ... closing
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from maskwright.tools.tool import ToolCall
from maskwright.vocabulary import Vocabulary

ID = "\0"
"""Stands in a `middle` or an `end` for an id that the model gives its call. It is not kept."""

ID_PATTERN = "[A-Za-z0-9]{9}"


@dataclass(frozen=True, kw_only=True)
class ToolFormat:
    """One family's spelling. Where a field lists several texts, the first is the usual one."""

    triggers: tuple[str, ...]
    """Free text ends at one of these. Each is a prefix of one of the `starts`."""

    openings: tuple[str, ...] = ("",)
    begins: tuple[str, ...]
    """The calls after the first take only the usual one."""

    middles: tuple[str, ...]
    ends: tuple[str, ...]
    separator: str
    closings: tuple[str, ...] = ("",)

    style: Literal["json", "qwen_xml"] = "json"
    """How the arguments are written, by the name that a structural tag gives it."""

    id_prefix: str = "call_"
    id_length: int = 24
    """The shape of a call's id. Mistral's chat templates take nine letters and digits only."""

    @property
    def starts(self) -> tuple[str, ...]:
        """What may come before the first call's name."""
        return tuple(opening + begin for opening in self.openings for begin in self.begins)

    @property
    def joint(self) -> str:
        """What comes between the end of one call and the name of the next."""
        return self.separator + self.begins[0]

    def write(self, calls: Iterable[ToolCall]) -> str:
        """The calls as the model would write them."""
        written = (
            call.name + self.middles[0] + self._arguments(call.arguments) + self.ends[0]
            for call in calls
        )
        return self.starts[0] + self.joint.join(written) + self.closings[0]

    def _arguments(self, text: str) -> str:
        if self.style == "json":
            return text
        values = {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in json.loads(text).items()
        }
        return "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in values.items())


FORMATS = {
    "hermes": ToolFormat(
        triggers=("<tool_call>",),
        begins=('<tool_call>\n{"name": "',),
        middles=('", "arguments": ',),
        ends=("}\n</tool_call>",),
        separator="\n",
        closings=("", "\n"),  # Or a model that ends its line would be forced into another call.
    ),
    "llama3_json": ToolFormat(
        triggers=('{"name":', '{"type": "function", "name":', "<|python_tag|>"),
        openings=("", "<|python_tag|>"),
        begins=('{"name": "', '{"type": "function", "name": "'),  # The second is Meta's encoder's.
        middles=('", "parameters": ',),
        ends=("}",),
        separator="; ",
    ),
    "mistral": ToolFormat(
        triggers=("[TOOL_CALLS]",),
        openings=("[TOOL_CALLS][", "[TOOL_CALLS] ["),  # SentencePiece adds the space.
        begins=('{"name": "',),
        middles=('", "arguments": ',),
        ends=("}", f', "id": "{ID}"}}'),
        separator=", ",
        closings=("]",),
        id_prefix="",
        id_length=9,
    ),
    "qwen3_xml": ToolFormat(
        triggers=("<tool_call>",),
        begins=("<tool_call>\n<function=",),
        middles=(">\n",),
        # The line end after the last parameter is allowed whatever the whitespace option is.
        ends=("</function>\n</tool_call>", "\n</function>\n</tool_call>"),
        separator="\n",
        closings=("", "\n"),
        style="qwen_xml",
    ),
}

_MISTRAL_V11 = ToolFormat(
    triggers=("[TOOL_CALLS]",),
    begins=("[TOOL_CALLS]",),
    middles=("[ARGS]", f"[CALL_ID]{ID}[ARGS]"),
    ends=("",),
    separator="",
    id_prefix="",
    id_length=9,
)


def pattern_of(texts: Iterable[str]) -> str:
    """A regex for any one of a format's texts."""
    options = (ID_PATTERN.join(map(re.escape, text.split(ID))) for text in texts)
    return f"(?:{'|'.join(options)})"


def format_named(name: str, vocabulary: Vocabulary | None = None) -> ToolFormat:
    """The format of that name, in the spelling of the model that has this vocabulary."""
    if name not in FORMATS:
        raise ValueError(f'unknown tool format "{name}" (known: {", ".join(FORMATS)})')
    if name == "mistral" and vocabulary is not None:
        # Mistral changed its spelling with version 11 of its tokenizer, which adds this token.
        special = (vocabulary.tokens[token] for token in vocabulary.special_token_ids)
        if _MISTRAL_V11.middles[0].encode() in special:
            return _MISTRAL_V11
    return FORMATS[name]
