"""Lets a `stop` string end a constrained output only where the text before it is valid.

vLLM looks for stop strings in the API server's detokenizer, which cannot see the engine's grammar.
So a request that has both a constraint and stop strings gets a second grammar there. A manager of
vLLM's own feeds it, which makes the reasoning end at the same token as in the engine.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from maskwright.compiler import Compiler
from maskwright.decoding.cursor import Cursor
from maskwright.integrations.vllm.seams import Seams
from maskwright.integrations.vllm.validation import constraint_in, whitespace_for


def guard_stop_strings(processor: Any, config: Any, compiler: Compiler, seams: Seams) -> None:
    """Has an `OutputProcessor` put a `GuardedDetokenizer` on each request that needs one."""
    manager = object.__new__(seams.manager_init.owner)
    seams.manager_init.original(manager, config)
    add_unguarded = processor.add_request

    def follow(mirror: Any, token: int) -> bool:
        mirror.append_output_token_ids(token)
        return bool(manager.accept_tokens(mirror, [token]))

    def add_request(request: Any, *args: Any, **kwargs: Any) -> None:
        params = request.sampling_params
        if params is None or params.structured_outputs is None or not params.stop:
            add_unguarded(request, *args, **kwargs)
            return
        whitespace = whitespace_for(params.structured_outputs, config.structured_outputs_config)
        compiled = compiler.compile(constraint_in(params.structured_outputs, whitespace))
        mirror = seams.engine_request(request, None)
        grammar = seams.grammar_class(compiled, params.all_stop_token_ids)
        mirror.structured_output_request.grammar = grammar

        add_unguarded(request, *args, **kwargs)
        state = processor.request_states[request.request_id]
        if getattr(state.detokenizer, "stop", None):
            cursor = grammar.place.cursor
            state.detokenizer = GuardedDetokenizer(
                state.detokenizer, cursor, partial(follow, mirror)
            )

    processor.add_request = add_request


class GuardedDetokenizer:
    """Takes the search for stop strings over from a detokenizer, which still holds text back.

    `follow` gives the next token to `cursor`, unless it is reasoning. False means it was refused.
    """

    def __init__(self, detokenizer: Any, cursor: Cursor, follow: Callable[[int], bool]) -> None:
        self._detokenizer = detokenizer
        self._cursor = cursor
        self._follow = follow
        self._stops: Sequence[str] = detokenizer.stop
        detokenizer.stop = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detokenizer, name)

    def update(self, new_token_ids: Sequence[int], stop_terminated: bool) -> str | None:
        """Adds tokens up to one that completes a stop string, and returns that string."""
        detokenizer = self._detokenizer
        for count, token in enumerate(new_token_ids, 1):
            is_stop_token = stop_terminated and count == len(new_token_ids)
            searched = len(detokenizer.output_text)
            detokenizer.update([token], is_stop_token)
            if not self._stops or is_stop_token:
                continue
            if not self._follow(token):  # The engine fails this request.
                self._stops = ()
            elif detokenizer.num_output_tokens() > detokenizer.min_tokens:
                text = detokenizer.output_text
                for start, stop in sorted(self._matches(text, searched)):
                    end = start + len(stop) if detokenizer.include_stop_str_in_output else start
                    if self._is_valid_when_cut(text[start:].encode(), len(text[end:].encode())):
                        detokenizer.output_text = text[:end]
                        return stop
        return None

    def _matches(self, text: str, searched: int) -> Iterator[tuple[int, str]]:
        for stop in self._stops:
            start = text.find(stop, max(0, searched - len(stop) + 1))
            while start >= 0:
                yield start, stop
                start = text.find(stop, start + 1)

    def _is_valid_when_cut(self, tail: bytes, dropped: int) -> bool:
        """`tail` is the text from the stop string on, and must not reach into the reasoning."""
        cursor = self._cursor
        is_in_answer = cursor.vocabulary.decode(cursor.tokens[-len(tail) :]).endswith(tail)
        return is_in_answer and cursor.is_complete_without(dropped)
