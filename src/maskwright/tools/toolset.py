"""The tools of one request: the constraint on the reply, and the parser that undoes it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from maskwright.constraints import (
    Constraint,
    ExtraKeys,
    JsonObject,
    JsonSchema,
    KeyOrder,
    StructuralTag,
)
from maskwright.errors import ConstraintError
from maskwright.tools import tags
from maskwright.tools.arguments import ArgumentReader, JsonReader, XmlReader
from maskwright.tools.fit import Fit
from maskwright.tools.formats import format_named
from maskwright.tools.parser import Reply, ReplyParser
from maskwright.tools.tool import MAX_NAME_LENGTH, Tool
from maskwright.vocabulary import Vocabulary

# Every format writes a name as it stands, so it cannot hold what would end it or need an escape.
_NAME = re.compile(r'[^\x00-\x1f"\\<>\[\]\ud800-\udfff]+')
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


class Toolset:
    """Tools in one model's format. Any number of threads may share it.

    `choice` is "auto" (text, then any calls), "required" (calls only), or the one `Tool` to call,
    once. With `answer`, "auto" means either calls or a reply that fits that constraint.
    `whitespace`, `key_order` and `extra_keys` are as for `JsonSchema`. They hold for every schema,
    the answer's too. `vocabulary` tells Mistral's two spellings apart.

    A `ConstraintError` is located at `/tools/N` or `/answer`.
    """

    def __init__(
        self,
        tools: Iterable[Tool],
        format: str = "hermes",
        *,
        choice: Literal["auto", "required"] | Tool = "auto",
        parallel: bool = True,
        answer: Constraint | None = None,
        whitespace: str = "bounded",
        key_order: KeyOrder = "schema",
        extra_keys: ExtraKeys = "forbid",
        vocabulary: Vocabulary | None = None,
    ) -> None:
        tools = tuple(tools)
        if choice not in ("auto", "required", *tools):
            raise ValueError(f'choice must be "auto", "required" or one of the tools: {choice!r}')
        self._format = format_named(format, vocabulary)
        self._places = _places(tools)
        self._schemas = {
            tool.name: _arguments_schema(tool, self._parameters_place(tool.name))
            for tool in ((choice,) if isinstance(choice, Tool) else tools)
        }

        self._arguments = {
            name: tags.json_schema(schema, key_order, self._format.style)
            for name, schema in self._schemas.items()
        }
        many = parallel and not isinstance(choice, Tool)
        runs = tags.runs_of_calls(self._format, self._arguments, many=many)
        self._answer = None
        if answer is not None and choice == "auto":
            with _inside("/answer"):
                self._answer = tags.of(answer, key_order)
        if choice != "auto":
            self._root = tags.calls_only(runs)
        elif self._answer is None:
            self._root = tags.text_then_calls(runs)
        else:
            self._root = tags.one_of([tags.calls_only(runs), self._answer])
        self._constraint = StructuralTag(
            {"type": "structural_tag", "format": self._root},
            whitespace=whitespace,
            extra_keys=extra_keys,
        )

        self._besides: Literal["text", "answer", "lookalike"] = "text"
        if self._answer is not None:
            calls_look_like_json = any(start.startswith("{") for start in self._format.starts)
            is_distinct = isinstance(answer, JsonSchema | JsonObject) and not calls_look_like_json
            self._besides = "answer" if is_distinct else "lookalike"

        # The parser needs the schemas where the text alone does not settle what it means.
        self._fits: dict[str, Fit] = {}
        if self._format.style != "json" or self._besides == "lookalike":
            self._fits = {name: self._fit(name, extra_keys) for name in self._schemas}

    @property
    def constraint(self) -> StructuralTag:
        """What the reply must fit."""
        return self._constraint

    def parser(self) -> ReplyParser:
        """A parser for one reply that streams in."""
        return ReplyParser(self._format, self._schemas, self._reader, self._besides)

    def parse(self, text: str, *, complete: bool = True) -> Reply:
        """A whole reply. `complete` is False if it was cut short, as by a token budget."""
        parser = self.parser()
        return parser.feed(text) + parser.finish(complete=complete)

    def locate(self, error: ConstraintError) -> ConstraintError:
        """An error from compiling `constraint`, located in the tool or the answer at fault."""
        parts = [(self._answer, "/answer")] if self._answer is not None else []
        parts += [(tag, self._parameters_place(name)) for name, tag in self._arguments.items()]
        return type(error)(error.reason, tags.relocate(error.location, self._root, parts))

    def _parameters_place(self, name: str) -> str:
        return f"{self._places[name]}/parameters"

    def _reader(self, name: str) -> ArgumentReader:
        if self._format.style == "json":
            return JsonReader(self._format.ends, self._fits.get(name))
        return XmlReader(self._format.ends, self._fits[name])

    def _fit(self, name: str, extra_keys: ExtraKeys) -> Fit:
        schema = self._schemas[name]
        with _inside(self._parameters_place(name)):
            return Fit.start(
                JsonSchema(schema, key_order="any", whitespace="any", extra_keys=extra_keys)
            )


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except ConstraintError as error:
        raise type(error)(error.reason, place + error.location) from None


def _places(tools: tuple[Tool, ...]) -> dict[str, str]:
    """Each tool's JSON pointer, by its name."""
    if not tools:
        raise ConstraintError("there must be at least one tool", "/tools")
    places: dict[str, str] = {}
    for index, tool in enumerate(tools):
        if len(tool.name) > MAX_NAME_LENGTH or not _NAME.fullmatch(tool.name):
            raise ConstraintError(
                f"a tool's name has 1 to {MAX_NAME_LENGTH} characters, and no control character "
                'or any of " \\ < > [ ]',
                f"/tools/{index}/name",
            )
        if tool.name in places:
            raise ConstraintError(f'two tools are named "{tool.name}"', f"/tools/{index}/name")
        places[tool.name] = f"/tools/{index}"
    return places


def _arguments_schema(tool: Tool, place: str) -> Mapping[str, Any]:
    """The tool's schema, narrowed to objects. It stays the root, so that its `$ref`s hold."""
    schema = tool.schema or _NO_ARGUMENTS
    kinds = schema.get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        raise ConstraintError(
            f"a tool's arguments are an object, so the type cannot be {json.dumps(kinds)}",
            f"{place}/type",
        )
    return {**schema, "type": "object"}
