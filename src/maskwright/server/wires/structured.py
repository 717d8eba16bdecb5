"""Reads a request's constraint from `response_format`, `structured_outputs` and `guided_*`."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from maskwright.backends.catalog import known_backend
from maskwright.constraints import Constraint, ExtraKeys, JsonSchema, KeyOrder
from maskwright.constraints.description import describe
from maskwright.constraints.request_fields import (
    DEFAULT_KEY_ORDER,
    Kind,
    constraint_of,
    finishes_within_budget,
    whitespace_of,
)
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.request import Structure
from maskwright.server.wires.decoding import Fields

_ENVELOPE_KEYS = {"name", "schema", "strict", "description"}


class Source(NamedTuple):
    """A field that holds a constraint."""

    param: str
    kind: Kind
    value: Any


class NamedSchema(Fields):
    schema_: Any = Field(alias="schema")
    description: str = ""

    def source(self, param: str) -> Source:
        """The schema, with the wrapper's description moved into it, where the model sees it."""
        schema = self.schema_
        if self.description and isinstance(schema, dict):
            own = schema.get("description")
            both = f"{self.description}\n{own}" if own else self.description
            schema = {"description": None, **schema} | {"description": both}
        return Source(param, "json", schema)


class ResponseFormat(Fields):
    model_config = ConfigDict(extra="allow")  # A structural tag's fields.

    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: NamedSchema | None = None

    def sources(self) -> Iterator[Source]:
        extra = self.model_extra or {}
        match self.type:
            case "json_object" if "schema" in extra:  # As in llama.cpp.
                yield Source("response_format", "json", extra["schema"])
            case "json_object":
                yield Source("response_format", "json_object", True)
            case "json_schema":
                if self.json_schema is None:
                    raise ApiError(
                        'the type json_schema needs "json_schema": {"name": ..., "schema": ...}',
                        "response_format.json_schema",
                    )
                yield self.json_schema.source("response_format")
            case "structural_tag":
                yield Source("response_format", "structural_tag", {"type": self.type, **extra})


class StructuredOutputs(Fields):
    model_config = ConfigDict(extra="forbid")

    json_: Any = Field(default=None, alias="json")
    regex: str | None = None
    choice: list[str] | None = None
    grammar: str | None = None
    json_object: bool = False
    structural_tag: Any = None

    disable_any_whitespace: bool = False
    whitespace_pattern: str | None = None
    disable_additional_properties: bool = True
    backend: str | None = None
    key_order: KeyOrder = DEFAULT_KEY_ORDER
    finish_within_budget: bool = False
    describe: bool | None = None
    score: bool = False
    calibrate: bool = True

    def sources(self) -> Iterator[Source]:
        values: dict[Kind, Any] = {
            "json": self.json_,
            "json_object": self.json_object or None,
            "regex": self.regex,
            "choice": self.choice,
            "grammar": self.grammar,
            "structural_tag": self.structural_tag,
        }
        for kind, value in values.items():
            if value is not None:
                yield Source(f"structured_outputs.{kind}", kind, value)


class ConstraintFields(Fields):
    """The fields of a body that say what form its output takes."""

    response_format: ResponseFormat | None = None
    structured_outputs: StructuredOutputs | None = None
    guided_json: Any = None
    guided_regex: str | None = None
    guided_choice: list[str] | None = None
    guided_grammar: str | None = None
    structural_tag: Any = None
    guided_decoding_backend: str | None = None
    guided_whitespace_pattern: str | None = None

    def formats(self) -> Iterator[Source]:
        """`response_format`, and the wire's own field like it. The model sees these by default."""
        return self.response_format.sources() if self.response_format else iter(())

    def has_tools(self) -> bool:
        return False

    def structure(self) -> Structure:
        """Raises `ApiError` if the fields disagree, or the constraint is malformed."""
        options = self.structured_outputs or StructuredOutputs()
        formats = list(self.formats())
        sources = [*formats, *options.sources(), *self._older_sources()]
        self._check_agreement(sources, options)

        pattern = options.whitespace_pattern
        whitespace = whitespace_of(
            options.disable_any_whitespace,
            self.guided_whitespace_pattern if pattern is None else pattern,
        )
        extra_keys: ExtraKeys = "forbid" if options.disable_additional_properties else "allow"
        constraint, closes = None, options.finish_within_budget
        if sources:
            constraint = _constraint(sources[0], whitespace, options.key_order, extra_keys)
            closes = finishes_within_budget(constraint, closes)
        describes = options.describe
        if describes is None and (options.score or not formats):
            describes = options.score
        return Structure(
            constraint=constraint,
            param=sources[0].param if sources else "structured_outputs",
            whitespace=whitespace,
            key_order=options.key_order,
            extra_keys=extra_keys,
            backend=_backend(options.backend, "structured_outputs.backend")
            or _backend(self.guided_decoding_backend, "guided_decoding_backend"),
            finish_within_budget=closes,
            describe=describes,
            description=None if describes is False else describe(constraint),
            score=options.score,
            calibrate=options.calibrate,
        )

    def _check_agreement(self, sources: list[Source], options: StructuredOutputs) -> None:
        # A client may turn `describe` off for all its requests, the free ones too.
        needs_constraint = self.structured_outputs is not None and options.describe is not False
        if needs_constraint and not sources and not self.has_tools():
            raise ApiError(
                "structured_outputs needs one of json, regex, choice, grammar, json_object and "
                "structural_tag",
                "structured_outputs",
            )
        for other in sources[1:]:
            if other.kind != sources[0].kind:
                raise ApiError(
                    f"a request takes one kind of constraint, but {sources[0].param} gives "
                    f"{sources[0].kind} and {other.param} gives {other.kind}",
                    other.param,
                )
        if options.score and not (sources and sources[0].kind == "choice"):
            raise ApiError("score needs a choice: the labels to score", "structured_outputs.score")

    def _older_sources(self) -> Iterator[Source]:
        sources = (
            Source("guided_json", "json", self.guided_json),
            Source("guided_regex", "regex", self.guided_regex),
            Source("guided_choice", "choice", self.guided_choice),
            Source("guided_grammar", "grammar", self.guided_grammar),
            Source("structural_tag", "structural_tag", self.structural_tag),
        )
        return (source for source in sources if source.value is not None)


def _backend(name: str | None, param: str) -> str | None:
    try:
        return known_backend(name) if name else None
    except ValueError as error:
        raise ApiError(str(error), param) from None


def _constraint(
    source: Source, whitespace: str, key_order: KeyOrder, extra_keys: ExtraKeys
) -> Constraint:
    try:
        constraint = constraint_of(source.kind, source.value, whitespace, key_order, extra_keys)
        if isinstance(constraint, JsonSchema):
            _refuse_envelope(constraint.schema if isinstance(source.value, str) else source.value)
    except ConstraintError as error:
        raise ApiError.of_constraint(error, source.param) from None
    return constraint


def _refuse_envelope(schema: Any) -> None:
    """As a schema, OpenAI's wrapper holds only unknown keywords, and so would allow anything."""
    if isinstance(schema, dict) and "schema" in schema and schema.keys() <= _ENVELOPE_KEYS:
        raise ConstraintError('this is a wrapper: send only what is under "schema"', "/schema")
