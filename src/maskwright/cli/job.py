"""What `generate` does with each prompt."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

from maskwright.cli.prompts import Line, Prompt
from maskwright.cli.template import Template
from maskwright.cli.values import as_json, parse_json
from maskwright.constraints import Choice, Constraint, JsonObject, JsonSchema
from maskwright.constraints.description import text_of
from maskwright.constraints.schema import SchemaNode
from maskwright.model.extraction import Extractor
from maskwright.model.model import Model
from maskwright.model.request import Chat, Request, SamplingParams

Calibration = Literal["blank", "batch", "none"]

_CONSTRAINT_FIELDS = (
    "text",
    "pattern",
    "options",
    "key_order",
    "whitespace",
    "extra_keys",
    "lexer",
)


@dataclass(frozen=True)
class Job:
    """A model, a constraint, and the settings that all prompts share."""

    KEY_LENGTH: ClassVar[int] = 13

    model: str
    constraint: Constraint | None
    params: SamplingParams
    system: str | None = None
    raw: bool = False
    describe: bool = True
    scoring: Calibration | None = None
    """Set if labels are scored."""
    extraction: dict[str, Any] | None = None
    """Set for `--extract`: the extractor's options."""
    retries: int = 0

    @property
    def scored_labels(self) -> tuple[str, ...]:
        """Those that get a probability."""
        choice = self.constraint
        return tuple(choice.options) if self.scoring and isinstance(choice, Choice) else ()

    @cached_property
    def property_names(self) -> list[str]:
        """The keys that a schema declares for the object at its top, in their order."""
        schema = self.constraint
        return (
            list(SchemaNode(schema.schema).properties()) if isinstance(schema, JsonSchema) else []
        )

    def request(self, model: Model, line: Line, index: int = 0) -> Request:
        """The request for messages, or for text: one user turn, unless it is sent raw."""
        prompt, seed = line.prompt, self.params.seed
        if self.raw and not isinstance(prompt, str):
            raise ValueError('--raw takes a "prompt", and no "messages"')
        if line.constraint is not None and self.constraint is not None:
            raise ValueError("it has a constraint of its own, and the flags give another")
        # Equal prompts should not get equal samples, and a resumed run should get the same ones.
        own_seed: dict[str, Any] = (
            {"seed": (seed + index) % (1 << 64)} if index and seed is not None else {}
        )
        return Request(
            prompt if isinstance(prompt, str) and self.is_raw(model) else self._chat(prompt),
            line.constraint or self.constraint,
            replace(self.params, **own_seed | line.sampling),
            describe=self.describe,
            score=self.scoring is not None,
            calibrate=self.scoring == "blank",
            source=line.blanked if self.scoring else line.quoted,
        )

    def extractor(self, model: Model, template: Template | None = None) -> Extractor:
        """For `--extract`. The system message and the template's own words are the instruction."""
        words = filter(None, (self.system, template.own_words if template else None))
        instruction = "\n\n".join(words) or None
        return model.extractor(self.constraint, instruction=instruction, **self.extraction or {})

    def is_raw(self, model: Model) -> bool:
        """Whether a text goes to the model as it stands."""
        return self.raw or not model.has_chat_template

    def key(self, line: Line) -> str:
        """A digest of what is asked, so that a run resumes only its own results.

        What goes into it is part of the results file's format. The token limit is not, since a
        larger one should finish the same rows.
        """
        sampling = {name: own for name, own in line.sampling.items() if name != "max_tokens"}
        id = line.fields.get("id", line.fields.get("custom_id"))
        asked = [as_json(id), line.prompt, line.quoted, sampling, _spelled(line.constraint)]
        # The letter keeps a spreadsheet from reading a key such as 12e4 as a number.
        return "r" + _digest([self._shared_digest, *asked])[: self.KEY_LENGTH - 1]

    @cached_property
    def _shared_digest(self) -> str:
        settings = [self.system, self.raw, self.describe, self.scoring]
        return _digest([self.model, _spelled(self.constraint), settings, self.extraction])

    def _chat(self, prompt: Prompt) -> Chat:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if self.system is None:
            return Chat(messages)
        if messages[0]["role"] != "system":
            return Chat([{"role": "system", "content": self.system}, *messages])
        # Many chat templates take one system turn only.
        joined = f"{self.system}\n\n{text_of(messages[0])}"
        return Chat([messages[0] | {"content": joined}, *messages[1:]])


def parsed_field(text: str, constraint: Constraint | None) -> dict[str, Any]:
    """A complete output's `parsed`, with exact numbers, if its constraint gives it a value."""
    if isinstance(constraint, JsonSchema | JsonObject):
        return {"parsed": parse_json(text)}
    return {"parsed": text} if isinstance(constraint, Choice) else {}


def _spelled(constraint: Constraint | None) -> list[Any]:
    values = (getattr(constraint, name, None) for name in _CONSTRAINT_FIELDS)
    return [type(constraint).__name__, *values]


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=float).encode()).hexdigest()
