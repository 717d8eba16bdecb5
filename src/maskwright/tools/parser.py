"""Splits a reply into content and tool calls as it streams in.

The result does not depend on how the text is cut into pieces. No part of a call is ever content,
finished or not.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from maskwright.languages.tags.patterns import GAP, Pattern, pattern
from maskwright.languages.tags.styled_strings import quoted
from maskwright.languages.tags.styles import JSON
from maskwright.tools.arguments import ArgumentReader, Output
from maskwright.tools.formats import ToolFormat
from maskwright.tools.literals import copy_json
from maskwright.tools.markdown import OUTSIDE_CODE
from maskwright.tools.scanner import END, Emit, Mismatch, Scanner, Step
from maskwright.tools.tags import followed_by, spaced_ends
from maskwright.tools.tool import CallDelta, ToolCall
from maskwright.tools.validator import Validator

_OUTSIDE_CODE = re.compile(OUTSIDE_CODE)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class Answer(NamedTuple):
    """What the parser knows of a constrained answer, which a reply may have in place of calls."""

    is_json: bool
    """If so, whitespace and markup may stand around it, and are no part of it."""
    may_look_like_calls: bool
    """If so, a reply that begins as calls do is held back until its end shows which it is."""


@dataclass(frozen=True)
class Reply:
    """A reply, or what one piece of text adds to it."""

    content: str = ""

    calls: tuple[ToolCall, ...] = ()
    """The calls that are whole. Their arguments fit the schema."""

    parts: tuple[str | CallDelta, ...] = field(default=(), compare=False, repr=False)
    """The content and the `deltas`, in the order in which they were written."""

    @property
    def deltas(self) -> tuple[CallDelta, ...]:
        """The names and the arguments as far as they are known, also of a call that is cut."""
        return tuple(part for part in self.parts if isinstance(part, CallDelta))

    def __add__(self, later: "Reply") -> "Reply":
        return Reply(
            self.content + later.content, self.calls + later.calls, self.parts + later.parts
        )


class ParsedTool(NamedTuple):
    """What the parser knows of a tool. `input` checks a custom tool's text, if it has a pattern."""

    arguments: Validator
    is_custom: bool = False
    input: Validator | None = None


