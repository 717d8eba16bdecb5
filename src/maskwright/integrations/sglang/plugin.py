"""Builds the backend in SGLang's scheduler, and wraps the two methods that see a whole request."""

import logging
from collections.abc import Callable, Iterable
from functools import wraps
from http import HTTPStatus
from typing import Any

from maskwright.compiler import Compiler
from maskwright.constraints.request_fields import whitespace_of
from maskwright.integrations.cursors import possible_stops
from maskwright.integrations.sglang.backend import CompilerCacheOnly, SglangBackend
from maskwright.integrations.sglang.grammar import SglangGrammar, grammar_inside
from maskwright.integrations.sglang.seams import SGLANG, Seams, find_seams
from maskwright.integrations.sglang.watch import OutputWatch
from maskwright.vocabulary import Vocabulary

_log = logging.getLogger("sglang.maskwright")


def create_backend(tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int]) -> Any:
    """Raises `ImportError` if SGLang lacks a seam, and `RuntimeError` for the tokenizer."""
    seams = find_seams()
    settings = seams.serving_settings()
    try:
        known = len(tokenizer) if hasattr(tokenizer, "__len__") else vocab_size
        eos = possible_stops(eos_token_ids, min(vocab_size, known))
        vocabulary = Vocabulary.from_tokenizer(tokenizer, vocab_size, eos_token_ids=eos)
    except (TypeError, ValueError) as error:
        raise RuntimeError(f"Maskwright cannot use this model's tokenizer: {error}") from error
    backend_class = type("MaskwrightBackend", (SglangBackend, seams.base_backend), {})
    backend = backend_class(Compiler(vocabulary), _whitespace(settings), seams)

    if not getattr(seams.ready_requests.owner, "_has_maskwright", False):
        seams.ready_requests.replace(_starting_watches(seams))
        seams.update_finish_state.replace(_checking_the_finish(seams))
        seams.ready_requests.owner._has_maskwright = True
    line = f"Maskwright is the grammar backend of SGLang {SGLANG.version}"
    if SGLANG.release is None:
        _log.warning("%s, but it is tested with %s only", line, SGLANG.supported)
    else:
        _log.info(line)
    return _after_reasoning(backend, tokenizer, settings, seams)


def _whitespace(settings: Any) -> str:
    pattern = settings.constrained_json_whitespace_pattern
    if pattern is None and (most := settings.constrained_json_max_whitespace_cnt) is not None:
        pattern = rf"[ \t\n\r]{{0,{most}}}"
    return whitespace_of(settings.constrained_json_disable_any_whitespace, pattern)


def _after_reasoning(backend: Any, tokenizer: Any, settings: Any, seams: Seams) -> Any:
    """SGLang puts its wrapper for reasoning around its own backends only."""
    if not settings.reasoning_parser:
        return backend
    parser = seams.reasoning_parser(
        model_type=settings.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer
    )
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend
    wrapper_class = type("MaskwrightReasoner", (CompilerCacheOnly, seams.reasoner_backend), {})
    is_strict = settings.enable_strict_thinking
    return wrapper_class(backend, parser, tokenizer, enable_strict_thinking=is_strict)


def _starting_watches(seams: Seams) -> Callable[[Any], list[Any]]:
    original = seams.ready_requests.original

    @wraps(original)
    def get_ready_grammar_requests(manager: Any) -> list[Any]:
        requests: list[Any] = original(manager)
        for request in requests:
            if grammar_inside(request.grammar) is None:
                continue
            try:
                max_drafts = seams.speculation_settings().speculative_num_draft_tokens or 0
                watch = request.grammar.watch = OutputWatch(request, max_drafts)
                # SGLang asks a batch's first grammar to fill all rows, and that may be a wrapper.
                request.grammar.fill_vocab_mask_batched = SglangGrammar.fill_vocab_mask_batched
                refusal = watch.refusal
            except Exception as error:  # Anything that is raised here stops the scheduler.
                refusal = str(error)
            if refusal is not None:
                request.set_finish_with_abort(refusal)
        return requests

    return get_ready_grammar_requests


def _checking_the_finish(seams: Seams) -> Callable[..., None]:
    original = seams.update_finish_state.original

    @wraps(original)
    def update_finish_state(request: Any, *args: Any, **kwargs: Any) -> None:
        watch = getattr(request.grammar, "watch", None)
        is_watched = watch is not None and not request.finished() and not request.to_finish
        original(request, *args, **kwargs)
        if watch is None or not is_watched:
            return
        try:
            while watch.withdraw_early_stop(request):
                original(request, *args, **kwargs)
            failure = watch.follow(request)
        except Exception as error:  # Anything that is raised here stops the scheduler.
            failure = f"{type(error).__name__}: {error}"
        if failure is not None:
            _log.warning("Request %s has reached a dead end: %s", request.rid, failure)
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            request.finished_reason = seams.abort(failure, status, "InternalServerError")

    return update_finish_state
