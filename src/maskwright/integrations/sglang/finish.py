"""Has a constrained request's sequence decide how its output ends, in place of SGLang.

SGLang would end it at any stop string, and cut the text where that string first occurs.
"""

import logging
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from maskwright.integrations.answers import cut_off
from maskwright.integrations.metrics import FAILURES
from maskwright.integrations.sglang.replies import CUT_KEY
from maskwright.integrations.sglang.request_grammar import RequestGrammar
from maskwright.integrations.sglang.seams import Seams

_log = logging.getLogger("sglang.maskwright")


def deciding_the_finish(seams: Seams) -> Callable[..., None]:
    """`Req.update_finish_state`, which SGLang calls when a request's output has gained tokens."""
    original = seams.update_finish_state.original

    @wraps(original)
    def update_finish_state(request: Any, *args: Any, **kwargs: Any) -> None:
        grammar, params = request.grammar, request.sampling_params
        if not isinstance(grammar, RequestGrammar) or request.finished() or request.to_finish:
            original(request, *args, **kwargs)
            return
        stops = params.stop_strs, params.stop_regex_strs  # A stream needs them to hold text back.
        params.stop_strs = params.stop_regex_strs = []
        try:
            original(request, *args, **kwargs)
        finally:
            params.stop_strs, params.stop_regex_strs = stops

        # SGLang gives a step's tokens to the grammar before this call or after it, by version.
        unseen, last = request.output_ids[len(grammar.output) :], grammar.current_token
        for token in unseen:
            grammar.accept_token(token)
        _overrule(request, grammar, seams)
        if unseen:
            grammar.rollback(len(unseen))
            grammar.current_token = last

    return update_finish_state


def _overrule(request: Any, grammar: RequestGrammar, seams: Seams) -> None:
    sequence, unread = grammar.inner.answer.sequence, grammar.inner.unread
    length = len(grammar.output) - len(unread)
    # With overlap scheduling the grammar can be a step ahead, and drafts can pass the limit.
    known = min(len(request.output_ids), request.sampling_params.max_new_tokens)
    if isinstance(sequence.stop_reason, str):
        if length <= known:
            reason = request.finished_reason = seams.matched_string(sequence.stop_reason)
            fields = reason.to_json() | {CUT_KEY: len(cut_off(sequence).decode(errors="replace"))}
            reason.to_json = fields.copy
            request.finished_len = length
    elif unread and length < known and sequence.finish_reason in (None, "error"):
        sequence.commit(unread[:1])  # That has it say why.
        _fail(request, sequence.error, seams)
    elif hasattr(request.finished_reason, "matched") and not sequence.is_complete:
        _fail(request, "the output was stopped before its answer was complete", seams)


def _fail(request: Any, reason: str | None, seams: Seams) -> None:
    _log.warning("Request %s has reached a dead end: %s", request.rid, reason)
    FAILURES.inc()
    status = HTTPStatus.INTERNAL_SERVER_ERROR
    request.finished_reason = seams.abort(reason, status, "InternalServerError")
