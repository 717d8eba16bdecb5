"""The API server's side: wrappers that check a constraint without holding up the event loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, contextmanager
from functools import wraps
from typing import Any

from maskwright.backends.interface import CompiledConstraint
from maskwright.decoding.rules import RequestError
from maskwright.errors import ConstraintError
from maskwright.integrations.metrics import REFUSALS, timed_submit
from maskwright.integrations.vllm.compilers import compiler_for, takes_constraints
from maskwright.integrations.vllm.seams import BACKEND_NAME, Seams
from maskwright.integrations.vllm.stop_strings import guard_stop_strings
from maskwright.integrations.vllm.tool_schemas import read_schemas_ahead
from maskwright.integrations.vllm.validation import (
    compiled_answer,
    constraint_in,
    validate,
    whitespace_for,
)


def starting_client(original: Callable[..., None], seams: Seams) -> Callable[..., None]:
    """The `__init__` of `AsyncLLM` or `LLMEngine`, which also reads the model's vocabulary."""

    @wraps(original)
    def start(client: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> None:
        original(client, vllm_config, *args, **kwargs)
        if takes_constraints(vllm_config.model_config):
            compiler_for(vllm_config.model_config, client.input_processor.tokenizer)
            guard_stop_strings(client.output_processor, vllm_config, seams)

    return start


def validator(seams: Seams) -> Callable[..., None]:
    """What takes the place of `SamplingParams._validate_structured_outputs`."""

    @wraps(seams.validation.original)
    def validate_structured_outputs(
        params: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
    ) -> None:
        if structured_outputs_config is None or params.structured_outputs is None:
            return
        with _as_client_error(seams):
            validate(params, model_config, structured_outputs_config, tokenizer)
        params.structured_outputs._backend = BACKEND_NAME

    return validate_structured_outputs


def compiling_meanwhile(
    original: Callable[..., Awaitable[Any]], seams: Seams
) -> Callable[..., Awaitable[Any]]:
    """A route's `render_*`, which also awaits the compile. Validation then finds it in the cache.

    This is the last step of a route that is awaited before a stream sends its 200.
    """

    async def compile_for(renderer: Any, request: Any) -> CompiledConstraint | None:
        params, base = request.extract_structured_outputs(), renderer.renderer
        with _as_client_error(seams):
            pending = _submit(params, base.config, base.tokenizer)
            return None if pending is None else await _result(pending)

    @wraps(original)
    async def render(renderer: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        params = request.extract_structured_outputs()  # Reads `guided_*` before a parser looks.
        if params is not None and _uses_beam_search(request):
            message = "vLLM's beam search would ignore the constraint: turn use_beam_search off"
            raise seams.client_error(message, parameter="use_beam_search")
        answer = None
        if (
            "tools" in type(request).model_fields
            and request.tools
            and request.tool_choice != "none"
        ):
            await asyncio.to_thread(read_schemas_ahead, request.tools)
            if request.tool_choice == "auto":
                answer = await compile_for(renderer, request)
        before = compiled_answer.set(answer)
        try:
            rendered = await original(renderer, request, *args, **kwargs)
        finally:
            compiled_answer.reset(before)
        if not hasattr(rendered, "error"):  # An `ErrorResponse` has one.
            await compile_for(renderer, request)
        return rendered

    return render


def _uses_beam_search(request: Any) -> bool:
    return "use_beam_search" in type(request).model_fields and request.use_beam_search


def validating_first(seams: Seams) -> Callable[..., Any]:
    """`AsyncLLM.generate`, which validates when it is called, and so before a stream's 200.

    A large constraint that no route has compiled is awaited inside the generator.
    """
    original = seams.generate.original

    async def after(pending: "Future[Any]", outputs: Any) -> AsyncIterator[Any]:
        async with aclosing(outputs):
            with _as_client_error(seams):
                await _result(pending)
            async for output in outputs:
                yield output

    @wraps(original)
    def generate(engine: Any, prompt: Any, sampling_params: Any, *args: Any, **kwargs: Any) -> Any:
        config, tokenizer = engine.vllm_config, engine.input_processor.tokenizer
        with _as_client_error(seams):
            pending = _submit(sampling_params.structured_outputs, config, tokenizer)
            if pending is not None and not pending.done():
                return after(pending, original(engine, prompt, sampling_params, *args, **kwargs))
        sampling_params._validate_structured_outputs(
            config.model_config, config.structured_outputs_config, tokenizer
        )
        return original(engine, prompt, sampling_params, *args, **kwargs)

    return generate


def refusing_streamed_input(seams: Seams) -> Callable[[Any], None]:
    """The check of each chunk of streaming input. vLLM would keep the first chunk's grammar."""

    def check(params: Any) -> None:
        seams.chunk_check.original(params)
        if params.structured_outputs is not None:
            message = "streaming input takes no constraint: send the whole prompt in one request"
            raise seams.client_error(message, parameter="structured_outputs")

    return check


def _submit(params: Any, config: Any, tokenizer: Any) -> "Future[CompiledConstraint] | None":
    if params is None or tokenizer is None:
        return None
    constraint = constraint_in(params, whitespace_for(params, config.structured_outputs_config))
    return timed_submit(compiler_for(config.model_config, tokenizer), constraint)


async def _result(pending: "Future[CompiledConstraint]") -> CompiledConstraint:
    """If the client leaves, its task is cancelled, and that cancels the compile."""
    return pending.result() if pending.done() else await asyncio.wrap_future(pending)


@contextmanager
def _as_client_error(seams: Seams) -> Iterator[None]:
    try:
        yield
    except (ConstraintError, RequestError) as error:
        REFUSALS.inc()
        raise seams.client_error(str(error), parameter=getattr(error, "param", None)) from None
