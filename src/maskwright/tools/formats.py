"""How a model family spells a reply with tool calls, as data.

A run of calls is

    start NAME middle ARGUMENTS end (joint NAME middle ARGUMENTS end)... closing

For Hermes, `start` is `<tool_call>\\n{"name": "`, `middle` is `", "arguments": `, `end` is
`}\\n</tool_call>`, `joint` is a line end and the start again, and `closing` is empty. Each text may
have placeholders, as `languages/tags/patterns.py` defines them.
"""

import re
import secrets
import string
from collections.abc import Iterable
from dataclasses import dataclass

from maskwright.languages.tags.patterns import Pattern, literal_start, pattern, written
from maskwright.languages.tags.styles import JSON, Style
from maskwright.tools.tool import ToolCall
from maskwright.tools.writer import write_arguments
from maskwright.vocabulary import Vocabulary

SHORTEST_MARKER = 3
"""A start of fewer characters is too common in text to show by itself that a call begins."""

_TAG = re.compile(r"<[^<>={]+[>=]")


def eos_texts(vocabulary: Vocabulary | None) -> tuple[str, ...]:
    """How the tokens that end an output are spelled. An output's text leaves them out."""
    if vocabulary is None:
        return ()
    texts = (vocabulary.decode([token]) for token in vocabulary.eos_token_ids)
    return tuple(text.decode(errors="replace") for text in texts if text)


@dataclass(frozen=True, kw_only=True)
class ToolFormat:
    """One family's spelling. Where a field lists several texts, the first is the usual one."""

    name: str = ""
    """Its name as `format_named` takes it. Empty if it is only known from a chat template."""

    triggers: tuple[str, ...] = ()
    """Free text ends at one of these. Each of the `starts` begins with one."""

    starts: tuple[str, ...] = ()
    first_starts: tuple[str, ...] = ()
    """Starts that count only at the beginning of the reply, such as the `[` of a Python list."""

    middles: tuple[str, ...]
    style: Style = JSON
    ends: tuple[str, ...] = ("",)

    joints: tuple[str, ...] = ()
    """What stands between one call's end and the next name. Empty if a turn has only one call."""

    closings: tuple[str, ...] = ("",)

    preambles: tuple[str, ...] = ()
    """Markup that may begin any reply, such as an empty reasoning block."""

    text_starts: tuple[str, ...] = ()
    """What comes before the content, in a family that gives it a channel of its own."""

    text_ends: tuple[str, ...] = ()
    turn_ends: tuple[str, ...] = ()
    """Markup that may end a reply, after its content and after its calls."""

    id_prefix: str = "call_"
    id_length: int = 24
    """The shape of a call's id: the prefix, which may have `{name}`, and so many random letters.

    Without letters, the call's index follows the prefix.
    """

    @property
    def takes_text_after_calls(self) -> bool:
        """Whether plain text can follow a run of calls. It cannot where text needs a channel."""
        return not self.text_starts and bool(self.triggers)

    @property
    def needs_text_start(self) -> bool:
        """Whether content needs one of `text_starts`, since a call begins with a bare name."""
        return bool(self.text_starts) and "" in self.first_starts

    @property
    def call_markers(self) -> list[str]:
        """The tags that only calls have, such as `</tool_call>` and `<function=`."""
        around_text = "".join((*self.preambles, *self.text_starts, *self.text_ends))
        texts = (*self.starts, *self.ends, *self.closings)
        return [tag for text in texts for tag in _TAG.findall(text) if tag not in around_text]

    def barred_beginnings(self, names: Iterable[str]) -> list[Pattern]:
        """What plain text cannot begin with, since it would be read as a call."""
        found: list[Pattern] = []
        for start in self.first_starts:
            if len(literal_start(start).strip()) >= SHORTEST_MARKER:
                found.append(pattern("{gap}" + start))
                continue
            for name in names:
                found += [pattern(f"{{gap}}{start}{{name}}{m}", name=name) for m in self.middles]
        return found

    def new_call_id(self, name: str, index: int) -> str:
        """An id for a turn's call, of a shape that the family's chat template takes."""
        alphabet = string.ascii_letters + string.digits
        letters = "".join(secrets.choice(alphabet) for _ in range(self.id_length))
        return self.id_prefix.replace("{name}", name) + (letters or str(index))

    def write(self, calls: Iterable[ToolCall]) -> str:
        """The calls as the model would write them."""
        start = (self.first_starts or self.starts)[0]
        joint = self.joints[0] if self.joints else self.closings[0] + "\n" + start
        text = ""
        for index, call in enumerate(calls):
            head = (joint if index else start) + "{name}" + self.middles[0]
            text += written(pattern(head, name=call.name, index=str(index)))
            text += write_arguments(call.arguments, self.style)
            text += written(pattern(self.ends[0], name=call.name, index=str(index)))
        return text + written(pattern(self.closings[0]))
