"""What `generate` does with each prompt."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from maskwright.constraints import Constraint
from maskwright.constraints.request_fields import finishes_within_budget
from maskwright.engine import Chat, Engine, Request, SamplingParams

Prompt = str | list[dict[str, Any]]
Calibration = Literal["blank", "batch", "none"]


@dataclass(frozen=True)
class Job:
    """A model, a constraint, and the settings that all prompts share."""

    model: str
    constraint: Constraint | None
    params: SamplingParams
    system: str | None = None
    raw: bool = False
    describe: bool = True
    scoring: Calibration | None = None
    """Set if labels are scored."""

    def request(
        self, engine: Engine, prompt: Prompt, source: str | None = None, **sampling: Any
    ) -> Request:
        """The request for messages, or for text: one user turn, unless it is sent raw."""
        if self.raw and not isinstance(prompt, str):
            raise ValueError('--raw takes a "prompt", and no "messages"')
        return Request(
            prompt if isinstance(prompt, str) and self.is_raw(engine) else self._chat(prompt),
            self.constraint,
            replace(self.params, **sampling),
            describe=self.describe,
            score=self.scoring is not None,
            calibrate=self.scoring == "blank",
            source=source,
        )

    def is_raw(self, engine: Engine) -> bool:
        """Whether a text goes to the model as it stands."""
        return self.raw or not engine.has_chat_template

    def is_complete(self, finish_reason: str) -> bool:
        """Whether an output that ended so is whole. Within a budget, "length" is closed validly."""
        if finish_reason != "length" or self.constraint is None:
            return finish_reason == "stop"
        return finishes_within_budget(self.constraint, self.params.finish_within_budget)

    def _chat(self, prompt: Prompt) -> Chat:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if self.system is None:
            return Chat(messages)
        if messages[0]["role"] != "system":
            return Chat([{"role": "system", "content": self.system}, *messages])
        # Many chat templates take one system turn only.
        joined = f"{self.system}\n\n{messages[0]['content']}"
        return Chat([messages[0] | {"content": joined}, *messages[1:]])
