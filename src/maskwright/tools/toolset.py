"""The tools of one request: the constraint on the reply, and the parser that undoes it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from maskwright.constraints.options import GENERATING
from maskwright.errors import ConstraintError
from maskwright.limits import Limits
from maskwright.program.regular import UNBOUNDED
from maskwright.tools import tags
from maskwright.tools.families import format_named
from maskwright.tools.formats import ToolFormat, eos_texts
from maskwright.tools.lenient import repair
from maskwright.tools.parser import Answer, ParsedTool, Reply, ReplyParser
from maskwright.tools.tool import MAX_NAME_LENGTH, Tool
from maskwright.tools.validator import Validator
from maskwright.vocabulary import Vocabulary

# Every format writes a name as it stands, so it cannot hold what would end it or need an escape.
_NAME = re.compile(r'[^\x00-\x1f"\\<>\[\]\ud800-\udfff]+')
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}
_JSON_START = re.compile(r"\s*\[?\s*(\{|$)")


class Toolset:
    """Tools in one model's format. Any number of threads may share it.

    `choice` is "auto" (text and calls), "required" (calls only), "none" (no calls), or the one
    `Tool` to call, once. `allowed` names the tools that may be called, by default all. With
    `answer`, a reply without calls fits that constraint. `whitespace`, `key_order` and `extra_keys`
    are as for `JsonSchema`. They hold for every schema, the answer's too. `vocabulary` tells
    Mistral's two spellings apart, and tells the parser which markers are EOS tokens.

    A `ConstraintError` is located at `/tools/N` or `/answer`.
    """

    def __init__(
        self,
        tools: Iterable[Tool | Callable[..., Any]],
        format: str | ToolFormat = "hermes",
        *,
        choice: Literal["auto", "required", "none"] | Tool = "auto",
        allowed: Iterable[str] | None = None,
        parallel: bool = True,
        max_tool_calls: int = 64,
        answer: Constraint | None = None,
        whitespace: str = GENERATING.whitespace,
        key_order: KeyOrder = GENERATING.key_order,
        extra_keys: ExtraKeys = GENERATING.extra_keys,
        vocabulary: Vocabulary | None = None,
        limits: Limits | None = None,
    ) -> None:
        offered = tuple(map(_as_tool, tools))
        if type(max_tool_calls) is not int or not 0 < max_tool_calls < UNBOUNDED:
            raise ValueError(f"max_tool_calls must be a whole number from 1: {max_tool_calls!r}")
        self._format = _resolved(format, vocabulary)
        self._eos_texts = eos_texts(vocabulary)
        self._limits = limits or Limits()
        self._warnings: list[str] = []
        self._parts: list[tuple[tags.Node, str]] = []
        self._tools: dict[str, ParsedTool] = {}
        arguments = {
            tool.name: self._read_tool(tool, place, key_order, extra_keys)
            for place, tool in _callable(offered, choice, allowed).items()
        }

        most = max_tool_calls if parallel and not isinstance(choice, Tool) else 1
        names = [tool.name for tool in offered if _is_name(tool.name)]
        replies = tags.ReplyTags(self._format, arguments, names, most)
        self._answer: Answer | None = None
        if choice not in ("auto", "none"):
            self._root, answer = replies.calls_only(), None
        elif answer is None:
            self._root = replies.text_and_calls()
        else:
            with _inside("/answer"):
                self._parts.append((tags.of(answer, key_order, self._limits), "/answer"))
            starts = (*self._format.first_starts, *self._format.starts)
            is_json = isinstance(answer, JsonSchema | JsonObject)
            either = replies.calls_or_json if is_json else replies.calls_or
            self._root = either(self._parts[-1][0])
            is_distinct = is_json and not any(map(_JSON_START.match, starts))
            self._answer = Answer(is_json=is_json, may_look_like_calls=not is_distinct)
        self._constraint = StructuralTag(
            {"type": "structural_tag", "format": self._root},
            whitespace=whitespace,
            extra_keys=extra_keys,
            key_order=key_order,
            quote_from=getattr(answer, "quote_from", None),
        )

    @property
    def constraint(self) -> StructuralTag:
        """What the reply must fit."""
        return self._constraint

    @property
    def format(self) -> ToolFormat:
        """How the calls are spelled."""
        return self._format

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each repair to the schema of a tool that is not `strict`, with its location."""
        return tuple(self._warnings)

    def parser(self) -> ReplyParser:
        """A parser for one reply that streams in."""
        return ReplyParser(self._format, self._tools, self._answer, self._eos_texts)

    def parse(self, text: str, *, complete: bool = True) -> Reply:
        """A whole reply. `complete` is False if it was cut short, as by a token budget."""
        parser = self.parser()
        return parser.feed(text) + parser.finish(complete=complete)

    def locate(self, error: ConstraintError) -> ConstraintError:
        """An error from compiling `constraint`, located in the tool or the answer at fault."""
        return type(error)(error.reason, tags.relocate(error.location, self._root, self._parts))

    def _read_tool(
        self, tool: Tool, place: str, key_order: KeyOrder, extra_keys: ExtraKeys
    ) -> tags.Node:
        """The node for the tool's arguments."""
        with _inside(f"{place}/parameters"):
            schema = tool.schema or _NO_ARGUMENTS
        if not tool.strict:
            schema, warnings = repair(
                schema, self._limits, f"{place}/parameters", extra_keys, self._format.style
            )
            self._warnings += warnings
        with _inside(f"{place}/parameters"):
            schema = _narrowed_to_objects(schema)
            validator = Validator.of_schema(schema, extra_keys, self._limits)
        if tool.input is None:
            self._tools[tool.name] = ParsedTool(validator, tool.is_custom)
            node = tags.arguments(schema, self._format, key_order)
            self._parts.append((node, f"{place}/parameters"))
            return node
        self._tools[tool.name] = ParsedTool(validator, True, Validator(tool.input, self._limits))
        self._parts.append((tags.of(tool.input, key_order, self._limits), f"{place}/input"))
        return tags.custom_input(self._parts[-1][0], self._format)


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except ConstraintError as error:
        raise type(error)(error.reason, place + error.location) from None


