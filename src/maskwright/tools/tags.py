"""Spells a tool format as a structural tag.

Each schema is a `json_schema` node of its own, and so the root that its `$ref`s start from.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    KeyOrder,
    Regex,
    StructuralTag,
    json_text,
)
from maskwright.languages import lower
from maskwright.languages.tags.patterns import GAP, Pattern, Wildcard, literal_start, pattern
from maskwright.languages.tags.styles import JSON
from maskwright.limits import Limits
from maskwright.program.regular import UNBOUNDED
from maskwright.tools.formats import ToolFormat
from maskwright.tools.markdown import OUTSIDE_CODE
from maskwright.tools.tool import INPUT

Node = dict[str, Any]

_MOST_SPACE = 20
"""How much whitespace a `{gap}` in a format's markup admits, as `whitespace="bounded"` does."""

_ANY_TEXT = r"[\s\S]*"
_NAME = Wildcard('[^"<>]', 1, UNBOUNDED)
_TAG = re.compile(r"<[^<>{]+>")
_SYNTAX = re.compile(r"[\\^$.*+?()\[\]{}|]")


def spaced_ends(format: ToolFormat) -> tuple[str, ...]:
    """The format's ends. In markup, each may follow a line end under any `whitespace`."""
    if format.plain_starts and format.style == JSON:
        return tuple("{gap}" + end for end in format.ends)
    if format.style.quotes:
        return format.ends
    return (*format.ends, *("\n" + end for end in format.ends))


def followed_by(format: ToolFormat) -> list[str]:
    """The texts that show that a call's arguments are over, for `raw_strings.boundaries`."""
    found = []
    for end in map(str.lstrip, format.ends):
        if tags := _TAG.findall(end):
            # `</tool_call>` counts as well as the `</function>` before it. Otherwise a model that
            # leaves out the first would still be inside the string.
            found += [literal_start(end).partition(">")[0], *tags[1:]]
        else:
            sequels = (*format.joints, *format.closings)
            found += [literal_start(end + sequel.lstrip())[: len(end) + 1] for sequel in sequels]
    return [text for text in dict.fromkeys(found) if text]


def arguments(schema: Any, format: ToolFormat, key_order: KeyOrder) -> Node:
    """An object that fits the schema, in the format's style."""
    style = format.style
    order = "any" if format.sorts_keys and key_order == "loose" else key_order
    node = json_schema(schema, order) | {"style": style.as_data()}
    is_strict = style.escapes and not style.loose_quotes
    return node if is_strict else node | {"followed_by": followed_by(format)}


def custom_input(content: Node, format: ToolFormat) -> Node:
    """Arguments whose one string is a text of `content`."""
    style = format.style
    quote = '"' if style.escapes else "".join(style.quotes[:1])
    key = f'"{INPUT}"' if style.quoted_keys else INPUT
    label = dict(style.types).get("string", "")
    head = f"{style.brackets[0]}{{gap}}{style.key.replace(' {gap}', '{gap}')}"
    before = (*pattern(head, key=key, type=label), quote + style.padding)
    after = (style.padding + quote, *pattern(f"{style.end}{{gap}}{style.brackets[1]}", key=key))
    inside = {"type": "json_escaped", "content": content} if style.escapes else content
    return _sequence([_spelled(before), inside, _spelled(after)])


def json_schema(schema: Any, key_order: KeyOrder) -> Node:
    """A value that fits the schema."""
    node: Node = {"type": "json_schema", "json_schema": schema, "style": JSON.as_data()}
    return node | {"any_order": True} if key_order == "any" else node


