"""Works out the markup around a template's calls, and around the content beside them."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from maskwright.errors import ConstraintError
from maskwright.languages.tags.patterns import SPACE, literal_start, pattern, placeholders
from maskwright.languages.tags.styles import Style
from maskwright.tools.detection.argument_style import arguments_pattern, candidate_styles
from maskwright.tools.detection.markup import MARKER, pieces, shared_end, shared_start, with_gaps
from maskwright.tools.detection.probes import (
    ARGUMENTS,
    CONTENT,
    IDS,
    KEYS,
    NAMES,
    USER,
    VALUES,
    Prober,
)
from maskwright.tools.detection.reasoning import THINKING, ReasoningBlock, closer_of
from maskwright.tools.families import FORMATS, MISTRAL_V11, format_named, has_special_token
from maskwright.tools.formats import SHORTEST_MARKER, ToolFormat
from maskwright.tools.scanner import Scanner, finished
from maskwright.tools.tool import Tool
from maskwright.tools.toolset import Toolset
from maskwright.vocabulary import Vocabulary

_WITH_MORE_SPELLINGS = (
    *map(FORMATS.__getitem__, ("llama3_json", "llama4_json", "openai", "mistral")),
    MISTRAL_V11,
)
"""Formats whose models also write spellings that their templates never print."""

_NAMED_IN_PROMPTS = ("granite", "phi4_mini_json", "lfm2", "olmo3", "qwen3_xml", "hermes")
"""Formats that a template may ask for in its prompt, although it prints no earlier call."""

_CHECKED = {KEYS[0]: [VALUES[0], VALUES[1]], KEYS[1]: "7"}
_CHECKED_SCHEMA = {
    "properties": {
        KEYS[0]: {"type": "array", "items": {"type": "string"}},
        KEYS[1]: {"type": "string"},
    }
}


class _Run(NamedTuple):
    """What a template prints around its calls: `links` has what follows each call's arguments."""

    before: str
    middle: str
    links: list[str]


def probed_format(
    prober: Prober, block: ReasoningBlock | None, vocabulary: Vocabulary | None
) -> ToolFormat | None:
    """The first format that reads the template's own calls back, or else a named one that fits."""
    if prober.call_shape is not None:
        for style in candidate_styles(prober):
            format = _derived(prober, style, block)
            if format is not None and _reads_back(prober, format):
                return _with_known_spellings(format)
        if format := _named_by_start(prober):
            return format
    if has_special_token(vocabulary, "[TOOL_CALLS]"):  # Mistral's own tokenizers have no template.
        return format_named("mistral", vocabulary)
    prompt = prober.render([USER], add_generation_prompt=True) or ""
    for format in map(FORMATS.__getitem__, _NAMED_IN_PROMPTS if prober.shows_tools else ()):
        if format.triggers[0] in prompt and literal_start(format.style.key) in prompt:
            return format
    return None


def _named_by_start(prober: Prober) -> ToolFormat | None:
    """The named format whose calls begin as the template's do, up to the first key.

    This serves for a template that prints values so carelessly that they cannot be read back, as
    `f(city=Oslo)`. Its model writes them properly.
    """
    scanner = Scanner(prober.reply(prober.turn(None, [ARGUMENTS])) or "", is_final=True)
    for format in FORMATS.values():
        style = format.style
        key = f'"{KEYS[0]}"' if style.quoted_keys else KEYS[0]
        first_key = style.brackets[0] + "{gap}" + style.key.partition("{key}")[0] + key
        heads = [
            pattern(f"{{gap}}{start}{{name}}{format.middles[0]}{first_key}", name=NAMES[0])
            for start in (*format.first_starts, *format.starts)
        ]
        if finished(scanner.peek(heads)):
            return format
    return None


