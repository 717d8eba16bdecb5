"""What a constrained request holds as its grammar, around the one that the backend made.

That one may be inside SGLang's `ReasonerGrammarObject`, which gives it the answer's tokens only.
This one sees every token, so it can bar a stop while the model reasons, and count the reasoning.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from maskwright.decoding import fill_sequences
from maskwright.integrations.answers import Answer, request_rules
from maskwright.integrations.metrics import MASK_SECONDS
from maskwright.integrations.sglang.grammar import MaskMethods, SglangGrammar

if TYPE_CHECKING:
    import torch


class RequestGrammar(MaskMethods):
    """It is mixed into SGLang's base class. Raises `RequestError` for what cannot be served.

    A node that only prefills is asked for one token, and leaves the budget to the decode node.
    """

    def __init__(self, request: Any, inner: SglangGrammar, only_prefills: bool) -> None:
        super().__init__()
        self.inner, self._outer = inner, request.grammar
        self._wrapper = None if request.grammar is inner else request.grammar
        self.output: list[int] = []
        self.current_token: int | None = None
        self.grammar_stats = inner.grammar_stats

        params, tokenizer = request.sampling_params, request.tokenizer
        stops = [*(params.stop_token_ids or ()), *(request.eos_token_ids or ())]
        rules = request_rules(
            inner.compiled.vocabulary,
            [*stops, *(getattr(tokenizer, "additional_stop_token_ids", None) or ())],
            None if only_prefills else params.max_new_tokens,
            params.min_new_tokens,
            stop=[text for text in params.stop_strs if text],
            keep_stop_string=params.no_stop_trim,
        )
        inner.answer = Answer(inner.compiled, rules, request.origin_input_ids_unpadded)
        inner.stop_patterns = [re.compile(pattern) for pattern in params.stop_regex_strs]
        inner.keeps_stop = params.no_stop_trim
        if self._wrapper is not None and not self._wrapper._is_generation():
            inner.answer.expect_reasoning(self._wrapper.think_end_ids)
        # SGLang would sample on past the end of the output, with no mask.
        params.ignore_eos = False
        # SGLang would bar the stop tokens even when nothing else is allowed, and sample from NaN.
        params.min_new_tokens = 0

    @property
    def is_reasoning(self) -> bool:
        """Whether the next token is reasoning that the constraint says nothing about."""
        wrapper = self._wrapper
        return wrapper is not None and wrapper._is_thinking() and not wrapper.reasoning_in_grammar

    def accept_token(self, token: int) -> None:
        """Advance by one token, which may be a draft."""
        self.current_token = token
        self.output.append(token)
        was_reasoning = self.is_reasoning
        self._outer.accept_token(token)
        if was_reasoning and not self.is_reasoning:
            answer = self.inner.answer
            call_start = answer.sequence.tokens
            answer.start_after(self.output[: len(self.output) - len(call_start)])
            answer.sequence.commit(call_start)

    def rollback(self, k: int) -> None:
        """Undo the last `k` tokens."""
        del self.output[len(self.output) - k :]
        self._outer.rollback(k)

    def is_terminated(self) -> bool:
        """Whether a stop token has ended the answer."""
        return bool(self._outer.is_terminated())

    def fill_vocab_mask(self, vocab_mask: "torch.Tensor", idx: int) -> None:
        """Narrow one row, which allows every token, to those that may come next."""
        self._outer.fill_vocab_mask(vocab_mask, idx)
        if self.is_reasoning:
            words = vocab_mask.numpy()[idx]
            if (both := words & self.inner.answer.reasoning_row(self.output)).any():
                words[:] = both

    @staticmethod
    def fill_vocab_mask_batched(
        entries: Iterable[tuple[int, Any]], vocab_mask: "torch.Tensor"
    ) -> None:
        """Fill each `(row, grammar)`: in one kernel call, but for those that SGLang masks too."""
        with MASK_SECONDS.time():
            jobs = []
            for row, grammar in entries:
                if isinstance(grammar, RequestGrammar) and grammar._masks_alone():
                    jobs.append((grammar.inner.answer.sequence, row, ()))
                else:
                    grammar.fill_vocab_mask(vocab_mask, row)
            fill_sequences(jobs, vocab_mask.numpy())

    def _masks_alone(self) -> bool:
        wrapper = self._wrapper
        # Some models may open their reasoning again, which their wrapper adds to the mask.
        return wrapper is None or (
            wrapper._is_generation() and getattr(wrapper, "think_open_id", None) is None
        )
