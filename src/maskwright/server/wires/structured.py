"""Reads a request's constraint from `response_format`, `structured_outputs` and `guided_*`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from maskwright.backends.catalog import known_backend
from maskwright.constraints import Choice, Constraint, ExtraKeys, Grammar, KeyOrder
from maskwright.constraints.description import describe, describe_labels
from maskwright.constraints.kinds import LexerChoice
from maskwright.constraints.options import GENERATING
from maskwright.constraints.request_fields import (
    Kind,
    constraint_of,
    whitespace_of,
)
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.request import Structure
from maskwright.server.wires.decoding import Fields, refusal
from maskwright.server.wires.warnings import last_given

_EXTRACTION_OPTIONS = {"min_probability", "locale"}


class Source(NamedTuple):
    """A field that holds a constraint."""

    param: str
    kind: Kind
    value: Any
    description: str = ""
    """What the wrapper around a schema says of it."""

    def described(self) -> Any:
        """The value, with the wrapper's description moved into it, where the model sees it."""
        if not (self.description and isinstance(self.value, dict)):
            return self.value
        own = self.value.get("description")
        both = f"{self.description}\n{own}" if own else self.description
        return {"description": None, **self.value} | {"description": both}

    def canonical(self) -> tuple[Kind, str]:
        """Equal for two fields that hold the same constraint, whether as data or as text."""
        value = self.value
        if self.kind in ("json", "structural_tag") and isinstance(value, str):
            with suppress(ValueError):
                value = json.loads(value)
        return self.kind, json.dumps(value, sort_keys=True)


class NamedSchema(Fields):
    schema_: Any = Field(alias="schema")
    description: str = ""
    name: Any = None
    strict: Any = None
    """A schema is enforced whatever this says."""

    def source(self, param: str) -> Source:
        return Source(param, "json", self.schema_, self.description)


class ResponseFormat(Fields):
    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: NamedSchema | None = None

    def unknown(self) -> Mapping[str, Any]:
        extra = dict(super().unknown())
        if self.type == "json_object":
            extra.pop("schema", None)
        return {} if self.type == "structural_tag" else extra  # A tag checks its own keys.

    def sources(self) -> Iterator[Source]:
        extra = self.model_extra or {}
        if self.json_schema is not None and self.type != "json_schema":
            raise refusal("response_format.type", 'must be "json_schema", since there is one')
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
    disable_additional_properties: bool = GENERATING.extra_keys == "forbid"
    backend: str | None = None
    key_order: KeyOrder = GENERATING.key_order
    lexer: LexerChoice = True
    finish_within_budget: bool = False
    describe: bool | str | None = None
    source: str | None = None
    score: bool = False
    calibrate: bool = True
    extract: bool = False
    min_probability: float | None = None
    locale: str | None = None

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
        sources = [*formats, *options.sources(), *self._guided_sources()]
        self._check_agreement(sources, options)

        pattern = last_given(
            {
                "guided_whitespace_pattern": self.guided_whitespace_pattern,
                "structured_outputs.whitespace_pattern": options.whitespace_pattern,
                "structured_outputs.disable_any_whitespace": (
                    "" if options.disable_any_whitespace else None
                ),
            }
        )
        whitespace = whitespace_of(options.disable_any_whitespace, pattern)
        backends = {
            "guided_decoding_backend": self.guided_decoding_backend,
            "structured_outputs.backend": options.backend,
        }
        extra_keys: ExtraKeys = "forbid" if options.disable_additional_properties else "allow"
        constraint = None
        if sources:
            constraint = _constraint(sources[0], whitespace, options.key_order, extra_keys)
        if isinstance(constraint, Grammar):
            constraint = replace(constraint, lexer=options.lexer)
        describes = options.describe
        if describes is None and (options.score or not formats):
            describes = options.score
        return Structure(
            constraint=constraint,
            param=sources[0].param if sources else "structured_outputs",
            whitespace=whitespace,
            key_order=options.key_order,
            extra_keys=extra_keys,
            backend=last_given({at: _backend(name, at) for at, name in backends.items()}),
            finish_within_budget=options.finish_within_budget,
            describe=None if describes is None else bool(describes),
            description=_description(constraint, describes, options.score),
            source=options.source,
            score=options.score,
            calibrate=options.calibrate,
            extraction=options.model_dump(include=_EXTRACTION_OPTIONS) if options.extract else None,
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
            if other.canonical() != sources[0].canonical():
                raise ApiError(
                    f"a request takes one constraint, but {sources[0].param} and {other.param} "
                    "give different ones",
                    other.param,
                )
        if options.score and not (sources and sources[0].kind == "choice"):
            raise ApiError("score needs a choice: the labels to score", "structured_outputs.score")
        if options.extract and not (sources and sources[0].kind == "json"):
            raise refusal("structured_outputs.extract", "this needs a JSON schema to fill")
        if options.extract and (options.source is not None or isinstance(options.describe, str)):
            raise refusal("structured_outputs.extract", "this takes no source and no description")
        if not options.extract and (unused := options.model_fields_set & _EXTRACTION_OPTIONS):
            raise refusal(f"structured_outputs.{min(unused)}", 'this needs "extract": true')

    def _guided_sources(self) -> Iterator[Source]:
        sources = (
            Source("guided_json", "json", self.guided_json),
            Source("guided_regex", "regex", self.guided_regex),
            Source("guided_choice", "choice", self.guided_choice),
            Source("guided_grammar", "grammar", self.guided_grammar),
            Source("structural_tag", "structural_tag", self.structural_tag),
        )
        return (source for source in sources if source.value is not None)


def _description(
    constraint: Constraint | None, shown: bool | str | None, score: bool
) -> str | None:
    if isinstance(shown, str) or shown is False:
        return shown or None
    if score and isinstance(constraint, Choice):
        return describe_labels(dict.fromkeys(constraint.options))
    return describe(constraint)


def _backend(name: str | None, param: str) -> str | None:
    try:
        return known_backend(name) if name else None
    except ValueError as error:
        raise ApiError(str(error), param) from None


def _constraint(
    source: Source, whitespace: str, key_order: KeyOrder, extra_keys: ExtraKeys
) -> Constraint:
    try:
        return constraint_of(source.kind, source.described(), whitespace, key_order, extra_keys)
    except ConstraintError as error:
        raise ApiError.of_constraint(error, source.param) from None