def _derived(prober: Prober, style: Style, block: ReasoningBlock | None) -> ToolFormat | None:
    single = _run(prober, style, None, 1)
    if single is None:
        return None
    several = _run(prober, style, None, 3)
    text_start, has_text, text_end = (prober.reply(prober.turn(CONTENT)) or "").partition(CONTENT)
    preambles, text_start, start = _split_preambles(text_start if has_text else "", single.before)
    beside = _run(prober, style, CONTENT, 1)
    lead, has_both, later = (beside.before if beside else "").partition(CONTENT)
    if has_both and lead.strip() and not text_start and start == lead + later:
        preambles, start = [*preambles, lead], later  # The content goes between two markers.
    text_starts = [text_start] if text_start else []
    starts, first_starts = [start.lstrip(SPACE)], []
    if not _is_trigger(starts[0], text_start):
        starts, first_starts = [], [start]
    if has_both:
        starts += [later.lstrip(SPACE)] if _is_trigger(later.lstrip(SPACE), "") else []
        if text_start and not THINKING.search(lead) and not (block and block.start in lead):
            text_starts.append(lead)

    # A template may end a single call otherwise than the last of several.
    lasts = [run.links[-1] for run in (several, single) if run is not None]
    stop = _stop_marker(prober, text_end)
    splits = [_split_turn_end(last, text_end, stop) for last in lasts]
    finishes = [finish for finish, _ in splits]
    links = several.links[:-1] if several else []
    end = shared_start(*finishes, *links).rstrip(SPACE)
    if block is not None:
        closer = closer_of(block, tuple(text_starts))
        preambles += [closer, block.start + closer]
    text_ends = _stopping_points(text_end)
    format = ToolFormat(
        triggers=_triggers(starts, text_ends),
        starts=_distinct(starts),
        first_starts=tuple(first_starts),
        middles=(single.middle,),
        style=style,
        ends=(end if style.brackets[1] else end.lstrip(SPACE),),
        joints=_distinct(link.removeprefix(end) for link in links),
        closings=_distinct(finish.removeprefix(end).rstrip(SPACE) for finish in finishes),
        preambles=_distinct(with_gaps(text.strip()) for text in preambles if text.strip()),
        text_starts=_distinct(text_starts),
        text_ends=text_ends,
        turn_ends=_distinct(point for _, rest in splits for point in _stopping_points(rest)),
    )
    outside = (*format.starts, *format.first_starts, *format.joints, *format.closings)
    outside += (*format.preambles, *format.text_starts, *format.text_ends, *format.turn_ends)
    if any(placeholders(text) & {"name", "key", "type"} for text in outside):
        return None  # Outside a call, nothing could fill these in.
    return replace(format, sorts_keys=_sorts_keys(prober), **_id_shape(prober))


def _run(prober: Prober, style: Style, content: str | None, count: int) -> _Run | None:
    """The markup around `count` probe calls. None unless each is printed, with its name first."""
    text = prober.reply(prober.turn(content, [ARGUMENTS] * count)) or ""
    parts = arguments_pattern(style).split(text)
    if len(parts) != count + 1 or any(NAMES[at] not in parts[at] for at in range(count)):
        return None
    heads = [parts[at].partition(NAMES[at]) for at in range(count)]
    links = [*(before for before, _, _ in heads[1:]), parts[-1]]
    return _Run(_general(heads[0][0]), _general(heads[0][2]), list(map(_general, links)))


def _general(markup: str) -> str:
    """The markup as a template, with placeholders for what differs from call to call."""
    markup = re.sub("|".join(IDS), "{id}", re.sub("|".join(NAMES), "{name}", markup))
    return re.sub(r"(?<![^\W_])(?<!reserved_)[0-3](?![\w|>])|(?<==)[0-3](?=>)", "{index}", markup)


def _split_preambles(text_start: str, start: str) -> tuple[list[str], str, str]:
    """What any reply may begin with, and what is left before content and before a call."""
    if text_start.strip() and start.lstrip().startswith(text_start.strip()):
        return [text_start], "", start.lstrip().removeprefix(text_start.strip())
    preambles, rests = [], []
    for text in (text_start, start):
        empty_block = [found.end() for found in MARKER.finditer(text) if THINKING.search(found[0])]
        cut = max(empty_block, default=0)
        preambles.append(text[:cut])
        rests.append(text[cut:])
    return preambles, rests[0] if rests[0].strip() else "", rests[1]


def _stop_marker(prober: Prober, text_end: str) -> str:
    """The one marker that ends a turn of text, or else nothing. Some last turns are left open."""
    markers: list[str] = MARKER.findall(text_end)
    if not markers:
        followed = (prober.followed_reply(prober.turn(CONTENT)) or "").partition(CONTENT)[2]
        markers = MARKER.findall(followed)[:1]
    return markers[0] if len(markers) == 1 else ""


