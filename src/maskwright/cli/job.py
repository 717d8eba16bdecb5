"""What `generate` does with each prompt."""

from dataclasses import dataclass, replace
from typing import Any

from maskwright.constraints import Constraint
from maskwright.engine import Engine, Request, SamplingParams

Prompt = str | list[dict[str, Any]]


@dataclass(frozen=True)
class Job:
    """A model, a constraint and the sampling settings."""

    model: str
    constraint: Constraint | None
    params: SamplingParams

    def request(self, engine: Engine, prompt: Prompt, **overrides: Any) -> Request:
        """The request for messages, or for text: one user turn, if the model has a chat format."""
        if isinstance(prompt, str) and engine.tokenizer.chat_template:
            prompt = [{"role": "user", "content": prompt}]
        ready = prompt if isinstance(prompt, str) else engine.chat_prompt(prompt)
        return Request(ready, self.constraint, replace(self.params, **overrides))

    def is_complete(self, finish_reason: str) -> bool:
        """Whether an output that ended so is whole. Within a budget, "length" is closed validly."""
        closed = self.params.finish_within_budget and self.constraint is not None
        return finish_reason == "stop" or (finish_reason == "length" and closed)
