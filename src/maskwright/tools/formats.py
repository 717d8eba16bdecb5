"""How each model family spells its tool calls, as data.

A reply is free text and then, if it has any calls, one run of them:

    opening (begin NAME middle ARGUMENTS end) separator (...) ... closing
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from maskwright.tools.tool import ToolCall
from maskwright.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class ToolFormat:
    """One family's spelling. Where a field lists several texts, the first is the usual one."""

    triggers: tuple[str, ...]
    """Free text ends at one of these. Each is a prefix of an opening followed by `begin`."""

    openings: tuple[str, ...] = ("",)
    begin: str
    middle: str
    end: str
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
        return tuple(opening + self.begin for opening in self.openings)

    def write(self, calls: Iterable[ToolCall]) -> str:
        """The calls as the model would write them."""
        written = (
            self.begin + call.name + self.middle + self._arguments(call.arguments) + self.end
            for call in calls
        )
        return self.openings[0] + self.separator.join(written) + self.closings[0]

    def _arguments(self, text: str) -> str:
        if self.style == "json":
            return text
        values = {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in json.loads(text).items()
        }
        return "\n".join(f"<parameter={key}>\n{text}\n</parameter>" for key, text in values.items())


FORMATS = {
    "hermes": ToolFormat(
        triggers=("<tool_call>",),
        begin='<tool_call>\n{"name": "',
        middle='", "arguments": ',
        end="}\n</tool_call>",
        separator="\n",
        closings=("", "\n"),  # Or a model that ends its line would be forced into another call.
    ),
    "llama3_json": ToolFormat(
        triggers=('{"name":', "<|python_tag|>"),
        openings=("", "<|python_tag|>"),
        begin='{"name": "',
        middle='", "parameters": ',
        end="}",
        separator="; ",
    ),
    "mistral": ToolFormat(
        triggers=("[TOOL_CALLS]",),
        openings=("[TOOL_CALLS][", "[TOOL_CALLS] ["),  # SentencePiece adds the space.
        begin='{"name": "',
        middle='", "arguments": ',
        end="}",
        separator=", ",
        closings=("]",),
        id_prefix="",
        id_length=9,
    ),
    "qwen3_xml": ToolFormat(
        triggers=("<tool_call>",),
        begin="<tool_call>\n<function=",
        middle=">\n",
        end="\n</function>\n</tool_call>",
        separator="\n",
        closings=("", "\n"),
        style="qwen_xml",
    ),
}

_MISTRAL_V11 = ToolFormat(
    triggers=("[TOOL_CALLS]",),
    begin="[TOOL_CALLS]",
    middle="[ARGS]",
    end="",
    separator="",
    id_prefix="",
    id_length=9,
)


def format_named(name: str, vocabulary: Vocabulary | None = None) -> ToolFormat:
    """The format of that name, in the spelling of the model that has this vocabulary."""
    if name not in FORMATS:
        raise ValueError(f'unknown tool format "{name}" (known: {", ".join(FORMATS)})')
    if name == "mistral" and vocabulary is not None:
        # Mistral changed its spelling with version 11 of its tokenizer, which adds this token.
        special = (vocabulary.tokens[token] for token in vocabulary.special_token_ids)
        if _MISTRAL_V11.middle.encode() in special:
            return _MISTRAL_V11
    return FORMATS[name]