class ReplyParser:
    """Reads one reply. `Toolset.parser` makes one."""

    def __init__(
        self,
        format: ToolFormat,
        tools: Mapping[str, ParsedTool],
        answer: Answer | None,
        eos_texts: Sequence[str],
    ) -> None:
        self._format = format
        self._tools = tools
        self._eos_texts = eos_texts
        self._may_be_answer = answer is not None and answer.may_look_like_calls
        self._scanner = Scanner()
        self._steps: Step[None] | None = (
            self._read_text() if answer is None else self._read_either(answer)
        )
        self._failure: str | None = None

        self._parts: list[tuple[int | None, str | None, list[str]]] = []
        """What is not yet given out: a call's index or None for content, its name, the text."""
        self._calls: list[ToolCall] = []
        self._count = 0
        self._is_undecided = False
        """Set while calls may still turn out to be an answer that looks like them."""
        self._space = ""
        """Whitespace that is content only if more content follows it."""
        self._has_content = False

    def feed(self, text: str) -> Reply:
        """What is settled now that `text` has come."""
        self._scanner.add(text)
        self._advance()
        return Reply() if self._is_undecided else self._settled()

    def finish(self, *, complete: bool = True) -> Reply:
        """What was held back. `complete` is False if the reply was cut short, as by a budget.

        Raises `ValueError` if a reply that is said to be complete has a call that is cut, or that
        does not fit its tool.
        """
        if complete:
            self._scanner.is_final = True
            self._advance()
            if self._failure is not None:
                raise ValueError(
                    f"the reply ends in a tool call that is cut or does not fit: {self._failure}"
                )
        if self._space and not self._count:
            self._add(None, None, self._space)
        self._steps, self._space = None, ""
        return self._settled()

    def _advance(self) -> None:
        if self._steps is None:
            return
        try:
            next(self._steps)
            return
        except StopIteration:
            pass
        except Mismatch:
            scanner = self._scanner
            self._failure = repr(scanner.text[max(scanner.position - 40, 0) :][:80])
        except RecursionError:
            self._failure = "its arguments nest too deeply"
        self._steps = None

    def _settled(self) -> Reply:
        parts = tuple(
            "".join(texts) if index is None else CallDelta(index, name, "".join(texts))
            for index, name, texts in self._parts
        )
        content = "".join(part for part in parts if isinstance(part, str))
        reply = Reply(content, tuple(self._calls), parts)
        self._parts, self._calls = [], []
        return reply

    def _add(self, index: int | None, name: str | None, text: str) -> None:
        if name is None and self._parts and self._parts[-1][0] == index:
            self._parts[-1][2].append(text)
        else:
            self._parts.append((index, name, [text]))

    def _add_text(self, text: str) -> None:
        """Add content. Whitespace next to a call is dropped, unless it separates two texts."""
        kept = text.rstrip()
        if kept:
            is_first_after_calls = self._count and not self._has_content
            self._add(None, None, kept.lstrip() if is_first_after_calls else self._space + kept)
            self._space, self._has_content = "", True
        self._space += text[len(kept) :]

    def _read_text(self) -> Step[None]:
        """Free text, with calls in it."""
        scanner, format = self._scanner, self._format
        if (yield from scanner.take(_after_gap(format.preambles))):
            yield from scanner.take([(GAP,)])
        name = yield from self._head(_after_gap(format.first_starts))
        if name is None:
            yield from scanner.take(_after_gap(format.text_starts))
        signs = dict.fromkeys((*format.marked_starts, *(text[0] for text in format.plain_starts)))
        while True:
            if name is not None:
                yield from self._run(name)
            name = yield from self._text(list(signs), format.turn_ends if name else ())
            if name is None:
                return

    def _text(self, signs: Sequence[str], turn_ends: Sequence[str]) -> Step[str | None]:
        """Free text. If a call follows, returns its name. It may begin at one of the `signs`."""
        scanner, format = self._scanner, self._format
        ends = (*turn_ends, *format.text_ends)
        stops = [*((sign,) for sign in signs), *((*pattern(e.strip()), GAP, END) for e in ends)]
        prose: list[str] = []

        def add(text: str) -> None:
            prose.append(text)
            self._add_text(text)

        while (stop := (yield from scanner.until(stops, add))) and stop.which < len(signs):
            marked = format.marked_starts.get(signs[stop.which])
            if not format.text_starts and not _OUTSIDE_CODE.fullmatch(text := "".join(prose)):
                prose[:] = [text]
            elif marked is not None:
                return (yield from self._triggered(signs[stop.which]))
            elif name := (yield from self._head(list(map(pattern, format.plain_starts)))):
                self._space = ""
                return name
            scanner.skip(1, add)
        return None

    def _triggered(self, trigger: str) -> Step[str]:
        """The name of the call that begins at this trigger, or at one that overlaps it."""
        starts = list(map(pattern, chain(*self._format.marked_starts.values())))
        skipped = ""
        for character in trigger:
            if name := (yield from self._head(starts)):
                self._add_text(skipped)
                self._space = ""
                return name
            skipped += character
            self._scanner.position += 1
        raise Mismatch

    def _read_either(self, answer: Answer) -> Step[None]:
        """Either calls or an answer."""
        scanner, format = self._scanner, self._format
        with scanner.bookmark() as start:
            yield from scanner.take(_after_gap(format.preambles))
            name = yield from self._head(_after_gap((*format.first_starts, *format.starts)))
            if name is not None and self._may_be_answer:
                self._is_undecided = True
                try:
                    yield from self._run_to_end(name)
                    return
                except Mismatch:
                    self._parts, self._calls, name = [], [], None
                    self._is_undecided = False
            if name is None:
                scanner.position = start
        if name is not None:
            return (yield from self._run_to_end(name))
        starts = ("", *format.text_starts) if answer.is_json else filter(None, format.text_starts)
        leads = [lead + "{gap}" + start for start in starts for lead in ("", *format.preambles)]
        yield from scanner.take(_after_gap(leads))
        ends = format.text_ends if answer.is_json else ()
        finals = [(*pattern(end), GAP, END) for end in ends]
        yield from scanner.until(finals, lambda text: self._add(None, None, text))

    def _run_to_end(self, name: str) -> Step[None]:
        yield from self._run(name)
        ends = _after_gap(end.strip() for end in ("", *self._format.turn_ends))
        yield from self._scanner.expect([(*end, GAP, END) for end in ends])

    def _head(self, starts: Sequence[Pattern]) -> Step[str | None]:
        """Move past one of the starts, a tool's name and a middle. If they are not here, stay."""
        scanner, middles = self._scanner, self._format.all_middles
        with scanner.bookmark() as position:
            if (yield from scanner.take(starts)):
                names = [name for name in self._tools for _ in middles]
                heads = [pattern("{name}" + m, name=name) for name in self._tools for m in middles]
                if match := (yield from scanner.take(heads)):
                    return names[match.which]
            scanner.position = position
        return None

    def _run(self, first: str) -> Step[None]:
        """A run of calls, from after the head of its first."""
        name: str | None = first
        while name is not None:
            yield from self._call(name)
            name = yield from self._head(list(map(pattern, self._format.joints)))
        yield from self._scanner.expect(self._endings(self._format.closings))

    def _endings(self, templates: Sequence[str], **values: str) -> list[Pattern]:
        """The patterns. One whose last marker is an EOS token may also end the text without it."""
        cut = [
            (*pattern(text.removesuffix(eos), **values), END)
            for text in templates
            for eos in self._eos_texts
            if text.endswith(eos)
        ]
        return [*(pattern(text, **values) for text in templates), *cut]

    def _call(self, name: str) -> Step[None]:
        scanner, style, tool = self._scanner, self._format.style, self._tools[name]
        index, pieces = self._count, list[str]()
        self._count += 1
        self._add(index, name, "")

        def emit(text: str) -> None:
            if text:
                pieces.append(text)
                self._add(index, None, text)

        ends = self._endings(spaced_ends(self._format), name=name)
        if not style.brackets[1]:
            ends = self._endings(["{gap}" + end for end in self._format.ends], name=name)
        if style == JSON and not tool.is_custom:
            if not (yield from scanner.peek([("{",)])):
                raise Mismatch
            yield from copy_json(scanner, emit)
        else:
            out = _InputOutput(emit) if tool.is_custom else Output(emit)
            reader = ArgumentReader(scanner, style, tool.arguments, followed_by(self._format))
            yield from reader.arguments(ends, out)
        yield from scanner.expect(ends)

        last = "" if tool.is_custom else "}"
        arguments = "".join(pieces) + last
        # The text may never have met the constraint, or may be an answer that looks like a call.
        validator = tool.input if tool.is_custom else tool.arguments
        spellings = [arguments] if tool.is_custom else _spellings(arguments)
        if validator is not None and not any(map(validator.admits, spellings)):
            raise Mismatch
        self._add(index, None, last)
        self._calls.append(ToolCall(name, arguments))


class _InputOutput(Output):
    """Keeps only the text of the one string that a custom tool's arguments hold."""

    def __init__(self, emit: Emit) -> None:
        super().__init__(len)
        self._emit = emit

    def characters(self, text: str) -> None:
        self._emit(text)


def _spellings(arguments: str) -> Iterator[str]:
    """The JSON text, and then the same without needless escapes, which a pattern does not take."""
    yield arguments
    with suppress(ValueError):
        yield _STRING.sub(lambda found: quoted(json.loads(found[0]), '"'), arguments)


def _after_gap(templates: Iterable[str]) -> list[Pattern]:
    return [pattern("{gap}" + template) for template in templates]
