"""Writes each type of structural tag into a graph. The types and their meaning are XGrammar's."""

import json

from maskwright.errors import LimitError
from maskwright.languages.context import Context
from maskwright.languages.grammar import Syntax, write_grammar
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.simplify import EMPTY
from maskwright.languages.source import Source
from maskwright.languages.tags.dispatch import Dispatcher
from maskwright.languages.tags.escaping import json_escaped
from maskwright.languages.tags.fields import Field, suggestion
from maskwright.languages.tags.markers import Ends, Markers
from maskwright.languages.tags.schemas import write_schema
from maskwright.program.nodes import Text
from maskwright.program.regular import (
    ANYTHING,
    UNBOUNDED,
    Regular,
    complement,
    concat,
    intersection,
)

_FIELDS = {
    "const_string": ("value",),
    "regex": ("pattern", "python_flags"),
    "grammar": ("grammar", "syntax", "lexer"),
    "json_escaped": ("content",),
    "json_schema": (
        "json_schema",
        "style",
        "any_order",
        "max_whitespace_cnt",
        "excludes",
        "followed_by",
    ),
    "qwen_xml_parameter": ("json_schema",),
    "any_text": ("excludes", "max_tokens", "max_chars", "excludes_start", "special_tokens"),
    "token": ("token",),
    "exclude_token": ("exclude_tokens",),
    "any_tokens": ("exclude_tokens", "max_tokens"),
    "sequence": ("elements",),
    "or": ("elements",),
    "optional": ("content",),
    "plus": ("content",),
    "star": ("content",),
    "repeat": ("content", "min", "max"),
    "tag": ("begin", "content", "end"),
    "triggered_tags": ("triggers", "tags", "at_least_one", "stop_after_first", "excludes"),
    "token_triggered_tags": (
        "trigger_tokens",
        "tags",
        "exclude_tokens",
        "at_least_one",
        "stop_after_first",
    ),
    "tags_with_separator": ("tags", "separator", "at_least_one", "stop_after_first"),
    "dispatch": ("rules", "loop", "excludes"),
    "token_dispatch": ("rules", "loop", "exclude_tokens"),
}
_COUNTS = {"optional": (0, 1), "plus": (1, UNBOUNDED), "star": (0, UNBOUNDED)}
_SYNTAXES: dict[str, Syntax] = {"ebnf": "gbnf", "lark": "lark"}


