"""`Engine` checks a request on the caller's thread, and hands it to the engine's own thread."""

import logging
import os
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Literal, overload

from maskwright.compiler import Compiler
from maskwright.constraints import Choice
from maskwright.decoding import ReasoningMarkers, RequestError
from maskwright.engine.config import EngineConfig
from maskwright.engine.preparation import FORM_LEFT_OUT, Preparer
from maskwright.model.blocking import Stream, as_completed, in_order
from maskwright.model.handle import Handle
from maskwright.model.labels import subtract_batch_mean
from maskwright.model.outputs import EngineStats, Output, Update
from maskwright.model.parsing import parsed
from maskwright.model.request import Chat, Request, SamplingParams
from maskwright.tools import detect_format, detect_reasoning
from maskwright.vocabulary import Vocabulary

Prompt = str | Chat | Sequence[Mapping[str, Any]] | Sequence[int]

_log = logging.getLogger(__name__)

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
        self.vocabulary = Vocabulary.from_pretrained(model, revision=config.revision)
        self.compiler = Compiler(self.vocabulary, config.backend, limits=config.limits)

        from maskwright.engine.assembly import load_sampling_defaults, load_tokenizer, start_loop
        from maskwright.engine.prompts import Prompts

        self.tokenizer = load_tokenizer(self.model_name, config)
        self.sampling_defaults = load_sampling_defaults(self.model_name, config.revision)
        """The fields of `SamplingParams` that the model's generation_config.json sets."""
        self.tool_format = detect_format(self.tokenizer, self.vocabulary)
        """How the chat template writes tool calls, for `Toolset`. None if it writes none."""
        self.reasoning = self._reasoning_markers()
        """How the model marks its reasoning. None if it does not reason."""
        self._loop, self.max_model_len = start_loop(self.model_name, config, self.compiler)
        # Also runs at exit: a thread that is still inside torch then would crash the process.
        weakref.finalize(self, self._loop.close)
        self._prompts = Prompts(self.tokenizer, self.vocabulary, self.max_model_len)
        self._preparer = Preparer(self._prompts, self.vocabulary, self.reasoning)
        self.has_chat_template = self._prompts.has_chat_template

    @overload
    def generate(self, prompt: Prompt, constraint: Any = None, **options: Any) -> Output: ...

    @overload
    def generate(
        self, prompt: Iterable[Prompt], constraint: Any = None, **options: Any
    ) -> list[Output]: ...

    def generate(
        self,
        prompt: Prompt | Iterable[Prompt],
        constraint: Any = None,
        *,
        describe: bool = True,
        progress: bool = True,
        **sampling: Any,
    ) -> Output | list[Output]:
        """The output for a prompt, or for a list of prompts their outputs in order.

        A prompt is chat messages, token ids, or text, which is one user message if the model has
        a chat template. The constraint may also be anything that `JsonSchema` takes. For a Python
        type, such as a Pydantic model, `parsed` is an instance of it. `sampling` takes the fields
        of `SamplingParams`, apart from `n`. In a list, a refused prompt's output has the `error`.
        """
        params = SamplingParams(**self.sampling_defaults | sampling)
        if params.n != 1:
            raise RequestError("generate makes one output: for more, use as_completed", "n")
        if isinstance(prompt, Mapping):
            raise RequestError("chat messages must be in a list, even a single one", "prompt")
        given: Any = prompt if isinstance(prompt, str | Chat) else list(prompt)
        if isinstance(given, list) and not (given and _is_part_of_a_prompt(given[0])):
            requests = [
                Request(self._prompt(p), constraint, params, describe=describe) for p in given
            ]
            return self._in_order(requests, progress)
        request = Request(self._prompt(given), constraint, params, describe=describe)
        with closing(self.stream(request)) as updates:
            output = replace(Output.joined(updates), warnings=updates.admission.warnings)
        _log_missing_form([output])
        return parsed(request, output)

    def classify(
        self,
        texts: Iterable[str],
        labels: Any,
        *,
        instruction: str | None = None,
        calibrate: Literal["blank", "batch"] | bool | None = "blank",
        describe: bool = True,
        progress: bool = True,
    ) -> list[Output]:
        """Score the labels for each text. An output has their `probabilities`, and the likeliest.

        `labels` is anything that `Choice` takes. The model reads the instruction, the text and the
        labels, in that order. "blank" subtracts what it prefers when the text is blank. "batch"
        subtracts what it prefers on average over these texts, which assumes balanced classes.
        """
        if isinstance(texts, str):
            raise RequestError("texts must be a list of strings, not one string", "texts")
        if calibrate not in ("blank", "batch", True, False, None):
            message = f'calibrate must be "blank", "batch" or None, not {calibrate!r}'
            raise RequestError(message, "calibrate")
        choice = labels if isinstance(labels, Choice) else Choice(labels)
        opening = f"{instruction}\n\n" if instruction else ""
        requests = []
        for at, text in enumerate(texts):
            if not isinstance(text, str):
                raise RequestError(f"text {at} is {type(text).__name__}, not a string", "texts")
            prompt, blanks = self._prompt(opening + text), calibrate in ("blank", True)
            requests.append(
                Request(
                    prompt, choice, describe=describe, score=True, calibrate=blanks, source=text
                )
            )
        if calibrate == "batch" and len(requests) == 1:
            raise RequestError("the batch's mean needs more than one text", "calibrate")
        outputs = self._in_order(requests, progress)
        return self._less_batch_mean(outputs, choice) if calibrate == "batch" else outputs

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

        Raises `RequestError`, `QueueFullError` or `EngineClosedError`, and `ConstraintError` for a
        schema that is no JSON. What takes a compile to find out is raised by the handle's
        `admitted` instead.
        """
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

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _reasoning_markers(self) -> ReasoningMarkers | None:
        setting = self.config.reasoning
        if isinstance(setting, str):
            return None if setting == "none" else ReasoningMarkers.named(setting)
        return setting or detect_reasoning(self.tokenizer, self.vocabulary)

    def _prompt(self, prompt: Any) -> str | Sequence[int] | Chat:
        if isinstance(prompt, str) and self.has_chat_template:
            return Chat([{"role": "user", "content": prompt}])
        if isinstance(prompt, str | Chat):
            return prompt
        if not isinstance(prompt, Iterable):
            raise RequestError(f"a prompt is text, messages or token ids, not {prompt!r}", "prompt")
        items = list(prompt)
        return Chat(items) if items and isinstance(items[0], Mapping) else items

    def _in_order(self, requests: list[Request], progress: bool) -> list[Output]:
        outputs = in_order(self.as_completed(requests), len(requests), progress=progress)
        _log_missing_form(outputs)
        return outputs

    def _less_batch_mean(self, outputs: list[Output], choice: Choice) -> list[Output]:
        scored = {at: o.probabilities for at, o in enumerate(outputs) if o.probabilities}
        if len(scored) < 2:  # The other texts were refused, and their outputs say why.
            return outputs
        for at, row in zip(scored, subtract_batch_mean(list(scored.values())), strict=True):
            best = max(row, key=row.__getitem__)
            tokens = outputs[at].tokens if best == outputs[at].text else ()
            outputs[at] = replace(
                outputs[at], text=best, tokens=tokens, parsed=choice.parse(best), probabilities=row
            )
        return outputs


def _is_part_of_a_prompt(item: object) -> bool:
    """Whether a list that starts with this is one prompt: it is a message, or a token id."""
    is_number = hasattr(item, "__index__") and not getattr(item, "ndim", 0)
    return is_number or isinstance(item, Mapping)


def _log_missing_form(outputs: list[Output]) -> None:
    if count := sum(FORM_LEFT_OUT in output.warnings for output in outputs):
        _log.warning("for %d of %d prompts, %s", count, len(outputs), FORM_LEFT_OUT)