def _as_tool(tool: Tool | Callable[..., Any]) -> Tool:
    if not (isinstance(tool, Tool) or callable(tool)):
        raise TypeError(f"a tool must be a Tool or a function, not {tool!r:.80}")
    return tool if isinstance(tool, Tool) else Tool(tool)


def _resolved(format: str | ToolFormat, vocabulary: Vocabulary | None) -> ToolFormat:
    if isinstance(format, str):
        format = format_named(format, vocabulary)
    elif not isinstance(format, ToolFormat):
        raise TypeError(
            f"format must be a name or what detect_format returns for a chat template that "
            f"writes calls, not {format!r:.80}"
        )
    return format


def _callable(
    tools: tuple[Tool, ...], choice: str | Tool, allowed: Iterable[str] | None
) -> dict[str, Tool]:
    """The tools that the reply may call, by their JSON pointers."""
    if choice not in ("auto", "required", "none", *tools):
        raise ValueError(
            f'choice must be "auto", "required", "none" or one of the tools: {choice!r}'
        )
    if choice == "none":
        return {}
    _check_names(tools)
    known = {tool.name for tool in tools}
    names = known if allowed is None else {allowed} if isinstance(allowed, str) else set(allowed)
    if unknown := sorted(names - known):
        raise ValueError(f'allowed names "{unknown[0]}", which is not one of the tools')
    if isinstance(choice, Tool):
        names = names & {choice.name}
    if not names and choice != "auto":
        raise ValueError("choice asks for a call, but allowed leaves no tool to call")
    return {f"/tools/{index}": tool for index, tool in enumerate(tools) if tool.name in names}


def _is_name(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and _NAME.fullmatch(name) is not None


def _check_names(tools: tuple[Tool, ...]) -> None:
    if not tools:
        raise ConstraintError("there must be at least one tool", "/tools")
    seen = set()
    for index, tool in enumerate(tools):
        if not _is_name(tool.name):
            raise ConstraintError(
                f"a tool's name has 1 to {MAX_NAME_LENGTH} characters, and no control character "
                'or any of " \\ < > [ ]',
                f"/tools/{index}/name",
            )
        if tool.name in seen:
            raise ConstraintError(f'two tools are named "{tool.name}"', f"/tools/{index}/name")
        seen.add(tool.name)


def _narrowed_to_objects(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """The schema stays the root, so that its `$ref`s hold."""
    kinds = schema.get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        raise ConstraintError(
            f"a tool's arguments are an object, so the type cannot be {json.dumps(kinds)}", "/type"
        )
    return {**schema, "type": "object"}
