"""`LocalModel` checks a request on the caller's thread, and hands it to the loop's own thread."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from maskwright.compiler import Compiler
from maskwright.decoding import ReasoningMarkers
from maskwright.engine.config import EngineConfig
from maskwright.engine.loop import Loop
from maskwright.engine.preparation import Preparer
from maskwright.engine.prompts import Prompts
from maskwright.model.handle import Handle
from maskwright.model.model import Model
from maskwright.model.outputs import EngineStats, Update
from maskwright.model.request import Chat, Request
from maskwright.tools import detect_reasoning


class LocalModel(Model):
    """A model in this process, under the engine's loop. Its runner need not be torch's."""

    max_model_len: int

    def __init__(
        self, name: str, config: EngineConfig, compiler: Compiler, prompts: Prompts, loop: Loop
    ) -> None:
        # Also runs at exit: a thread that is still inside the model then would crash the process.
        weakref.finalize(self, loop.close)
        self.model_name = name
        self.config = config
        self.compiler = compiler
        self.vocabulary = compiler.vocabulary
        self.tokenizer = prompts.tokenizer
        self.max_model_len = prompts.max_length
        self.has_chat_template = prompts.has_chat_template
        self.sampling_defaults = {}
        self.reasoning = self._reasoning_markers()
        """How the model marks its reasoning. None if it does not reason."""
        self._loop = loop
        self._prompts = prompts
        self._preparer = Preparer(prompts, self.vocabulary, self.reasoning)
        self._window = min(2 * config.max_num_seqs, config.max_waiting or 2 * config.max_num_seqs)

    def submit(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        """See `Model`."""
        return self._loop.submit(self._preparer.prepare(request), on_update)

    def tokenize(self, request: Request) -> list[int]:
        """The prompt that the model would read for a request, even if it has too many tokens."""
        return self._preparer.tokenize(request)

    def chat_prompt(
        self,
        messages: Sequence[Mapping[str, Any]],
        /,
        tools: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> list[int]:
        """The messages as a prompt. `options` go to the tokenizer's `apply_chat_template`."""
        tokens = self._prompts.from_chat(Chat(messages, tools, options))
        return self._prompts.checked(tokens, "messages")

    def stats(self) -> EngineStats:
        """The queue's length now, and the totals so far."""
        return self._loop.stats()

    def close(self) -> None:
        """Abort every request, and take no more."""
        self._loop.close()

    def _reasoning_markers(self) -> ReasoningMarkers | None:
        setting = self.config.reasoning
        if isinstance(setting, str):
            return None if setting == "none" else ReasoningMarkers.named(setting)
        return setting or detect_reasoning(self.tokenizer, self.vocabulary)