class Formats:
    """Each method takes a format, and returns its node in the graph."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._graph = context.graph
        self._markers = Markers(context)
        self._dispatcher = Dispatcher(context, self._markers, self)
        self._depth = 0
        self._schemas: dict[str, int] = {}

    def write(self, format: Field, ends: Ends) -> int:
        """Any format, inside a tag with these ends."""
        kind = format.get("type")
        if kind.text() not in _FIELDS:
            hint = suggestion(kind.value, _FIELDS)
            raise kind.unsupported(f"unknown type {json.dumps(kind.value)}{hint}")
        format.only(_FIELDS[kind.value])
        limit = self._context.limits.nesting
        if self._depth >= limit:
            raise LimitError.past("nesting", limit, "the tag nests too deeply", format.location)
        self._graph.spend(1)
        self._depth += 1
        node = self._write(kind.value, format, ends)
        self._depth -= 1
        return node

    def begin(self, tag: Field) -> str | frozenset[int]:
        """The text or the token that a tag begins with."""
        self._check_type(tag, "tag")
        begin = tag.get("begin")
        return self._token(begin) if isinstance(begin.value, dict) else begin.text()

    def after_begin(self, tag: Field) -> int:
        """A tag's content and its end."""
        graph, markers = self._graph, self._markers
        content, end = tag.get("content"), tag.get("end")
        if isinstance(end.value, dict):
            ids = self._token(end)
            return graph.series([self.write(content, Ends(tokens=ids)), markers.token(ids)])
        texts = [
            item.text() for item in (end.some_items() if isinstance(end.value, list) else [end])
        ]
        ends = Ends(texts=tuple(filter(None, texts)))
        if content.get("type").value == "any_text":
            content.only(_FIELDS["any_text"])
            return self._any_text(content, ends, texts)
        return graph.series([self.write(content, ends), graph.one_of(map(markers.literal, texts))])

    def tag(self, tag: Field) -> int:
        """A whole tag."""
        return self._graph.series([self._markers.marker(self.begin(tag)), self.after_begin(tag)])

    def _write(self, kind: str, format: Field, ends: Ends) -> int:
        graph, markers, dispatcher = self._graph, self._markers, self._dispatcher
        match kind:
            case "const_string":
                return markers.literal(format.get("value").text())
            case "regex":
                return graph.text(self._language(format.get("pattern"), _flags(format)))
            case "json_escaped":
                return json_escaped(
                    self.write(format.get("content"), Ends()), format, self._context
                )
            case "grammar":
                return self._grammar(format)
            case "json_schema":
                return self._schema(format)
            case "qwen_xml_parameter":
                return write_schema(format, Field("qwen_xml", format.location), self._context)
            case "any_text":
                return self._any_text(format, ends, [""])
            case "token":
                return markers.token(self._token(format))
            case "exclude_token":
                return self._other_token(format, ends)
            case "any_tokens":
                most = format.get("max_tokens", UNBOUNDED).count()
                return graph.repeat(self._other_token(format, ends), 0, most)
            case "sequence" | "or":
                parts = [self.write(item, ends) for item in format.get("elements").some_items()]
                return graph.series(parts) if kind == "sequence" else graph.one_of(parts)
            case "optional" | "plus" | "star" | "repeat":
                counts = _COUNTS.get(kind) or _counts(format)
                return graph.repeat(self.write(format.get("content"), ends), *counts)
            case "tag":
                return self.tag(format)
            case "tags_with_separator":
                return self._tags_with_separator(format)
            case "triggered_tags":
                return dispatcher.triggered_tags(format, format.get("tags"), ends)
            case "token_triggered_tags":
                return dispatcher.token_triggered_tags(format, ends)
            case "dispatch":
                return dispatcher.dispatch(format, ends, self.write)
            case _:
                return dispatcher.token_dispatch(format, ends, self.write)

    def _schema(self, format: Field) -> int:
        """A tag has no references, so one that needs a schema twice repeats it. It is read once."""
        key = repr(format.value)
        if key not in self._schemas:
            self._schemas[key] = write_schema(format, format.get("style", "json"), self._context)
        return self._schemas[key]

    def _check_type(self, format: Field, kind: str) -> None:
        """Where only one type can stand, it need not be given."""
        given = format.get("type", kind)
        if given.value != kind:
            raise given.error(f'the type here must be "{kind}"')
        format.only(_FIELDS[kind])

    def _token(self, format: Field) -> frozenset[int]:
        self._check_type(format, "token")
        return self._markers.ids([format.get("token")])

    def _other_token(self, format: Field, ends: Ends) -> int:
        excluded = self._markers.ids(format.get("exclude_tokens", []).items())
        return self._markers.other_token(excluded | ends.tokens)

    def _language(self, pattern: Field, python_flags: str | None = None) -> Regular:
        source = Source(pattern.text(), self._context.budget, pattern.location)
        dialect = Dialect.REGEX if python_flags is None else Dialect.PYTHON
        return parse_dialect(source, dialect, python_flags or "", self._context.warnings)

    def _grammar(self, format: Field) -> int:
        grammar, syntax = format.get("grammar"), format.get("syntax", "")
        if syntax.text() and syntax.value not in _SYNTAXES:
            raise syntax.unsupported(f"the syntax {json.dumps(syntax.value)} is not supported")
        named = _SYNTAXES.get(syntax.value)
        given = format.get("lexer", True)
        lexer = given.value if given.value in ("contextual", "basic") else given.flag()
        return write_grammar(grammar.text(), grammar.location, named, self._context, lexer)

    def _any_text(self, format: Field, ends: Ends, closers: list[str]) -> int:
        """Free text, and then one of the closers."""
        graph, markers = self._graph, self._markers
        excluded = [*format.get("excludes", []).markers(), *ends.texts]
        language = markers.free_text(excluded).language
        if (start := format.get("excludes_start", "")).text():
            language = intersection(language, complement(concat(self._language(start), ANYTHING)))
        characters = format.get("max_chars", UNBOUNDED).count()
        tokens = format.get("max_tokens", UNBOUNDED)
        has_special_tokens = format.get("special_tokens", not start.value).flag()
        if has_special_tokens and start.value:
            raise start.unsupported("excludes_start is not supported beside special_tokens")

        if tokens.count() != UNBOUNDED:
            if language != ANYTHING or characters != UNBOUNDED or not has_special_tokens:
                raise tokens.unsupported(
                    "max_tokens is not supported beside excludes, max_chars or a tag's end in "
                    "text: use max_chars, or any_tokens"
                )
            inside = graph.repeat(markers.other_token(ends.tokens), 0, tokens.value)
        elif characters != UNBOUNDED:
            inside = graph.add(Text(language, 0, characters))
        else:
            continuations = dict.fromkeys(closers, EMPTY)
            if not has_special_tokens:
                return markers.text_then(language, continuations)
            special = markers.special_text([*excluded, *markers.spellings(ends.tokens)])
            return special.then(lambda narrow: markers.text_then(narrow(language), continuations))
        return graph.series([inside, graph.one_of(map(markers.literal, closers))])

    def _tags_with_separator(self, format: Field) -> int:
        graph = self._graph
        tags = graph.one_of([self.tag(tag) for tag in format.get("tags").some_items()])
        separator = self._markers.literal(format.get("separator").text())
        if not format.get("stop_after_first", False).flag():
            tags = graph.series([tags, graph.repeat(graph.series([separator, tags]))])
        return graph.repeat(tags, int(format.get("at_least_one", False).flag()), 1)


def _flags(format: Field) -> str | None:
    """The inline flags with which Python's `re` would read the pattern, if it is one of those."""
    flags = format.get("python_flags", False)
    if flags.value is False:
        return None
    if not set(flags.text()) <= set("aimsx"):
        raise flags.error('python_flags has only the letters of "aimsx"')
    return flags.text()


def _counts(format: Field) -> tuple[int, int]:
    least, high = format.get("min").count(), format.get("max")
    most = UNBOUNDED if type(high.value) is int and high.value == -1 else high.count()
    if least == UNBOUNDED:
        raise format.get("min").unsupported(f"a count must be below {UNBOUNDED:,}")
    if least > most:
        raise high.error(f"max must be -1, or at least min, which is {least}")
    return least, most