class ReplyTags:
    """The nodes for whole replies, which have up to `most` calls.

    `arguments` has the node for each tool that may be called. `names` lists all the tools that the
    model knows, so that a call to one of the others cannot pass as text.
    """

    def __init__(
        self, format: ToolFormat, arguments: Mapping[str, Node], names: Sequence[str], most: int
    ) -> None:
        self._format = format
        self._names = names
        self._arguments = arguments
        self._most = most
        self._prose = _ANY_TEXT if format.text_starts else OUTSIDE_CODE
        """The texts after which a call can begin. A channel ends whatever its text has opened."""
        self._preamble = _optional(_any_of(_after_gap(format.preambles)))

    def calls_only(self) -> Node:
        """A run of calls, and nothing else."""
        return self._calls_after("{gap}")

    def calls_or_json(self, answer: Node) -> Node:
        """A run of calls, or else a JSON answer, with any whitespace and markup that text has."""
        format = self._format
        text_starts = _any_of(_after_gap(("", *format.text_starts)))
        text_end = _optional(_any_of(map(pattern, format.text_ends)))
        whole = _sequence([self._preamble, text_starts, answer, text_end])
        return _one_of([self.calls_only(), whole]) if self._arguments else whole

    def calls_or(self, answer: Node) -> Node:
        """A run of calls, or else an answer in which whitespace counts.

        Neither may follow whitespace. If only the calls could, a line end would force a call.
        """
        format = self._format
        whole = answer
        if text_starts := list(map(pattern, filter(None, format.text_starts))):
            whole = _sequence(
                [_optional(_sequence([self._preamble, _any_of(text_starts)])), answer]
            )
        return _one_of([self._calls_after(""), whole]) if self._arguments else whole

    def _calls_after(self, gap: str) -> Node:
        format = self._format
        starts = (*format.first_starts, *format.starts)
        heads = [_any_of(pattern(gap + start) for start in starts)]
        if format.preambles:
            preambles = (gap + text.removeprefix("{gap}") for text in format.preambles)
            heads.append(_sequence([_any_of(map(pattern, preambles)), _any_of(_after_gap(starts))]))
        return _sequence([_one_of(heads), self._run(), self._turn_end()])

    def text_and_calls(self) -> Node:
        """Free text, with calls in it if there are tools."""
        format = self._format
        text_end = _optional(_any_of(map(pattern, format.text_ends)))
        replies = [_sequence([self._first_text(self._text), text_end])]
        if self._arguments:
            starts = [_any_of(_after_gap(format.first_starts))] if format.first_starts else []
            starts += [self._first_text(self._text_then_start)] if format.starts else []
            has_text = format.takes_text_after_calls
            run = self._run_with_text() if has_text else self._run()
            replies.append(_sequence([_one_of(starts), run, self._turn_end()]))
        return _sequence([self._preamble, _one_of(replies)])

    def _run(self) -> Node:
        """From the first call's name to the closing."""
        most = self._most if self._format.joints else 1
        joint = _any_of(map(pattern, self._format.joints))
        more = _up_to(most - 1, _sequence([joint, self._any_call]))
        return _sequence([self._any_call, more, self._closing()])

    def _run_with_text(self) -> Node:
        """As `_run`, with text between the calls and after them.

        Nothing follows the last call that the bound allows. A model that wanted to make one more
        would write it as text.
        """
        format, call, closing = self._format, self._any_call, self._closing()
        ending = _sequence([closing, self._text()])
        if self._most == 1:
            return self._run()
        if not format.joints:
            return _sequence([call, ending])
        by_text = _sequence([closing, self._text_then_start()])
        next_call = _sequence([_one_of([_any_of(map(pattern, format.joints)), by_text]), call])
        last = _one_of([ending, _sequence([next_call, closing])])
        return _sequence([call, _up_to(self._most - 2, next_call), last])

    @cached_property
    def _any_call(self) -> Node:
        return _one_of([self._call(name, node) for name, node in self._arguments.items()])

    def _call(self, name: str, arguments: Node) -> Node:
        heads = [pattern("{name}" + middle, name=name) for middle in self._format.all_middles]
        ends = [pattern(end, name=name) for end in spaced_ends(self._format)]
        return _sequence([_any_of(heads), arguments, _any_of(ends)])

    def _closing(self) -> Node:
        return _any_of(map(pattern, self._format.closings))

    def _turn_end(self) -> Node | None:
        # A line end is allowed too, or a model that ends its line would be forced to go on.
        return _optional(_any_of(map(pattern, ("\n", *self._format.turn_ends))))

    def _text_then_start(self, barred_start: str = "") -> Node:
        """Free text, and the start of a call."""
        starts = chain(*self._format.marked_starts.values(), self._format.plain_starts)
        return _sequence([self._text(barred_start, self._prose), _any_of(map(pattern, starts))])

    def _first_text(self, text: Callable[[str], Node]) -> Node:
        """What a reply's `text` is with its channel, or with a beginning that is no call."""
        format, options = self._format, []
        if marked := _after_gap(filter(None, format.text_starts)):
            options.append(_sequence([_any_of(marked), text("")]))
        if not format.needs_text_start or "" in format.text_starts:
            barred = _regex(format.barred_beginnings(self._names))
            if barred and format.preambles:
                barred = f"{_regex(_after_gap(format.preambles))}?{barred}"
            options.append(text(barred))
        return _one_of(options)

    def _text(self, barred_start: str = "", whole: str = _ANY_TEXT) -> Node:
        """A match of the regex `whole` in which no call begins."""
        barred = "|".join(filter(None, (barred_start, self._call_in_text)))
        return {"type": "regex", "pattern": f"(?!{barred}){whole}" if barred else whole}

    @cached_property
    def _call_in_text(self) -> str:
        """A regex for text up to where it shows that a call begins. Empty if none can."""
        format = self._format
        markers = list(format.marked_starts)
        if not self._arguments:  # A model that is denied the trigger may go on without it.
            markers += format.call_markers
        elif _TAG.fullmatch(key_tag := literal_start(format.style.key)):
            markers.append(key_tag)  # GLM's `<arg_key>` is all that shows a call without its start.
        found = [self._prose + _regex([(marker,) for marker in markers])] if markers else []
        if starts := _regex(list(map(pattern, format.plain_starts))):
            middles = _regex([pattern(middle, name=_NAME) for middle in format.all_middles])
            # Within a sentence it takes a tool's name to make a call. Before any, every name does.
            heads = [_regex([(GAP,)]) + starts + _piece_regex(_NAME)]
            if names := _regex([(name,) for name in self._names]):
                heads.append(self._prose + starts + names)
            found.append(f"(?:{'|'.join(heads)}){middles}")
        return "|".join(found)


