"""The engine's side: wrappers for the methods of vLLM's `StructuredOutputManager`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.bitmask import allocate_bitmask
from maskwright.decoding.cursor import fill_cursors
from maskwright.integrations.vllm.backend import Spec
from maskwright.integrations.vllm.compilers import compiler_for, takes_constraints
from maskwright.integrations.vllm.seams import (
    BACKEND_NAME,
    VLLM,
    Seams,
    mask_heights,
    max_drafts,
    place_backend,
)
from maskwright.integrations.vllm.validation import whitespace_for

_log = logging.getLogger("vllm.maskwright")

_Mask = NDArray[np.int32]


def starting_backend(seams: Seams) -> Callable[..., None]:
    """`__init__`, which also builds our backend."""
    original = seams.manager_init.original

    @wraps(original)
    def start(manager: Any, vllm_config: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, vllm_config, *args, **kwargs)
        if takes_constraints(vllm_config.model_config):
            compiler = compiler_for(vllm_config.model_config, manager.tokenizer)
            place_backend(manager, seams.backend_class(compiler, seams.grammar_class))
            _announce(vllm_config.structured_outputs_config.backend)

    return start


def _announce(configured: str) -> None:
    line = f"Maskwright is the structured-output backend of vLLM {VLLM.version}"
    if configured != "auto":
        line += f", in place of {configured}"
    if VLLM.release is None:
        _log.warning("%s, but it is tested with %s only", line, VLLM.supported)
    else:
        _log.info(line)


def passing_options(original: Callable[..., None]) -> Callable[..., None]:
    """`grammar_init`, which also gives our backend the request's whitespace option."""

    @wraps(original)
    def grammar_init(manager: Any, request: Any) -> None:
        if (structured := request.structured_output_request) is not None:
            params = structured.params
            params._backend = BACKEND_NAME  # Even if a front end without the plugin named another.
            kind, text = structured.structured_output_key
            if isinstance(text, str):
                whitespace = whitespace_for(params, manager.vllm_config.structured_outputs_config)
                structured.structured_output_key = kind, Spec(text, whitespace)
        original(manager, request)

    return grammar_init


def filling_in_one_call(original: Callable[..., _Mask]) -> Callable[..., _Mask | None]:
    """`grammar_bitmask`, with one kernel call for a step's rows, those after drafts included.

    Only vLLM knows where reasoning ends, so a request that may still be reasoning takes vLLM's own
    path, a row at a time.
    """

    @wraps(original)
    def grammar_bitmask(
        manager: Any,
        requests: Mapping[str, Any],
        structured_output_request_ids: Sequence[str],
        scheduled_spec_decode_tokens: Mapping[str, Sequence[int]],
    ) -> _Mask | None:
        ids, all_drafts = structured_output_request_ids, scheduled_spec_decode_tokens
        config = manager.vllm_config
        drafts = [all_drafts.get(request_id, ()) for request_id in ids]
        states = [requests[request_id].structured_output_request for request_id in ids]
        grammars = [state.grammar for state in states]
        for request_id, grammar, own_drafts in zip(ids, grammars, drafts, strict=True):
            if grammar.finishes_within_budget and not grammar.place.has_started:
                # The reasoning may end among the drafts.
                left = _tokens_left(requests[request_id], config) - len(own_drafts)
                grammar.place.set_budget(left)

        heights = mask_heights([*map(len, drafts)], max_drafts(config))
        if not ids or heights is None or config.model_config.is_diffusion:
            return original(manager, requests, ids, all_drafts)
        *rows, height = accumulate(heights, initial=0)
        mask = _mask_of(manager, height, grammars[0].place.compiled.vocabulary.size)

        jobs, reasoning = [], []
        for at, state in enumerate(states):
            if manager.reasoner_cls is None or state.reasoning_ended:
                jobs.append((grammars[at].place.cursor, rows[at], drafts[at]))
            else:
                reasoning.append(at)
        for (_, row, own_drafts), passed in zip(jobs, fill_cursors(jobs, mask), strict=True):
            if passed < len(own_drafts):  # No token is taken from these rows, but none is empty.
                mask[row + passed + 1 : row + len(own_drafts) + 1] = -1
        if reasoning:
            theirs = [row for at in reasoning for row in range(rows[at], rows[at] + heights[at])]
            mask[theirs] = original(manager, requests, [ids[at] for at in reasoning], all_drafts)
        return mask

    return grammar_bitmask


def _tokens_left(request: Any, config: Any) -> int:
    in_context = config.model_config.max_model_len - request.num_tokens
    return int(min(request.max_tokens - request.num_output_tokens, in_context))


def _mask_of(manager: Any, height: int, size: int) -> _Mask:
    """Rows of the manager's buffer, which serves every step as vLLM's own does."""
    buffer: _Mask | None = getattr(manager, "_maskwright_mask", None)
    if buffer is None or len(buffer) < height:
        buffer = manager._maskwright_mask = allocate_bitmask(2 * height, size)
    return buffer[:height]
