"""Brings a result of an earlier format up to date.

- Format 1 is JSON Lines without `parsed`. Its key has no letter in front.
- Format 2 adds `parsed` and CSV. It does not say whether an output at the token limit is complete.

A result belongs to a row if it has the key that its format gave that row. Those keys hashed the
`repr` that a constraint had then, so that text is frozen here.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from maskwright.cli.job import Job, parsed_field
from maskwright.cli.prompts import TEMPLATE_ADVICE, Input, Line
from maskwright.cli.results import Result
from maskwright.cli.values import as_json
from maskwright.constraints import Choice, Grammar, JsonObject, JsonSchema, Regex, StructuralTag


def migrated(result: Result, job: Job, source: Input, line: Line) -> Result | None:
    """The result with the fields of today's format but for the key. None if it is another row's."""
    if job.extraction or result["key"] != _old_key(job, source, line, result["key"][:1] != "k"):
        return None
    reason, value = result["finish_reason"], {}
    if reason == "stop" or (reason == "length" and not isinstance(job.constraint, Choice)):
        with suppress(ValueError):
            value = parsed_field(result.get("text", ""), job.constraint)
    is_closed = isinstance(value.get("parsed"), dict | list | str) or "parsed" in result
    is_complete = reason == "stop" or (reason == "length" and is_closed)
    return (value if is_complete else {}) | result | {"is_complete": is_complete}


def _old_key(job: Job, source: Input, line: Line, is_first_format: bool) -> str | None:
    fields = json.loads(as_json(line.fields))  # Numbers were read as floats.
    if source.template is not None:
        line = source.filled(replace(line, fields=fields), source.template)
    key_order = getattr(job.constraint, "key_order", None)
    if not is_first_format:
        settings = [job.system, job.raw, job.describe, job.scoring, key_order]
        shared = _digest(json.dumps([job.model, _repr(job, "schema"), settings]))
        return "k" + _key(
            shared, fields.get("id"), line.prompt, line.quoted, line.sampling, line.error
        )
    if job.system is not None or job.raw or job.scoring is not None or line.quoted is not None:
        return None
    # The default was "schema" then, and the same command now gives "loose".
    shared = _digest(f"({job.model!a}, {_repr(job, 'any' if key_order == 'any' else 'schema')})")
    echo = {name: fields[name] for name in ("id", "prompt", "messages") if name in fields}
    return _key(
        shared, echo, line.sampling, line.error and line.error.removesuffix(TEMPLATE_ADVICE)
    )


def _repr(job: Job, key_order: str) -> str:
    match job.constraint:
        case JsonSchema(text=text, whitespace=whitespace, extra_keys=extra_keys):
            return f"JsonSchema({text=!a}, {key_order=!a}, {whitespace=!a}, {extra_keys=!a})"
        case StructuralTag(text=text, whitespace=whitespace, extra_keys=extra_keys):
            return f"StructuralTag({text=!a}, {whitespace=!a}, {extra_keys=!a})"
        case JsonObject(whitespace=whitespace):
            return f"JsonObject({whitespace=!a})"
        case Regex(pattern=pattern):
            return f"Regex({pattern=!a})"
        case Choice(options=labels):
            return f"Choice(options={labels!a})"
        case Grammar(text=text, lexer=lexer):
            return f"Grammar({text=!a}{'' if lexer else ', lexer=False'})"
    return "None"


def _key(*asked: Any) -> str:
    return _digest(json.dumps(asked, sort_keys=True, default=float))[:12]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
