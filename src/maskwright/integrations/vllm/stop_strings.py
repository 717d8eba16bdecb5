"""Has a constrained request's sequence decide where a `stop` string ends it.

vLLM looks for stop strings in the API server's detokenizer, which cannot see the engine's grammar.
So a request that has both gets a second grammar there, which follows the same tokens.
"""

from collections.abc import Sequence
from typing import Any

from maskwright.integrations.answers import cut_off
from maskwright.integrations.vllm.admission import grammar_for
from maskwright.integrations.vllm.engine import advance
from maskwright.integrations.vllm.seams import Seams


def guard_stop_strings(processor: Any, config: Any, seams: Seams) -> None:
    """Has an `OutputProcessor` put a `GuardedDetokenizer` on each request that needs one."""
    manager, add_unguarded = seams.second_manager(config), processor.add_request

    def add_request(request: Any, *args: Any, **kwargs: Any) -> None:
        params = request.sampling_params
        if params is None or params.structured_outputs is None or not params.stop:
            add_unguarded(request, *args, **kwargs)
            return
        twin = seams.request_class.from_engine_core_request(request, None)
        twin.structured_output_request.grammar = grammar_for(manager, twin, seams, finds_stops=True)
        add_unguarded(request, *args, **kwargs)
        state = processor.request_states[request.request_id]
        if getattr(state.detokenizer, "stop", None):
            state.detokenizer = GuardedDetokenizer(state.detokenizer, manager, twin)

    processor.add_request = add_request


class GuardedDetokenizer:
    """Takes the search for stop strings over from a detokenizer, which still holds text back."""

    def __init__(self, detokenizer: Any, manager: Any, request: Any) -> None:
        self._detokenizer, self._manager, self._request = detokenizer, manager, request
        detokenizer.stop = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detokenizer, name)

    def update(self, new_token_ids: Sequence[int], stop_terminated: bool) -> str | None:
        """Adds tokens up to one at which a stop string ends the answer, and returns that string."""
        detokenizer, request = self._detokenizer, self._request
        for count, token in enumerate(new_token_ids, 1):
            detokenizer.update([token], stop_terminated and count == len(new_token_ids))
            request.append_output_token_ids(token)
            advance(self._manager, request, [token])  # The engine fails a request that it refuses.
            sequence = request.structured_output_request.grammar.answer.sequence
            if isinstance(sequence.stop_reason, str):
                # The detokenizer has held back any character whose last bytes have not come.
                text, cut = detokenizer.output_text, cut_off(sequence).decode(errors="ignore")
                detokenizer.output_text = text[: len(text) - len(cut)]
                return sequence.stop_reason
        return None
