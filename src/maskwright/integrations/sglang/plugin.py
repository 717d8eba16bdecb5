"""Builds the backend in SGLang's scheduler, and wraps the methods that see a whole request."""

import logging
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from maskwright.compiler import Compiler
from maskwright.constraints import Grammar, StructuralTag
from maskwright.constraints.request_fields import whitespace_of
from maskwright.decoding import RequestError
from maskwright.integrations.answers import model_vocabulary
from maskwright.integrations.metrics import REFUSALS
from maskwright.integrations.sglang.backend import CompilerCacheOnly, SglangBackend
from maskwright.integrations.sglang.finish import deciding_the_finish
from maskwright.integrations.sglang.grammar import MaskMethods, SglangGrammar
from maskwright.integrations.sglang.seams import BASE, SGLANG, Seams, find_seams

_log = logging.getLogger("sglang.maskwright")


def create_backend(tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int]) -> Any:
    """Raises `ImportError` if SGLang lacks a seam, and `RuntimeError` for the tokenizer."""
    seams = find_seams()
    settings = seams.serving_settings()
    vocabulary = model_vocabulary(tokenizer, vocab_size, eos_token_ids)
    MaskMethods.is_pinned = seams.can_pin_memory()
    backend_class = SGLANG.derive(SglangBackend, f"{BASE}:BaseGrammarBackend")
    backend = backend_class(Compiler(vocabulary), _whitespace(settings), seams)

    if not getattr(seams.ready_requests.owner, "_has_maskwright", False):
        seams.ready_requests.replace(_admitting(seams))
        seams.update_finish_state.replace(deciding_the_finish(seams))
        seams.ready_requests.owner._has_maskwright = True
    SGLANG.announce(_log, "the grammar backend")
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


def _admitting(seams: Seams) -> Callable[[Any], list[Any]]:
    """`GrammarManager.get_ready_grammar_requests`, where a grammar first meets its request."""
    original = seams.ready_requests.original

    def admit(request: Any, inner: SglangGrammar, only_prefills: bool) -> None:
        params = request.sampling_params
        if seams.has_rust_server() and (params.stop_strs or params.stop_regex_strs):
            raise RequestError("SGLang's Rust server would cut the output at `stop`: send none")
        needs_marker = seams.serving_settings().reasoning_parser == "cohere_command4"
        if needs_marker and not isinstance(inner.constraint, Grammar | StructuralTag):
            raise RequestError(
                "the reasoning parser cohere_command4 drops an answer that has no <|START_TEXT|> "
                "before it: send a structural tag that writes that marker"
            )
        request.grammar = seams.request_grammar_class(request, inner, only_prefills)

    @wraps(original)
    def get_ready_grammar_requests(manager: Any) -> list[Any]:
        requests: list[Any] = original(manager)
        for request in requests:
            # It may be inside a `ReasonerGrammarObject`.
            inner = getattr(request.grammar, "grammar", request.grammar)
            if isinstance(inner, SglangGrammar):
                try:
                    admit(request, inner, manager.server_args.disaggregation_mode == "prefill")
                except Exception as error:  # Anything that is raised here stops the scheduler.
                    REFUSALS.inc()
                    request.set_finish_with_abort(str(error))
        return requests

    return get_ready_grammar_requests
