"""Keeps the promise for a whole SGLang request, of which a grammar backend sees only the masks.

SGLang ends an output at any stop string, and decides that it has ended before the grammar has seen
the last token. So a copy of the grammar follows the output, and checks each of those decisions.
"""

from typing import Any, cast

from maskwright.constraints.request_fields import finishes_within_budget
from maskwright.integrations.cursors import RequestCursor
from maskwright.integrations.sglang.grammar import SglangGrammar, grammar_inside


class OutputWatch:
    """Tells a `Req`'s new grammar about the request, and then follows its output.

    `max_drafts` is how many tokens one step of speculative decoding can add.
    """

    def __init__(self, request: Any, max_drafts: int) -> None:
        params = request.sampling_params
        self._grammar = grammar = _ours(request.grammar)
        stops = (
            *(params.stop_token_ids or ()),
            *(request.eos_token_ids or ()),
            *(getattr(request.tokenizer, "additional_stop_token_ids", None) or ()),
        )
        grammar.place = RequestCursor(grammar.place.compiled, stops)
        self._follower = request.grammar.copy()
        self._followed = len(request.output_ids)
        self._max_drafts = max_drafts
        self._is_budgeted = finishes_within_budget(grammar.constraint)
        self._min_tokens = params.min_new_tokens

        self.refusal = grammar.place.stop_token_fault()
        """Why the request cannot be served."""
        if self.refusal is None and self._is_budgeted:
            self.refusal = grammar.place.budget_fault(params.max_new_tokens)

        # SGLang would sample on past the end of the output, with no mask.
        params.ignore_eos = False
        # SGLang would bar the stop tokens even when nothing else is allowed, and sample from NaN.
        params.min_new_tokens = 0
        self._count_reasoning(request)

    def withdraw_early_stop(self, request: Any) -> bool:
        """Takes back SGLang's decision to end at a stop string, if the text before it is invalid.

        SGLang cuts the text where the string first occurs, so the string is dropped for good.
        """
        params = request.sampling_params
        stop = getattr(request.finished_reason, "matched", None)
        if not isinstance(stop, str) or stop not in (*params.stop_strs, *params.stop_regex_strs):
            return False
        if self._is_valid_when_cut(request, stop):
            return False
        params.stop_strs = [text for text in params.stop_strs if text != stop]
        params.stop_regex_strs = [text for text in params.stop_regex_strs if text != stop]
        request.finished_reason = request.finished_len = None
        return True

    def follow(self, request: Any) -> str | None:
        """Takes the request's new tokens. Returns why they break the constraint, if they do."""
        self._followed = self._advance(self._follower, request)
        follower = _ours(self._follower)
        if follower.refused:
            reason = self._grammar.place.cursor.error or follower.place.cursor.error
            return reason or "the sampler chose a token that the constraint does not allow"
        if not follower.place.has_started:
            self._count_reasoning(request)
        return None

    def _count_reasoning(self, request: Any) -> None:
        """Before the answer starts, takes the tokens so far off its limits."""
        used = len(request.output_ids)
        self._grammar.min_tokens = max(0, self._min_tokens - used)
        if self._is_budgeted:
            # The reasoning may end among the next step's drafts.
            unknown = self._max_drafts if used else 0
            self._grammar.place.set_budget(request.sampling_params.max_new_tokens - used - unknown)

    def _advance(self, follower: Any, request: Any) -> int:
        for token in request.output_ids[self._followed : request.finished_len]:
            if not follower.is_terminated():
                follower.accept_token(token)
        return len(request.output_ids)

    def _is_valid_when_cut(self, request: Any, stop: str) -> bool:
        params = request.sampling_params
        probe = self._follower.copy()
        self._advance(probe, request)
        grammar = _ours(probe)
        cursor = grammar.place.cursor
        if grammar.refused or not cursor.tokens:
            return False
        # The reasoning is searched too, since one step's drafts can reach from it into the answer.
        output = cursor.vocabulary.decode(request.output_ids[: request.finished_len])
        text = stop.encode(errors="replace")
        start = output.find(text)
        if start < 0:  # Nothing is cut at a regex that does not match its own spelling.
            return stop in params.stop_regex_strs and cursor.is_complete
        kept = start + len(text) if params.no_stop_trim else start
        return cursor.is_complete_without(len(output) - kept)


def _ours(grammar: Any) -> SglangGrammar:
    return cast(SglangGrammar, grammar_inside(grammar))
