"""The engine's side: what takes the place of the methods of vLLM's `StructuredOutputManager`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from functools import wraps
from itertools import accumulate, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.bitmask import allocate_bitmask
from maskwright.decoding import RequestError, fill_sequences
from maskwright.integrations.metrics import FAILURES, MASK_SECONDS
from maskwright.integrations.vllm.admission import grammar_for
from maskwright.integrations.vllm.compilers import compiler_for, takes_constraints
from maskwright.integrations.vllm.seams import BACKEND_NAME, VLLM, Seams, mask_heights

_log = logging.getLogger("vllm.maskwright")

_Mask = NDArray[np.int32]


def starting_compiler(original: Callable[..., None]) -> Callable[..., None]:
    """`__init__`, which also reads the model's vocabulary."""

    @wraps(original)
    def start(manager: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, vllm_config, *args, **kwargs)
        if takes_constraints(vllm_config.model_config):
            compiler_for(vllm_config.model_config, manager.tokenizer)
            configured = vllm_config.structured_outputs_config.backend
            instead = "" if configured == "auto" else f", in place of {configured},"
            VLLM.announce(_log, f"the structured-output backend{instead}")

    return start


def making_grammars(seams: Seams) -> Callable[[Any, Any], None]:
    """`grammar_init`. vLLM fails just that request if its grammar's future holds an error."""

    def grammar_of(manager: Any, request: Any) -> Any:
        try:
            if request.structured_output_request.params._backend != BACKEND_NAME:
                raise RequestError("its API server lacks the plugin, and could cut the output")
            grammar = grammar_for(manager, request, seams)
            manager.executor.submit(grammar.answer.compiled.warm)  # While the prompt is read.
            return grammar
        except Exception as error:
            _log.warning("Request %s cannot be served: %s", request.request_id, error)
            raise

    def grammar_init(manager: Any, request: Any) -> None:
        if (state := request.structured_output_request) is not None:
            pending = state.grammar = manager.executor.submit(grammar_of, manager, request)
            if not manager._use_async_grammar_compilation:  # Its ranks must stay in step.
                wait([pending])

    return grammar_init


def accept_tokens(manager: Any, request: Any, new_token_ids: Sequence[int]) -> bool:
    """`accept_tokens`, for tokens that the request's output has gained. False fails the request."""
    if advance(manager, request, new_token_ids):
        return True
    error = request.structured_output_request.grammar.answer.sequence.error
    reason = error or "the sampler chose a token that the mask does not allow"
    _log.warning("Request %s has reached a dead end: %s", request.request_id, reason)
    FAILURES.inc()
    return False


def advance(manager: Any, request: Any, tokens: Sequence[int]) -> bool:
    """Gives the last tokens of a request's output to its grammar. False if that refuses them."""
    state = request.structured_output_request
    if state is None or not tokens:
        return True
    answer = state.grammar.answer
    if not state.reasoning_ended:
        start = manager._get_constraint_bounds(request, tokens, True).grammar_start
        if start > len(tokens):
            return tokens[-1] not in answer.sequence.stop_token_ids
        state.reasoning_ended = True
        output, tokens = request.output_token_ids, tokens[start:]
        answer.start_after(output[: len(output) - len(tokens)])
    return bool(answer.sequence.accept(tokens))


def grammar_bitmask(
    manager: Any,
    requests: Mapping[str, Any],
    structured_output_request_ids: Sequence[str],
    scheduled_spec_decode_tokens: Mapping[str, Sequence[int]],
) -> _Mask | None:
    """`grammar_bitmask`, with one kernel call for a step's rows, those after drafts included."""
    ids = structured_output_request_ids
    if not ids:
        return None
    with MASK_SECONDS.time():
        drafts = [scheduled_spec_decode_tokens.get(name, ()) for name in ids]
        return _filled(manager, [requests[name] for name in ids], drafts)


def _filled(manager: Any, requests: Sequence[Any], all_drafts: Sequence[Sequence[int]]) -> _Mask:
    *rows, height = accumulate(mask_heights(manager.vllm_config, all_drafts), initial=0)
    mask = _buffer_of(manager, height)
    jobs, reasoning_rows = [], {}
    for request, row, drafts in zip(requests, rows, all_drafts, strict=True):
        state = request.structured_output_request
        answer = state.grammar.answer
        if state.reasoning_ended:
            jobs.append((answer.sequence, row, drafts))
            continue
        output, real = request.output_token_ids, [*takewhile(lambda token: token >= 0, drafts)]
        # They differ where a token such as `<tool_call>` both ends the reasoning and is answer.
        start, first_masked = manager._get_constraint_bounds(request, real)
        for at in range(first_masked if start <= len(real) else len(drafts) + 1):
            reasoning_rows[row + at] = answer.reasoning_row(output, real[:at])
        if start <= len(real):
            answer.start_after([*output, *real[:start]])
            jobs.append((answer.sequence, row + start, drafts[start:]))

    for (_, row, drafts), passed in zip(jobs, fill_sequences(jobs, mask), strict=True):
        if passed < len(drafts):  # No token is taken from these rows, but none may be empty.
            mask[row + passed + 1 : row + len(drafts) + 1] = -1
    for row, words in reasoning_rows.items():
        mask[row] = words
    return mask


def _buffer_of(manager: Any, height: int) -> _Mask:
    """Rows of the manager's buffer, which serves every step as vLLM's own does."""
    buffer: _Mask | None = getattr(manager, "_maskwright_mask", None)
    if buffer is None or len(buffer) < height:
        size = manager.vllm_config.model_config.get_vocab_size()
        buffer = manager._maskwright_mask = allocate_bitmask(2 * height, size)
    return buffer[:height]
