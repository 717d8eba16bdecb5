"""`Engine`: the way in. It checks a request on the caller's thread, and hands it to the loop."""

import json
import os
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from maskwright.backends.catalog import known_backend
from maskwright.compiler import Compiler
from maskwright.constraints import Constraint, JsonObject, JsonSchema
from maskwright.decoding import DecodingRules, ReasoningMarkers, RequestError
from maskwright.engine.blocking import Stream, as_completed
from maskwright.engine.config import EngineConfig
from maskwright.engine.handle import Handle
from maskwright.engine.outputs import EngineStats, Output, Update
from maskwright.engine.prompts import Prompts
from maskwright.engine.request import Request, SamplingParams, decoding_rules
from maskwright.vocabulary import Vocabulary

_DEFAULT_CONFIG = EngineConfig()


class Engine:
    """Serves a transformers causal model, given by its name on the hub or by its folder.

    It has a thread of its own, on which all requests run together. Any thread may call it.
    """

    def __init__(
        self, model: str | os.PathLike[str], config: EngineConfig = _DEFAULT_CONFIG
    ) -> None:
        for package in ("torch", "transformers"):
            if find_spec(package) is None:
                raise ImportError(f"the engine needs {package}: install maskwright[engine]")
        self.model_name = os.fspath(model)
        self.config = config
        self.vocabulary = Vocabulary.from_pretrained(model)
        self.compiler = Compiler(self.vocabulary, config.backend, limits=config.limits)
        markers = config.reasoning
        self._markers = ReasoningMarkers.named(markers) if isinstance(markers, str) else markers

        from maskwright.engine.assembly import load_tokenizer, start_loop

        self.tokenizer = load_tokenizer(self.model_name)
        self._loop, self.max_model_len = start_loop(self.model_name, config, self.compiler)
        # Also runs at exit: a thread that is still inside torch then would crash the process.
        weakref.finalize(self, self._loop.close)
        self._prompts = Prompts(self.tokenizer, self.vocabulary, self.max_model_len)

    def generate(
        self,
        prompt: str | Sequence[Mapping[str, Any]] | Sequence[int],
        constraint: Any = None,
        **sampling: Any,
    ) -> Output:
        """One output. `sampling` takes the fields of `SamplingParams`, apart from `n`.

        The prompt is chat messages, token ids, or text, which is one user message if the model has
        a chat template. The constraint may also be anything that `JsonSchema` takes. For a Python
        type, such as a Pydantic model, `parsed` is an instance of it.
        """
        params = SamplingParams(**sampling)
        if params.n != 1:
            raise RequestError("generate makes one output: for more, use as_completed", "n")
        schema = constraint
        if not (constraint is None or isinstance(constraint, Constraint)):
            constraint = JsonSchema(schema)
        with closing(self.stream(Request(self._prompt(prompt), constraint, params))) as updates:
            output = Output.joined(updates)
        closed = output.finish_reason == "length" and params.finish_within_budget
        if closed or output.finish_reason == "stop":
            return replace(output, parsed=_parse(output.text, schema))
        return output

    def stream(self, request: Request) -> Stream:
        """The request's updates as they come. A request that is refused raises here."""
        return Stream(self.submit, request)

    def as_completed(
        self, requests: Iterable[Request]
    ) -> Generator[tuple[int, list[Output] | Exception], None, None]:
        """Run requests in batches, reading them as there is room.

        Yields each one's position, and its outputs or the error that refused it, as it ends.
        Closing the iterator aborts the rest.
        """
        window = 2 * self.config.max_num_seqs
        return as_completed(self.submit, requests, min(window, self.config.max_waiting or window))

    def submit(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        """Start a request without waiting for it. `on_update` runs on the engine's thread.

        Raises `RequestError`, `QueueFullError` or `EngineClosedError`. What takes a compile to find
        out is raised by the handle's `admitted` instead.
        """
        try:
            known_backend("auto" if request.backend is None else request.backend)
        except ValueError as error:
            raise RequestError(str(error), "backend") from None
        prompt = self._prompts.from_request(request.prompt)
        self._prompts.check_ids(list(request.params.logit_bias), "logit_bias")
        self._prompts.check_ids(request.params.stop_token_ids, "stop_token_ids")
        return self._loop.submit(request, prompt, self._rules(request, prompt), on_update)

    def chat_prompt(
        self,
        messages: Sequence[Mapping[str, Any]],
        /,
        tools: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> list[int]:
        """The messages as a prompt. `options` go to the tokenizer's `apply_chat_template`."""
        return self._prompts.from_messages(messages, {**options, "tools": tools})

    def stats(self) -> EngineStats:
        """The queue's length now, and the totals so far."""
        return self._loop.stats()

    def close(self) -> None:
        """Abort every request, and take no more."""
        self._loop.close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prompt(self, prompt: Any) -> str | Sequence[int]:
        if isinstance(prompt, str):
            message = {"role": "user", "content": prompt}
            return self.chat_prompt([message]) if self.tokenizer.chat_template else prompt
        items = list(prompt)
        return self.chat_prompt(items) if items and isinstance(items[0], Mapping) else items

    def _rules(self, request: Request, prompt: list[int]) -> DecodingRules:
        markers = None if request.thinking is False else self._markers
        if markers is not None and markers.closed_in(prompt, self.vocabulary):
            markers = None
        return decoding_rules(request.params, self.max_model_len - len(prompt), markers)


def _parse(text: str, schema: Any) -> Any:
    """The value of a complete output, if `schema` asked for JSON."""
    if isinstance(schema, JsonSchema | JsonObject | Mapping | str | bool):
        return json.loads(text)
    if schema is None or isinstance(schema, Constraint):
        return None
    from pydantic import TypeAdapter

    return TypeAdapter(schema).validate_json(text)
