"""Works out the markers around a model's reasoning."""

import re
from typing import NamedTuple

from maskwright.decoding import ReasoningMarkers
from maskwright.languages.tags.patterns import literal_start
from maskwright.tools.detection.markup import MARKER, between
from maskwright.tools.detection.probes import ARGUMENTS, CONTENT, NAMES, THOUGHT, Message, Prober
from maskwright.tools.formats import ToolFormat

THINKING = re.compile("think|thought|reason", re.IGNORECASE)
SWITCHES = ("enable_thinking", "thinking")
FIELDS = ("reasoning_content", "reasoning", "thinking", "thought", "tool_plan", "content")
"""Where templates look for a turn's reasoning. In "content", it is a "thinking" part."""

_OPPOSITES = (("</", "<"), ("[/", "["), ("END", "START"), ("end", "begin"), ("close", "open"))


class ReasoningBlock(NamedTuple):
    """What a template prints before a turn's reasoning, and between that and the content."""

    start: str
    end: str
    field: str | None = None
    """One of `FIELDS`, or None if the template never prints a turn's reasoning."""


def with_reasoning(turn: Message, field: str, reasoning: str) -> Message:
    """The turn, with reasoning in one of `FIELDS`."""
    if field != "content":
        return turn | {field: reasoning}
    text = [{"type": "text", "text": turn["content"]}] if turn.get("content") else []
    return turn | {"content": [{"type": "thinking", "thinking": reasoning}, *text]}


def probed_block(prober: Prober) -> ReasoningBlock | None:
    """The markers around reasoning that the template prints before content, or else before calls.

    If it prints none, they are looked for in its source.
    """
    for variables in (dict.fromkeys(SWITCHES, True), {}):
        for turn, sequel in (
            (prober.turn(CONTENT), CONTENT),
            (prober.turn(None, [ARGUMENTS]), NAMES[0]),
        ):
            for field in FIELDS:
                text = prober.reply(with_reasoning(turn, field, THOUGHT), **variables) or ""
                if THOUGHT not in text or sequel not in text.partition(THOUGHT)[2]:
                    continue
                end = between(text, THOUGHT, sequel).strip()
                if sequel != CONTENT:
                    end = marker[0] if (marker := MARKER.match(end)) else ""
                # A template that takes no parts prints the list of them as Python does.
                if end and "'type'" not in text and '"thinking"' not in text:
                    start = text.partition(THOUGHT)[0].strip()
                    return ReasoningBlock(
                        start or _start_in(prober.prompt_end(**variables), end), end, field
                    )
    return _named_block(prober)


def markers_for(
    block: ReasoningBlock, format: ToolFormat | None, prober: Prober
) -> ReasoningMarkers:
    """The markers, with the ways in which a call or an answer can begin in this format."""
    if format is None:
        return ReasoningMarkers(block.start, block.end)
    if not format.text_starts:
        calls = [trigger for trigger in format.triggers if MARKER.search(trigger)]
        return ReasoningMarkers(block.start, block.end, calls)
    closer, answer_start = closer_of(block, format.text_starts), format.text_starts[0]
    prompts = (prober.prompt_end(), prober.prompt_end(**dict.fromkeys(SWITCHES, False)))
    if any(block.start in prompt and prompt.rstrip().endswith(closer) for prompt in prompts):
        return ReasoningMarkers(block.start, closer)  # A prompt may close it without the channel.
    others = (*(format.first_starts or format.starts), *format.text_starts[1:])
    calls = [closer + literal_start(other) for other in others]
    return ReasoningMarkers(block.start, closer + answer_start, calls, answer_start.strip())


def closer_of(block: ReasoningBlock, text_starts: tuple[str, ...]) -> str:
    """What follows the reasoning, without what opens the content."""
    return block.end.removesuffix("".join(text_starts[:1]).rstrip()).rstrip() or block.end


def _start_in(prompt: str, end: str) -> str:
    """The start marker, where the prompt itself opens the reasoning."""
    prompt = prompt.rstrip().removesuffix(end).rstrip()  # It may hold an empty block.
    for closing, opening in _OPPOSITES:
        opposite = end.replace(closing, opening, 1)
        starts = (opposite[: marker.end()] for marker in MARKER.finditer(opposite))
        if found := [start for start in starts if prompt.endswith(start)]:
            return found[-1]
    markers = MARKER.findall(last_line := prompt.rpartition("\n")[2])
    return markers[-1] if markers and last_line.endswith(markers[-1]) else last_line


def _named_block(prober: Prober) -> ReasoningBlock | None:
    """A pair such as `<think>` and `</think>`, which the template splits on or tells the model."""
    text = prober.text + prober.prompt_end()
    for marker in MARKER.findall(text):
        if THINKING.search(marker) and " " not in marker:
            start = marker.replace("/", "", 1)
            if marker[1] == "/" or prober.prompt_end().rstrip().endswith(start):
                return ReasoningBlock(start, f"{start[0]}/{start[1:]}")
    return None
