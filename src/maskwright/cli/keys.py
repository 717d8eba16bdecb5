"""The `key` of a result: a digest of what was asked, so that a run resumes only its own results.

Results files outlive versions, so what goes into a key is a file format. It is spelled out here,
and does not follow the `repr` of any class.
"""

import hashlib
import json
from typing import Any

from maskwright.cli.job import Job
from maskwright.cli.prompts import TEMPLATE_ADVICE, Line
from maskwright.constraints import Choice, Grammar, JsonObject, JsonSchema, Regex, StructuralTag

_FIRST_FORMAT_FIELDS = ("id", "prompt", "messages")


class Keys:
    """Makes the keys of one job's lines."""

    def __init__(self, job: Job) -> None:
        key_order = getattr(job.constraint, "key_order", None)
        settings = [job.system, job.raw, job.describe, job.scoring, key_order]
        self._shared = _digest(json.dumps([job.model, _spelled(job, "schema"), settings]))
        self._first_shared = None
        if job.system is None and not job.raw and job.scoring is None:
            # The default was "schema" in the first format, and the same command now gives "loose".
            spelled = _spelled(job, "any" if key_order == "any" else "schema")
            self._first_shared = _digest(f"({job.model!a}, {spelled})")

    def of(self, line: Line) -> list[str]:
        """The key to write for a line, and then any that a file in the first format has for it."""
        asked = [line.fields.get("id"), line.prompt, line.quoted, line.sampling, line.error]
        # The letter keeps a spreadsheet from reading a key such as 12e4 as a number.
        keys = ["k" + _key(self._shared, *asked)]
        if self._first_shared is not None and line.quoted is None:
            echo = {name: line.fields[name] for name in _FIRST_FORMAT_FIELDS if name in line.fields}
            error = line.error and line.error.removesuffix(TEMPLATE_ADVICE)
            keys.append(_key(self._first_shared, echo, line.sampling, error))
        return keys


def _spelled(job: Job, key_order: str) -> str:
    match job.constraint:
        case JsonSchema(text=text, whitespace=whitespace, extra_keys=extra_keys):
            options = f"{key_order=!a}, {whitespace=!a}, {extra_keys=!a}"
            return f"JsonSchema({text=!a}, {options})"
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
    return _digest(json.dumps(asked, sort_keys=True))[:12]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
