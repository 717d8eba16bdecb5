"""`Model`: the calls that users make, written once over `submit`, which each kind of model has."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from typing import Any, Literal, TypeVar, overload

from maskwright.constraints import Choice
from maskwright.constraints.description import describe_labels
from maskwright.constraints.forms import as_constraint
from maskwright.decoding import RequestError
from maskwright.model.answers import answer, growing_values, parsed_outputs
from maskwright.model.extraction import Extraction, Extractor
from maskwright.model.handle import Handle
from maskwright.model.inputs import Prompt, as_prompt, prompts_in, texts_in
from maskwright.model.labels import less_batch_mean
from maskwright.model.outputs import Output, Update
from maskwright.model.plans import Plan, Stream, arun_all, run
from maskwright.model.request import Request, SamplingParams
from maskwright.model.wording import FORM_LEFT_OUT

_log = logging.getLogger(__name__)

Calibration = Literal["blank", "batch"] | bool | None

_Result = TypeVar("_Result")
_Self = TypeVar("_Self", bound="Model")


class Model(ABC):
    """A language model, in this process or behind a URL. Any thread may call it."""

    model_name: str
    has_chat_template: bool
    max_model_len: int | None
    """The most tokens in a prompt and its output together, if that is known."""
    sampling_defaults: dict[str, Any]
    """The fields of `SamplingParams` that the model's own configuration sets."""
    enforces_quotes: bool = True
    """Whether it holds a string to `"x-quote-from"`."""
    _window: int
    """How many requests a batch keeps open."""

    @abstractmethod
    def submit(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        """Start a request without waiting for it. `on_update` runs on the model's thread.

        Raises `RequestError`, `QueueFullError` or `EngineClosedError`, and `ConstraintError` for a
        schema that is no JSON. What takes a compile or a server to find out is raised by the
        handle's `admitted` instead.
        """

    @abstractmethod
    def close(self) -> None:
        """Abort every request, and take no more."""

    def check(self, request: Request) -> None:  # noqa: B027
        """Raises `RequestError` if this kind of model cannot run such a request for any prompt."""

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
        retries: int = 0,
        progress: bool = True,
        **sampling: Any,
    ) -> Output | list[Output]:
        """The output for a prompt, or for a list of prompts their outputs in order.

        A prompt is chat messages, token ids, or text, which is one user message if the model has
        a chat template. The constraint may also be anything that `JsonSchema` takes. For a Python
        type, such as a Pydantic model, `parsed` is an instance of it. If a validator rejects the
        value, the model is told why and asked again, up to `retries` times. `sampling` takes the
        fields of `SamplingParams`, apart from `n`. In a list, a prompt that fails has the `error`.
        """
        prompts, is_one = prompts_in(prompt)
        requests = self._requests(prompts, constraint, describe, sampling)
        plans = [answer(request, retries, raises=is_one) for request in requests]
        outputs = _as_outputs(self._in_order(plans, progress and not is_one))
        return outputs[0] if is_one else outputs

    @overload
    async def agenerate(self, prompt: Prompt, constraint: Any = None, **options: Any) -> Output: ...

    @overload
    async def agenerate(
        self, prompt: Iterable[Prompt], constraint: Any = None, **options: Any
    ) -> list[Output]: ...

    async def agenerate(
        self,
        prompt: Prompt | Iterable[Prompt],
        constraint: Any = None,
        *,
        describe: bool = True,
        retries: int = 0,
        progress: bool = False,
        **sampling: Any,
    ) -> Output | list[Output]:
        """`generate` for asyncio. Cancelling it aborts its requests."""
        prompts, is_one = prompts_in(prompt)
        requests = self._requests(prompts, constraint, describe, sampling)
        plans = [answer(request, retries, raises=is_one) for request in requests]
        with _progress_bar(len(plans), progress and not is_one) as bar:
            results = await arun_all(self._submit_whole, plans, self._window, bar.update)
        outputs = _as_outputs(results)
        return outputs[0] if is_one else outputs

    def partials(
        self, prompt: Prompt, constraint: Any = None, *, describe: bool = True, **sampling: Any
    ) -> Generator[Any, None, None]:
        """The value as it grows, and last the whole `parsed`. For plain text, the text so far.

        A growing JSON value is plain data. Raises `IncompleteOutputError` if the output is cut off.
        """
        (request,) = self._requests([prompt], constraint, describe, sampling)
        with closing(self.stream(request)) as updates:
            yield from growing_values(request, updates)

    @overload
    def classify(
        self,
        texts: str,
        labels: Any,
        *,
        instruction: str | None = ...,
        calibrate: Calibration = ...,
        describe: bool = ...,
        progress: bool = ...,
    ) -> Output: ...

    @overload
    def classify(
        self,
        texts: Iterable[str],
        labels: Any,
        *,
        instruction: str | None = ...,
        calibrate: Calibration = ...,
        describe: bool = ...,
        progress: bool = ...,
    ) -> list[Output]: ...

    def classify(
        self,
        texts: str | Iterable[str],
        labels: Any,
        *,
        instruction: str | None = None,
        calibrate: Calibration = "blank",
        describe: bool = True,
        progress: bool = True,
    ) -> Output | list[Output]:
        """Score the labels for each text. An output has their `probabilities`, and the likeliest.

        `labels` is anything that `Choice` takes, or a dict from each label to what it means. Their
        order does not matter. "blank" subtracts what the model prefers when the text is blank.
        "batch" subtracts what it prefers on average over these texts, which assumes balanced
        classes.
        """
        given, is_one = texts_in(texts)
        if calibrate not in ("blank", "batch", True, False, None):
            message = f'calibrate must be "blank", "batch" or None, not {calibrate!r}'
            raise RequestError(message, "calibrate")
        if calibrate == "batch" and len(given) == 1:
            raise RequestError("the batch's mean needs more than one text", "calibrate")
        choice = labels if isinstance(labels, Choice) else Choice(labels)
        shown: bool | str = describe
        if describe and isinstance(labels, Mapping):
            shown = describe_labels(dict(zip(choice.options, labels.values(), strict=True)))
        opening = f"{instruction}\n\n" if instruction else ""
        requests = [
            Request(
                as_prompt(opening + text, self.has_chat_template),
                choice,
                describe=shown,
                score=True,
                calibrate=calibrate in ("blank", True),
                source=text,
            )
            for text in given
        ]
        plans = list(map(answer, self._checked(requests)))
        outputs = _as_outputs(self._in_order(plans, progress and not is_one))
        outputs = less_batch_mean(outputs, choice) if calibrate == "batch" else outputs
        return outputs[0] if is_one else outputs

    @overload
    def extract(
        self,
        texts: str,
        form: Any,
        *,
        instruction: str | None = ...,
        min_probability: float | None = ...,
        locale: str | None = ...,
        progress: bool = ...,
    ) -> Extraction: ...

    @overload
    def extract(
        self,
        texts: Iterable[str],
        form: Any,
        *,
        instruction: str | None = ...,
        min_probability: float | None = ...,
        locale: str | None = ...,
        progress: bool = ...,
    ) -> list[Extraction]: ...

    def extract(
        self,
        texts: str | Iterable[str],
        form: Any,
        *,
        instruction: str | None = None,
        min_probability: float | None = None,
        locale: str | None = None,
        progress: bool = True,
    ) -> Extraction | list[Extraction]:
        """Fill a form, which is a Python type or a JSON schema, from a text or from each of many.

        A string is an excerpt, and a number or a date is read from one. `fields` has each value's
        place and probability. An optional field under `min_probability`, 0.3 by default, is left
        out. `locale`, such as "en_GB", says how to read `1,250` and `03/04/2026`.
        """
        given, is_one = texts_in(texts)
        options = {"instruction": instruction, "min_probability": min_probability, "locale": locale}
        plans = list(map(self.extractor(form, **options).plan, given))
        results = self._in_order(plans, progress and not is_one)
        extractions = _or_failed(results, lambda error: Extraction(error=error))
        return extractions[0] if is_one else extractions

    def extractor(self, form: Any, **options: Any) -> Extractor:
        """Makes the plans for `run`, with the options of `extract`."""
        if not self.has_chat_template:
            raise RequestError("extract needs a model that has a chat template", "model")
        quotes = self.enforces_quotes
        return Extractor(form, max_model_len=self.max_model_len, quotes=quotes, **options)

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
        return self.run(map(parsed_outputs, requests))

    def run(
        self, plans: Iterable[Plan[_Result]]
    ) -> Generator[tuple[int, _Result | Exception], None, None]:
        """`as_completed` for work of several steps, such as an `Extractor`'s plans."""
        return run(self._submit_whole, plans, self._window)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _submit_whole(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        """`submit` for a caller that waits for the end, so that one update may hold everything."""
        return self.submit(request, on_update)

    def _requests(
        self, prompts: list[Any], constraint: Any, describe: bool, sampling: dict[str, Any]
    ) -> list[Request]:
        constraint = as_constraint(constraint)  # Once, since a Python type takes a while.
        params = SamplingParams(**self.sampling_defaults | sampling)
        if params.n != 1:
            raise RequestError("generate makes one output: for more, use as_completed", "n")
        return self._checked(
            [
                Request(as_prompt(p, self.has_chat_template), constraint, params, describe=describe)
                for p in prompts
            ]
        )

    def _checked(self, requests: list[Request]) -> list[Request]:
        if requests:
            self.check(requests[0])
        return requests

    def _in_order(self, plans: list[Plan[_Result]], progress: bool) -> list[_Result | Exception]:
        results = {}
        with closing(self.run(plans)) as completed, _progress_bar(len(plans), progress) as bar:
            for position, result in completed:
                results[position] = result
                bar.update()
        return [results[position] for position in range(len(plans))]


def _progress_bar(count: int, is_shown: bool) -> Any:
    from tqdm.auto import tqdm  # type: ignore[import-untyped]

    return tqdm(total=count, unit="prompt", disable=not (is_shown and count))


def _or_failed(
    results: list[_Result | Exception], failed: Callable[[str], _Result]
) -> list[_Result]:
    """If all were refused, as when their common constraint is at fault, that is raised."""
    errors = [result for result in results if isinstance(result, Exception)]
    if errors and len(errors) == len(results):
        raise errors[0]
    return [failed(str(own)) if isinstance(own, Exception) else own for own in results]


def _as_outputs(results: list[Output | Exception]) -> list[Output]:
    outputs = _or_failed(results, lambda error: Output(0, "", "", (), "error", error=error))
    if count := sum(FORM_LEFT_OUT in output.warnings for output in outputs):
        _log.warning("for %d of %d prompts, %s", count, len(outputs), FORM_LEFT_OUT)
    return outputs