def _split_turn_end(last: str, text_end: str, stop: str) -> tuple[str, str]:
    """What follows the last arguments: the part that closes the calls, and the end of the turn."""
    rest = shared_end(last, text_end)
    if text_end.strip() and not rest.strip():
        # The turn ends in a stop token of its own, as gpt-oss's `<|call|>`.
        markers = list(MARKER.finditer(last))
        is_last = markers and not last[markers[-1].end() :].strip()
        rest = last[markers[-1].start() :] if is_last and "|" in markers[-1][0] else rest
    finish = last[: len(last) - len(rest)]
    overlap = MARKER.match(rest)
    if overlap and (finish[-1:].isalnum() or overlap[0] in text_end.removesuffix(rest)):
        finish += overlap[0]  # The marker closes two different things, as `<|sep|>` does.
    # A model stops there, whatever else the template prints.
    finish = (finish.partition(stop)[0] if stop else finish).rstrip(SPACE)
    return finish, last[len(finish) :]


def _stopping_points(ending: str) -> tuple[str, ...]:
    """The end of a turn, whole and cut after each marker, since any marker may be a stop token."""
    cuts = [marker.end() for marker in MARKER.finditer(ending)]
    points = [ending[:cut] for cut in (*cuts, len(ending.rstrip()), len(ending))]
    return _distinct(points) if ending.strip() else ()


def _is_trigger(start: str, text_start: str) -> bool:
    """Whether the start can tell a call from text, wherever it stands."""
    literal = literal_start(start)
    if text_start:
        return bool(MARKER.match(literal)) and not text_start.lstrip().startswith(literal)
    return len(literal.strip()) >= SHORTEST_MARKER


def _triggers(starts: Iterable[str], text_ends: tuple[str, ...]) -> tuple[str, ...]:
    """For each start, its shortest beginning that has a marker and cannot be the end of a turn."""
    found = []
    for literal in map(literal_start, starts):
        options = [
            text
            for text in accumulate(pieces(literal))
            if any(marker.end() == len(text) for marker in MARKER.finditer(text))
            and not any(end.lstrip().startswith(text) for end in text_ends)
        ]
        found.append(options[0] if options else literal.rstrip(' "'))
    return _distinct(a for a in found if not any(a != b and a.startswith(b) for b in found))


def _sorts_keys(prober: Prober) -> bool:
    """Whether the template changes the order of keys, if only in a nested object."""
    backwards = dict.fromkeys(reversed(KEYS), VALUES[0])
    texts = (prober.reply(prober.turn(None, [each])) for each in (backwards, {"a": backwards}))
    return any(text and text.find(KEYS[0]) < text.find(KEYS[1]) for text in texts)


def _id_shape(prober: Prober) -> dict[str, Any]:
    assert prober.call_shape is not None
    if prober.call_shape.name_in_id:
        return {"id_prefix": "functions.{name}:", "id_length": 0}
    turn = prober.turn(None, [ARGUMENTS])
    for other_id in ("call_" + IDS[0], "call_1"):
        turn["tool_calls"][0]["id"] = other_id
        if prober.reply(turn) is None:
            return {"id_prefix": "", "id_length": len(IDS[0])}
    return {}


def _reads_back(prober: Prober, format: ToolFormat) -> bool:
    text = prober.reply(prober.turn(None, [_CHECKED])) or ""
    try:
        reply = Toolset([Tool(NAMES[0], _CHECKED_SCHEMA)], format).parse(text)
    except (ConstraintError, ValueError):
        return False
    return [json.loads(call.arguments) for call in reply.calls] == [_CHECKED]


def _with_known_spellings(format: ToolFormat) -> ToolFormat:
    """The format, under the name of the family that it is, and with that one's other spellings."""
    for known in (*_WITH_MORE_SPELLINGS, *FORMATS.values()):
        own_start = (format.first_starts or format.starts)[0]
        if (
            own_start not in (*known.first_starts, *known.starts)
            or known.style.key != format.style.key
        ):
            continue
        if known is not FORMATS["openai"] and format.middles[0] not in known.middles:
            continue
        if known not in _WITH_MORE_SPELLINGS:
            return replace(format, name=known.name)
        lists = ("starts", "first_starts", "middles", "ends", "joints", "closings")
        merged: dict[str, Any] = {
            name: _distinct((*getattr(format, name), *getattr(known, name)))
            for name in (*lists, "text_starts", "turn_ends")
        }
        return replace(format, name=known.name, triggers=known.triggers, **merged)
    return format


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
