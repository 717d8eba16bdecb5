"""Splits a reply into content and tool calls as it streams in.

The result does not depend on how the text is cut into pieces. A call is given once, when it is
whole, so its arguments always fit. No part of a call is ever content, finished or not.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Literal

from maskwright.tools.arguments import ArgumentReader
from maskwright.tools.formats import ID, ToolFormat, pattern_of
from maskwright.tools.tool import MAX_NAME_LENGTH, ToolCall


@dataclass(frozen=True)
class Reply:
    """A reply, or what one piece of text adds to it."""

    content: str = ""
    calls: tuple[ToolCall, ...] = ()

    def __add__(self, later: "Reply") -> "Reply":
        return Reply(self.content + later.content, self.calls + later.calls)


class ReplyParser:
    """Reads one reply that a `Toolset`'s constraint allows. `Toolset.parser` makes one."""

    def __init__(
        self,
        format: ToolFormat,
        names: Iterable[str],
        reader: Callable[[str], ArgumentReader],
        besides: Literal["text", "answer", "lookalike"],
    ) -> None:
        """`besides` is what the constraint allows apart from calls: text before them, an answer
        in their place, or an answer that may begin just as they do.
        """
        self._format = format
        self._names = tuple(names)
        self._new_reader = reader
        self._trigger = re.compile(pattern_of(format.triggers))
        self._head = self._head_after(format.starts)
        self._besides = besides

        self._step = self._read_text if besides == "text" else self._read_start
        self._held = ""
        """The text that is not yet given out, as content or as a call."""
        self._call: tuple[str, ArgumentReader, int] | None = None
        """The open call's name and reader, and where its arguments begin in the held text."""
        self._undecided = Reply()
        """Where an answer may look like calls: both readings of the text, until its end decides."""

    def feed(self, text: str) -> Reply:
        """What is settled now that `text` has come."""
        self._held += text
        return self._step()

    def finish(self, *, complete: bool = True) -> Reply:
        """What was held back. `complete` is False if the reply was cut short, as by a budget.

        Raises `ValueError` if a reply that is said to be complete ends inside a call.
        """
        held, self._held = self._held, ""
        if self._step == self._read_text:
            return Reply(held if complete else held[: self._unsettled(held)])
        if self._step != self._read_calls:
            return Reply(held if complete else "")
        if not complete or held in self._format.closings:
            return Reply(calls=self._undecided.calls)
        if self._besides == "lookalike":
            return Reply(self._undecided.content + held)
        raise ValueError(f"the reply ends in a tool call that cannot be read: {held[:80]!r}")

    def _read_text(self) -> Reply:
        """In free text, which a trigger ends. Whitespace before the trigger belongs to it."""
        held = self._held
        if trigger := self._trigger.search(held):
            self._held, self._step = held[trigger.start() :], self._read_calls
            return Reply(held[: trigger.start()].rstrip()) + self._step()
        settled = held[: self._unsettled(held)].rstrip()
        self._held = held[len(settled) :]
        return Reply(settled)

    def _unsettled(self, text: str) -> int:
        """Where the longest tail begins that may grow into a trigger."""
        triggers = self._format.triggers
        for start in range(max(0, len(text) - max(map(len, triggers))), len(text)):
            if any(trigger.startswith(text[start:]) for trigger in triggers):
                return start
        return len(text)

    def _read_start(self) -> Reply:
        """At the start of a reply that is either an answer or calls, until it shows which."""
        middles = [middle.partition(ID)[0] for middle in self._format.middles]
        heads = list(map("".join, product(self._format.starts, self._names, middles)))
        if any(self._held.startswith(head) for head in heads):
            self._step = self._read_calls
        elif any(head.startswith(self._held) for head in heads):
            return Reply()
        else:
            self._step = self._read_answer
        return self._step()

    def _read_answer(self) -> Reply:
        held, self._held = self._held, ""
        return Reply(held)

    def _read_calls(self) -> Reply:
        held, calls = self._held, []
        while call := self._read_call():
            calls.append(call)
        if self._besides != "lookalike":
            return Reply(calls=tuple(calls))
        self._undecided += Reply(held[: len(held) - len(self._held)], tuple(calls))
        return Reply()

    def _read_call(self) -> ToolCall | None:
        if self._call is None:
            head = self._head.match(self._held)
            if head is None or head[1] not in self._names:
                return None
            self._call = head[1], self._new_reader(head[1]), head.end()
        name, reader, start = self._call
        whole = reader.read(self._held[start:])
        if whole is None:
            return None
        arguments, length = whole
        self._held, self._call = self._held[start + length :], None
        self._head = self._head_after([self._format.joint])
        return ToolCall(name, arguments)

    def _head_after(self, starts: Iterable[str]) -> re.Pattern[str]:
        """What comes before a call's arguments. Its group is the name."""
        name = f"(.{{1,{MAX_NAME_LENGTH}}}?)"
        return re.compile(pattern_of(starts) + name + pattern_of(self._format.middles))
