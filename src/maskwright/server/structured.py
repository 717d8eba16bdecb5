"""Reads a request's constraint from `response_format`, `structured_outputs` and `guided_*`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from maskwright.backends.catalog import known_backend
from maskwright.constraints import Constraint, ExtraKeys, JsonSchema, KeyOrder
from maskwright.constraints.request_fields import Kind, constraint_of, whitespace_of
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.wire import GenerationBody, ResponseFormat, StructuredOutputs

_ENVELOPE_KEYS = {"name", "schema", "strict", "description"}


@dataclass(frozen=True)
class Structure:
    """What a request asks of its output's form."""

    constraint: Constraint | None
    param: str
    """The field that the constraint came from."""
    whitespace: str
    key_order: KeyOrder
    extra_keys: ExtraKeys
    backend: str | None
    finish_within_budget: bool


class _Source(NamedTuple):
    param: str
    kind: Kind
    value: Any


def read_structure(body: GenerationBody, *, has_tools: bool = False) -> Structure:
    """Raises `ApiError` if the fields disagree, or the constraint is malformed."""
    options = body.structured_outputs or StructuredOutputs()
    sources = [
        *_from_response_format(body.response_format),
        *_from_structured_outputs(options),
        *_from_older_fields(body),
    ]
    if body.structured_outputs is not None and not sources and not has_tools:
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

    pattern = options.whitespace_pattern
    whitespace = whitespace_of(
        options.disable_any_whitespace,
        body.guided_whitespace_pattern if pattern is None else pattern,
    )
    extra_keys: ExtraKeys = "forbid" if options.disable_additional_properties else "allow"
    return Structure(
        _constraint(sources[0], whitespace, options.key_order, extra_keys) if sources else None,
        sources[0].param if sources else "structured_outputs",
        whitespace,
        options.key_order,
        extra_keys,
        backend=_backend(options.backend, "structured_outputs.backend")
        or _backend(body.guided_decoding_backend, "guided_decoding_backend"),
        finish_within_budget=options.finish_within_budget,
    )


def _backend(name: str | None, param: str) -> str | None:
    try:
        return known_backend(name) if name else None
    except ValueError as error:
        raise ApiError(str(error), param) from None


def _from_response_format(format: ResponseFormat | None) -> Iterator[_Source]:
    if format is None:
        return
    match format.type:
        case "json_object" if "schema" in (extra := format.model_extra or {}):  # As in llama.cpp.
            yield _Source("response_format", "json", extra["schema"])
        case "json_object":
            yield _Source("response_format", "json_object", True)
        case "json_schema":
            if format.json_schema is None:
                raise ApiError(
                    'the type json_schema needs "json_schema": {"name": ..., "schema": ...}',
                    "response_format.json_schema",
                )
            yield _Source("response_format", "json", format.json_schema.schema_)
        case "structural_tag":
            spec = {"type": format.type, **(format.model_extra or {})}
            yield _Source("response_format", "structural_tag", spec)


def _from_structured_outputs(options: StructuredOutputs) -> Iterator[_Source]:
    values: dict[Kind, Any] = {
        "json": options.json_,
        "json_object": options.json_object or None,
        "regex": options.regex,
        "choice": options.choice,
        "grammar": options.grammar,
        "structural_tag": options.structural_tag,
    }
    for kind, value in values.items():
        if value is not None:
            yield _Source(f"structured_outputs.{kind}", kind, value)


def _from_older_fields(body: GenerationBody) -> Iterator[_Source]:
    sources = (
        _Source("guided_json", "json", body.guided_json),
        _Source("guided_regex", "regex", body.guided_regex),
        _Source("guided_choice", "choice", body.guided_choice),
        _Source("guided_grammar", "grammar", body.guided_grammar),
        _Source("structural_tag", "structural_tag", body.structural_tag),
    )
    return (source for source in sources if source.value is not None)


def _constraint(
    source: _Source, whitespace: str, key_order: KeyOrder, extra_keys: ExtraKeys
) -> Constraint:
    if source.kind == "structural_tag" and key_order == "any":
        raise ApiError(
            'in a structural tag, set "any_order" on each json_schema, not key_order',
            "structured_outputs.key_order",
        )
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