def of(constraint: Constraint, key_order: KeyOrder, limits: Limits) -> Node:
    """Any constraint as a node."""
    match constraint:
        case JsonSchema():
            return json_schema(json_text.loads(constraint.text), key_order)
        case JsonObject():
            return json_schema({"type": "object"}, key_order)
        case Regex():
            node: Node = {"type": "regex", "pattern": constraint.pattern}
            flags = constraint.python_flags
            return node if flags is None else node | {"python_flags": flags}
        case Choice():
            return {"type": "or", "elements": [_const(text) for text in constraint.options]}
        case Grammar():
            node = {"type": "grammar", "grammar": constraint.text}
            return node if constraint.lexer is True else node | {"lexer": constraint.lexer}
        case StructuralTag():
            lower(constraint, limits)  # A malformed one is refused before it is taken apart.
            spec = json_text.loads(constraint.text)
            return spec.get("format") or _of_structures(spec)


def _of_structures(spec: Node) -> Node:
    """The legacy form of a structural tag as a node."""
    tags = []
    for structure in spec["structures"]:
        schema = structure.get("schema")
        data = json_text.loads(JsonSchema(True if schema is None else schema).text)
        tags.append(_tag(structure["begin"], json_schema(data, "schema"), structure["end"]))
    node = {"type": "triggered_tags", "triggers": spec["triggers"], "tags": tags}
    return node | {"at_least_one": bool(spec.get("at_least_one"))}


def relocate(location: str, root: Node, parts: Iterable[tuple[Node, str]]) -> str:
    """A location in the whole tag, as one in the part that holds it. Empty if none does."""
    places = {id(node): place for node, place in parts}
    segments = location.split("/")[1:]
    node: Any = {"format": root}
    while segments and id(node) not in places:
        segment = segments.pop(0)
        try:
            node = node[int(segment) if isinstance(node, list) else segment]
        except (LookupError, TypeError, ValueError):
            return ""
    if id(node) not in places:
        return ""
    inside = "".join(f"/{segment}" for segment in segments)
    return places[id(node)] + re.sub("^/(json_schema|pattern|grammar)", "", inside)


def _after_gap(templates: Iterable[str]) -> list[Pattern]:
    return [pattern("{gap}" + template) for template in templates]


def _any_of(patterns: Iterable[Pattern]) -> Node:
    return _one_of([_spelled(pieces) for pieces in dict.fromkeys(patterns)])


def _spelled(pieces: Pattern) -> Node:
    bounded = [GAP._replace(most=_MOST_SPACE) if piece == GAP else piece for piece in pieces]
    return _sequence(
        [
            _const(piece)
            if isinstance(piece, str)
            else {"type": "regex", "pattern": _regex([(piece,)])}
            for piece in bounded or [""]
        ]
    )


def _regex(patterns: Sequence[Pattern]) -> str:
    """A regex for any of the patterns. Empty if there are none."""
    options = ["".join(map(_piece_regex, pieces)) for pieces in patterns]
    return f"(?:{'|'.join(options)})" if options else ""


def _piece_regex(piece: str | Wildcard) -> str:
    if isinstance(piece, str):
        return _SYNTAX.sub(r"\\\g<0>", piece)
    most = "" if piece.most == UNBOUNDED else piece.most
    return f"{piece.characters}{{{piece.least},{most}}}"


def _one_of(nodes: Sequence[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else {"type": "or", "elements": list(nodes)}


def _optional(node: Node) -> Node | None:
    """The node or nothing. None if the node is an empty choice."""
    return None if node.get("elements") == [] else {"type": "optional", "content": node}


def _up_to(most: int, node: Node) -> Node | None:
    return {"type": "repeat", "content": node, "min": 0, "max": most} if most else None


def _const(text: str) -> Node:
    return {"type": "const_string", "value": text}


def _sequence(nodes: Iterable[Node | None]) -> Node:
    elements = [node for node in nodes if node is not None]
    return elements[0] if len(elements) == 1 else {"type": "sequence", "elements": elements}


def _tag(begin: str, content: Node, end: str) -> Node:
    return {"type": "tag", "begin": begin, "content": content, "end": end}
