"""SGLang's `NGRAMWorker`, with each request's sequence in the place of its corpus of n-grams.

It runs in the scheduler, beside the live grammars. Every rank makes the same drafts.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.decoding import SequenceState, draft_sequences
from maskwright.integrations.answers import free_sequence, model_vocabulary
from maskwright.integrations.sglang.request_grammar import RequestGrammar
from maskwright.integrations.sglang.seams import SGLANG
from maskwright.vocabulary import Vocabulary

_MODULE = "speculative.ngram_worker"


def worker_class() -> type:
    """Raises `ImportError` if SGLang lacks a seam."""
    SGLANG.find(f"{_MODULE}:NGRAMWorker._prepare_draft_tokens", "self", "batch")
    SGLANG.find(f"{_MODULE}:NgramCorpus.batch_get", "self", "req_ids", "batch_tokens", "total_lens")
    SGLANG.find(f"{_MODULE}:NgramCorpus").replace(_Corpus)
    return SGLANG.derive(_Worker, f"{_MODULE}:NGRAMWorker")


class _Worker:
    ngram_corpus: "_Corpus"

    def __init__(self, *args: Any, target_worker: Any, **kwargs: Any) -> None:
        super().__init__(*args, target_worker=target_worker, **kwargs)  # type: ignore[call-arg]
        config = target_worker.model_config
        self.ngram_corpus.vocabulary = model_vocabulary(
            target_worker.tokenizer, config.vocab_size, config.hf_eos_token_id or ()
        )

    def _prepare_draft_tokens(self, batch: Any) -> Any:
        self.ngram_corpus.requests = batch.reqs
        return super()._prepare_draft_tokens(batch)  # type: ignore[misc]


class _Corpus:
    """It keeps nothing, so no text of one request is ever drafted for another."""

    vocabulary: Vocabulary

    def __init__(self, draft_token_num: int, **options: object) -> None:
        self._width = draft_token_num
        self.requests: Sequence[Any] = ()

    def batch_get(
        self, req_ids: Sequence[str], batch_tokens: Sequence[list[int]], total_lens: Sequence[int]
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Each request's tree, as its tokens and their ancestors: a chain from its last token.

        `batch_tokens` has the last of its tokens, some of which `output_ids` may not have yet.
        """
        sequences = list(map(self._sequence_of, self.requests, batch_tokens, total_lens))
        # Every place in the tree is verified, so a guess costs nothing however unlikely it is.
        drafts = draft_sequences(sequences, [self._width - 1] * len(sequences), min_odds=0)
        tokens = np.zeros((len(sequences), self._width), np.int64)
        for row, tail, own in zip(tokens, batch_tokens, drafts, strict=True):
            row[: len(own) + 1] = [tail[-1], *own]
        return tokens.ravel(), np.tile(np.tri(self._width, dtype=np.bool_).ravel(), len(tokens))

    def _sequence_of(self, request: Any, tail: list[int], length: int) -> SequenceState:
        prompt, grammar = request.origin_input_ids_unpadded, request.grammar
        is_answering = isinstance(grammar, RequestGrammar) and not grammar.is_reasoning
        if is_answering and len(prompt) + len(grammar.output) == length:
            sequence: SequenceState = grammar.inner.answer.sequence
            return sequence
        pending = length - len(prompt) - len(request.output_ids)
        output = [*request.output_ids, *tail[-pending:]] if pending else request.output_ids
        return free_sequence(request, self.vocabulary, prompt, output)

    def _keep_nothing(self, *args: object) -> None:
        pass

    batch_put = erase_match_state = reset = synchronize = _keep_nothing
