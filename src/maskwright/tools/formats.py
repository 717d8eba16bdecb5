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
from functools import cached_property

from maskwright.languages.tags.patterns import Pattern, literal_start, pattern, written
from maskwright.languages.tags.styles import JSON, Style
from maskwright.tools.tool import ToolCall
from maskwright.tools.writer import write_arguments
from maskwright.vocabulary import Vocabulary

SHORTEST_MARKER = 3
"""A start of fewer characters is too common in text to show by itself that a call begins."""

_TAG = re.compile(r"<[^<>={]+[>=]")
_MARKER = re.compile(r"<|\[[A-Z_]+\]")
_JSON_PUNCTUATION = re.compile(r'(?<=")([:,]) ?|([\[{])(?=["{])')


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
    """Each of the `starts` begins with one of these."""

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

    sorts_keys: bool = False
    """Whether the family's template prints the arguments in alphabetical order."""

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

    @cached_property
    def marked_starts(self) -> dict[str, tuple[str, ...]]:
        """By the marker at which free text ends, the starts that begin with it.

        Models sometimes leave out the outer of two markers, as the `<tool_call>` before
        `<function=`. So the inner one starts a call too.
        """
        found: dict[str, tuple[str, ...]] = {}
        for trigger in filter(_MARKER.search, self.triggers):
            found[trigger] = tuple(start for start in self.starts if start.startswith(trigger))
            for start in () if self.text_starts else found[trigger][:1]:
                inner = start.removeprefix(trigger).removeprefix("{gap}").lstrip()
                if _TAG.match(inner.removeprefix(trigger.partition("<")[0])):
                    found.setdefault(literal_start(inner), (inner,))
        return found

    @cached_property
    def plain_starts(self) -> tuple[str, ...]:
        """The starts without a marker, such as `{"name": "`, with any spacing of their JSON.

        Text may hold one too. So it starts a call only before a tool's name and a middle.
        """
        marked = tuple(self.marked_starts)
        return tuple(_with_gaps(start) for start in self.starts if not start.startswith(marked))

    @cached_property
    def all_middles(self) -> tuple[str, ...]:
        """The middles. After a plain start no mask steers the model, so it has more to choose."""
        if not self.plain_starts:
            return self.middles
        keys = ('"arguments"', '"parameters"')
        others = (re.sub("|".join(keys), key, middle) for middle in self.middles for key in keys)
        return tuple(dict.fromkeys(map(_with_gaps, others)))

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


def _with_gaps(markup: str) -> str:
    return _JSON_PUNCTUATION.sub(r"\1\2{gap}", markup)
