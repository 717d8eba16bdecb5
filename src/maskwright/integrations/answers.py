"""The answer to one request, in a server that has its own reasoning parsers, such as vLLM.

The server's parser splits the reply, so it alone can say where the answer starts. Everything from
there on is a `SequenceState`'s, whose limits on length are less by what the reasoning took.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.decoding import DecodingRules, RequestError, SequenceState
from maskwright.decoding.rows import bit_row, whole_row
from maskwright.vocabulary import Vocabulary

_FREE = DecodingRules(ignore_eos=True, can_append=False)


class Answer:
    """Raises `RequestError` if no answer can meet the rules."""

    def __init__(
        self, compiled: CompiledConstraint, rules: DecodingRules, prompt: Sequence[int] = ()
    ) -> None:
        self.compiled, self._rules, self._prompt = compiled, rules, prompt
        self.sequence = SequenceState(compiled.vocabulary, compiled, rules, prompt=prompt)
        if self.sequence.error is not None:
            raise RequestError(self.sequence.error, "stop_token_ids")
        self._shortest = self.sequence.closing_length
        self._end_marker: list[int] = []
        self._longest_reasoning = sys.maxsize
        self._barred = self.sequence.stop_token_ids

    @property
    def has_budget(self) -> bool:
        """Whether `finish_within_budget` applies."""
        return self._shortest is not None

    def expect_reasoning(self, end_marker: Sequence[int], barred: Iterable[int] = ()) -> None:
        """Prepares `reasoning_row`. `end_marker` may be empty, if the parser names none."""
        if stops := set(end_marker).intersection(self._rules.stop_token_ids):
            reason = f"the reasoning cannot end without the stop token {min(stops)}"
            raise RequestError(reason, "stop_token_ids")
        self._end_marker = list(end_marker)
        self._barred = self._barred.union(barred)
        if end_marker and self._shortest is not None and self._rules.max_tokens is not None:
            self._longest_reasoning = self._rules.max_tokens - self._shortest - len(end_marker)

    def reasoning_row(self, output: Sequence[int], drafts: Sequence[int] = ()) -> NDArray[np.int32]:
        """The tokens that may follow `output` and `drafts`, which are all reasoning.

        No stop token may, since that would leave no answer. Where a budget would be left too few
        tokens for one, only the end marker may.
        """
        vocabulary, marker = self.sequence.vocabulary, self._end_marker
        if len(output) + len(drafts) < self._longest_reasoning:
            return _row_without(vocabulary, self._barred)
        tail = [*output[-len(marker) :], *drafts]
        written = max(n for n in range(len(marker)) if not n or tail[-n:] == marker[:n])
        return bit_row(vocabulary, [marker[written]])

    def start_after(self, reasoning: Sequence[int]) -> None:
        """Makes `sequence` a new one, which follows this reasoning."""
        compiled, rules, used = self.compiled, self._rules, len(reasoning)
        start = partial(SequenceState, compiled.vocabulary, prompt=[*self._prompt, *reasoning])
        left = None if rules.max_tokens is None else max(rules.max_tokens - used, 1)
        rules = replace(rules, max_tokens=left, min_tokens=max(rules.min_tokens - used, 0))
        try:
            self.sequence = start(compiled, rules)
        except RequestError:  # No answer fits in what is left, so the server will cut this one off.
            self.sequence = start(compiled, replace(rules, max_tokens=None))


@lru_cache(maxsize=16)
def _row_without(vocabulary: Vocabulary, tokens: frozenset[int]) -> NDArray[np.int32]:
    return whole_row(vocabulary) & ~bit_row(vocabulary, tokens)


def request_rules(
    vocabulary: Vocabulary,
    stop_token_ids: Iterable[int],
    max_tokens: int | None,
    min_tokens: int,
    **others: Any,
) -> DecodingRules:
    """The rules for the settings of a server's request, in which the stop tokens include EOS."""
    stops = {token for token in stop_token_ids if 0 <= token < vocabulary.size}
    most = None if max_tokens is None else max(max_tokens, 1)
    return DecodingRules(
        stop_token_ids=sorted(stops.difference(vocabulary.eos_token_ids)),
        max_tokens=most,
        min_tokens=min(min_tokens, most or min_tokens),
        can_append=False,
        **others,
    )


def model_vocabulary(tokenizer: Any, size: int, eos_token_ids: Iterable[int]) -> Vocabulary:
    """Of a model with `size` logits, whose config may name EOS tokens that it does not have."""
    count = min(size, len(tokenizer)) if hasattr(tokenizer, "__len__") else size
    eos = sorted({token for token in eos_token_ids if 0 <= token < count})
    try:
        return Vocabulary.from_tokenizer(tokenizer, size, eos_token_ids=eos)
    except (TypeError, ValueError) as error:
        raise RuntimeError(f"Maskwright cannot use this model's tokenizer: {error}") from error


def cut_off(sequence: SequenceState) -> bytes:
    """The last bytes of the sequence's tokens, which a stop string has taken off its text."""
    count = sequence.cut_bytes
    return sequence.vocabulary.decode(sequence.tokens[-count:])[-count:] if count else b""


def free_sequence(
    request: Any, vocabulary: Vocabulary, prompt: Sequence[int], output: Sequence[int]
) -> SequenceState:
    """What drafts for a request while no constraint applies. The request keeps it between steps."""
    sequence: SequenceState | None = getattr(request, "_maskwright_free", None)
    if sequence is None:
        sequence = SequenceState(vocabulary, None, _FREE, prompt=list(prompt))
        request._maskwright_free = sequence
    sequence.commit(list(output[len(sequence.tokens) :]))
    return sequence
